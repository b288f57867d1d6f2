//! Policies, and what they permit.

use super::line::Line;
use super::*;

fn read(data: &[(&str, &str)]) -> (Policy, Vec<String>) {
    Policy::read(&data.iter().map(|&(key, text)| (key.into(), text.into())).collect())
}

fn role(name: &str, groups: &[&str], policies: &[&str]) -> ProjectRole {
    let owned = |texts: &[&str]| texts.iter().map(|text| text.to_string()).collect();
    ProjectRole { name: name.into(), groups: owned(groups), policies: owned(policies), ..Default::default() }
}

/// Each case is `yes|no SUBJECT+GROUP+GROUP RESOURCE ACTION OBJECT`.
#[track_caller]
fn check(policy: &Policy, cases: &str) {
    for case in cases.lines().map(str::trim).filter(|case| !case.is_empty()) {
        let [verdict, who, resource, action, object] = case.split(' ').collect::<Vec<_>>()[..] else {
            panic!("{case}")
        };
        let names: Vec<_> = who.split('+').map(str::to_owned).collect();
        let request = Request { resource, action, object };
        assert_eq!(policy.allows(&names[0], &names[1..], request), verdict == "yes", "{case}");
    }
}

#[test]
fn lines_are_csv_as_go_reads_it() {
    let grant = |member: &str, role: &str| Ok(Line::Grant { member: member.into(), role: role.into() });
    assert_eq!(line::parse("  g,  \"CN=ops,O=\"\"x\"\"\", role:a \r"), grant("CN=ops,O=\"x\"", "role:a"));
    assert_eq!(line::parse("g,ops ,"), grant("ops ", ""));
    assert_eq!(line::parse("g, \"\", a"), grant("", "a"));
    assert_eq!(line::parse(" # p, a"), Ok(Line::Blank));
    for bad in ["g, a", "g, a, b, c", "p, a, b, c, d", "x, a, b", "g, \"a, b", "g, a\"b, c", "g, \"a\" , b", ","] {
        assert!(line::parse(bad).is_err(), "{bad}");
    }
}

#[test]
fn a_policy_reads_alike_however_it_was_saved_and_a_stray_space_is_named() {
    let clean = "p, role:a, applications, get, */*, allow\ng, ann, role:a\n";
    for saved in [format!("\u{FEFF}{clean}"), clean.replace('\n', " \r\n\r\n"), clean.replace(' ', "\u{A0}\t")] {
        let (policy, notices) = read(&[("policy.csv", &saved)]);
        assert!(notices.is_empty(), "{notices:?}");
        check(&policy, "yes ann applications get a/b\nno bob applications get a/b");
    }
    for (key, text, expected) in [
        ("policy.csv", "p, ann, applications, delete , */*, deny", "line 1: a space before a comma"),
        ("policy.csv", "\ng, ann , role:a", "line 2: a space before a comma"),
        ("policy.csv", "# roles\rg, ann, role:a\r", "line 1: a lone CR"),
        ("policy.default", "role:readonly\n", "line end around the role"),
    ] {
        assert!(read(&[(key, text)]).1.concat().contains(expected), "{text}");
    }
}

#[test]
fn roles_are_inherited_and_a_denial_binds_only_its_own_subject() {
    let main = r#"
        p, role:dev, applications, *, shop/*, allow
        p, role:dev, applications, sync, shop/*-prod, deny
        p, role:dev, applications, get, "bank/team/{a,b}", allow
        p, direct, applications, get, */*, allow
        g, role:lead, role:dev
        g, role:dev, role:lead
        g, devs, role:lead"#;
    let (policy, notices) = read(&[("policy.csv", main), ("policy.ops.csv", "g, ops, role:admin")]);
    assert_eq!(notices, [""; 0]);
    check(
        &policy,
        "yes u+devs applications sync shop/web
        yes u+devs applications get shop/team/web
        no u+devs applications sync shop/web-prod
        yes u+devs+ops applications sync shop/web-prod
        no u+devs logs get shop/web
        yes u+devs applications get bank/team/a
        no u+devs applications get bank/a
        yes u+ops logs get bank/a
        yes u+ops applicationsets update bank/a
        yes admin repositories get https://git.example.com/a
        yes direct applications get bank/a
        no u+direct applications get bank/a
        no u applications get shop/web",
    );
    assert!(policy.names("devs") && !policy.names("direct"));
}

#[test]
fn the_default_role_cannot_be_denied() {
    let (policy, _) = read(&[("policy.default", "role:readonly"), ("policy.csv", "p, u, *, *, *, deny")]);
    check(&policy, "yes u applications get a/b\nyes u logs get a/b\nno u applications sync a/b");
}

#[test]
fn grants_are_followed_ten_deep() {
    let chain: String = (0..11).map(|step| format!("g, r{step}, r{}\n", step + 1)).collect();
    let (policy, _) = read(&[("policy.csv", &format!("{chain}p, r11, *, *, *, allow"))]);
    check(&policy, "yes r1 logs get a/b\nno r0 logs get a/b");
}

#[test]
fn regular_expressions_match_anywhere() {
    let csv =
        "p, u, applications, get|sync, shop/w[a-z]+$, allow\np, v, .*, .*, .*, allow\np, v, logs, get, */*, allow";
    let (policy, notices) = read(&[("policy.matchMode", "regex"), ("policy.csv", csv)]);
    check(
        &policy,
        "yes u applications sync workshop/web
        no u applications sync shop/web2
        yes v applications get a/b
        no v logs get a/b
        yes admin applications sync a/b",
    );
    assert!(notices[0].contains("policy.csv: line 3: \"*/*\" is not a regular expression"), "{notices:?}");
}

#[test]
fn a_projects_roles_reach_only_its_own_objects() {
    let (mut policy, _) = read(&[("policy.csv", "p, devs, applications, sync, shop/till, deny\ng, ops, role:admin")]);
    let roles = [
        role("dev", &["devs", "\"a,b\""], &["p, proj:shop:dev, *, *, *, allow"]),
        role("frozen", &["ops"], &["p, proj:shop:frozen, applications, sync, shop/*, deny", "g, sly, role:admin"]),
    ];
    assert_eq!(policy.add_project("shop", &roles), [""; 0]);
    check(
        &policy,
        "yes u+devs applications sync shop/web
        yes u+a,b logs get shop/web
        yes u+devs clusters get shop/https://a
        no u+devs applications sync shop/till
        no u+devs applications get bank/web
        no u+devs projects get *
        no u+sly applications get bank/web
        no u+ops applications sync shop/web
        yes u+ops applications sync bank/web",
    );

    let broken = [&roles[..], &[role("typo", &[], &["p, proj:shop:typo, applications"])]].concat();
    assert_eq!(policy.add_project("shop", &broken).len(), 1);
    assert!(role_faults("shop", &broken)[0].starts_with("project shop: role typo: write `p, "));
    check(
        &policy,
        "no u+devs applications get shop/web\nno u+ops applications sync shop/web\nyes u+ops applications get shop/web",
    );
}

#[test]
fn a_slip_opens_nothing_up() {
    for (key, text) in [("policy.more.csv", "p, ops, applications, sync, deny"), ("scopes", "groups")] {
        let (policy, notices) =
            read(&[("policy.default", "role:readonly"), ("policy.csv", "g, ops, role:admin"), (key, text)]);
        check(&policy, "no u+ops applications get a/b");
        assert!(notices[0].starts_with(&format!("argocd-rbac-cm: {key}: ")) && notices.len() == 2, "{notices:?}");
    }
    let csv = "g, ops, role:admin
        p, ops, applications, sync, prod/[, deny
        p, ops, logs, get, prod/*, Deny
        p, u, applications, get, [, allow
        p, u, applications, get, *, permit";
    let (policy, notices) = read(&[("policy.csv", csv), ("scopes", "[email]"), ("policy.cvs", "x")]);
    check(
        &policy,
        "no u+ops applications sync prod/a\nno u+ops logs get prod/a\nyes u+ops logs get dev/a\nno u applications get a/b",
    );
    assert_eq!((notices.len(), &policy.scopes[..]), (5, &["email".to_owned()][..]), "{notices:?}");
}

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn url(text: &str) -> RepoUrl {
    RepoUrl::parse(text).unwrap()
}

#[test]
fn normalises_as_argo_cd_does() {
    for (text, normal) in [
        (" https://Git.Example.com/Ops/App.git ", "https://git.example.com/ops/app"),
        ("git@example.com:ops/app.git", "git@example.com/ops/app"),
        ("ssh://git@example.com/ops/app", "git@example.com/ops/app"),
        ("ssh://git@example.com:2222/ops/app", "git@example.com:2222/ops/app"),
        ("https://me:secret@example.com/app", "https://me@example.com/app"),
        ("git@example.com:ops/*", "git@example.com/ops/*"),
        ("*", "*"),
    ] {
        assert_eq!(normalize_url(text), normal);
    }
    assert!(url("git@example.com:ops/app.git").same_repository(&url("ssh://git@example.com/OPS/app")));
    assert!(!url("https://example.com/ops/app").same_repository(&url("http://example.com/ops/app")));
}

#[test]
fn a_slash_may_stand_for_the_colon_after_an_ssh_host() {
    let (slash, colon) = (url("git@example.com/ops/app"), url("git@example.com:ops/app"));
    assert!(slash.same_repository(&colon) && slash.identity() == colon.identity());
    assert_eq!(slash.submodule("../lib").unwrap(), url("git@example.com/ops/lib"));
}

#[test]
fn splits_ssh_urls_as_git_does() {
    for (text, expected) in [
        ("me@example.com:2222/app", "me example.com 22 2222/app"),
        ("me@example.com:/srv/app", "me example.com 22 /srv/app"),
        ("me@example.com:/~ann/app", "me example.com 22 ~ann/app"),
        ("ssh://me@example.com:2222/~/app", "me example.com 2222 ~/app"),
        ("[me@example.com:2222]:app", "me example.com 2222 app"),
        ("me@[example.com:2222]:app", "me example.com 2222 app"),
        ("me@[2001:db8::1]:app", "me 2001:db8::1 22 app"),
        ("[me@::1]:app", "me ::1 22 app"),
        ("ssh://me@[::1]:2222/app", "me ::1 2222 /app"),
    ] {
        let Location::Ssh(SshAddress { user, host, port, path }) = url(text).location().clone() else {
            panic!("{text}")
        };
        assert_eq!(format!("{user} {host} {port} {path}"), expected);
    }
}

#[test]
fn prints_no_credentials() {
    for text in [
        "https://me:secret@example.com/app",
        "https://secret@example.com/app",
        "https://me:a@secret@example.com/app",
        "https://me:a/secret@example.com/app",
        "ssh://me:secret@example.com/app",
        "me:secret@example.com/app",
    ] {
        let printed = format!("{} {:?}", display_url(text), RepoUrl::parse(text));
        assert!(!printed.contains("secret") && printed.contains("example.com/app"), "{printed}");
    }
    for text in ["git@example.com:ops/app@v1", "https://example.com:8443/@me/app", "/srv/a:b@c"] {
        assert_eq!(display_url(text), text);
    }
}

#[test]
fn refuses_options_and_odd_forms() {
    for text in [
        "",
        "relative/path",
        "git://example.com/app",
        "ext::true",
        "ssh://-oPort=1/app",
        "ssh://-l@example.com/app",
        "git@-example.com:app",
        "git@example.com:--help",
        "[-l@example.com:22]:app",
        "git@[-example.com:22]:app",
        "git@[example.com:-1]:app",
        "https://example.com/ops/../other",
        "https://example.com/ops/%2e%2e/other",
        "https://example.com/app?ref=main",
        "https://example.com/a\nb",
    ] {
        assert!(RepoUrl::parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_push_matches_other_ports_users_and_host_aliases() {
    let pushed = url("https://example.com/Ops/app");
    for text in [
        "ssh://deploy@example.com:2222/ops/app.git",
        "git@ssh.example.com:ops/app.git",
        "git@forge-internal:ops/app",
        "http://me@example.com:8080/ops/app.git/",
    ] {
        assert!(url(text).may_be(&pushed), "{text}");
    }
    for text in ["https://example.org/ops/app", "git@example.com:ops/app2"] {
        assert!(!url(text).may_be(&pushed), "{text}");
    }
    assert!(url("git@ssh.example.com:v3/org/a%20b/app").may_be(&url("https://org@example.com/org/a%20b/_git/app")));
}

#[test]
fn a_push_finds_every_spelling_of_an_azure_repository() {
    let web = [
        "https://acme@dev.azure.com/acme/shop/_git/shop",
        "https://dev.azure.com/acme/_git/shop",
        "https://acme.visualstudio.com/shop/_git/shop",
        "https://acme.visualstudio.com/DefaultCollection/_git/Shop",
    ];
    let ssh = ["git@ssh.dev.azure.com:v3/acme/shop/shop", "acme@vs-ssh.visualstudio.com:v3/acme/shop/shop"];
    for pushed in web.map(url) {
        for text in web.into_iter().chain(ssh) {
            assert!(url(text).may_be(&pushed), "{text} at a push to {pushed}");
        }
        assert!(!url("https://other.visualstudio.com/shop/_git/shop").may_be(&pushed));
    }
}

#[test]
fn resolves_relative_submodule_urls() {
    for (base, relative, joined) in [
        ("https://example.com/ops/app.git", "../lib.git", "https://example.com/ops/lib.git"),
        ("https://me:pw@example.com/ops/app/", "./lib", "https://me:pw@example.com/ops/app/lib"),
        ("git@example.com:ops/app", "../../dev/lib", "git@example.com:dev/lib"),
        ("/srv/app", "../lib", "/srv/lib"),
    ] {
        assert_eq!(url(base).submodule(relative).unwrap(), url(joined));
    }
    assert!(url("https://example.com/app").submodule("../../example.org/lib").is_err());
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn whatever_parses_prints_as_the_same_place(text in r"(https://|ssh://|file://|git@|/)?[a-cé:@/.\[\]%-]{0,14}") {
        normalize_url(&text);
        if let Ok(parsed) = RepoUrl::parse(&text) {
            let _ = parsed.submodule("../x");
            prop_assert_eq!(parsed.to_string(), display_url(&text));
            prop_assert!(parsed.may_be(&parsed));
        }
    }
}

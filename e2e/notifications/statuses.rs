//! Commit statuses. One server stands for all three services, each under its own API path.

use super::*;

/// What a service was told of the app `shop`: each commit with its state and description.
fn told(inbox: &Inbox, path: &str, login: (&str, &str)) -> Vec<String> {
    let line = |request: &Request| {
        let (commit, body) = (request.target.strip_prefix(path)?, body(request));
        assert_eq!(request.headers[login.0], login.1);
        (body[if path.contains("v4") { "name" } else { "context" }] == "windlass/shop").then_some(())?;
        Some(format!("{commit} {} {}", body["state"].as_str()?, body["description"].as_str()?))
    };
    inbox.answered(201).iter().filter_map(line).collect()
}

#[test]
fn a_commit_gets_the_status_of_the_app_that_it_changes_on_each_service() {
    let (mut rig, inbox) = (Rig::new("statuses"), Inbox::default());
    let (origin, served, name) = (rig.server.origin(), rig.server.url(&rig.repo), rig.repo.name().to_owned());
    let (own, short) = (inbox.clone(), name.trim_end_matches(".git").to_owned());
    rig.server.set_filter(move |request, response| match request.target.strip_prefix(&format!("/acme/{name}")) {
        Some(rest) => reply(307, &format!("Location: {served}{rest}"), ""),
        None if !request.target.starts_with("/api/") => response,
        None => {
            let is_repeat = |it: &Request| {
                it.target == request.target
                    && body(it)["name"] == body(request)["name"]
                    && body(it)["state"] == "pending"
            };
            let is_gitlab = request.target.starts_with("/api/v4");
            let answer = match request.headers.get("authorization").map(String::as_str) {
                Some("token moved-token") => reply(307, "Location: /api/v1/repos/other/name/statuses/1", ""),
                _ if is_gitlab && own.answered(409).is_empty() => Response::empty(409),
                _ if is_gitlab && is_repeat(request) && own.answered(201).iter().any(is_repeat) => {
                    reply(400, "Server: lab", r#"{"message": "Cannot transition status via :enqueue from :pending"}"#)
                }
                _ => Response::empty(201),
            };
            own.note(request, answer)
        }
    });
    let entries = [
        ("hub", "github", "acme/*"),
        ("lab", "gitlab", "*"),
        ("tea", "gitea", "*"),
        ("moved", "gitea", "*"),
        ("not", "gitea", "other/*"),
    ];
    let entries = entries.map(|(name, service, repositories)| {
        let token = if name == "moved" { "moved" } else { "token" };
        json!({"name": name, "service": service, "url": origin, "repositories": [repositories], "tokenFile": token})
    });
    let config = format!("notifications: {}", json!({"commitStatuses": entries}));
    rig.set_receivers(&[("token", "plain-token\n"), ("moved", "moved-token")], &config);
    let source = json!({"source": {"repoURL": format!("{origin}/acme/{short}.git")}});
    let services = |inbox: &Inbox| {
        [
            told(inbox, &format!("/api/v3/repos/acme/{short}/statuses/"), ("authorization", "Bearer plain-token")),
            told(inbox, &format!("/api/v1/repos/acme/{short}/statuses/"), ("authorization", "token plain-token")),
            told(inbox, &format!("/api/v4/projects/acme%2F{short}/statuses/"), ("private-token", "plain-token")),
        ]
    };
    let await_all = |rig: &Rig<'_>, commit: &str, expected: [&str; 3]| {
        let ends_so = |(told, start): (&Vec<String>, &str)| {
            told.last().is_some_and(|it| it.starts_with(&format!("{commit} {start}")))
        };
        wait::that(expected[0], || services(&inbox).iter().zip(expected).all(ends_so));
        rig.await_deliveries("shop");
    };

    rig.write_map("idle", "idle", "1");
    rig.write_map("shop", "a", "1");
    rig.repo.write("shop/careful.yaml", careful_map("careful"));
    let first = rig.begin("shop", with(source.clone(), without_retries()));
    rig.app("idle", source);
    await_all(&rig, &first, ["success"; 3]);

    let held = rig.repo.remove("shop/careful.yaml").commit("held");
    await_all(&rig, &held, ["pending Held", "pending Held", "pending"]);
    let unrelated = rig.repo.write("README.md", "hello").commit("unrelated");
    rig.settled("shop", "OutOfSync", &unrelated);
    rig.run(&["confirm", "shop"]);
    await_all(&rig, &held, ["success"; 3]);

    let broken = rig.repo.write("shop/bad.yaml", "{").commit("broken");
    await_all(&rig, &broken, ["failure The manifests", "failure", "failed"]);
    let refused = rig.repo.write("shop/bad.yaml", bad_map()).commit("refused");
    await_all(&rig, &refused, ["failure The sync failed", "failure", "failed"]);

    for mut told in services(&inbox) {
        let count = told.len();
        assert!(!told.iter().any(|line| line.contains(&unrelated)), "{told:?}");
        told.sort();
        told.dedup();
        assert_eq!(told.len(), count, "a status was repeated");
    }
    rig.synced("idle", &refused);
    rig.await_deliveries("idle");
    let idle = Vec::from_iter(inbox.answered(201).into_iter().filter(|it| body(it)["context"] == "windlass/idle"));
    assert!(!idle.is_empty() && idle.iter().all(|request| request.target.ends_with(&first)));
    assert!(rig.daemon.logged("was refused")["error"].as_str().unwrap().contains("no redirect is followed"));
    assert!(!inbox.0.lock().iter().any(|(request, _)| request.target.contains("/other/")));
    let count = |labels: &[&str]| rig.daemon.metric("windlass_notifications_total", labels);
    assert_eq!((count(&["\"not\""]), count(&["\"lab\"", "failed"])), (0.0, 0.0));
}

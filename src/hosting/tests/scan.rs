use serde_json::json;

use super::fixtures::{SERVICES, Service};
use super::rig::{Rig, reply};
use crate::hosting::Repository;

#[tokio::test]
async fn lists_default_branches_or_all() {
    for service in SERVICES {
        let rig = Rig::start(service).await;
        let found = rig.repositories(json!({}), json!({})).await.unwrap();
        let has_labels = matches!(service, Service::GitHub | Service::GitLab | Service::Gitea);
        let web = Repository {
            id: if matches!(service, Service::BitbucketCloud | Service::Azure) { json!("1") } else { json!(1) },
            organization: "acme".into(),
            name: "web".into(),
            url: format!("{}://example.com/web", if service == Service::Azure { "https" } else { "ssh" }),
            branch: "main".into(),
            sha: "at-main".into(),
            labels: if has_labels { vec!["live".into()] } else { vec![] },
        };
        assert_eq!((found.len(), &found[1]), (3, &web), "{service:?}");
        let found = rig.repositories(json!({}), json!({"cloneProtocol": "https"})).await.unwrap();
        assert_eq!(found[1].url, "https://example.com/web", "{service:?}");
        let all = rig.branches(json!({"allBranches": true}), json!({})).await.unwrap();
        assert_eq!(all, "api@main api@dev api@fix/x web@main web@dev web@fix/x doc@main doc@dev doc@fix/x");
    }
}

#[tokio::test]
async fn filters_are_alternatives_within_their_group() {
    for service in SERVICES {
        let rig = Rig::start(service).await;
        for (filters, expected) in [
            (json!([{"pathsExist": ["k8s/base/"]}]), "web@main"),
            (json!([{"pathsDoNotExist": ["k8s/base"], "branchMatch": "^main"}]), "api@main doc@main"),
            (
                json!([{"repositoryMatch": "api"}, {"repositoryMatch": "doc"}, {"branchMatch": "dev"}]),
                "api@dev doc@dev",
            ),
            (
                json!([{"repositoryMatch": "api", "branchMatch": "x"}, {"pathsExist": ["k8s/base"]}]),
                "api@fix/x web@main",
            ),
            (json!([{}, {"repositoryMatch": "^w"}]), "web@main web@dev web@fix/x"),
        ] {
            let found = rig.branches(json!({"allBranches": true}), json!({"filters": filters})).await;
            assert_eq!(found.unwrap(), expected, "{service:?}: {filters}");
        }
    }
}

#[tokio::test]
async fn matches_labels_and_leaves_out_archives() {
    let live = json!({"filters": [{"labelMatch": "^li"}]});
    for service in [Service::GitHub, Service::GitLab, Service::Gitea] {
        let rig = Rig::start(service).await;
        assert_eq!(rig.branches(json!({}), live.clone()).await.unwrap(), "web@main");
        if service != Service::GitLab {
            let found = rig.branches(json!({"excludeArchivedRepos": true}), json!({})).await;
            assert_eq!(found.unwrap(), "api@main web@main");
        }
        if service != Service::Gitea {
            rig.state.lock().content.get_mut(service.repositories_path()).unwrap()[1]["topics"] = json!(null);
            assert!(rig.branches(json!({}), live.clone()).await.unwrap_err().message.contains("without its topics"));
        }
    }
}

#[tokio::test]
async fn gitlab_lists_archives_with_the_others_and_finds_files() {
    let rig = Rig::start(Service::GitLab).await;
    {
        let (content, path) = (&mut rig.state.lock().content, rig.service.repositories_path());
        content.get_mut(path).unwrap()[2]["archived"] = json!(true);
        content.insert("/api/v4/projects/0/repository/files/a%2Fb.yaml".into(), json!({"size": 1}));
        content.insert("/api/v4/projects/1/repository/tree?ref=main".into(), json!([]));
    }
    for include in [false, true] {
        let found = rig.branches(json!({"includeArchivedRepos": include}), json!({})).await;
        assert_eq!(found.unwrap(), "api@main web@main doc@main");
    }
    assert!(rig.log().iter().all(|(sent, _)| !sent.query.contains_key("archived")));
    let found = rig.branches(json!({}), json!({"filters": [{"pathsExist": ["a/b.yaml"]}]})).await;
    assert_eq!(found.unwrap(), "api@main");
}

#[tokio::test]
async fn an_empty_repository_has_no_branch() {
    for (service, field, value) in [
        (Service::GitHub, "size", json!(0)),
        (Service::GitLab, "default_branch", json!(null)),
        (Service::Gitea, "empty", json!(true)),
        (Service::BitbucketServer, "state", json!("AVAILABLE")),
        (Service::BitbucketCloud, "mainbranch", json!(null)),
        (Service::Azure, "defaultBranch", json!(null)),
    ] {
        let rig = Rig::start(service).await;
        {
            let content = &mut rig.state.lock().content;
            content.get_mut(service.repositories_path()).unwrap()[2][field] = value;
            let is_own = |path: &str| path.contains("/doc") || path.contains("/2/");
            content.retain(|path, _| !is_own(path) || path.ends_with("/branches"));
            content.iter_mut().filter(|(path, _)| is_own(path)).for_each(|(_, branches)| *branches = json!([]));
        }
        assert_eq!(rig.branches(json!({}), json!({})).await.unwrap(), "api@main web@main", "{service:?}");
    }
}

#[tokio::test]
async fn azure_is_asked_at_a_version_that_tells_of_disabled_repositories() {
    let rig = Rig::start(Service::Azure).await;
    rig.hook(|sent, content| {
        let repositories = content.get_mut(Service::Azure.repositories_path()).unwrap();
        repositories[2]["isDisabled"] = json!(sent.query["api-version"] == "7.0");
        None
    });
    assert_eq!(rig.branches(json!({}), json!({})).await.unwrap(), "api@main web@main");
}

#[tokio::test]
async fn only_an_old_azure_server_is_asked_at_an_old_version() {
    let rig = Rig::start(Service::Azure).await;
    for (fault, count) in [("VssVersionOutOfRangeException", Some(3)), ("OtherException", None)] {
        rig.hook(move |sent, _| {
            (sent.query["api-version"] != "5.0").then(|| reply(400, &[], json!({"typeKey": fault})))
        });
        assert_eq!(rig.repositories(json!({}), json!({})).await.ok().map(|found| found.len()), count);
    }
}

#[tokio::test]
async fn any_one_failed_request_fails_the_scan() {
    let (own, common) = (json!({"allBranches": true}), json!({"filters": [{"pathsExist": ["k8s/base"]}]}));
    for service in SERVICES {
        let rig = Rig::start(service).await;
        rig.branches(own.clone(), common.clone()).await.unwrap();
        for (index, (target, _)) in rig.log().into_iter().enumerate() {
            let (status, body) = [(502, "{}"), (200, "<html>"), (404, "<html>")][index % 3];
            let path = target.path.clone();
            rig.hook(move |sent, _| {
                (sent.path == target.path && sent.query == target.query).then(|| reply(status, &[], body))
            });
            assert!(rig.branches(own.clone(), common.clone()).await.is_err(), "{service:?}: {status} at {path}");
        }
    }
}

#[tokio::test]
async fn says_what_it_cannot_do() {
    let rig = Rig::start(Service::GitHub).await;
    let generator = serde_json::from_value(json!({"awsCodeCommit": {}})).unwrap();
    assert!(rig.hosting.repositories(&generator, rig.caller()).await.unwrap_err().message.contains("not supported"));
    let error = rig.branches(json!({}), json!({"cloneProtocol": "git"})).await.unwrap_err();
    assert!(error.message.contains("use ssh or https"), "{error}");
    assert!(rig.branches(json!({}), json!({"filters": [{"pathsExist": ["../x"]}]})).await.is_err());
}

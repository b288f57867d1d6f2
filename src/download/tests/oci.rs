//! Charts and artifacts from a registry.

use serde_json::json;

use super::git_http::{HttpOptions, Response};
use super::logins::assert_asked_without_login;
use super::registry::Registry;
use super::rig::{Rig, SECRET, assert_refused, chart, login, redirect, secrets, shop, text};
use crate::download::Want;
use crate::download::address::OciName;
use crate::download::site::{Login, Site};

fn artifact(registry: &Registry, revision: &str) -> Want {
    Want::Artifact { url: format!("oci://{}/apps/shop", registry.host()), revision: revision.into() }
}

/// Pushes version 1.0.0, and signs in to the registry.
fn signed_in(registry: &Registry) -> (Rig, Want) {
    registry.push_chart("charts/shop", "1.0.0", &shop("1.0.0", ""));
    let repo = format!("{}/charts", registry.host());
    (Rig::with(secrets(&[("repository", login(&repo))])), chart(&repo, "1.x"))
}

#[tokio::test]
async fn a_range_reads_every_page_of_tags_and_a_version_reads_none() {
    let (rig, registry) = (Rig::new(), Registry::start());
    for version in ["1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0+build", "2.0.0"] {
        registry.push_chart("charts/shop", version, &shop(version, version));
    }
    let repo = format!("{}/charts", registry.host());
    let pinned = rig.get(&chart(&format!("oci://{repo}/"), "1.4.0+build")).await.unwrap();
    assert_eq!((pinned.floats, registry.downloads("tags")), (false, 0));
    let found = rig.get(&chart(&repo, "1.x")).await.unwrap();
    assert_eq!((&*found.revision, &*text(&found, "values.yaml"), found.floats), ("1.4.0+build", "1.4.0+build", true));
    assert_eq!((registry.downloads("tags"), registry.downloads("blobs")), (3, 1));
}

#[tokio::test]
async fn a_dependency_counts_only_strict_versions_and_a_source_counts_all() {
    let (rig, registry) = (Rig::new(), Registry::start());
    for version in ["1.1.0", "1.2.3+build", "1.3", "v1.4.0"] {
        registry.push_chart("charts/shop", version, &shop(version, ""));
    }
    let (source, dependency) = (format!("{}/charts", registry.host()), format!("oci://{}/charts", registry.host()));
    let picked = async |repo: &str, wanted: &str| rig.poll(&chart(repo, wanted)).await.ok().map(|found| found.revision);
    for (wanted, for_source, for_dependency) in [
        ("1.x", Some("v1.4.0"), Some("1.2.3+build")),
        ("", Some("v1.4.0"), Some("1.2.3+build")),
        ("~1.3", Some("1.3"), None),
        ("1.3", Some("1.3"), Some("1.3")),
        ("v1.4.0", Some("v1.4.0"), Some("v1.4.0")),
        ("1.1", None, None),
    ] {
        assert_eq!(picked(&source, wanted).await.as_deref(), for_source, "{wanted}");
        assert_eq!(picked(&dependency, wanted).await.as_deref(), for_dependency, "{wanted}");
    }
    registry.set_down(true);
    assert_eq!(picked(&source, "1.x").await.as_deref(), Some("v1.4.0"));
    assert_eq!(picked(&dependency, "1.x").await.as_deref(), Some("1.2.3+build"));
}

#[tokio::test]
async fn an_artifact_is_named_by_tag_digest_or_range() {
    let (rig, registry) = (Rig::new(), Registry::start());
    let push = |tag, content| registry.push_artifact("apps/shop", tag, &[("./a/b.yaml", content)]);
    let (first, _) = (push("1.0.0", "one"), push("latest", "one"));
    for (revision, floats) in [("latest", true), ("1.0.0", true), ("^1", true), (&first, false)] {
        let found = rig.poll(&artifact(&registry, revision)).await.unwrap();
        assert_eq!((&found.revision, &*text(&found, "a/b.yaml"), found.floats), (&first, "one", floats));
    }
    assert_eq!((registry.downloads("manifests"), registry.downloads("blobs")), (1, 1));

    let (second, latest) = (push("latest", "two"), artifact(&registry, "latest"));
    assert_eq!(rig.get(&latest).await.unwrap().revision, first);
    assert_eq!(rig.poll(&latest).await.unwrap().revision, second);
    assert_refused(rig.poll(&artifact(&registry, "absent")).await, "HTTP 404");
    assert_refused(rig.poll(&artifact(&registry, "../../other/manifests/latest")).await, "must be a tag");

    registry.set_filter(|request, response| if request.method == "HEAD" { Response::empty(405) } else { response });
    assert_eq!(rig.poll(&latest).await.unwrap().revision, second);
    registry.set_down(true);
    assert!(rig.poll(&latest).await.is_ok_and(|found| found.revision == second && found.stale.is_some()));
}

#[tokio::test]
async fn a_chart_as_an_artifact_loses_its_top_folder() {
    let registry = Registry::start();
    registry.push_chart("apps/shop", "1.0.0", &shop("1.0.0", "note"));
    assert_eq!(text(&Rig::new().get(&artifact(&registry, "1.0.0")).await.unwrap(), "values.yaml"), "note");
}

#[tokio::test]
async fn a_chart_is_found_in_an_index() {
    let registry = Registry::start();
    let other = registry.push_artifact("apps/shop", "other", &[("a.yaml", "")]);
    let own = registry.push_chart("apps/shop", "own", &shop("1.0.0", "note"));
    let index = json!({"schemaVersion": 2, "manifests": [{"digest": other}, {"digest": own}]});
    registry.add_file("v2/apps/shop/manifests/1.0.0", index.to_string());
    let rig = Rig::new();
    let found = rig.get(&chart(&format!("{}/apps", registry.host()), "1.0.0")).await.unwrap();
    assert_eq!(text(&found, "values.yaml"), "note");
}

#[tokio::test]
async fn content_must_match_its_digest() {
    for part in ["/manifests/", "/blobs/"] {
        let registry = Registry::start();
        let digest = registry.push_artifact("apps/shop", "latest", &[("a.yaml", "")]);
        registry.set_filter(move |request, mut response| {
            response.body.extend(request.target.contains(part).then_some(b' '));
            response
        });
        assert_refused(Rig::new().get(&artifact(&registry, &digest)).await, "does not match its digest");
    }
}

#[tokio::test]
async fn a_token_is_used_until_it_is_refused() {
    let registry = Registry::with_login("bot", SECRET);
    let (rig, want) = signed_in(&registry);
    rig.get(&want).await.unwrap();
    rig.poll(&want).await.unwrap();
    assert_eq!(registry.downloads("/token?service=tests&scope=repository%3Acharts%2Fshop%3Apull"), 1);
    registry.demand_tokens(&format!("{}/token", registry.origin()));
    assert_eq!((rig.poll(&want).await.unwrap().stale, registry.downloads("/token")), (None, 2));

    rig.downloads.configure(Default::default());
    assert_refused(rig.get(&want).await, "wants credentials");
}

#[tokio::test]
async fn a_token_is_asked_for_with_the_scopes_of_the_challenge() {
    let registry = Registry::with_login("bot", SECRET);
    let (rig, want) = signed_in(&registry);
    registry.set_filter(|_, mut response| {
        for line in response.headers.iter_mut().filter(|line| line.contains("Bearer realm")) {
            line.push_str(r#",scope="repository:charts/shop:pull mirror""#);
        }
        response
    });
    rig.get(&want).await.unwrap();
    assert_eq!(registry.downloads("tests&scope=repository%3Acharts%2Fshop%3Apull&scope=mirror"), 1);
}

#[tokio::test]
async fn takes_basic_authentication_and_anonymous_tokens() {
    let basic = Registry::with(HttpOptions { login: Some(("bot", SECRET)), ..HttpOptions::default() });
    let (rig, want) = signed_in(&basic);
    assert!(rig.get(&want).await.is_ok());
    assert_refused(Rig::new().get(&want).await, "wants credentials");

    let public = Registry::start();
    public.demand_tokens(&format!("{}/token", public.origin()));
    assert!(Rig::new().get(&signed_in(&public).1).await.is_ok());
}

#[tokio::test]
async fn the_storage_behind_a_redirect_gets_no_token_and_cannot_ask_for_the_login() {
    let (registry, storage) = (Registry::with_login("bot", SECRET), Registry::start());
    let (rig, want) = signed_in(&registry);
    let url = storage.add_file("v2/layer", shop("1.0.0", ""));
    registry.set_filter(move |request, response| match request.target.contains("/blobs/") {
        true => redirect(&format!("{url}?signature={SECRET}")),
        false => response,
    });
    assert!(rig.get(&want).await.is_ok());
    storage.demand_tokens(&format!("{}/token", storage.origin()));
    assert_refused(rig.hard_refresh(&want).await, "stay with their own host");
    assert_asked_without_login(&storage);
}

#[tokio::test]
async fn a_registry_with_tls_cannot_send_the_login_to_plain_http() {
    let (registry, service) = (Registry::with(HttpOptions { tls: true, ..Default::default() }), Registry::start());
    let (rig, want) = signed_in(&registry);
    let mut settings = (*rig.downloads.settings()).clone();
    settings.host_cas.insert("127.0.0.1".into(), registry.pem().ca.clone());
    rig.downloads.configure(settings);
    assert!(rig.get(&want).await.is_ok());
    registry.demand_tokens(&format!("{}/token", service.origin()));
    assert_refused(rig.poll(&want).await, "does not use HTTPS");
    assert!(service.requests().is_empty());
}

#[test]
fn plain_http_needs_a_loopback_host_or_the_setting() {
    let forced = json!({"type": "oci", "url": "oci://example.org/a", "insecureOCIForceHttp": "true", "name": "a"});
    let settings = secrets(&[("repository", forced), ("repo-creds", login("example.org"))]);
    for (name, scheme) in
        [("example.com/a", "https"), ("example.org/b", "https"), ("example.org/a/b", "http"), ("localhost:1/a", "http")]
    {
        let site = Site::registry(&settings, &OciName::parse(name).unwrap(), "default", Login::Stored).unwrap();
        assert_eq!(site.url.scheme(), scheme, "{name}");
    }
    assert_eq!(settings.named_repository("a", "default").unwrap(), "oci://example.org/a");
}

//! Charts from a repository with an index.

use futures::future::join_all;

use super::git_http::Response;
use super::registry::{ChartRepo, Registry, gzip};
use super::rig::{Rig, assert_refused, chart, shop, text};

pub fn repo_with(versions: &[&str]) -> ChartRepo {
    let repo = ChartRepo::start();
    for version in versions {
        repo.add_chart("shop", version, &shop(version, version));
    }
    repo
}

#[tokio::test]
async fn versions_and_ranges_share_one_index() {
    let (rig, repo) = (Rig::new(), repo_with(&["1.0.0", "1.1.0", "v2.0.0", "3.0.0-rc.1"]));
    for (wanted, revision, content, floats) in [
        ("1.0.0", "1.0.0", "1.0.0", false),
        ("2.0.0", "2.0.0", "v2.0.0", false),
        ("1.x", "1.1.0", "1.1.0", true),
        ("1.0", "1.0.0", "1.0.0", true),
        ("", "v2.0.0", "v2.0.0", true),
    ] {
        let found = rig.get(&chart(&repo.url(), wanted)).await.unwrap();
        assert_eq!((&*found.revision, &*text(&found, "values.yaml"), found.floats), (revision, content, floats));
    }
    assert_eq!(repo.requests().iter().filter(|seen| seen.target.ends_with("index.yaml")).count(), 1);
    assert_eq!(repo.downloads("shop-1.0.0.tgz"), 1);
    assert_refused(rig.get(&chart(&repo.url(), "4.x")).await, "none of the 4 published versions matches");
}

#[tokio::test]
async fn a_chart_is_asked_for_as_an_archive() {
    let repo = repo_with(&["1.0.0"]);
    repo.set_filter(|request, response| {
        let wants_archive = request.headers.get("accept").is_some_and(|it| it.contains("application/octet-stream"));
        if wants_archive == request.target.ends_with(".tgz") { response } else { Response::empty(406) }
    });
    Rig::new().get(&chart(&repo.url(), "1.0.0")).await.unwrap();
}

#[tokio::test]
async fn equal_requests_in_flight_are_merged() {
    let (rig, repo) = (Rig::new(), repo_with(&["1.0.0"]));
    let wants: Vec<_> = ["1.0.0", "1.x", "*"].repeat(10).iter().map(|version| chart(&repo.url(), version)).collect();
    let found = join_all(wants.iter().map(|want| rig.get(want))).await;
    assert!(found.into_iter().all(|found| *found.unwrap().bytes().unwrap() == shop("1.0.0", "1.0.0")));
    assert_eq!(repo.requests().len(), 2);
}

#[tokio::test]
async fn a_range_moves_at_a_poll_and_a_quiet_poll_downloads_nothing() {
    let (rig, repo) = (Rig::new(), repo_with(&["1.0.0"]));
    let want = chart(&repo.url(), "1.x");
    rig.get(&want).await.unwrap();
    rig.poll(&want).await.unwrap();
    assert_eq!(repo.requests().iter().map(|seen| seen.status).collect::<Vec<_>>(), [200, 200, 304]);

    repo.add_chart("shop", "1.1.0", &shop("1.1.0", ""));
    assert_eq!(rig.get(&want).await.unwrap().revision, "1.0.0");
    assert_eq!(rig.poll(&want).await.unwrap().revision, "1.1.0");
}

#[tokio::test]
async fn a_version_newer_than_our_index_is_found_at_once() {
    let (rig, repo) = (Rig::new(), repo_with(&["1.0.0"]));
    rig.get(&chart(&repo.url(), "1.0.0")).await.unwrap();
    repo.add_chart("shop", "1.0.1", &shop("1.0.1", ""));
    assert_eq!(rig.get(&chart(&repo.url(), "1.0.1")).await.unwrap().revision, "1.0.1");
}

#[tokio::test]
async fn only_a_hard_refresh_sees_a_version_that_was_published_again() {
    let (rig, repo) = (Rig::new(), repo_with(&["1.0.0"]));
    let want = chart(&repo.url(), "1.0.0");
    rig.get(&want).await.unwrap();
    rig.hard_refresh(&want).await.unwrap();
    assert_eq!(repo.downloads(".tgz"), 1);

    repo.add_chart("shop", "1.0.0", &shop("1.0.0", "again"));
    assert_eq!(text(&rig.poll(&want).await.unwrap(), "values.yaml"), "1.0.0");
    assert_eq!(text(&rig.hard_refresh(&want).await.unwrap(), "values.yaml"), "again");
}

#[tokio::test]
async fn an_outage_serves_the_last_answer_and_a_refusal_ends_it() {
    let (rig, repo) = (Rig::new(), repo_with(&["1.0.0"]));
    let want = chart(&repo.url(), "1.x");
    assert_eq!(rig.get(&want).await.unwrap().stale, None);
    repo.set_down(true);
    let found = rig.poll(&want).await.unwrap();
    let url = repo.url();
    let reason =
        format!("cannot download chart shop 1.x from {url}: {url}/index.yaml answered HTTP 503 Service Unavailable");
    assert_eq!((&*found.revision, found.stale), ("1.0.0", Some(reason)));

    let asked = repo.requests().len();
    assert!(rig.get(&chart(&url, "2.x")).await.err().unwrap().is_outage());
    assert_eq!(repo.requests().len(), asked, "one failure answers for all apps");

    repo.set_filter(|_, _| Response::empty(404));
    assert_refused(rig.poll(&want).await, "HTTP 404");
    repo.set_filter(|_, _| Response::empty(429));
    assert!(rig.poll(&want).await.err().unwrap().is_outage());
}

#[tokio::test]
async fn a_page_in_place_of_a_chart_is_not_kept() {
    let (rig, repo) = (Rig::new(), repo_with(&["1.0.0"]));
    let want = chart(&repo.url(), "1.0.0");
    repo.add_file("charts/shop-1.0.0.tgz", "<html>Sign in</html>");
    assert_refused(rig.get(&want).await, "cannot be unpacked");
    repo.add_file("charts/shop-1.0.0.tgz", shop("1.0.0", "real"));
    assert_eq!(text(&rig.poll(&want).await.unwrap(), "values.yaml"), "real");
}

#[tokio::test]
async fn a_compressed_index_may_point_into_a_registry() {
    let (rig, repo, registry) = (Rig::new(), ChartRepo::start(), Registry::start());
    registry.push_chart("charts/shop", "1.0.0", &shop("1.0.0", "pushed"));
    repo.list_chart("shop", "1.0.0", &format!("oci://{}/charts/shop:1.0.0", registry.host()), &[]);
    repo.set_filter(|request, response| match request.headers.get("accept-encoding") {
        Some(_) => Response { body: gzip(&response.body), headers: vec!["Content-Encoding: gzip".into()], ..response },
        None => Response::empty(406),
    });
    assert_eq!(text(&rig.get(&chart(&repo.url(), "1.x")).await.unwrap(), "values.yaml"), "pushed");
}

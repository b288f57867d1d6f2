//! Lists, watches and discovery, against answers that a sandbox does not give on demand.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::Query;
use axum::{Json, Router};
use http::{HeaderMap, StatusCode, header};
use serde_json::{Value, json};

use super::*;

type Parameters = HashMap<String, String>;

/// An answer of `None` leaves the request open.
async fn cluster(
    answer: impl Fn(&Parameters, &HeaderMap) -> Option<(u16, Value)> + Clone + Send + Sync + 'static,
) -> Arc<Cluster> {
    #[expect(deprecated, reason = "ring is the one provider that is built in")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    let router = Router::new().fallback(move |Query(query): Query<Parameters>, headers: HeaderMap| async move {
        match answer(&query, &headers) {
            Some((code, body)) => (StatusCode::from_u16(code).unwrap(), Json(body)),
            None => std::future::pending().await,
        }
    });
    tokio::spawn(async { axum::serve(listener, router).await });
    let cluster = Cluster::unconnected(Gate::leased());
    cluster.api.set_client(client(kube::Config::new(address.parse().unwrap())).unwrap());
    Arc::new(cluster)
}

fn page(version: &str, token: &str, objects: &[(&str, &str)]) -> Option<(u16, Value)> {
    let items = objects.iter().map(|(name, version)| json!({"metadata": {"name": name, "resourceVersion": version}}));
    Some((200, json!({"metadata": {"resourceVersion": version, "continue": token}, "items": Vec::from_iter(items)})))
}

struct Idle;

impl Observer for Idle {
    fn changed(&self, _: &ResourceKey, _: Option<&Arc<Live>>) {}
}

fn watch(cluster: &Arc<Cluster>, selection: Selection) -> Arc<Watch> {
    Watch::start(cluster, Arc::new(Kind::known("v1", "Node", "nodes", false)), selection, Arc::new(Idle))
}

fn held(watch: &Watch) -> Vec<String> {
    watch.all().iter().map(|live| format!("{}@{}", live.key.name, live.resource_version)).collect()
}

#[tokio::test]
async fn a_list_whose_pages_expire_is_read_at_once() {
    let cluster = cluster(|query, _| match (query.get("limit")?.as_str(), query["continue"].as_str()) {
        ("0", _) => page("9", "", &[("b", "2"), ("c", "8")]),
        (_, "") => page("5", "more", &[("a", "1"), ("b", "2")]),
        _ => Some((410, json!({"message": "too old"}))),
    })
    .await;
    let watch = watch(&cluster, Selection::default());
    watch.listed().await.unwrap();
    assert_eq!(held(&watch), ["b@2", "c@8"]);
}

#[tokio::test]
async fn a_list_after_a_restore_replaces_newer_versions() {
    // With and without the revision bumped.
    for version in ["1000", "4"] {
        let restored = Arc::new(AtomicBool::new(false));
        let cluster = cluster(move |query, _| match (query.get("resourceVersion"), restored.load(Ordering::Relaxed)) {
            (None, false) => page("9", "", &[("a", "7"), ("b", "8")]),
            (Some(_), false) => {
                restored.store(true, Ordering::Relaxed);
                Some((410, json!({"message": "too old"})))
            }
            (None, true) => page(version, "", &[("a", "3")]),
            (Some(_), true) => None,
        })
        .await;
        let watch = watch(&cluster, Selection::default());
        let settled = async {
            while held(&watch) != ["a@3"] {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        assert!(tokio::time::timeout(Duration::from_secs(20), settled).await.is_ok(), "{:?}", held(&watch));
    }
}

#[tokio::test]
async fn a_list_does_not_undo_a_write_that_overtook_it() {
    let watch = watch(&cluster(|_, _| None).await, Selection::default());
    let live = |version: &str| {
        let object = json!({"metadata": {"name": "a", "resourceVersion": version}});
        Live::parse(&watch.kind.gvk, &object.to_string()).unwrap()
    };
    watch.take_event(false, live("5"));
    watch.offer(&Arc::new(live("9")));
    watch.finish_list([watch.take_listed(live("5"))].into(), "7");
    assert_eq!(held(&watch), ["a@9"]);
}

#[tokio::test]
async fn whole_objects_do_where_metadata_is_not_offered() {
    let cluster = cluster(|query, headers| {
        query.get("limit")?;
        match headers[header::ACCEPT].to_str().unwrap().split(',').any(|it| it == "application/json") {
            true => page("2", "", &[("a", "1")]),
            false => Some((406, json!({}))),
        }
    })
    .await;
    watch(&cluster, Selection::default().metadata_only()).listed().await.unwrap();
}

#[tokio::test]
async fn a_kind_is_the_resource_that_stores_it() {
    let cluster = cluster(|_, _| {
        let resources = [("forms/status", "list"), ("filledforms", "create"), ("forms", "list")]
            .map(|(name, verb)| json!({"name": name, "kind": "Form", "verbs": [verb]}));
        Some((200, json!({"resources": resources})))
    })
    .await;
    assert_eq!(cluster.served(&Gvk::new("example.com/v1", "Form")).await.unwrap().plural, "forms");
}

#[tokio::test]
async fn an_api_may_give_null_for_no_resources() {
    let cluster = cluster(|_, _| Some((200, json!({"resources": null})))).await;
    assert!(cluster.kind(&Gvk::new("example.com/v1", "Form")).await.unwrap().is_none());
}

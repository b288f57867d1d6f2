//! The routes that look across apps. Each holds only what its caller may see.

use std::cmp::Reverse;
use std::sync::Arc;

use axum::extract::Query;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::to_raw_value;

use super::app::{Answer, in_time, reply};
use super::failure::Failure;
use super::visit::Visit;
use crate::daemon::portal::ReadError;
use crate::daemon::portal::overview::{Entry, Identity};
use crate::daemon::portal::sets::SetView;
use crate::model::state::DriftRecord;
use crate::server::access::{Need, Subject};
use crate::verbs::holds::{Held, Owner};
use crate::verbs::machines::{self, Report};
use crate::verbs::record::Record;

const MOST_DRIFT: usize = 1000;

impl Visit {
    async fn entries(&self, kind: Owner) -> Result<Vec<Arc<Entry>>, Failure> {
        let ((_overview, entries), mut visible) = (self.overview().await?, Vec::new());
        for entry in entries.iter() {
            if entry.identity.kind == kind && self.may(Need::See, &entry.identity).await {
                visible.push(entry.clone());
            }
        }
        Ok(visible)
    }

    async fn sets(&self) -> Result<Vec<(Identity, SetView)>, Failure> {
        Ok(self.visible(self.portal.sets(self.entries(Owner::Set).await?).await).await)
    }

    /// Only permitted apps are read. Each is asked for again afterwards, as it may have moved to another project.
    async fn each_app<T: Send + 'static>(
        &self,
        needs_state: bool,
        take: fn(&Record) -> Option<T>,
    ) -> Result<Vec<(Identity, T)>, Failure> {
        let home = self.portal.namespace().to_owned();
        let take = move |record: Record| take(&record).map(|it| (Identity::of_app(&home, &record), it));
        let apps = self.entries(Owner::App).await?;
        Ok(self.visible(self.portal.each_record(apps, needs_state, take).await).await)
    }
}

pub async fn session(visit: Visit) -> Answer {
    reply(json!({
        "user": visit.caller.name(),
        "canSignOut": visit.caller.can_sign_out(),
        "mode": if visit.portal.is_observing() { "observe" } else { "sync" },
        "version": env!("CARGO_PKG_VERSION"),
        "namespace": visit.portal.namespace(),
    }))
}

pub async fn apps(visit: Visit) -> Answer {
    let entries = visit.entries(Owner::App).await?;
    reply(Vec::from_iter(entries.iter().filter_map(|entry| entry.summary.as_ref())))
}

pub async fn records(visit: Visit) -> Answer {
    let all = visit.each_app(false, |record| to_raw_value(&record.redacted()).ok()).await?;
    reply(Vec::from_iter(all.into_iter().map(|(_, record)| record)))
}

pub async fn sets(visit: Visit) -> Answer {
    let mut all = Vec::new();
    for (identity, mut set) in visit.sets().await? {
        set.can_confirm = visit.can_act(Need::Update, &identity).await;
        all.push(set);
    }
    reply(all)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Holds {
    #[serde(flatten)]
    held: Held,
    can_confirm: bool,
}

pub async fn holds(visit: Visit) -> Answer {
    let of_app = |record: &Record| {
        let changes = Vec::from_iter(record.state.unconfirmed_changes().cloned());
        (record.hold().is_some() || !changes.is_empty()).then(|| (record.hold().cloned(), changes))
    };
    let mut found = Vec::new();
    for (identity, set) in visit.sets().await? {
        found.extend(set.hold.map(|hold| (identity, (Some(hold), Vec::new()))));
    }
    found.extend(visit.each_app(true, of_app).await?);
    let mut all = Vec::new();
    for (identity, (hold, held_changes)) in found {
        let can_confirm = visit.can_act(Need::Update, &identity).await;
        all.push(Holds { held: Held { kind: identity.kind, id: identity.id, hold, held_changes }, can_confirm });
    }
    reply(all)
}

#[derive(Serialize)]
struct Drifted<'a> {
    app: &'a str,
    #[serde(flatten)]
    record: &'a DriftRecord,
}

pub async fn drift(visit: Visit) -> Answer {
    let of_app = |record: &Record| Some(record.redacted_state().status.drift).filter(|all| !all.is_empty());
    let (found, mut all) = (visit.each_app(true, of_app).await?, Vec::new());
    for (identity, records) in &found {
        all.extend(records.iter().rev().map(|record| Drifted { app: &identity.id, record }));
    }
    all.sort_by_key(|it| Reverse(it.record.time));
    all.truncate(MOST_DRIFT);
    reply(all)
}

#[derive(Deserialize)]
pub struct WhichCluster {
    #[serde(default)]
    cluster: String,
}

pub async fn machines(visit: Visit, Query(which): Query<WhichCluster>) -> Answer {
    let read = async { visit.portal.workloads().await.map_err(ReadError::from) };
    let workloads = in_time(visit.shared.workloads.get((), read)).await?;
    let Some(all) = workloads.as_ref() else { return reply(Report::default()) };
    let mut visible = Vec::new();
    for it in all {
        let subject = Subject::Cluster { project: &it.project, server: &it.server };
        let mut may = visit.caller.may(Need::See, subject).await;
        if !may && let Some(app) = &it.manager {
            may = visit.may(Need::See, app).await;
        }
        if may && machines::is_named(&it.cluster, &which.cluster) {
            visible.push(it.report.clone());
        }
    }
    reply(Report::join(visible))
}

/// For whoever has an app to declare a service in.
pub async fn catalog(visit: Visit) -> Answer {
    if !visit.caller.may(Need::See, Subject::Installation).await && visit.entries(Owner::App).await?.is_empty() {
        return reply(json!([]));
    }
    let read = async { visit.portal.client().catalog().await.map_err(ReadError::from) };
    reply(in_time(visit.shared.catalog.get((), read)).await?.as_ref())
}

pub async fn plugins(visit: Visit) -> Answer {
    let may = visit.caller.may(Need::See, Subject::Installation).await;
    reply(if may { visit.portal.plugins() } else { Vec::new() })
}

pub async fn repositories(visit: Visit) -> Answer {
    let mut all = Vec::new();
    for it in visit.portal.repositories(&visit.entries(Owner::App).await?) {
        if visit.caller.may(Need::See, Subject::Repository { project: &it.project, url: &it.url }).await {
            all.push(it);
        }
    }
    reply(all)
}

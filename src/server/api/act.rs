//! The routes that act.

use axum::Json;
use axum::extract::Path;
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::failure::Failure;
use super::visit::Visit;
use crate::daemon::portal::overview::Identity;
use crate::model::redact;
use crate::server::access::Need;
use crate::verbs::actions::{Action, Actor, Done};
use crate::verbs::record::Record;

type Answer = Result<Json<Value>, Failure>;

/// To take an automated app off its revision goes against its spec. Argo CD refuses that until the spec is changed.
fn needs(action: &Action, record: &Record) -> &'static [Need] {
    let is_automated = record.app.spec.automated().is_some();
    match action {
        Action::Refresh { .. } => &[Need::See],
        Action::Sync(request) if request.overrides(record) => match is_automated && !request.dry_run {
            true => &[Need::Sync, Need::Override, Need::Update],
            false => &[Need::Sync, Need::Override],
        },
        Action::Rollback { .. } if is_automated => &[Need::Sync, Need::Update],
        Action::Sync(_) | Action::Terminate {} | Action::Rollback { .. } => &[Need::Sync],
        Action::Pause { .. } | Action::Resume {} | Action::Confirm { .. } | Action::Set(_) => &[Need::Update],
    }
}

pub async fn on_app(visit: Visit, Path((id, verb)): Path<(String, String)>, Json(body): Json<Value>) -> Answer {
    let (identity, record) = visit.app(&id).await?;
    let (action, client) = (Action::from_request(&verb, body)?, visit.portal.client());
    let actor = Actor { client: &client, name: &identity.id, by: visit.caller.name(), permitted: Some(&record.app) };
    carry_out(&visit, &identity, &verb, needs(&action, &record), actor.act(action)).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Confirmation {
    hold: String,
}

pub async fn confirm_set(visit: Visit, Path(id): Path<String>, Json(body): Json<Confirmation>) -> Answer {
    let identity = match visit.portal.set_identity(&id) {
        Some(identity) if visit.may(Need::See, &identity).await => identity,
        _ => return Err(Failure::new(StatusCode::NOT_FOUND, format!("there is no set {id:?} that you may see"))),
    };
    let client = visit.portal.client();
    carry_out(&visit, &identity, "confirm", &[Need::Update], client.confirm_set(&identity.id, &body.hold)).await
}

/// The log has who asked for what, but no body, which may hold a password.
async fn carry_out(
    visit: &Visit,
    identity: &Identity,
    action: &str,
    needs: &[Need],
    work: impl Future<Output = anyhow::Result<Done>>,
) -> Answer {
    let attempt = async {
        for need in needs {
            visit.require(*need, identity).await?;
        }
        if visit.portal.is_observing() {
            return Err(Failure::new(StatusCode::CONFLICT, "this daemon is in observe mode, and changes nothing"));
        }
        Ok(work.await?)
    };
    let (outcome, user, Identity { kind, id, .. }) = (attempt.await, visit.caller.name(), identity);
    match &outcome {
        Ok(_) => tracing::info!(user, action, ?kind, id, "took a request"),
        Err(failure) => tracing::info!(user, action, ?kind, id, error = failure.message, "refused a request"),
    }
    // A rollback's operation has a whole source in it.
    Ok(Json(redact::application(json!(outcome?))))
}

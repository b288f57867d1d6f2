//! Work that runs to an end.

use serde_json::Value;

use super::Health;
use super::HealthCode::{Degraded, Healthy, Progressing, Suspended, Unknown};
use crate::model::fields::Fields;

/// Only a condition that is `True` counts. Argo CD looks at the type alone, and so takes a resumed Job, which has
/// `Suspended=False`, for a finished one.
pub fn job(object: &Value) -> Health {
    [("Failed", Degraded), ("Suspended", Suspended), ("Complete", Healthy)]
        .into_iter()
        .find_map(|(kind, code)| Some(code.because(object["status"].true_condition(kind)?.text("message"))))
        .unwrap_or(Progressing.into())
}

/// Healthy wherever the status leaves doubt, so that a schedule never holds up a sync.
pub fn cron_job(object: &Value) -> Health {
    let status = &object["status"];
    if object["spec"]["suspend"] == true {
        return Healthy.because("The schedule is suspended");
    }
    if status.is_null() {
        return Progressing.because("It has no status yet");
    }
    // The API server writes times in UTC and to the second, so they sort as text.
    match (status["lastScheduleTime"].as_str(), status["lastSuccessfulTime"].as_str()) {
        (None, _) => Healthy.because("No run has been due yet"),
        (_, None) => Healthy.because("No run has succeeded yet"),
        _ if !status.list("active").is_empty() => Healthy.because("A run is under way"),
        (Some(scheduled), Some(succeeded)) if succeeded < scheduled => Degraded.because("The last run did not succeed"),
        _ => Healthy.because("The last run succeeded"),
    }
}

pub fn workflow(object: &Value) -> Health {
    let code = match object["status"].text("phase") {
        "" | "Pending" | "Running" => Progressing,
        "Succeeded" => Healthy,
        "Failed" | "Error" => Degraded,
        _ => Unknown,
    };
    code.because(object["status"].text("message"))
}

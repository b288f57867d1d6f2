//! Judges brokers, instances and bindings by the conditions that the daemon gives them.

use serde_json::Value;

use super::HealthCode::{Healthy, Progressing};
use super::{Health, StatusSchema, conventions, is_leaving};

/// Unlike other kinds, one that is being deleted shows why that takes long, or has failed.
pub fn judge(object: &Value) -> Health {
    match conventions::judge(object, StatusSchema::default()) {
        Some(health) if health.status != Healthy || !is_leaving(object) => health,
        _ if is_leaving(object) => Progressing.because("Being deleted"),
        _ => Progressing.because("No daemon has seen it yet; see services.enabled and services.namespaces"),
    }
}

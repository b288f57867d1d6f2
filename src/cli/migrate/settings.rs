//! What a daemon would say of Argo CD's ConfigMaps and Secrets, each with its weight and what to do.

use super::apps::NOTIFY;
use super::installation::Installation;
use super::report::{Level, Report};
use crate::daemon::settings::{ARGOCD_CM, Settings};
use crate::model::live::annotation;
use crate::model::names::SKIP_RECONCILE;

const NOTIFICATIONS_CM: &str = "argocd-notifications-cm";

/// By how their keys in `argocd-cm` start.
const KEYS: [(&[&str], Level, &str, &str); 6] = [
    (
        &[
            "resource.customizations.ignoreResourceUpdates.",
            "resource.ignoreResourceUpdatesEnabled",
            "timeout.",
            "webhook.refresh.",
        ],
        Level::Note,
        "these settings spare Argo CD work, and have no effect",
        "nothing",
    ),
    (
        &[
            "ui.",
            "help.",
            "ga.",
            "statusbadge.",
            "project.links",
            "application.links",
            "resource.links",
            "resource.customLabels",
            "application.allowedNodeLabels",
            "server.maxPodLogsToRender",
        ],
        Level::Note,
        "these settings of Argo CD's page have no effect on ours",
        "nothing, unless you embed its badges or rely on its links",
    ),
    (
        &["resource.customizations.actions."],
        Level::Unsupported,
        "Lua actions are not offered",
        "do what they do with kubectl, or in git",
    ),
    (&["exec."], Level::Unsupported, "the page has no terminal", "use `kubectl exec`"),
    (&["extension.config"], Level::Unsupported, "proxy extensions are not offered", "reach their services directly"),
    (
        &["resource.customizations.knownTypeFields."],
        Level::Note,
        "knownTypeFields has no effect: in sync mode a dry run settles such differences",
        "expect doubts about these kinds in observe mode",
    ),
];

pub fn examine(installation: &Installation, settings: &Settings, report: &mut Report) {
    let argocd_cm = installation.data(ARGOCD_CM);
    for notice in &settings.notices {
        let (place, message) = match notice.split_once(": ") {
            Some((map, rest))
                if map.ends_with("-cm")
                    && let Some((key, message)) = rest.split_once(": ") =>
            {
                (format!("{map}: {key}"), message)
            }
            Some((place, message)) => (place.to_owned(), message),
            None => (ARGOCD_CM.to_owned(), &**notice),
        };
        let key = place.strip_prefix(ARGOCD_CM).and_then(|rest| rest.strip_prefix(": ")).unwrap_or_default();
        let is_off = |flag: &str| argocd_cm.get(flag).is_none_or(|value| value != "true");
        // The chart writes these out even where they ask for nothing.
        let is_idle = (key.starts_with("exec.") && is_off("exec.enabled")) || (key.ends_with("nabled") && is_off(key));
        match KEYS.iter().find(|(starts, ..)| starts.iter().any(|start| key.starts_with(start))) {
            _ if is_idle || key == "timeout.reconciliation" => {}
            // Every installation starts with that account.
            _ if key == "admin.enabled" || message.starts_with("admin.password") => {
                let advice = "sign in by OIDC, or with a Kubernetes token; see docs/security.md";
                report.add(Level::Todo, &place, "Argo CD's admin account cannot sign in", advice)
            }
            Some((_, level, message, advice)) => report.add(*level, &place, *message, *advice),
            None => report.add(
                Level::Unsupported,
                &place,
                message,
                "change it, or do without it; see docs/compatibility.md",
            ),
        }
    }
    for key in
        argocd_cm.keys().filter(|key| key.starts_with("kustomize.path.") || key.starts_with("kustomize.version."))
    {
        let advice = "put it at the same path in the daemon's image, or name another in render.kustomize.versions";
        report.add(Level::Todo, format!("{ARGOCD_CM}: {key}"), "a further Kustomize is run from this path", advice);
    }
    if argocd_cm.get("application.resourceTrackingMethod").is_none_or(String::is_empty) {
        let message = "before release 3, Argo CD tracks objects by label unless told otherwise, and we by annotation";
        match installation.version() {
            Some(version) if version.starts_with("v2.") || version.starts_with("v1.") => {
                let advice = "set application.resourceTrackingMethod to `label`, which changes nothing for Argo CD";
                report.add(Level::Unsupported, ARGOCD_CM, message, advice);
            }
            Some(_) => {}
            None => {
                let advice = "its image does not tell the release, so set application.resourceTrackingMethod: to \
                              `label` before release 3, and else to `annotation`";
                report.add(Level::Todo, ARGOCD_CM, message, advice);
            }
        }
    }
    for secret in &installation.found.clusters {
        if annotation(&secret.to_value(), SKIP_RECONCILE).is_some_and(|value| value.eq_ignore_ascii_case("true")) {
            let message = format!("{SKIP_RECONCILE} has no effect on a cluster, so its apps would be synced");
            report.add(Level::Unsupported, &secret.key, message, "put the annotation on each of those apps");
        }
    }
    // Its `context` is there by default, and sends nothing.
    for key in installation.data(NOTIFICATIONS_CM).into_keys().filter(|key| key != "context") {
        let message = "Argo CD's notification services, triggers and templates are not read";
        report.add(Level::Unsupported, format!("{NOTIFICATIONS_CM}: {key}"), message, NOTIFY);
    }
}

//! The CAs that injectors keep up in CRDs, webhook configurations and APIServices.

use serde_json::Value;

use super::ignore::keep_live_at;
use super::owners::Owners;
use super::path::FieldPath;
use crate::model::fields::Fields;
use crate::model::key::ResourceKey;
use crate::model::yaml::decode_base64;

fn bundles(key: &ResourceKey, manifest: &Value) -> Vec<FieldPath> {
    let holders = match (key.group.as_str(), key.kind.as_str()) {
        _ if key.is_crd() => vec![FieldPath::of("spec.conversion.webhook.clientConfig")],
        ("apiregistration.k8s.io", "APIService") => vec![FieldPath::of("spec")],
        ("admissionregistration.k8s.io", _) => {
            FieldPath::of("webhooks").named_items(manifest).iter().map(|it| it.then("clientConfig")).collect()
        }
        _ => Vec::new(),
    };
    holders.iter().map(|it| it.then("caBundle")).collect()
}

/// Charts write `Cg==`, a line break, to hold the place. The API server does not serve a CRD that has it.
pub fn drop_placeholders(key: &ResourceKey, manifest: &mut Value) {
    for path in bundles(key, manifest) {
        let bundle = path.get(manifest).and_then(Value::as_str).and_then(decode_base64);
        if bundle.is_some_and(|it| it.trim_ascii().is_empty()) {
            keep_live_at(manifest, &path, None);
        }
    }
}

pub fn find(key: &ResourceKey, wanted: &Value, live: &Value, owners: &Owners) -> Vec<FieldPath> {
    let names = || wanted["metadata"]["annotations"].as_object().into_iter().flat_map(|it| it.keys());
    let gives_way = |path: &FieldPath| match key.is_crd() {
        true => !drops_conversion(wanted, live),
        false => path.get(wanted).is_none() || names().any(|name| name.contains("/inject-")),
    };
    bundles(key, wanted).into_iter().filter(|path| owners.is_injected(path) && gives_way(path)).collect()
}

pub fn has_webhook(definition: &Value) -> bool {
    definition["spec"]["conversion"]["strategy"] == "Webhook"
}

/// Whether git turns off the conversion webhook of a CRD. A manifest that is silent leaves one that an operator set up.
pub fn drops_conversion(wanted: &Value, live: &Value) -> bool {
    let was_stated = || wanted["spec"].has("conversion") || has_webhook(&Owners::of(live, true).applied_part(live));
    has_webhook(live) && !has_webhook(wanted) && was_stated()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_real_ca_in_a_webhook_configuration_gives_way_only_to_an_injector_that_it_asks_for() {
        let key = ResourceKey::new("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", "", "a");
        let is_ceded = |ca: &str, annotation: &str, manager: &str| {
            let fields = json!({"f:webhooks": {r#"k:{"name":"w"}"#: {"f:clientConfig": {"f:caBundle": {}}}}});
            let live = json!({"metadata": {"managedFields": [{"manager": manager, "fieldsV1": fields}]}});
            let mut wanted = json!({"metadata": {"annotations": {annotation: "x"}}, "webhooks": [{"name": "w", "clientConfig": {"caBundle": ca}}]});
            drop_placeholders(&key, &mut wanted);
            !find(&key, &wanted, &live, &Owners::of(&live, true)).is_empty()
        };
        let asks = "cert-manager.io/inject-ca-from";
        assert!(is_ceded("Cg==", "other", "injector") && is_ceded("cmVhbA==", asks, "injector"));
        assert!(!is_ceded("cmVhbA==", "other", "injector") && !is_ceded("cmVhbA==", asks, "kubectl-edit"));
    }
}

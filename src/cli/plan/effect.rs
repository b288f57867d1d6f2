//! What a change does beyond its object, to Machines, backing services and the objects of a CRD,
//! as far as git alone tells.

use super::report::{Action, FieldChange};
use crate::model::cluster_api::Object;
use crate::model::condition::summary;
use crate::model::key::ResourceKey;
use crate::model::manifest::Manifest;
use crate::model::services;
use crate::plan::crds::Update;
use crate::plan::machines::{Change, effect, skew};

pub fn of(
    action: Action,
    key: &ResourceKey,
    before: Option<&Manifest>,
    after: &Manifest,
    fields: &[FieldChange],
) -> Option<String> {
    let object = |manifest: &Manifest| Object::new(key, || manifest.to_value());
    if action == Action::Delete && services::is_instance(key) {
        return Some("deletes a backing service with all its data, once it is confirmed".to_owned());
    } else if action == Action::Delete {
        return object(after).map(|it| effect::of_deletion(&it));
    }
    let before = before.filter(|_| !fields.is_empty())?;
    if key.is_crd() {
        let update = Update { live: &before.to_value(), wanted: &after.to_value() };
        let warnings = update.warnings();
        let held = if update.trials().is_empty() { "" } else { "; it is held if a live object would be harmed" };
        return update.impossible().or_else(|| (!warnings.is_empty()).then(|| summary(&warnings) + held));
    }
    let fields = Vec::from_iter(fields.iter().map(|it| it.field.as_str()));
    let change = Change::new(object(before), object(after)?, 0, &fields);
    let held = skew::objection_in_git(&change).map(|why| format!("it is held: {why}"));
    change.effect().into_iter().chain(held).reduce(|a, b| format!("{a}; {b}"))
}

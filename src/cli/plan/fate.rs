//! What becomes of an object that git drops, by the policies of the apps and sets above it.

use super::inventory::Claim;
use super::report::Action;
use super::survey::Side;
use crate::cli::offline::{Content, Member, Sets, Spec};
use crate::model::manifest::Manifest;
use crate::model::names::{HELM_HOOK, HELM_RESOURCE_POLICY, HOOK, SYNC_OPTIONS, is_resources_finalizer};
use crate::model::options::Options;
use crate::plan::hooks::phases_of;

/// Also gives the reason, or what the deletion waits for.
pub fn of(claim: Claim<'_>, sides: &[Side<'_>; 2], sets: &Sets) -> (Action, Option<String>) {
    let ([base, head], Claim { manifest, .. }) = (sides, claim);
    let Some(owner) = claim.owner else { return (Action::Delete, None) };
    let stays = |why: &str| (Action::Abandon, Some(why.to_owned()));
    let successor = head.family.get(&owner.key);
    // What goes with its owner waits for whatever that one waits for.
    let parent = owner.parent.map(|place| &base.family.members[place]);
    let above = parent.filter(|_| successor.is_none()).and_then(|parent| Some((parent, manifest_of(owner, parent)?)));
    let wait = match above.map(|(parent, manifest)| of(Claim { owner: Some(parent), manifest }, sides, sets)) {
        Some((Action::Abandon, _)) => return stays(&format!("{} stays", owner.key)),
        fate => fate.and_then(|(_, wait)| wait),
    };
    let app = match &successor.unwrap_or(owner).spec {
        Spec::Set(set) if successor.is_some() && !sets.settings.policy(&set.spec).deletes() => {
            return stays("the set's applicationsSync policy deletes nothing");
        }
        Spec::Set(_) | Spec::Invalid => return (Action::Delete, wait),
        Spec::App(app) => app,
    };
    let option = if successor.is_some() { "Prune" } else { "Delete" };
    let options =
        Options::from_annotation(manifest.annotation(SYNC_OPTIONS)).or(&Options::from_list(app.spec.sync_options()));
    let cascades = app.metadata.finalizers.iter().any(|name| is_resources_finalizer(name));
    let is_hook = phases_of(manifest.annotation(HOOK), manifest.annotation(HELM_HOOK)).is_some();
    match options.value(option) {
        _ if successor.is_none() && !cascades => stays("its app goes, and has no resources finalizer"),
        _ if successor.is_none() && manifest.annotation(HELM_RESOURCE_POLICY) == Some("keep") => {
            stays("it has Helm's resource-policy: keep")
        }
        _ if successor.is_none() && manifest.gvk.kind == "CustomResourceDefinition" => stays("a CRD outlives its app"),
        _ if successor.is_some() && is_hook => stays("hooks are not pruned"),
        Some("false") => stays(&format!("it has {option}=false")),
        Some("confirm") => (Action::Delete, Some("once it is confirmed".into())),
        _ if successor.is_some() && !app.spec.automated().is_some_and(|policy| policy.prunes()) => {
            (Action::Delete, Some("at the next sync with --prune".into()))
        }
        _ => (Action::Delete, wait),
    }
}

fn manifest_of<'a>(child: &Member, parent: &'a Member) -> Option<&'a Manifest> {
    let Content::Known(manifests) = &parent.content else { return None };
    let is_there = |it: &Manifest| it.namespace.is_empty() || it.namespace == child.key.namespace;
    manifests.iter().rfind(|it| it.name == child.key.name && it.gvk.kind == child.key.kind && is_there(it))
}

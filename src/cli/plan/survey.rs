//! Follows the apps of both commits, and renders as few of them as it can.
//!
//! An app that the change does not touch is rendered only if it may hold other apps, which the change may touch.

use std::collections::HashSet;

use anyhow::bail;

use super::checkout::Checkout;
use crate::cli::offline::{Content, Family, Interrupted, Member, Offline, Overlay, Sets};
use crate::model::application::{API_VERSION, ApplicationSourceDirectory};
use crate::model::key::ResourceKey;
use crate::model::manifest::Manifest;
use crate::model::tree::{EntryKind, TreeError};
use crate::model::yaml;
use crate::render::{self, Basis, RenderError, Request, Supply};

/// The manifests at the user's path, or why they are not known.
pub type Roots = Result<Vec<Manifest>, String>;

/// One commit.
pub struct Side<'a> {
    pub roots: Roots,
    pub family: Family<'a>,
    /// The apps that are the same in the other commit.
    pub untouched: HashSet<ResourceKey>,
}

/// `None` if the commit lacks the path.
pub fn roots(
    offline: &mut Offline,
    checkout: &Checkout,
    overlay: &Overlay,
    directory: &ApplicationSourceDirectory,
) -> anyhow::Result<Option<Roots>> {
    let Supply::Tree { tree, .. } = &overlay.files else { bail!("a commit has files") };
    let path = checkout.inside.to_string_lossy();
    let (parent, name) = path.rsplit_once('/').unwrap_or(("", &path));
    let kind = match tree.list(parent) {
        _ if name.is_empty() => Some(EntryKind::Folder),
        Err(TreeError::NotFound { .. }) => None,
        entries => entries?.iter().find(|entry| &*entry.name == name).map(|entry| entry.kind),
    };
    let manifests = match kind {
        None => return Ok(None),
        Some(EntryKind::Folder) => {
            let render =
                offline.folder_in(overlay.files.clone(), &checkout.root, &checkout.inside, directory.clone())?;
            render.result.map(|rendered| rendered.manifests.to_vec())
        }
        Some(_) => render::read_file(tree.clone(), &path).and_then(|bytes| {
            let bytes = bytes.ok_or_else(|| RenderError::Unavailable(format!("{path} leads to no file")))?;
            let documents =
                yaml::documents(&bytes).map_err(|error| RenderError::Yaml { file: path.to_string(), error })?;
            render::manifests(&path, documents)
        }),
    };
    Ok(Some(manifests.map_err(|error| error.to_string())))
}

/// The base, and then the head.
pub fn both<'a>(
    offline: &mut Offline,
    sets: &'a Sets,
    overlays: &'a [Overlay; 2],
    roots: [Option<Roots>; 2],
) -> anyhow::Result<[Side<'a>; 2]> {
    let side = |roots: Option<Roots>, overlay| {
        let roots = roots.unwrap_or(Ok(Vec::new()));
        let family = Family::new(roots.as_deref().unwrap_or_default(), sets, Some(overlay));
        Side { roots, family, untouched: HashSet::new() }
    };
    let [before, after] = roots;
    let (mut base, mut head) = (side(before, &overlays[0]), side(after, &overlays[1]));
    loop {
        base.family.grow(offline, |offline, member| put_off(offline, member, &overlays[0]))?;
        head.family.grow(offline, |offline, member| {
            let earlier =
                base.family.get(&member.key).filter(|earlier| is_untouched(offline, earlier, member, overlays));
            head.untouched.extend(earlier.map(|earlier| earlier.key.clone()));
            Ok(earlier.map(|earlier| (earlier.content.clone(), earlier.bases.clone())))
        })?;
        let is_due =
            |member: &Member| matches!(member.content, Content::PutOff) && !head.untouched.contains(&member.key);
        let due: Vec<_> = (0..base.family.members.len()).filter(|place| is_due(&base.family.members[*place])).collect();
        if due.is_empty() {
            base.untouched.clone_from(&head.untouched);
            return Ok([base, head]);
        }
        due.into_iter().try_for_each(|place| base.family.open(offline, place))?;
    }
}

fn put_off(offline: &mut Offline, member: &Member, overlay: &Overlay) -> anyhow::Result<Option<(Content, Vec<Basis>)>> {
    match member.spec.app().map(|app| offline.rule_out(app, API_VERSION, overlay)) {
        Some(Ok(Some(bases))) if !bases.is_empty() => Ok(Some((Content::PutOff, bases))),
        Some(Err(error)) if error.is::<Interrupted>() => Err(error),
        // Its render tells of any error.
        _ => Ok(None),
    }
}

fn is_untouched(offline: &Offline, earlier: &Member, later: &Member, [base, head]: &[Overlay; 2]) -> bool {
    let Some((then, now)) = earlier.spec.app().zip(later.spec.app()) else { return false };
    let requests = offline.requests(now);
    let holds = |(request, basis): (&Request, &Basis)| {
        let mut moved = basis.needs().filter(|need| offline.is_overlaid(need, head));
        moved.all(|need| basis.holds(request, need, &base.files, &head.files))
    };
    then.spec.destination == now.spec.destination
        && offline.requests(then) == requests
        && match earlier.content {
            Content::Known(_) | Content::PutOff => requests.iter().zip(&earlier.bases).all(holds),
            Content::Elsewhere(_) => !requests.iter().any(|request| offline.is_overlaid(&request.own, head)),
            Content::Failed(_) => false,
        }
}

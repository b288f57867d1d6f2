//! Sets the objects of the two commits side by side. What is not known is a failure, and never an absence.

use std::collections::{BTreeMap, BTreeSet};

use super::inventory::{self, Claim};
use super::report::{Action, Change, Failure, Report};
use super::survey::Side;
use super::{effect, fate, fields};
use crate::cli::offline::{Content, Member, Sets};
use crate::cli::output::count;
use crate::model::key::ResourceKey;

/// `start` is the path that the roots are from.
pub fn report(sides: &[Side<'_>; 2], sets: &Sets, start: &str, [base, head]: [String; 2]) -> Report {
    let failures = failures(sides, start);
    let may_have_moved = failures.iter().any(|failure| failure.side != "base");
    let name = |claim: &Claim<'_>| claim.owner_key().map_or_else(|| start.to_owned(), ResourceKey::to_string);
    let mut changes = Vec::new();
    for ((cluster, object), [before, after]) in inventory::of(sides, sets) {
        let mut add = |action, claim: &Claim<'_>, earlier: Option<&Claim<'_>>, note: Option<String>| {
            let fields = earlier.map(|it| fields::between(&object, it.manifest, claim.manifest)).unwrap_or_default();
            let effect = effect::of(action, &object, earlier.map(|it| it.manifest), claim.manifest, &fields);
            let note = effect.into_iter().chain(note).reduce(|a, b| format!("{a}; {b}"));
            let from = earlier.filter(|_| action == Action::Move).map(name);
            if action != Action::Alter || !fields.is_empty() {
                let (cluster, object) = (cluster.clone(), object.clone());
                changes.push(Change { action, cluster, owner: name(claim), from, object, note, fields });
            }
        };
        // Of several apps that share an object, one that lets it go changes nothing.
        let has_left = |it: &&Claim<'_>| after.iter().all(|later| later.owner_key() != it.owner_key());
        let mut leavers = before.iter().filter(has_left).filter(|it| is_known(it, &object, &sides[0], &sides[1]));
        for claim in &after {
            match before.iter().find(|earlier| earlier.owner_key() == claim.owner_key()) {
                Some(earlier) => add(Action::Alter, claim, Some(earlier), None),
                None if !is_known(claim, &object, &sides[1], &sides[0]) => {}
                None => match leavers.next() {
                    Some(earlier) => add(Action::Move, claim, Some(earlier), None),
                    None if before.is_empty() => add(Action::Create, claim, None, None),
                    None => add(Action::Alter, claim, before.first(), Some("another app has it too".into())),
                },
            }
        }
        let is_sure = after.is_empty() && before.iter().all(|it| is_known(it, &object, &sides[0], &sides[1]));
        if let Some(claim) = before.first().filter(|_| is_sure) {
            let (action, note) = fate::of(*claim, sides, sets);
            let doubt = may_have_moved.then(|| "unless it has moved to what failed".to_owned());
            add(action, claim, None, note.into_iter().chain(doubt).reduce(|a, b| format!("{a}; {b}")));
        }
    }
    changes.sort_by(|a, b| (a.action, &a.cluster, &a.owner).cmp(&(b.action, &b.cluster, &b.owner)));
    Report { base, head, failures, changes, warnings: warnings(&sides[1]) }
}

/// Whether the `other` commit is known well enough to say that this owner lacks the object there.
fn is_known(claim: &Claim<'_>, object: &ResourceKey, own: &Side<'_>, other: &Side<'_>) -> bool {
    let is_ours = |member: &Member| claim.owner_key() == member.parent.map(|place| &other.family.members[place].key);
    // A set leaves an Application as it is while it cannot write it.
    if other.family.get(object).is_some_and(|member| is_ours(member) && fault(member, other).is_some()) {
        return false;
    }
    let mut line = std::iter::successors(claim.owner, |member| member.parent.map(|place| &own.family.members[place]));
    match line.find_map(|member| other.family.get(&member.key)) {
        Some(nearest) => fault(nearest, other).is_none(),
        None => other.roots.is_ok(),
    }
}

fn fault<'a>(member: &'a Member, side: &Side<'_>) -> Option<&'a str> {
    match &member.content {
        Content::Failed(why) => Some(why),
        Content::Elsewhere(why) if !side.untouched.contains(&member.key) => Some(why),
        _ => None,
    }
}

fn failures(sides: &[Side<'_>; 2], start: &str) -> Vec<Failure> {
    let mut all = BTreeMap::new();
    for (side, name) in sides.iter().zip(["base", "head"]) {
        let members =
            side.family.members.iter().filter_map(|member| Some((member.key.to_string(), fault(member, side)?)));
        for failure in members.chain(side.roots.as_ref().err().map(|why| (start.to_owned(), why.as_str()))) {
            all.entry(failure).and_modify(|side| *side = "both").or_insert(name);
        }
    }
    all.into_iter().map(|((subject, message), side)| Failure { subject, side, message: message.to_owned() }).collect()
}

fn warnings(head: &Side<'_>) -> Vec<String> {
    let mut unread = BTreeMap::<_, BTreeSet<_>>::new();
    for member in head.family.members.iter().filter(|member| head.untouched.contains(&member.key)) {
        if let Content::Elsewhere(why) = &member.content {
            unread.entry(why).or_default().insert(&member.key);
        }
    }
    let unread = unread
        .into_iter()
        .map(|(why, apps)| format!("did not look into {}: {why}", count(apps.len(), "unchanged app")));
    head.family.warnings.iter().cloned().chain(unread).collect()
}

//! Puts into sentences what the planner and the guards have decided.

use std::collections::BTreeMap;

use crate::daemon::observations::list;
use crate::daemon::pass::course::Try;
use crate::daemon::pass::view::{Setting, View};
use crate::daemon::pass::{Pass, Stop, status};
use crate::drift::compare::Difference;
use crate::drift::owners::ARGO_CD;
use crate::model::application::{ApplicationStatus, Operation, ResourceStatus};
use crate::model::condition::Condition;
use crate::model::key::ResourceKey;
use crate::model::names::{MANAGER, PROTECT};
use crate::plan::hooks::Phase;
use crate::plan::resource::Resource;
use crate::plan::steps::{Apply, Fates, Left, OTHER_APPS, Plan};
use crate::verbs::record::Findings;

/// Whether it may be no more than the work of a webhook or of the API server, which count as the applier's.
fn is_doubtful(difference: &Difference) -> bool {
    let is_applier = |name: &str| ARGO_CD.contains(&name) || name == MANAGER;
    difference.evict.is_none() && difference.change.manager.as_deref().is_none_or(is_applier)
}

/// Whether it asks for the spec's own sources, at the revisions that those have now.
fn is_for_target(operation: &Operation, view: &View) -> bool {
    let Some(sync) = &operation.sync else { return true };
    let (revisions, sources) = (view.read.revisions(), view.read.sources());
    let is_now = |(asked, now): (&String, &String)| asked.is_empty() || asked == now;
    sync.revisions.iter().zip(&revisions).chain([&sync.revision].into_iter().zip(&revisions)).all(is_now)
        && sync.source.iter().chain(&sync.sources).all(|source| sources.contains(source))
}

impl Pass<'_> {
    /// Takes the way that a pass in sync mode would. Its turns to `intend_…` are the only difference.
    pub(in crate::daemon::pass) async fn rehearse(&mut self, setting: &Setting, view: &mut View) -> Result<(), Stop> {
        self.note_doubts(view);
        let stored = self.draft.status.operation_state.clone();
        let outcome = match self.app.operation.clone() {
            None => self.automate(setting, view).await,
            Some(operation) if is_for_target(&operation, view) => {
                self.settle(view);
                let running = self.running_operation().filter(|it| it.operation == operation).cloned();
                let state = running.unwrap_or_else(|| self.start(operation));
                self.follow_request(setting, view, state).await
            }
            // The status that is set beside Argo CD's has to be about the spec, so that revision is not rendered.
            Some(_) => {
                self.notes.acts = true;
                self.say("Would run the sync that is asked for, which names another revision or source.".into());
                self.note_drift(view, &[]);
                Ok(())
            }
        };
        self.draft.status.operation_state = stored;
        outcome
    }

    /// Argo CD's word that an object is in sync counts only if it is about the same commit.
    fn note_doubts(&mut self, view: &View) {
        let (ours, theirs) = (&self.draft.status.sync, &self.app.status);
        if (&ours.revision, &ours.revisions) != (&theirs.sync.revision, &theirs.sync.revisions) {
            return;
        }
        for key in theirs.inventory().filter(|it| it.status == "Synced").map(|it| it.key()) {
            let Some(observed) = view.resource(&key).and_then(Resource::observed) else { continue };
            if !observed.differences.is_empty() && observed.differences.iter().all(is_doubtful) {
                self.notes.doubts.insert(key, observed.differences.iter().map(|it| it.change.field.clone()).collect());
            }
        }
    }

    pub(in crate::daemon::pass) fn intend_sync(&mut self, it: &Try<'_>) {
        self.notes.acts = true;
        if it.sync.dry_run {
            return self.say("Would make the dry run that is asked for.".into());
        }
        let chosen = it.view.resources.iter().filter(|resource| it.sync.selects(&resource.key));
        let plan = Plan::with(chosen.clone(), it.fates, it.sync.resources.is_empty());
        let is_sure =
            |it: &Resource| it.extra().is_some() || (it.needs_apply() && !self.notes.doubts.contains_key(&it.key));
        let revisions = it.view.read.revisions().join(", ");
        self.say(match &self.app.operation {
            Some(_) => format!("Would run the sync of {revisions} that is asked for."),
            None if !self.notes.doubts.is_empty() && !chosen.clone().any(is_sure) => {
                format!("Would sync {revisions}, unless a dry run shows that nothing differs.")
            }
            None => format!("Would sync {revisions}."),
        });
        if self.is_namespace_due(it.view) {
            self.intend(
                "update",
                &[&self.app.spec.destination.namespace.clone()],
                "set the labels and annotations of the namespace",
                "",
            );
        }
        self.intend_plan(&plan, "update", "prune");
        let hooks = it.waves().into_iter().flat_map(|wave| wave.hooks).filter(|hook| hook.phase < Phase::SyncFail);
        // A generated name holds the time, and would be news on every pass.
        let is_named = |key: &ResourceKey| it.view.desired.hooks.iter().any(|hook| hook.wanted.key == *key);
        let hooks = hooks.map(|hook| match (&hook.wanted.key, hook.phase.as_str()) {
            (key, phase) if is_named(key) => format!("{key} ({phase})"),
            (key, phase) => format!("a new {} ({phase})", key.kind),
        });
        self.intend("hook", &Vec::from_iter(hooks), "run as hooks", "");
    }

    pub(in crate::daemon::pass) fn intend_mend(&mut self, view: &View, keys: &[ResourceKey], fates: &Fates) {
        self.notes.acts = true;
        self.intend_plan(&Plan::new(keys.iter().filter_map(|key| view.resource(key)), fates), "heal", "prune");
    }

    pub(in crate::daemon::pass) fn intend_deletion(&mut self, resources: &[Resource], fates: &Fates, has_hooks: bool) {
        self.notes.acts = true;
        self.intend_to_leave(fates);
        if fates.hold.is_some() {
            return self.say("Would delete none of the app's objects until that is confirmed.".into());
        }
        self.intend_plan(&Plan::new(resources.iter(), fates), "update", "delete");
        let hooks = if has_hooks { "run the app's delete hooks, and " } else { "" };
        self.say(format!("Would {hooks}let the Application go once its objects have."));
    }

    pub(in crate::daemon::pass) fn intend_to_abandon(&mut self, why: &str) {
        self.notes.acts = true;
        self.say(format!("Would let the Application go and leave its objects: {why}."));
    }

    pub(in crate::daemon::pass) fn intend_to_refuse(&mut self, why: &str) {
        self.notes.refusal.get_or_insert_with(|| why.to_owned());
    }

    /// What the guards have spared or put off. That is so whether or not a sync follows.
    pub(in crate::daemon::pass) fn intend_to_leave(&mut self, fates: &Fates) {
        if !self.is_rehearsing() {
            return;
        }
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (key, left) in &fates.spared {
            let words = match left {
                Left::Held(why) => ("hold", "hold the deletion of", format!(" for a person: {why}")),
                Left::PruneOff => ("", "not prune", ": pruning is not asked for".into()),
                Left::Protected => ("", "keep", ", as an option or the project says".into()),
                Left::MovingTo(app) => ("", "leave", format!(" to the app {app}")),
                Left::InUse(user) => ("", "keep", format!(", which {user} still uses")),
                // The guard has not had its say yet.
                Left::Waiting(OTHER_APPS) => ("", "decide on pruning", format!(" after waiting for {OTHER_APPS}")),
                Left::Waiting(what) => ("", "delete", format!(" after waiting for {what}")),
                Left::Paced(what) => ("", "delete", format!(" after waiting for {what}")),
                Left::AlreadyGoing | Left::InSync | Left::OwnedBy(_) | Left::Unknown(_) => continue,
            };
            all.entry(words).or_default().push(key);
        }
        let held = Vec::from_iter(self.unconfirmed_changes().map(|it| (it.object.clone(), it.reason.clone())));
        for (key, what) in fates.paced.iter().filter(|(key, _)| held.iter().all(|(held, _)| held != *key)) {
            all.entry(("", "write", format!(" after waiting for {what}"))).or_default().push(key);
        }
        for (key, why) in &held {
            all.entry(("hold", "hold the change to", format!(" for a person: {why}"))).or_default().push(key);
        }
        for ((action, verb, ending), mut keys) in all {
            keys.sort();
            self.intend(action, &keys, verb, &ending);
        }
    }

    /// `change` and `removal` are the words for an update and a deletion here.
    fn intend_plan(&mut self, plan: &Plan, change: &'static str, removal: &'static str) {
        let [mut made, mut changed, mut doubted, mut remade, mut adopted] = [const { Vec::new() }; 5];
        for apply in plan.applies.iter().flat_map(|stage| &stage.steps) {
            let key = &apply.wanted().key;
            match apply {
                Apply::Create(_) | Apply::CreateLater(_) => made.push(key),
                Apply::Remake(..) => remade.push(key),
                Apply::Update(_, observed) if observed.differences.is_empty() => adopted.push(key),
                Apply::Update(..) if self.notes.doubts.contains_key(key) => doubted.push(key),
                Apply::Update(..) => changed.push(key),
            }
        }
        self.intend("create", &made, "create", "");
        self.intend(change, &changed, change, "");
        self.intend("", &doubted, change, " only if a dry run showed a difference");
        self.intend("update", &remade, "delete and make again", "");
        self.intend("adopt", &adopted, "adopt", ", changing only marks and field managers");
        self.intend(removal, &Vec::from_iter(plan.deletions.iter().flatten().map(|it| &it.live.key)), removal, "");
    }

    /// Adds what follows from the pass as a whole: why nothing would happen, and the admission policy.
    pub(super) fn conclude_intentions(&mut self, ours: &ApplicationStatus) {
        let is_due = ours.sync.status != "Synced" || self.app.operation.is_some() || self.live.deleting;
        if !self.notes.acts && is_due {
            self.notes.sentences.insert(0, format!("{}: {}.", Findings::IDLE, self.why_idle(ours)));
        }
        if !self.live.deleting && self.app.metadata.annotations.get(PROTECT).is_some_and(|it| it == "true") {
            self.intend("protect", &["the app's objects"], "keep an admission policy that guards", "");
        }
    }

    fn why_idle(&self, ours: &ApplicationStatus) -> String {
        let said = |kind: Condition| ours.conditions.iter().find(|it| it.r#type == kind.as_str());
        let told = [Condition::Waiting, Condition::Sync, Condition::Deletion].into_iter().find_map(said);
        let differs = |it: &ResourceStatus| it.status == status::OUT_OF_SYNC && !it.requires_pruning;
        if let Some(why) = told.map(|it| &it.message).or(self.notes.refusal.as_ref()) {
            return why.clone();
        }
        match self.automation() {
            _ if self.live.deleting => "no finalizer asks for the app's objects to be deleted yet",
            None if self.is_rolled => "its set's rollout decides when it is synced",
            None => "the app is synced only when someone asks",
            _ if let Some(trouble) = said(Condition::Comparison).or(said(Condition::SharedResource)) => {
                &trouble.message
            }
            Some(policy) if !policy.self_heals() && ours.inventory().any(differs) => {
                "this commit has been synced, and self-heal is off"
            }
            Some(_) => "what differs is held or left alone",
        }
        .to_owned()
    }

    /// `action` is the metric's, and empty for what is not counted.
    fn intend(&mut self, action: &'static str, things: &[impl std::fmt::Display], verb: &str, ending: &str) {
        if things.is_empty() {
            return;
        } else if !action.is_empty() {
            *self.notes.counts.entry(action).or_default() += things.len();
        }
        self.say(format!("Would {verb} {}{ending}.", list(things)));
    }

    fn say(&mut self, sentence: String) {
        self.notes.sentences.push(sentence);
    }
}

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::backoff::Pacer;
use super::baseline::{Baseline, Fingerprint};
use super::desired::{Desired, Placement, Scope};
use super::guard::{Cause, Consent, Contents, Findings, Guard};
use super::hooks::Run;
use super::limits::Limits;
use super::resource::{Observed, Resource, Standing};
use super::steps::{Fates, Left, Plan, spare};
use super::tracking::Tracking;
use super::trigger::{Git, Situation, Trigger};
use super::waves::{Wave, waves};
use crate::config::PruneLimits;
use crate::config::argocd::ArgoSettings;
use crate::model::application::SyncPolicyAutomated;
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;
use crate::model::manifest::{Manifest, Origin};
use crate::model::meta::Time;
use crate::model::names;
use crate::model::options::Options;
use crate::model::state::{ApplicationState, Hold};

/// An object from a line such as `ConfigMap a wave=2 Prune=false`.
fn object(line: &str) -> Value {
    let words: Vec<_> = line.split_whitespace().collect();
    let version = match words[0] {
        "Deployment" => "apps/v1",
        "Application" | "AppProject" => "argoproj.io/v1alpha1",
        _ => "v1",
    };
    let mut object = json!({"apiVersion": version, "kind": words[0], "metadata": {"name": words[1], "uid": words[1]}});
    if words[0] != "Namespace" {
        object["metadata"]["namespace"] = "shop".into();
    }
    for word in &words[2..] {
        let (name, value) = match word.split_once('=') {
            Some(("wave", wave)) => (names::SYNC_WAVE, wave),
            Some(("hook", phase)) => (names::HOOK, phase),
            _ => (names::SYNC_OPTIONS, *word),
        };
        object["metadata"]["annotations"][name] = value.into();
    }
    object
}

fn desired(lines: &[&str]) -> Desired {
    let manifest = |line: &&str| Manifest::new(&object(line), Origin { file: "a.yaml".into(), line: 1 }).unwrap();
    let manifests: Vec<_> = lines.iter().map(manifest).collect();
    let scope = |gvk: &Gvk| Some(if gvk.kind == "Namespace" { Scope::Cluster } else { Scope::Namespaced });
    Desired::new(manifests.iter(), &placement(), &ArgoSettings::default(), scope)
}

fn tracking() -> Tracking {
    Tracking::new(&ArgoSettings::default())
}

fn missing(lines: &[&str]) -> Vec<Resource> {
    let resource = |(key, wanted)| Resource { key, version: "v1".into(), standing: Standing::Missing(wanted) };
    desired(lines).objects.into_iter().map(resource).collect()
}

fn extra(line: &str) -> Resource {
    let object = object(line);
    let gvk = Gvk::new(object["apiVersion"].as_str().unwrap(), object["kind"].as_str().unwrap());
    let live = Arc::new(Live::parse(&gvk, &object.to_string()).unwrap());
    let observed = Arc::new(Observed::new(live.clone(), &object, &tracking()));
    Resource { key: live.key.clone(), version: gvk.version, standing: Standing::Extra(observed) }
}

fn extra_maps(numbers: std::ops::Range<usize>) -> Vec<Resource> {
    numbers.map(|n| extra(&format!("ConfigMap m{n}"))).collect()
}

#[derive(Default)]
struct Case<'a> {
    total: usize,
    previous: Option<&'a Hold>,
    consent: Consent<'a>,
    findings: Findings,
    heir_wants: &'a [&'a str],
}

impl Case<'_> {
    fn fates(&self, resources: &[Resource]) -> Fates {
        let spec = json!({"destinations": [{"server": "*", "namespace": "*"}], "clusterResourceWhitelist": [{"group": "*", "kind": "*"}]});
        let (limits, options) =
            (Limits::new(serde_json::from_value(json!({"spec": spec})).unwrap(), Arc::default()), Options::default());
        let heir = |key: &ResourceKey| self.heir_wants.contains(&key.name.as_str()).then(|| "heir".to_owned());
        let spared = spare(resources, Cause::Prune, &options, &limits, |_| true, heir);
        let guard = Guard {
            app: &ResourceKey::new("argoproj.io", "Application", "shop", "root"),
            cause: Cause::Prune,
            limits: PruneLimits::default(),
            app_options: &options,
            total: self.total.max(resources.len()),
            findings: &self.findings,
            previous: self.previous,
            consent: self.consent,
            revision: "abc",
            now: Time("2026-06-01T00:00:00Z".parse().unwrap()),
        };
        let mut fates = Fates::judged(resources, spared, &guard);
        fates.sequence(resources);
        fates
    }

    fn deleted(&self, resources: &[Resource]) -> Vec<String> {
        let plan = Plan::new(resources.iter(), &self.fates(resources));
        plan.deletions.iter().flatten().map(|extra| extra.live.key.name.clone()).collect()
    }
}

#[test]
fn applies_go_by_wave_then_by_need_and_a_namespace_moves_up_to_its_first_user() {
    let resources = missing(&["Deployment web", "ConfigMap settings", "Namespace shop wave=5", "Secret early wave=-1"]);
    let plan = Plan::new(resources.iter(), &Fates::default());
    let steps = plan
        .applies
        .iter()
        .flat_map(|stage| stage.steps.iter().map(|it| format!("{} {}", stage.wave, it.wanted().key.name)));
    assert_eq!(steps.collect::<Vec<_>>(), ["-1 shop", "-1 early", "0 settings", "0 web"]);
}

#[test]
fn hooks_and_objects_go_by_phase_then_wave_and_a_namespace_precedes_the_first_hook() {
    let all = desired(&[
        "ConfigMap late wave=1",
        "ConfigMap h hook=PostSync,PreSync wave=9",
        "ConfigMap no hook=Skip",
        "Namespace shop",
        "ConfigMap s hook=Sync",
    ]);
    let run = Run { revision: "abc", began: 0, retries: 0 };
    let hooks: Vec<_> = all.hooks.iter().flat_map(|hook| hook.tasks(&run)).collect();
    let names = |wave: &Wave| {
        Vec::from_iter(wave.objects.iter().chain(wave.hooks.iter().map(|it| &it.wanted.key)).map(|it| &*it.name))
            .join(" ")
    };
    assert_eq!(Vec::from_iter(waves(all.objects.values(), &hooks).iter().map(names)), ["shop h", "s", "late", "h"]);
}

#[test]
fn deletions_go_from_the_last_wave_down_and_apps_before_their_project() {
    let deleted = |lines: &[&str]| Case::default().deleted(&lines.iter().copied().map(extra).collect::<Vec<_>>());
    assert_eq!(deleted(&["ConfigMap a", "ConfigMap b wave=1", "Deployment c wave=1"]), ["c", "b"]);
    assert_eq!(deleted(&["AppProject team", "Application child"]), ["child"]);
    assert_eq!(deleted(&["ConfigMap a", "ConfigMap b wave=1 Prune=false", "Application root"]), ["a"]);
}

#[test]
fn a_prune_is_held_only_past_both_limits() {
    for (going, total, is_held) in [(9, 9, false), (10, 20, false), (10, 19, true), (10, 10, true), (51, 100, true)] {
        let deleted = Case { total, ..Case::default() }.deleted(&extra_maps(0..going));
        assert_eq!(deleted.len(), if is_held { 0 } else { going }, "{going} of {total}");
    }
}

#[test]
fn a_hold_outlasts_growth_and_a_confirmation_covers_only_what_was_held() {
    let hold = Case::default().fates(&extra_maps(0..10)).hold.unwrap();
    let later = Case { total: 100, previous: Some(&hold), ..Case::default() };
    assert_eq!(later.fates(&extra_maps(0..10)).hold.as_ref(), Some(&hold));
    assert_eq!(later.deleted(&extra_maps(0..3)), [""; 0], "the rest went back into git, or cannot be read");
    assert_ne!(later.fates(&extra_maps(0..11)).hold.unwrap().id, hold.id);
    let consent = Consent { confirmed_hold: &hold.id, approval: "" };
    let confirmed = Case { previous: Some(&hold), consent, ..Case::default() };
    assert_eq!(confirmed.deleted(&extra_maps(0..25)), (0..10).map(|n| format!("m{n}")).collect::<Vec<_>>());
}

#[test]
fn an_approval_from_before_the_hold_releases_nothing() {
    let hold_under = |approval| {
        Case { consent: Consent { confirmed_hold: "", approval }, ..Case::default() }
            .fates(&extra_maps(0..10))
            .hold
            .unwrap()
    };
    let releases = |approval, hold: &Hold| Consent { confirmed_hold: "", approval }.releases(hold);
    let (past, future) = ("2026-05-31T23:59:59Z", "2026-06-01T00:00:00Z");
    assert!(releases(future, &hold_under("")));
    assert!(
        !releases(past, &hold_under(""))
            && !releases("true", &hold_under(""))
            && !releases(future, &hold_under(future))
    );
}

#[test]
fn a_namespace_goes_only_if_all_that_it_holds_is_known_to_go() {
    let deleted = |inner: &str, contents: Option<Contents>| {
        let resources = [extra("Namespace shop"), extra(inner)];
        let contents = contents.map(|found| (resources[0].key.clone(), found)).into_iter().collect();
        Case { findings: Findings { contents, ..Findings::default() }, ..Case::default() }.deleted(&resources)
    };
    let holding = |name: &str, more| {
        Some(Contents::Objects { keys: vec![ResourceKey::new("", "ConfigMap", "shop", name)], more })
    };
    assert_eq!(deleted("ConfigMap a", holding("a", false)), ["a", "shop"]);
    for contents in [holding("b", false), holding("a", true), Some(Contents::Unknown("down".into())), None] {
        assert_eq!(deleted("ConfigMap a", contents), ["a"]);
    }
    let arriving = holding("a", false).map(|it| {
        it.with_arrivals(&extra("Namespace shop").extra().unwrap().live, desired(&["Secret new"]).objects.keys())
    });
    assert_eq!(deleted("ConfigMap a", arriving), ["a"]);
    for inner in ["ConfigMap a Prune=false", "ConfigMap a Prune=confirm"] {
        assert_eq!(deleted(inner, holding("a", false)), [""; 0]);
    }
}

#[test]
fn automation_syncs_a_change_in_git_and_heals_only_if_asked() {
    let resources = missing(&["ConfigMap a"]);
    let trigger = |self_heal: Option<bool>, git| {
        let policy = self_heal.map(|on| SyncPolicyAutomated { self_heal: Some(on), ..Default::default() });
        let situation =
            Situation { app: "shop", automated: policy.as_ref(), git, resources: &resources, fates: &Fates::default() };
        situation.trigger(&Pacer::default(), Instant::now())
    };
    assert_eq!(trigger(Some(false), Git::Changed), Trigger::Sync);
    assert_eq!(trigger(Some(true), Git::Synced), Trigger::Mend(vec![resources[0].key.clone()]));
    for (policy, git) in [(None, Git::Changed), (Some(false), Git::Synced), (Some(true), Git::Failed)] {
        assert_eq!(trigger(policy, git), Trigger::Nothing);
    }
}

/// Clusters store these. If this test has to change, every app looks changed after an upgrade, or loses its hold.
#[test]
fn stored_forms_stay_as_released() {
    let placement = placement();
    let baseline = Baseline::Synced(Fingerprint::new("uid", &[[7; 32]], &placement, &desired(&["ConfigMap a"])));
    assert_eq!(baseline.to_string(), "v1:synced:2fbb7e2e3d9b0691d5eaf4bbe575d994");
    assert_eq!(Baseline::parse(&baseline.to_string()), Some(baseline));
    for text in ["v1:attempted:ab", "v1:failed:ab:cd"] {
        assert_eq!(Baseline::parse(text).unwrap().to_string(), text);
    }

    let (key, time) =
        (json!({"group": "apps", "kind": "Deployment", "namespace": "shop", "name": "web"}), "2026-06-01T00:00:00Z");
    let change = json!({"object": key, "field": "spec.replicas", "wanted": "1", "live": "2", "manager": "kubectl"});
    let mut record = json!({"class": "Changed", "time": time, "count": 2, "state": "Healed", "endedAt": time});
    json_patch::merge(&mut record, &change);
    let objects = json!([{"object": key, "uid": "u", "reason": "why", "inLargePrune": true}]);
    let hold =
        json!({"id": "1", "since": time, "revision": "abc", "outOf": 3, "earlierApproval": time, "objects": objects});
    let status = json!({"applicationUid": "uid", "hold": hold, "differences": [change], "moreDifferences": 1, "drift": [record]});
    let pause = json!({"applicationUid": "uid", "reason": "why", "by": "ops", "since": time, "until": time});
    let stored = json!({"spec": {"confirmedHold": "1", "pause": pause}, "status": status});
    assert_eq!(json!(serde_json::from_value::<ApplicationState>(stored.clone()).unwrap()), stored);

    let (mut stored, held) = (
        stored,
        json!({"id": "2", "object": key, "change": "ab", "harms": ["cd"], "reason": "why", "since": time, "expires": time}),
    );
    let status = json!({"heldChanges": [held], "effects": [{"object": key, "text": "what"}], "protection": {"written": ["a:b", "c:d"]}});
    json_patch::merge(&mut stored, &json!({"spec": {"confirmedChanges": ["2"]}, "status": status}));
    assert_eq!(json!(serde_json::from_value::<ApplicationState>(stored.clone()).unwrap()), stored);
    assert_eq!(super::protection::keys("argocd", "backups")[0].name, "windlass-backups-99aa91d3");
}

#[test]
fn a_confirmation_lifts_one_change_once() {
    use super::holds::{Grounds, Ledger, Objection};
    let [one, other] =
        ["ConfigMap a", "ConfigMap a wave=1"].map(|line| desired(&[line]).objects.pop_first().unwrap().1);
    let (mut held, grounds) = (Vec::new(), std::cell::RefCell::new(Grounds::from("why".to_owned())));
    let mut ids = |changes: &[(&super::desired::Wanted, &str)], confirmed: &[String]| {
        let objections = changes.iter().map(|(wanted, uid)| Objection::new(wanted, uid, &grounds.borrow())).collect();
        let ledger = Ledger { held: &mut held, confirmed, now: Time::default(), is_one_off: false };
        Vec::from_iter(ledger.update(objections, |_| true).into_iter().map(|it| it.id))
    };
    let first = ids(&[(&one, "uid")], &[]);
    assert_eq!((first.len(), ids(&[(&one, "uid")], &[])), (1, first.clone()));
    assert!(ids(&[(&one, "uid")], &first).is_empty());
    for change in [(&other, "uid"), (&one, "another uid"), (&one, "uid")] {
        assert_eq!(ids(&[change], &first).len(), 1);
    }
    let second = ids(&[(&one, "uid")], &first);
    grounds.borrow_mut().harms.push("another field".into());
    let third = ids(&[(&one, "uid")], &second);
    grounds.borrow_mut().harms.remove(0);
    assert_eq!((third.len(), ids(&[(&one, "uid")], &third).len()), (1, 0));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Each object is in git or not, and in the cluster absent, ours, unmarked, another's, with a copied mark,
    /// or a hook.
    #[test]
    fn plans_come_to_rest_and_delete_nothing_foreign(objects in prop::collection::vec((any::<bool>(), 0..6u8, -1..2i64), 0..9)) {
        let lines: Vec<_> = objects.iter().enumerate().map(|(n, (.., wave))| format!("ConfigMap {n} wave={wave}")).collect();
        let git = desired(&lines.iter().zip(&objects).filter(|(_, it)| it.0).map(|(line, _)| &**line).collect::<Vec<_>>());
        let key = |n: usize| ResourceKey::new("", "ConfigMap", "shop", &n.to_string());
        let mut cluster = HashMap::new();
        for (n, (_, state, _)) in objects.iter().enumerate().filter(|(_, it)| it.1 > 0) {
            let mut live = object(&format!("{} {}", lines[n], if *state == 5 { "hook=Sync" } else { "" }));
            if *state != 2 {
                tracking().mark(&mut live, &key(if *state == 4 { n + 1 } else { n }), if *state == 3 { "other" } else { "shop" }, "shop");
            }
            cluster.insert(key(n), live);
        }
        // One round for each wave of deletions.
        for round in 0..=3 {
            let look = |key: ResourceKey| {
                let (wanted, version) = (git.objects.get(&key).cloned(), "v1".to_owned());
                let Some(object) = cluster.get(&key) else { return wanted.map(|it| Resource { key, version, standing: Standing::Missing(it) }) };
                let live = Arc::new(Live::parse(&key.at_version("v1"), &object.to_string()).unwrap());
                let mut observed = Observed::new(live, object, &tracking());
                observed.needs_adoption = observed.owner.as_deref() != Some("shop");
                Standing::of("shop", wanted, observed.into(), |_, _| true).map(|standing| Resource { key, version, standing })
            };
            let resources: Vec<_> = (0..objects.len()).map(key).filter_map(look).collect();
            let plan = Plan::new(resources.iter(), &Case::default().fates(&resources));
            prop_assert!((round == 0 || plan.applies.is_empty()) && (round < 3 || plan.deletions.is_empty()));
            for wanted in plan.applies.iter().flat_map(|stage| &stage.steps).map(|step| step.wanted()) {
                cluster.insert(wanted.key.clone(), wanted.body(&placement()));
            }
            plan.deletions.iter().flatten().for_each(|extra| _ = cluster.remove(&extra.live.key));
        }
        for (n, (is_in_git, state, _)) in objects.into_iter().enumerate() {
            prop_assert_eq!(cluster.contains_key(&key(n)), is_in_git || state > 1);
            prop_assert!(state != 3 || tracking().owner(&cluster[&key(n)], &key(n)) == Some("other"));
        }
    }

    #[test]
    fn each_object_has_one_fate_and_only_unguarded_extras_are_deleted(kinds in prop::collection::vec((0..6u8, -1..2i64), 0..30)) {
        let (mut resources, mut wanted_elsewhere) = (Vec::new(), Vec::new());
        for (n, (kind, wave)) in kinds.iter().enumerate() {
            let line = format!("ConfigMap {n} wave={wave}");
            resources.push(match kind {
                0 => missing(&[&line]).remove(0),
                1 => Resource { standing: Standing::Unknown { wanted: None, reason: "down".into(), may_pass: true }, ..extra(&line) },
                2 => extra(&format!("{line} Prune=false")),
                _ => extra(&line),
            });
            wanted_elsewhere.extend((*kind == 3).then(|| n.to_string()));
        }
        let heir_wants: Vec<_> = wanted_elsewhere.iter().map(String::as_str).collect();
        let plan = Plan::new(resources.iter(), &Case { heir_wants: &heir_wants, ..Case::default() }.fates(&resources));
        let kind_of = |key: &ResourceKey| kinds[key.name.parse::<usize>().unwrap()];
        let mut seen: HashMap<&ResourceKey, usize> = HashMap::new();
        let applied = plan.applies.iter().flat_map(|stage| &stage.steps).map(|step| &step.wanted().key);
        let deleted = || plan.deletions.iter().flatten().map(|extra| &extra.live.key);
        applied.chain(deleted()).chain(plan.left.iter().map(|(it, _)| &it.key)).for_each(|key| *seen.entry(key).or_default() += 1);
        prop_assert!(seen.len() == resources.len() && seen.values().all(|count| *count == 1));
        prop_assert!(deleted().all(|key| kind_of(key).0 > 3));
        let waiting = || plan.left.iter().filter(|(_, why)| matches!(why, Left::Waiting(_)));
        prop_assert!(deleted().all(|key| waiting().all(|(later, _)| kind_of(&later.key).1 < kind_of(key).1)));
    }
}

fn placement() -> Placement {
    Placement { app: "shop".into(), cluster: Arc::default(), namespace: "shop".into(), tracking: tracking() }
}

use serde_json::{Value, json};

use super::departures::{Dropped, judge};
use super::rollout::{Member, Stand, allowance, turn};
use super::*;
use crate::config::PruneLimits;
use crate::model::key::ResourceKey;
use crate::model::meta::Time;
use crate::model::set::state::SetState;
use crate::model::set::{PreservedFields, Step};
use crate::render::tests::memory::Memory;

fn set(change: Value) -> ApplicationSet {
    let source = json!({"repoURL": "https://git.example.com/a.git", "helm": {"valuesObject": {"kept": {"a": 1}, "dropped": null}}});
    let template =
        json!({"metadata": {"name": "{{.name}}"}, "spec": {"project": "default", "destination": {"name": "one"}}});
    let mut spec = json!({"goTemplate": true, "generators": [list(json!([{"name": "a"}]))], "template": template});
    json_patch::merge(&mut spec, &change);
    spec["template"]["spec"]["source"] = source;
    serde_json::from_value(json!({"metadata": {"name": "set"}, "spec": spec})).unwrap()
}

fn list(elements: Value) -> Value {
    json!({"list": {"elements": elements}})
}

fn run(set: &ApplicationSet, answers: &Answers) -> Expansion {
    expand(set, &Inputs { clusters: &[], answers, settings: &SetSettings::default() })
}

fn first(set: &ApplicationSet) -> Application {
    run(set, &Answers::new()).result.unwrap().unwrap().remove(0).app
}

#[test]
fn a_patch_adds_to_values_and_a_null_there_outlasts_it() {
    let app = first(&set(json!({"templatePatch": "spec: {source: {helm: {valuesObject: {kept: {b: '{{.name}}'}}}}}"})));
    assert_eq!(
        json!(app)["spec"]["source"]["helm"]["valuesObject"],
        json!({"kept": {"a": 1, "b": "a"}, "dropped": null})
    );
}

#[test]
fn a_merge_on_a_key_that_neither_side_has_warns() {
    let merge =
        json!({"mergeKeys": ["absent"], "generators": [list(json!([{"name": "a"}])), list(json!([{"name": "b"}]))]});
    let Expansion { result, warnings, .. } = run(&set(json!({"generators": [{"merge": merge}]})), &Answers::new());
    assert_eq!(result.unwrap().unwrap()[0].app.metadata.name, "b");
    assert!(warnings.iter().any(|it| it.contains("merge key absent")), "{warnings:?}");
}

#[test]
fn values_deep_in_a_matrix_wait_for_their_own_elements() {
    let clusters = json!({"clusters": {"values": {"own": "{{.name}}", "outer": "{{.a}}"}}});
    let merge = json!({"merge": {"mergeKeys": ["name"], "generators": [clusters, list(json!([]))]}});
    let generators = json!([{"matrix": {"generators": [list(json!([{"a": "b"}])), merge]}}]);
    let template = json!({"metadata": {"name": "{{.values.own}}-{{.values.outer}}"}});
    assert_eq!(first(&set(json!({"generators": generators, "template": template}))).metadata.name, "in-cluster-b");
}

#[test]
fn a_patch_may_leave_a_list_item_empty_and_a_broken_one_is_found_without_elements() {
    let app = first(&set(json!({"templatePatch": "spec:\n  syncPolicy:\n    syncOptions:\n    - {{ `` }}"})));
    assert_eq!(app.spec.sync_options(), [""]);
    assert_eq!(problems(&set(json!({"templatePatch": "{{ if }"})).spec)[0].field, "spec.templatePatch");
}

#[test]
fn a_template_error_names_the_field_the_generator_and_the_element() {
    let change =
        json!({"goTemplateOptions": ["missingkey=error"], "generators": [list(json!([{"name": "a"}, {"nom": "b"}]))]});
    let error = run(&set(change), &Answers::new()).result.unwrap().err().unwrap().to_string();
    for part in ["spec.template.metadata.name", "spec.generators[0].list", "element 2"] {
        assert!(error.contains(part), "{error}");
    }
}

#[test]
fn there_is_no_list_of_apps_until_every_question_has_a_good_answer() {
    let plugin = json!({"plugin": {"configMapRef": {"name": "it"}}});
    let set = set(json!({"generators": [list(json!([{"name": "a"}])), plugin]}));
    let Expansion { asks, result: None, .. } = run(&set, &Answers::new()) else { panic!("it has a result") };
    let answered = |answer| run(&set, &Answers::from([(asks.keys().next().unwrap().clone(), answer)])).result.unwrap();
    assert!(answered(Err("down".into())).is_err());
    assert_eq!(answered(Ok(Answer::Items([params::from_pairs([("name", "b")])].into()))).unwrap().len(), 2);
}

#[test]
fn an_update_spares_what_is_preserved_or_ignored() {
    let rule = json!({"jsonPointers": ["/spec/source/targetRevision"]});
    let set = set(json!({"preservedFields": {"labels": ["own"]}, "ignoreApplicationDifferences": [rule]}));
    let (wanted, global) = (first(&set), PreservedFields::default());
    let after = |edit: Value| {
        let mut live = json!(wanted);
        json_patch::merge(&mut live, &edit);
        revise::changes(&set.spec, &global, &wanted, &serde_json::from_value(live).unwrap()).unwrap()
    };
    let metadata = json!({"labels": {"own": "1"}, "annotations": {"windlass.dev/baseline": "v1:synced:0"}});
    assert_eq!(after(json!({"metadata": metadata, "spec": {"source": {"targetRevision": "pin"}}})), [] as [Value; 0]);
    let changes = after(json!({"spec": {"source": {"targetRevision": "pin", "path": "edited"}}}));
    assert_eq!(
        (&changes[0]["value"]["source"]["targetRevision"], &changes[0]["value"]["source"]["path"]),
        (&json!("pin"), &Value::Null)
    );
}

#[test]
fn a_refresh_that_was_answered_is_not_asked_for_again() {
    let asking = set(json!({"template": {"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}}}));
    assert!(
        revise::changes(&asking.spec, &Default::default(), &first(&asking), &first(&set(json!({}))))
            .unwrap()
            .is_empty()
    );
}

#[test]
fn a_drop_is_held_over_both_limits_and_stays_so_as_the_set_grows() {
    let limits = PruneLimits { hold_over_percent: 50, hold_at_least: 5 };
    let hold = |count: usize, total, state: &SetState| {
        let one = |number: usize| Dropped {
            key: ResourceKey::new("", "App", "", "a"),
            uid: number.to_string(),
            stillborn: None,
        };
        judge(&Vec::from_iter((0..count).map(one)), total, limits, state, Time::new(jiff::Timestamp::UNIX_EPOCH))
    };
    let mut state = SetState::default();
    assert_eq!(
        [(4, 4), (5, 10), (5, 9)].map(|(count, total)| hold(count, total, &state).hold.is_some()),
        [false, false, true]
    );
    state.status.hold = hold(5, 9, &state).hold;
    state.spec.confirmed_hold = hold(2, 100, &state).hold.unwrap().id;
    assert_eq!([5, 6].map(|count| hold(count, 9, &state).is_released), [true, false]);
}

#[test]
fn a_sets_state_is_read_as_released() {
    let held =
        json!({"object": {"kind": "Application", "name": "a"}, "uid": "1", "reason": "why", "inLargePrune": true});
    let hold = json!({"id": "ab", "since": "2026-01-01T00:00:00Z", "revision": "", "outOf": 9, "objects": [held]});
    let state: SetState =
        serde_json::from_value(json!({"spec": {"confirmedHold": "ab"}, "status": {"setUid": "u", "hold": hold}}))
            .unwrap();
    assert_eq!(
        (&*state.spec.confirmed_hold, &*state.status.set_uid, state.status.hold.unwrap().out_of),
        ("ab", "u", 9)
    );
}

#[test]
fn no_app_starts_before_the_earlier_steps_are_done_or_beyond_its_steps_allowance() {
    let steps: Vec<Step> = serde_json::from_value(json!([{"maxUpdate": 1}, {"maxUpdate": "50%"}, {}])).unwrap();
    let stands = [Stand::Unknown, Stand::Due, Stand::Asked, Stand::Failed("".into()), Stand::Done];
    let (places, mut started) = ([0, 0, 1, 1, 1, 2], 0);
    for case in 0..stands.len().pow(6) {
        let member = |(index, step)| Member {
            name: String::new(),
            step: Some(step),
            stand: stands[case / 5usize.pow(index as u32) % 5].clone(),
        };
        let members: Vec<_> = places.into_iter().enumerate().map(member).collect();
        let starts = turn(&steps, &members).starts;
        for &index in &starts {
            let own = || members.iter().filter(|it| it.step == members[index].step);
            assert!(members.iter().all(|it| it.step >= members[index].step || it.stand == Stand::Done));
            assert!(own().all(|it| !matches!(it.stand, Stand::Failed(_))));
            let busy = own().filter(|it| matches!(it.stand, Stand::Asked | Stand::Unknown)).count();
            assert!(busy + starts.len() <= allowance(&steps[places[index]], own().count()).unwrap());
        }
        started += starts.len();
    }
    assert!(started > 1000);
}

#[test]
fn notes_are_carried_only_to_a_commit_that_gives_the_same_apps() {
    let paths = ["apps/a/app.json", "apps/a/other", "apps/b/app.json", "apps/b/deep/app.json", "apps/c", "shared"];
    let contents = ["{}", r#"{"name": "x"}"#, "-> ../../shared", "UNAVAILABLE"];
    let mut random = fastrand::Rng::with_seed(8);
    for (kind, pattern) in [("directories", "apps/*"), ("files", "apps/*/app.json")] {
        let template = json!({"metadata": {"name": "{{.path.path}}{{.name}}"}});
        let set =
            set(json!({"generators": [{"git": {"repoURL": "r", kind: [{"path": pattern}]}}], "template": template}));
        let key = run(&set, &Answers::new()).asks.pop_first().unwrap().0;
        let apps = |tree: Arc<dyn Tree>| {
            let result = run(&set, &Answers::from([(key.clone(), Ok(Answer::Tree(tree)))])).result.unwrap();
            result.map(|all| Vec::from_iter(all.into_iter().map(|it| it.app.metadata.name)))
        };
        let (mut tree, mut last, mut carried) = (Memory::of(&[("shared", "{}")]), None::<(Arc<Noting>, _)>, 0);
        for _ in 0..400 {
            match random.choice(paths).unwrap() {
                path if random.u8(..4) == 0 => _ = tree.0.remove(path),
                path => tree.put(path, random.choice(contents).unwrap()),
            }
            let next = Arc::new(tree.clone());
            last = Some(match last.and_then(|(noting, given)| Some((noting.carried_to(next.clone())?, given))) {
                Some((noting, given)) => {
                    assert_eq!(apps(next), given, "{tree:?}");
                    carried += 1;
                    (Arc::new(noting), given)
                }
                None => {
                    let noting = Arc::new(Noting::new(next));
                    (noting.clone(), apps(noting))
                }
            });
        }
        assert!(carried > if kind == "files" { 50 } else { 250 }, "{kind}: {carried}");
    }
}

#[test]
fn what_a_generator_would_pass_over_is_reported() {
    let token = json!({"secretName": "a", "key": "b"});
    let github = json!({"owner": "a", "repo": "b", "tokenRef": token});
    let as_app = json!({"owner": "a", "repo": "b", "tokenRef": token, "appSecretName": "c"});
    for (generator, expected) in [
        (json!({"pullRequest": {"github": github}}), ""),
        (json!({"pullRequest": {"github": github, "gitlab": {"project": "a"}}}), "Warning pullRequest.gitlab"),
        (json!({"pullRequest": {"github": as_app}}), "Warning pullRequest.github.tokenRef"),
        (json!({"scmProvider": {"awsCodeCommit": {"region": "a"}}}), "Error scmProvider.awsCodeCommit"),
        (json!({"clusters": {"template": {"spec": {"project": "a"}}}}), ""),
        (json!({"clusters": {"template": {"spec": {"projekt": "a"}}}}), "Warning clusters.template.spec.projekt"),
    ] {
        let found = problems(&set(json!({"generators": [generator]})).spec);
        let found: Vec<_> = found.iter().map(|it| format!("{:?} {}", it.severity, it.field)).collect();
        assert_eq!(found.join(", ").replace("spec.generators[0].", ""), expected, "{generator}");
    }
}

#[test]
fn a_template_that_names_another_namespace_warns() {
    for (namespace, warnings) in [("own", 0), ("other", 1)] {
        let mut set = set(json!({"template": {"metadata": {"namespace": namespace}}}));
        set.metadata.namespace = "own".into();
        assert_eq!(run(&set, &Answers::new()).warnings.len(), warnings);
        assert_eq!(first(&set).metadata.namespace, "own");
    }
}

#[test]
fn a_webhook_finds_a_repository_whose_name_its_url_escapes() {
    let generator = serde_json::from_value(json!({"azuredevops": {"repo": "My App"}})).unwrap();
    let ask = super::Ask::PullRequests(generator);
    assert!(
        ask.concerns("https://dev.azure.com/a/b/_git/My%20App") && !ask.concerns("https://dev.azure.com/a/b/_git/c")
    );
}

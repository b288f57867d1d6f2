//! Apps that a set no longer gives.

use super::*;

const SIX: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

#[test]
fn a_large_drop_is_held_through_a_restart_until_it_is_confirmed() {
    let mut rig = Rig::new("sets-hold");
    let others = ["g", "h", "i", "j", "k"];
    rig.folders("", &[&SIX[..], &others].concat());
    rig.set("all", named(&SIX));
    SIX.iter().for_each(|name| rig.await_value(name, "1"));
    assert!(rig.cli(&["confirm", "all"]).stderr.contains("has no held deletions"));
    rig.set("all", named(&[&["a"], &others[..]].concat()));
    rig.set_says("all", "DeletionsHeld=True", "drops 5 of its 6 apps");
    rig.daemon.stop(Signal::KILL);
    rig.daemon.resume();
    wait::that("the hold to be found again", || rig.daemon.metric("windlass_appset_held_deletions", &[]) == 5.0);
    assert_eq!(rig.apps(), "a b c d e f g h i j k");
    assert_eq!(rig.cli(&["confirm", "all", "--hold", "stale"]).code, 2);
    rig.run(&["confirm", "all"]);
    rig.await_apps("a g h i j k");
    assert_eq!(rig.value("b"), None);

    rig.set("all", named(&["a"]));
    let api = crate::api::Api::of(&rig.daemon);
    api.until("sets", |all| all[0]["hold"].to_string().contains(r#""name":"k""#));
    assert_eq!(api.get("apps")[0]["set"], "all");
    assert!(api.run(&["confirm", "all"]).stdout.contains("/k "));
    rig.await_apps("a");
}

#[test]
fn renamed_apps_hand_their_objects_over_and_a_bad_new_name_deletes_nothing() {
    let rig = Rig::new("sets-rename");
    rig.folders("", &SIX);
    rig.set("all", named(&SIX));
    let before = SIX.map(|name| rig.map_uid(name));
    let rename =
        |names: &[&str], to: &str| rig.set("all", with(named(names), json!({"template": {"metadata": {"name": to}}})));
    rename(&SIX, "new-{{.name}}");
    rig.await_apps("new-a new-b new-c new-d new-e new-f");
    rename(&SIX, "{{if eq .name `a`}}NEW{{else}}new{{end}}-{{.name}}");
    rig.set_says("all", "DeletionsHeld=True", "renamed to NEW-a");
    assert_eq!(SIX.map(|name| rig.map_uid(name)), before);
}

#[test]
fn the_first_of_two_sets_keeps_a_name_and_hands_it_on_without_downtime() {
    let rig = Rig::new("sets-rivals");
    rig.folders("", &["a"]);
    let label = |set: &str, names: &[&str]| {
        rig.set(set, with(named(names), json!({"template": {"metadata": {"labels": {"by": set}}}})))
    };
    label("one", &["a"]);
    let (object, app) = (rig.map_uid("a"), rig.metadata("a")["uid"].take());
    label("two", &["a"]);
    rig.set_says("two", "ErrorOccurred=True", "already belongs to ApplicationSet one");
    assert_eq!(rig.metadata("a")["labels"]["by"], "one");
    label("one", &[]);
    wait::that("the other to have it", || rig.metadata("a")["labels"]["by"] == "two");
    assert_eq!(rig.metadata("a")["uid"], app);

    label("one", &["a"]);
    rig.set_says("one", "ErrorOccurred=True", "already belongs to ApplicationSet two");
    rig.cluster.delete(&rig.set_path("two"));
    wait::that("the first to have it", || rig.metadata("a")["labels"]["by"] == "one");
    assert_eq!(rig.map_uid("a"), object);
}

#[test]
fn a_parents_app_moves_into_a_set_and_the_prune_of_a_large_set_is_held() {
    let rig = Rig::new("sets-parent");
    let finalizers = json!({"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}});
    rig.repo.write("root/a.yaml", rig.manifest("a", finalizers));
    rig.write_map("root", "root", "1");
    rig.folders("", &SIX);
    rig.app("root", json!({}));
    let object = rig.map_uid("a");
    rig.repo.remove("root/a.yaml").write("root/set.yaml", rig.set_manifest("all", named(&SIX))).commit("a set");
    wait::that("the set to have all", || rig.set_says("all", "ResourcesUpToDate=True", "")["resourcesCount"] == 6);
    rig.repo.remove("root/set.yaml").commit("an accident");
    rig.condition("root", "DeletionHeldWarning", "its 6 apps go with it");
    assert_eq!((rig.apps().as_str(), rig.map_uid("a")), ("a b c d e f root", object));
}

#[test]
fn a_paused_app_stays() {
    let rig = Rig::new("sets-paused");
    rig.folders("", &["a"]);
    rig.set("all", named(&["a"]));
    rig.await_value("a", "1");
    rig.run(&["pause", "a", "--reason", "an incident"]);
    rig.condition("a", "PausedWarning", "");
    rig.set("all", named(&[]));
    rig.set_says("all", "Warning=True", "stays while it is paused");
    rig.run(&["resume", "a"]);
    rig.await_apps("");
}

#[test]
fn a_rename_that_goes_wrong_is_held_and_a_late_wish_to_preserve_counts() {
    let rig = Rig::new("sets-mishap");
    rig.folders("", &["a", "b"]);
    rig.set("other", named(&["b"]));
    rig.set("all", named(&["a"]));
    ["a", "b"].iter().for_each(|name| rig.await_value(name, "1"));
    rig.set("all", named(&["b"]));
    rig.set_says("all", "DeletionsHeld=True", "renamed to b");
    rig.set("all", named(&["no-folder"]));
    rig.set_says("all", "DeletionsHeld=True", "renamed to no-folder");
    rig.set("all", with(named(&[]), json!({"syncPolicy": {"preserveResourcesOnDeletion": true}})));
    rig.await_apps("b");
    assert!(rig.value("a").is_some());
}

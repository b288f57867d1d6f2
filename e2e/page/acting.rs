//! Each button, as far as its effect in the cluster.

use super::*;
use crate::support::cluster::cluster;

const SUBMIT: &str = "dialog [type=submit]";
const ACTION: &str = ".app-head button";

#[test]
fn every_action_reaches_the_cluster_and_deletes_only_what_was_shown() {
    // With no polling, only the page's Refresh brings a commit in.
    let rig = Rig::with(cluster(), "page-act", "git: {pollInterval: manual}");
    ["a", "extra", "unseen"].iter().for_each(|name| rig.write_map("shop", name, "1"));
    for name in ["first", "second"] {
        rig.repo
            .write(&format!("shop/{name}.yaml"), annotated_map(name, "argocd.argoproj.io/sync-options: Prune=confirm"));
    }
    rig.settled("shop", "OutOfSync", &rig.begin("shop", manual()));
    let browser = Browser::start(&address(&rig.daemon));
    browser.open("/apps/shop");
    browser.click(ACTION, "Sync");
    browser.sees("dialog li", "Create ConfigMap page-act-live/extra");
    browser.click("dialog label", "Dry run");
    browser.click(SUBMIT, "Start the dry run");
    browser.sees(".outline", "Succeeded Dry run");
    assert_eq!(rig.value("a"), None);
    sync(&browser);
    rig.await_value("a", "1");

    a_prune_is_of_the_list_that_was_seen(&rig, &browser);
    a_rollback_pauses(&rig, &browser);
    a_waiting_sync_is_shown_and_terminated(&rig, &browser);
    a_confirmation_is_of_the_hold_that_was_seen(&rig, &browser);
    browser.assert_clean(&["/confirm - Failed to load resource"]);
}

fn sync(browser: &Browser) {
    browser.click(ACTION, "Sync");
    browser.click(SUBMIT, "Sync");
    browser.misses("dialog", "");
}

fn push(rig: &Rig<'_>, browser: &Browser, button: &str) {
    let revision = rig.repo.commit("change");
    browser.click(ACTION, button);
    browser.sees(".app-head code", &revision[..7]);
}

fn a_prune_is_of_the_list_that_was_seen(rig: &Rig<'_>, browser: &Browser) {
    rig.write_map("shop", "a", "2");
    rig.repo.remove("shop/extra.yaml");
    push(rig, browser, "Refresh");
    browser.click(ACTION, "Sync");
    browser.sees("dialog li", "Keep ConfigMap page-act-live/extra");
    browser.click("dialog label", "Prune");
    browser.sees("dialog li", "Delete ConfigMap page-act-live/extra");

    let revision = rig.repo.remove("shop/unseen.yaml").commit("more goes");
    rig.refresh("shop");
    browser.sees(".app-head code", &revision[..7]);
    browser.click(SUBMIT, "Sync and delete 1 object");
    browser.sees("dialog [role=alert]", "has changed since this list was made");
    assert!(rig.value("extra").is_some() && rig.value("unseen").is_some());

    browser.press(&format!("{ESCAPE}s"));
    browser.click("dialog label", "Prune");
    browser.click(SUBMIT, "Sync and delete 2 objects");
    rig.synced("shop", &revision);
    assert_eq!((rig.value("a"), rig.value("extra"), rig.value("unseen")), (Some("2".into()), None, None));
    browser.misses("dialog", "");
}

fn a_rollback_pauses(rig: &Rig<'_>, browser: &Browser) {
    browser.click(".tabs a", "History");
    browser.click("tr button", "Roll back");
    browser.click(SUBMIT, "Pause and roll back");
    rig.await_value("a", "1");
    browser.sees(".notice", "Rolled back to sync 0");
    browser.click(ACTION, "Resume");
    browser.click(SUBMIT, "Resume");
    browser.misses(".notice, dialog", "aused");

    browser.click(ACTION, "Pause");
    browser.press(&format!("the stock is being counted{ENTER}"));
    rig.condition("shop", "PausedWarning", "the stock is being counted");
    browser.sees(".notice", "The stock is being counted");
    browser.click(ACTION, "Resume");
    browser.click(SUBMIT, "Resume");
    rig.status("shop", "resumed", |status| condition(status, "PausedWarning").is_none());
}

fn a_waiting_sync_is_shown_and_terminated(rig: &Rig<'_>, browser: &Browser) {
    // No scheduler takes it, so its wave never ends.
    let spec = json!({"schedulerName": "test", "containers": [{"name": "it", "image": "it:1"}]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "slow"}, "spec": spec});
    rig.write_object("shop", &pod);
    rig.repo.write("shop/last.yaml", annotated_map("last", "argocd.argoproj.io/sync-wave: '1'"));
    push(rig, browser, "Hard refresh");
    sync(browser);
    browser.sees(".notice", "slow to be healthy");
    browser.sees(".flow > .running", "Pod page-act-live/slow");
    browser.sees(".flow > .pending", "Wave 1 Not started");
    browser.click(ACTION, "Terminate");
    browser.click(SUBMIT, "Terminate");
    browser.sees(".outline", "Failed");
    assert_eq!(rig.value("last"), None);
    rig.remove_object("shop", &pod);
}

fn a_confirmation_is_of_the_hold_that_was_seen(rig: &Rig<'_>, browser: &Browser) {
    rig.repo.remove("shop/first.yaml");
    push(rig, browser, "Refresh");
    rig.app("shop", json!({}));
    browser.click(".side a", "Held changes 1");
    browser.click("button", "Review");
    browser.sees("dialog li", "Delete ConfigMap page-act-live/first");
    assert_eq!(browser.eval("document.activeElement.innerText"), "Cancel");

    rig.repo.remove("shop/second.yaml").commit("more is held");
    rig.refresh("shop");
    browser.sees(".notice", "The deletion of 2 objects is held");
    browser.click(SUBMIT, "Delete 1 object");
    browser.sees("dialog [role=alert]", "Not done");
    rig.refresh("shop");
    assert!(rig.value("first").is_some() && rig.value("second").is_some());

    browser.click("dialog button", "Cancel");
    browser.click("button", "Review");
    browser.click(SUBMIT, "Delete 2 objects");
    rig.await_gone("configmaps/first");
    rig.await_gone("configmaps/second");
    browser.sees(".empty", "Nothing is held");
}

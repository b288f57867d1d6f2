//! What the page shows of a real daemon, and how it is moved about in.

use rustix::process::Signal;

use super::*;

const HOSTILE: &str = "<img src=/x onerror=alert(1)><b id=injected>";

#[test]
fn the_page_follows_the_daemon_from_the_fleet_down_to_a_pod() {
    let mut rig = Rig::new("page-look");
    let browser = Browser::start(&address(&rig.daemon));
    files_are_served(&rig);
    browser.open("/");
    browser.sees(".empty", "No applications yet");

    rig.write_map("blog", "posts", "1");
    rig.write_map("shop", "settings", "old");
    rig.repo.write("shop/web.json", deployment(json!({})));
    let info = json!([{"name": HOSTILE, "value": "javascript:alert(1)"}, {"name": "Runbook", "value": "https://example.com/"}]);
    rig.deploy("shop", with(without_self_heal(), json!({"info": info})));
    rig.app("blog", json!({}));
    browser.awaits(NAMES, json!(["blog", "shop"]));
    browser.sees(".row", "shop Healthy Synced");

    filters_are_in_the_address(&rig, &browser);
    the_tree_goes_down_to_a_pod(&rig, &browser);
    hostile_text_stays_text(&browser);
    the_other_views_show(&rig, &browser);
    the_theme_is_the_systems_until_one_is_chosen(&browser);
    // No kubelet has the Pod's log.
    browser.assert_clean(&["/logs?"]);

    browser.open("/apps/shop");
    browser.sees("button", "Sync");
    let (config, listen) = (rig.daemon.folder.path().join("windlass.yaml"), address(&rig.daemon));
    rig.daemon.stop(Signal::TERM);
    browser.sees(".banners", "Not connected");
    browser.sees("h1", "shop");
    let observing = std::fs::read_to_string(&config).unwrap().replace("127.0.0.1:0", &listen) + "mode: observe\n";
    std::fs::write(config, observing).unwrap();
    rig.write_map("shop", "later", "1");
    rig.repo.commit("later");
    rig.daemon.resume();
    browser.sees(".banners", "Observe mode");
    browser.misses(".banners", "Not connected");
    browser.sees(".notice", "What Windlass would do");
    assert_eq!(browser.eval("document.querySelectorAll('.app-head button').length"), 0);
    browser.assert_clean(&["Failed to load resource"]);
}

fn files_are_served(rig: &Rig<'_>) {
    let address = address(&rig.daemon);
    let get = |path: &str| rig.daemon.http(&format!("GET {path}"), &[("Host", &address)], b"");
    assert_eq!(get("/apps/team%2Fshop/diff"), get("/"));
    assert!(get("/").1.starts_with("<!doctype html>"));
    for path in ["/api/v1/nothing", "/auth/nothing", "/assets/nothing.js", "/assets/../Cargo.toml"] {
        assert_eq!(get(path).0, 404, "{path}");
    }
}

fn filters_are_in_the_address(rig: &Rig<'_>, browser: &Browser) {
    // A live update reorders the rows while a person types.
    browser.press("/sh");
    browser.awaits(NAMES, json!(["shop"]));
    rig.edit("settings", HOSTILE);
    browser.sees(".row", "Out of sync 1 drifted");
    browser.press("op");
    browser.is_at("/?q=shop");
    browser.back();
    browser.awaits(NAMES, json!(["shop", "blog"]));

    browser.click(".tile", "Drifted 1");
    browser.is_at("/?show=drifted");
    browser.awaits(NAMES, json!(["shop"]));
    browser.click("select[name=sync] option", "Synced");
    browser.is_at("/?show=drifted&sync=Synced");
    browser.sees(".empty", "No application matches");
    browser.open("/?sync=Synced&q=BLO");
    browser.awaits(NAMES, json!(["blog"]));
    assert_eq!(browser.eval("document.querySelector('input').value"), "BLO");

    let again =
        "fetch('/assets/main.js').then((it) => fetch(it.url, {headers: {'If-None-Match': it.headers.get('ETag')}}))";
    assert_eq!(browser.eval(&format!("{again}.then((it) => it.status)")), 304);
}

/// By keyboard alone.
fn the_tree_goes_down_to_a_pod(rig: &Rig<'_>, browser: &Browser) {
    browser.press("?");
    browser.sees("dialog", "Next and previous row");
    browser.press(&format!("{ESCAPE}gajjk{ENTER}"));
    browser.is_at("/apps/shop");
    browser.sees("[role=treeitem]", "Deployment web");
    let asked = "performance.getEntriesByType('resource').some((it) => it.name.includes('/children'))";
    assert_eq!(browser.eval(asked), false);
    browser.press(&format!("jj{RIGHT}"));
    browser.sees("[aria-level='3']", "Pod web-");
    browser.press(&format!("jj{ENTER}"));
    browser.sees(".inspector pre", "kind: Pod");

    // A live update leaves the open branches, the focus and a selection as they are.
    browser.eval("getSelection().selectAllChildren(document.querySelector('[aria-level=\"3\"] .kind'))");
    rig.cluster.patch(&rig.path("deployments/web"), "kubectl-scale", json!({"spec": {"replicas": 2}}));
    browser.awaits("document.querySelectorAll('[aria-level=\"3\"]').length", 2);
    browser.sees(".tabs a", "Diff 2");
    assert_eq!(browser.eval("[String(getSelection()), document.activeElement.role]"), json!(["Pod", "tree"]));

    browser.click(".inspector a", "Logs");
    browser.sees(".inspector select", "web");
    browser.press(&format!("{ESCAPE}{LEFT}{ENTER}"));
    browser.sees(".inspector h2", "ReplicaSet");
    browser.click(".inspector a", "Events");
    browser.sees(".inspector tr", "SuccessfulCreate Created pod: web-");

    browser.press("2");
    browser.sees(".diff tr:has(del):has(ins)", "replicas: 2");
    browser.sees(".diff .line.ins", "replicas: 1");
    browser.misses(".diff", "image: web:1");
    wait::that("every fold to be open", || {
        browser.eval("document.querySelector('.fold button')?.click() ?? !document.querySelector('.fold')") == true
    });
    browser.sees(".diff", "image: web:1");
}

fn hostile_text_stays_text(browser: &Browser) {
    for (key, selector) in [("2", ".diff .del"), ("5", ".timeline code"), ("7", "dt")] {
        browser.press(key);
        browser.sees(selector, HOSTILE);
        assert_eq!(browser.eval("document.querySelector('main img, #injected')"), Value::Null);
    }
    browser.sees("dd", "javascript:alert(1)");
    browser.sees("a[href='https://example.com/']", "");
    assert_eq!(browser.eval("[...document.links].every((it) => /^https?:$/.test(it.protocol))"), true);
}

fn the_other_views_show(rig: &Rig<'_>, browser: &Browser) {
    browser.press("gd");
    browser.sees(".timeline li", "changed by kubectl-scale spec.replicas");
    browser.press("gr");
    browser.sees("tr", "Reachable 2 applications");
    browser.press("gm");
    browser.sees(".empty", "No Machines");
    browser.press("gp");
    browser.sees(".empty", "No plugins");

    browser.press("gs");
    browser.sees(".empty", "No ApplicationSets");
    rig.write_map("staging", "staging", "1");
    rig.write_map("production", "production", "1");
    rig.repo.commit("stages");
    let app: Value = serde_json::from_str(&rig.manifest("{{stage}}", json!({}))).unwrap();
    let template = json!({"metadata": {"name": "{{stage}}", "labels": {"stage": "{{stage}}"}}, "spec": app["spec"]});
    let step = |stage: &str, most: u8| json!({"matchExpressions": [{"key": "stage", "operator": "In", "values": [stage]}], "maxUpdate": most});
    let spec = json!({
        "generators": [{"list": {"elements": [{"stage": "staging"}, {"stage": "production"}]}}],
        "strategy": {"type": "RollingSync", "rollingSync": {"steps": [step("staging", 1), step("production", 0)]}},
        "template": template,
    });
    let set = json!({"kind": "ApplicationSet", "spec": null});
    rig.cluster
        .apply(&with(serde_json::from_str(&rig.manifest("stages", set)).unwrap(), json!({"spec": spec})).to_string());
    browser.sees(".steps > li", "Step 1 1 of 1 staging Healthy");
    browser.sees(".steps > li", "Step 2 0 of 1 production Waiting");
    browser.click("a", "2 applications");
    browser.awaits(NAMES, json!(["production", "staging"]));
}

fn the_theme_is_the_systems_until_one_is_chosen(browser: &Browser) {
    let is_dark = r"getComputedStyle(document.body).backgroundColor.match(/\d+/g).every((it) => it < 64)";
    for theme in ["dark", "light"] {
        browser.set_system_theme(theme);
        browser.awaits(is_dark, theme == "dark");
    }
    browser.press("t");
    browser.awaits(is_dark, true);
    browser.open("/drift");
    browser.sees("h1", "Drift");
    assert_eq!(browser.eval(is_dark), true);
    assert_eq!(browser.eval("localStorage['windlass.theme.v1']"), "dark");
}

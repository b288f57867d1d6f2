//! `windlass demo`, as a newcomer meets it.

use std::fs::{self, File};
use std::process::Command;

use rustix::process::{Pid, Signal, kill_process};

use crate::access::browser::Browser;
use crate::support::rig::WINDLASS;
use crate::support::wait;

#[test]
fn the_demo_syncs_its_suggestions_work_and_it_leaves_nothing_behind() {
    let (elsewhere, scratch) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let output = elsewhere.path().join("output");
    let mut command = Command::new(WINDLASS);
    command.args(["sandbox", "tether", &std::process::id().to_string(), "--", WINDLASS, "demo"]);
    // Installed before the deadline starts to run.
    crate::support::cluster::cluster();
    command.current_dir(elsewhere.path()).env("TMPDIR", scratch.path()).stdout(File::create(&output).unwrap());
    let mut demo = command.stderr(File::create(elsewhere.path().join("log")).unwrap()).spawn().unwrap();
    let shown =
        wait::until("the suggestions", || fs::read_to_string(&output).ok().filter(|text| text.contains("Ctrl-C")));
    assert!(shown.contains("Sync:      Synced") && shown.contains("Health:    Healthy"), "{shown}");
    assert!(fs::read_to_string(elsewhere.path().join("log")).unwrap().contains("simulated"));

    let suggested = |start: &str| shown.lines().map(str::trim).find(|line| line.starts_with(start)).unwrap();
    let run = |start: &str| {
        let ran =
            Command::new("sh").args(["-c", &format!("{} && {}", suggested(". "), suggested(start))]).output().unwrap();
        String::from_utf8(ran.stdout).unwrap()
    };
    let link = suggested("Open the page: ").trim_start_matches("Open the page: http://").trim_end_matches('/');
    let mut browser = Browser::new(link, link);
    assert!(browser.open("/").ok().contains("<title>"));
    assert_eq!(browser.apps(), ["shop"]);

    run("sed ");
    wait::that("the push", || run("kubectl -n demo-shop get").contains("Ahoy"));
    run("kubectl -n demo-shop set");
    wait::that("the heal", || run("windlass drift").contains("healed"));

    kill_process(Pid::from_child(&demo), Signal::INT).unwrap();
    assert!(wait::until("the demo to end", || demo.try_wait().unwrap()).success());
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
    let command_lines =
        fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    let left: Vec<_> = command_lines.map(|line| String::from_utf8_lossy(&line).into_owned()).collect();
    assert!(!left.iter().any(|line| line.contains(scratch.path().to_str().unwrap())), "{left:?}");
}

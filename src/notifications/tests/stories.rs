//! An app's status, write by write, and what is said of each.

use super::*;

struct Story {
    app: Application,
    marks: Marks,
    holds: Vec<&'static str>,
}

fn commit(letter: char) -> String {
    letter.to_string().repeat(40)
}

fn sync(letter: char, phase: &str) -> Value {
    let result = json!({"revision": commit(letter), "source": {"repoURL": REPOSITORY}});
    let operation = json!({"sync": {"resources": null, "dryRun": null}, "initiatedBy": {"automated": true}});
    let standing = if phase == "Succeeded" { "Synced" } else { "OutOfSync" };
    json!({
        "sync": {"status": standing, "revision": commit(letter)},
        "operationState": {"phase": phase, "message": "", "operation": operation, "syncResult": result},
    })
}

fn with(mut value: Value, change: Value) -> Value {
    json_patch::merge(&mut value, &change);
    value
}

fn health(status: &str) -> Value {
    json!({"health": {"status": status}})
}

fn error(kind: &str, letter: char) -> Value {
    json!({"sync": {"status": "Unknown", "revision": commit(letter)}, "conditions": [{"type": kind, "message": commit(letter)}]})
}

impl Story {
    fn new() -> Self {
        let source = json!({"repoURL": REPOSITORY});
        let status = json!({"sync": {"status": "Synced", "revision": commit('0'), "comparedTo": {"source": source}}});
        let app = serde_json::from_value(json!({"spec": {"source": source}, "status": status})).unwrap();
        Self { app, marks: Marks::default(), holds: Vec::new() }
    }

    /// Takes a merge patch on the status. Gives the occasions, and each commit's first letter with its state.
    fn write(&mut self, change: Value) -> String {
        let (state, mut all) = (change["operationState"].clone(), json!(self.app.status));
        json_patch::merge(&mut all, &change);
        let after = serde_json::from_value(all).unwrap();
        let transition = Transition {
            app: &self.app,
            after: &after,
            ends_operation: state["phase"].as_str().is_some_and(|phase| phase != "Running"),
            gives_way: state["message"] == "gave way",
            awaits_controller: false,
            holds: self.holds.iter().map(|id| (*id, Some(format!("hold {id}")))).collect(),
        };
        let news = transition.news(&mut self.marks);
        let statuses = transition.statuses(&mut self.marks, news.iter().any(|it| it.occasion == Occasion::Held));
        let statuses = statuses.iter().map(|(commit, state)| format!("{}:{state:?}", &commit.id[..1]));
        let said = Vec::from_iter(news.iter().map(|it| format!("{:?}", it.occasion)).chain(statuses)).join(" ");
        self.app.status = after;
        said
    }

    #[track_caller]
    fn tell<const N: usize>(&mut self, steps: [(Value, &str); N]) {
        for (index, (change, expected)) in steps.into_iter().enumerate() {
            assert_eq!(self.write(change), expected, "step {index}");
            assert_eq!(self.write(json!({})), "", "the pass after step {index}");
        }
    }
}

#[test]
fn a_sync_is_told_of_once_and_a_commit_that_changes_nothing_not_at_all() {
    let mut story = Story::new();
    story.tell([
        (sync('a', "Running"), "SyncStarted a:Syncing"),
        (json!({"operationState": {"retryCount": 1}, "sync": {"revision": commit('b')}}), ""),
        (with(sync('a', "Succeeded"), health("Progressing")), "SyncSucceeded a:Synced"),
        (health("Healthy"), "Deployed"),
        (health("Progressing"), ""),
        (health("Healthy"), ""),
        (json!({"sync": {"revision": commit('c')}}), ""),
        (with(sync('c', "Failed"), json!({"operationState": {"operation": {"sync": {"dryRun": true}}}})), ""),
        (sync('d', "Running"), "SyncStarted d:Syncing"),
        (sync('e', "Running"), "SyncStarted d:Superseded e:Syncing"),
        (with(sync('e', "Error"), json!({"operationState": {"message": "gave way"}})), "e:Superseded"),
        (with(sync('f', "Failed"), json!({"conditions": [{"type": "SyncError"}]})), "SyncFailed f:Failed"),
    ]);
    assert_eq!(story.marks, Marks::default());
}

#[test]
fn a_crash_loop_is_news_once_for_each_sync_and_so_is_its_end() {
    let heal = json!({"sync": {"autoHealAttemptsCount": 1, "resources": [{"kind": "Service", "name": "a"}]}});
    Story::new().tell([
        (health("Degraded"), "Degraded"),
        (health("Progressing"), ""),
        (health("Degraded"), ""),
        (with(health("Progressing"), json!({"history": [{"id": 0}]})), ""),
        (health("Degraded"), "Degraded"),
        (health("Progressing"), ""),
        (health("Healthy"), "Recovered"),
        (with(sync('a', "Succeeded"), json!({"operationState": {"operation": heal}})), "Healed"),
    ]);
}

#[test]
fn a_held_commit_is_pending_until_it_is_confirmed_or_undone() {
    let mut story = Story::new();
    story.holds = vec!["one"];
    story.tell([
        (with(sync('a', "Succeeded"), json!({"sync": {"status": "OutOfSync"}})), "SyncSucceeded Held a:Held"),
        (json!({"sync": {"revision": commit('b')}}), ""),
    ]);
    story.holds.clear();
    let prune = json!({"operationState": {"operation": {"sync": {"resources": [{"kind": "Service", "name": "a"}]}}}});
    story.tell([(with(sync('b', "Succeeded"), prune), "SyncSucceeded a:Synced")]);
    story.holds = vec!["two"];
    story.tell([(with(sync('c', "Error"), json!({"operationState": {"message": "hold two"}})), "Held c:Held")]);
    story.holds.clear();
    story.tell([(json!({"sync": {"status": "Synced", "revision": commit('d')}}), "c:Superseded")]);
}

#[test]
fn only_the_commit_that_broke_the_render_fails_and_only_in_the_apps_own_repository() {
    let mended = |letter| json!({"sync": {"status": "Synced", "revision": commit(letter)}, "conditions": null});
    let foreign = json!({"operationState": {"syncResult": {"source": {"repoURL": "https://github.com/acme/other"}}}});
    Story::new().tell([
        (error("ComparisonError", '0'), "Error"),
        (mended('0'), ""),
        (error("ComparisonError", 'a'), "Error a:Unrenderable"),
        (mended('a'), "a:Synced"),
        (error("ComparisonError", 'b'), "Error b:Unrenderable"),
        (error("ComparisonError", 'c'), ""),
        (mended('d'), ""),
        (with(sync('e', "Failed"), foreign), "SyncFailed"),
        (with(sync('e', "Error"), error("InvalidSpecError", 'e')), "SyncFailed Error"),
    ]);
}

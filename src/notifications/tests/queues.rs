//! The outbox, the desk and the backlog of Events.

use super::*;

const MINUTE: Duration = Duration::from_secs(60);

fn stored(uid: &str, text: &str) -> Outbox {
    Outbox::of(&ObjectMeta {
        uid: uid.into(),
        annotations: [(OUTBOX.into(), text.into())].into(),
        ..Default::default()
    })
}

fn ids(letters: Result<Vec<Letter>, Option<Duration>>) -> Result<String, Option<Duration>> {
    letters.map(|all| all.iter().map(|it| it.entry.id.as_str()).collect())
}

#[test]
fn the_outbox_is_read_and_written_as_released() {
    let text = concat!(
        r#"v1:{"uid":"uid-shop","marks":{"held":["1a"],"degraded":3,"deploying":true,"#,
        r#""commits":{"commits":[{"repository":"https://github.com/acme/platform.git","id":"a"}],"state":"held"}},"#,
        r#""entries":[{"id":"msg_1","time":"2026-01-02T03:04:05Z","project":"default","#,
        r#""item":{"news":{"occasion":"syncFailed","message":"no","revisions":["a"]}},"to":{"chat":"74ece1bcfc4f3f84ad00bdc1"}},"#,
        r#"{"id":"msg_2","time":"2026-01-02T03:04:05Z","project":"default","item":{"status":"#,
        r#"{"commit":{"repository":"https://github.com/acme/platform.git","id":"a"},"state":"failed"}},"to":{"git":""}}]}"#,
    );
    let outbox = stored("uid-shop", text);
    assert_eq!(outbox.text(), text);
    assert_eq!([stored("a copy", text).text(), stored("uid-shop", "v1:{").text()], ["", ""]);

    let chat = &receivers("{slack: [{name: chat, urlFile: url}]}").unwrap()[0];
    let entry = &outbox.entries[0];
    assert!(entry.is_sealed_for(&subject("shop"), chat));
    assert!(!entry.is_sealed_for(&subject("other"), chat));
    assert!(
        !Entry { item: Item::News(news(Occasion::Held, "no")), ..entry.clone() }.is_sealed_for(&subject("shop"), chat)
    );
}

#[test]
fn git_cannot_set_an_outbox() {
    let manifest = json!({"metadata": {"name": "shop", "annotations": {OUTBOX: "v1:{}", "own": "kept"}}});
    let prepared = crate::drift::manifest::prepare(manifest, &subject("shop").key);
    assert_eq!(prepared["metadata"]["annotations"], json!({"own": "kept"}));
}

#[test]
fn an_outbox_keeps_only_a_commits_newest_state_and_a_flood_does_not_push_the_rest_out() {
    let mut outbox = Outbox::default();
    for (id, item) in
        [("a", status("1", State::Syncing)), ("b", status("2", State::Syncing)), ("c", status("1", State::Synced))]
    {
        assert_eq!(outbox.add(entry(id, item, &["git", "other"])), None);
    }
    let flood = (0..100).map(|number| entry(&number.to_string(), Item::News(news(Occasion::Drift, "")), &["chat"]));
    assert_eq!(flood.filter_map(|entry| outbox.add(entry)).count(), 78);
    outbox.strike(&[("b", "git"), ("b", "other"), ("c", "git")].map(|(id, to)| (id.into(), to.into())));
    assert_eq!(Vec::from_iter(outbox.entries.iter().take(2).map(|it| (&*it.id, it.to.len()))), [("c", 1), ("78", 1)]);
}

#[test]
fn a_letter_waits_only_for_earlier_ones_of_its_app_and_is_never_due_twice() {
    let (mut desk, now) = (Desk::default(), Instant::now());
    let mirror = |desk: &mut Desk, app: &str, ids: &[&str]| {
        let entries = ids.iter().map(|id| entry(id, Item::News(news(Occasion::Drift, "")), &["one", "two"]));
        desk.mirror(&subject(app), entries.collect(), |_, _| Stage::Waiting { failures: 0, until: now })
    };
    assert!(mirror(&mut desk, "cart", &["a", "b"]) && mirror(&mut desk, "shop", &["c"]));
    let first = desk.next("one", now).unwrap().remove(0);
    desk.set_stage(&first, Stage::Waiting { failures: 1, until: now + MINUTE });
    let second = desk.next("one", now).unwrap().remove(0);
    assert_eq!([&first.entry.id, &second.entry.id], ["a", "c"]);
    desk.set_stage(&second, Stage::Cleared);
    assert_eq!((ids(desk.next("one", now)), desk.waiting("one")), (Err(Some(MINUTE)), 2));

    // A pass that began before the clearing has written the letter back.
    assert!(mirror(&mut desk, "shop", &["c"]) && !mirror(&mut desk, "shop", &["c"]));
    assert_eq!((ids(desk.next("one", now)), desk.untidy().len()), (Err(Some(MINUTE)), 1));

    let unless = |id: &'static str| move |it: &Letter| if it.entry.id == id { Duration::ZERO } else { MINUTE };
    assert_eq!(ids(desk.batch("two", now, |_| Duration::ZERO)), Ok("abc".into()));
    assert_eq!(ids(desk.batch("two", now, unless("b"))), Ok("ab".into()));
    assert_eq!(ids(desk.batch("two", now, unless("none"))), Err(Some(MINUTE)));
}

#[test]
fn repeats_fold_into_one_event_at_a_limited_rate() {
    let (mut backlog, now, drift) = (Backlog::default(), Instant::now(), news(Occasion::Drift, "again"));
    let mut written = Vec::new();
    let mut say = |news: &News, now| {
        backlog.add(&subject("shop"), news, Time::default(), now);
        written.extend(backlog.take().map(|event| event.manifest().1));
    };
    (0..100).for_each(|_| say(&drift, now));
    say(&news(Occasion::SyncFailed, "no"), now);
    say(&drift, now + MINUTE);
    assert_eq!((written.len(), &written[10]["reason"]), (12, &json!("OperationCompleted")));
    assert_eq!((&written[11]["metadata"], &written[11]["count"]), (&written[0]["metadata"], &json!(101)));
}

#[test]
fn a_full_backlog_keeps_its_warnings() {
    let (mut backlog, now) = (Backlog::default(), Instant::now());
    let mut say =
        |app: usize, occasion| backlog.add(&subject(&app.to_string()), &news(occasion, ""), Time::default(), now);
    assert!(!say(0, Occasion::SyncFailed) && !say(0, Occasion::SyncFailed));
    assert_eq!((1..MOST_WAITING + 10).filter(|app| say(*app, Occasion::SyncStarted)).count(), 10);
    let all = Vec::from_iter(std::iter::from_fn(|| backlog.take()));
    assert_eq!((all.len(), &all[0].manifest().1["count"], &*all[1].subject.id), (MOST_WAITING, &json!(2), "11"));
}

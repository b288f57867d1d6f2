//! What a sandbox cannot give, or not in a test's time: 10,000 apps, a container's log, Machines with Nodes. A stand-in
//! for the daemon serves these, and the page's files from the source tree.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use parking_lot::Mutex;

use super::*;

const ROWS: &str = "document.querySelectorAll('.row').length";
const TOP: &str = "document.querySelector('.rows').scrollTop";

#[derive(Default)]
struct StandIn {
    streams: Vec<TcpStream>,
    is_signed_out: bool,
}

fn summary(number: usize) -> Value {
    let name = format!("app-{number:04}");
    json!({
        "id": name, "name": name, "namespace": "argocd", "project": format!("team-{}", number % 10), "sync": "Synced",
        "health": if number == 7000 { "Degraded" } else { "Healthy" }, "revisions": ["1.0.0"], "path": name,
        "repoURL": "https://git.example.com/apps.git", "targetRevision": "main", "server": "https://example.com",
        "destinationNamespace": name, "labels": {}, "automated": true, "openDrift": 0, "held": 0,
    })
}

fn answer(path: &str) -> Value {
    let machine = json!({
        "namespace": "fleet", "cluster": "prod", "health": "Healthy", "drift": ["WrongVersion"],
        "machine": {"name": "worker", "version": "v1.34.1"}, "node": {"name": "node", "version": "v1.33.0", "ready": true},
    });
    match path {
        "session" => json!({"user": "developer@example.com", "mode": "sync", "version": "1", "namespace": "argocd"}),
        "machines" => json!({"rows": [machine], "problems": [], "installed": true}),
        "plugins" => json!([{"name": "cue", "registered": false, "reads": [], "message": "its socket is gone"}]),
        "apps/app-0001" => json!({
            "summary": summary(1), "heldChanges": [], "can": {"sync": false, "update": false, "logs": true},
            "application": {"spec": {}, "status": {"resources": [{"kind": "Pod", "name": "web"}]}},
        }),
        "apps/app-0001/object" => json!({"yaml": "kind: Pod", "containers": ["web"]}),
        "apps/app-0001/logs" => json!("\u{1b}[32mserved\u{1b}[0m <b>cart</b>\n"),
        _ => json!([]),
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<StandIn>) -> Option<()> {
    let head = Vec::from_iter(BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()));
    let path = head.first()?.split([' ', '?']).nth(1)?;
    let mut state = state.lock();
    let (status, kind, body) = match path.strip_prefix("/api/v1/") {
        Some(_) if state.is_signed_out => (401, "application/json", json!({"error": "sign in again"}).to_string()),
        Some("events") => {
            // The response ends only when this copy is dropped.
            state.streams.push(stream.try_clone().ok()?);
            (200, "text/event-stream", format!("event: apps\ndata: {}\n\n", Value::from_iter((0..10_000).map(summary))))
        }
        Some(path) => match answer(path) {
            Value::String(text) => (200, "text/plain", text),
            value => (200, "application/json", value.to_string()),
        },
        None => {
            let file = path.strip_prefix("/assets/").unwrap_or("index.html");
            let kinds =
                [(".js", "text/javascript"), (".css", "text/css"), (".svg", "image/svg+xml"), ("", "text/html")];
            let text = std::fs::read_to_string(format!("{}/page/{file}", env!("CARGO_MANIFEST_DIR"))).ok()?;
            (200, kinds.iter().find(|(end, _)| file.ends_with(end))?.1, text)
        }
    };
    write!(stream, "HTTP/1.0 {status} -\r\nContent-Type: {kind}\r\n\r\n{body}").ok()
}

#[test]
fn ten_thousand_apps_take_only_the_rows_in_sight() {
    let (listener, state) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(StandIn::default())));
    let (browser, shared) = (Browser::start(&listener.local_addr().unwrap().to_string()), state.clone());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let state = shared.clone();
            std::thread::spawn(move || serve(stream, &state));
        }
    });
    browser.open("/");
    browser.sees(".heading", "10,000 applications. 1 needs attention");
    browser.sees(".row:first-child", "app-7000 Degraded");
    browser.press(&format!("j{END}"));
    browser.sees("#cursor", "app-9999");
    assert!((20..60).contains(&browser.eval(ROWS).as_u64().unwrap()));

    let top = browser.eval(TOP);
    let changes = json!({"apps": [with(summary(9998), json!({"revisions": ["2.0.0"]}))], "gone": [], "sets": []});
    write!(state.lock().streams[0], "event: changes\ndata: {changes}\n\n").unwrap();
    browser.sees(".row", "2.0.0");
    assert_eq!(browser.eval(TOP), top);
    browser.press("gm");
    browser.sees("tr", "worker v1.34.1 Healthy node v1.33.0 Ready Wrong kubelet version");
    browser.back();
    browser.sees("#cursor", "app-9999");
    assert_eq!(browser.eval(TOP), top);

    browser.press("/team-3");
    browser.sees(".tally", "1,000 of 10,000");
    browser.sees(".row:first-child", "app-0003");
    assert!((20..60).contains(&browser.eval(ROWS).as_u64().unwrap()));
    browser.press(&format!("{ESCAPE}gp"));
    browser.sees("tr", "cue Not registered Its socket is gone");

    browser.open("/apps/app-0001?object=/Pod//web&pane=logs");
    browser.sees(".log", "served <b>cart</b>");
    browser.sees("button:disabled", "Sync");
    browser.assert_clean(&[]);

    *state.lock() = StandIn { streams: Vec::new(), is_signed_out: true };
    browser.sees("a[href^='/auth/login?next=%2Fapps%2Fapp-0001']", "Sign in");
    browser.misses("main", "app-0001");
}

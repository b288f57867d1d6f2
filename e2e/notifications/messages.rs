//! Chat and signed webhooks.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::hmac;
use rustix::process::Signal;

use super::*;
use crate::support::git_http::{HttpOptions, Listener};

const KEY: &[u8] = b"twenty-four bytes of key";
const CONFIG: &str = "
log: {format: json, level: trace}
server: {url: 'https://windlass.example.com'}
notifications:
  events: false
  slack:
    - {name: chat, urlFile: chat, caFile: ca, occasions: [degraded, error], apps: ['s*']}
    - {name: gone, urlFile: gone, occasions: [degraded]}
  webhooks:
    - {name: silent, urlFile: silent, secretFile: key, occasions: [syncStarted], apps: [cart]}
    - {name: hook, urlFile: hook, secretFile: key, apps: [shop]}
    - {name: others, urlFile: hook, secretFile: key, projects: [other]}
";

fn assert_signed(request: &Request) {
    let [id, time, signature] = ["id", "timestamp", "signature"].map(|it| &request.headers[&format!("webhook-{it}")]);
    let signed = [format!("{id}.{time}.").as_bytes(), &request.body].concat();
    let signature = BASE64_STANDARD.decode(signature.strip_prefix("v1,").unwrap()).unwrap();
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, KEY), &signed, &signature).unwrap();
}

#[test]
fn news_is_delivered_once_through_an_outage_and_a_crash_beside_a_receiver_that_hangs() {
    let is_down = Arc::new(AtomicBool::new(true));
    let down = is_down.clone();
    let (hook_server, hook) =
        Inbox::serve(move |_| reply(if down.load(SeqCst) { 429 } else { 200 }, "Retry-After: 1", ""));
    let (gone_server, gone) = Inbox::serve(|request| reply(404, "Server: chat", &request.target[1..]));
    let (chat_server, chat) = (HttpServer::with(HttpOptions { tls: true, ..Default::default() }), Inbox::default());
    let inbox = chat.clone();
    chat_server.set_filter(move |request, _| inbox.note(request, Response::empty(200)));
    let silent = Listener::start(|mut socket| std::io::copy(&mut socket, &mut std::io::sink()).map(drop));
    let url = |origin: String| format!("{origin}/hush_hush");
    let mut rig = Rig::new("messages");
    let files = [
        ("chat", &*url(chat_server.origin())),
        ("gone", &url(gone_server.origin())),
        ("hook", &url(hook_server.origin())),
        ("silent", &url(format!("http://127.0.0.1:{}", silent.port))),
        ("key", &format!("whsec_{}", BASE64_STANDARD.encode(KEY))),
        ("ca", &chat_server.pem.as_ref().unwrap().ca),
    ];
    rig.set_receivers(&files, CONFIG);
    let count =
        |rig: &Rig<'_>, name: &str, outcome| rig.daemon.metric("windlass_notifications_total", &[name, outcome]);

    rig.write_map("cart", "cart", "1");
    rig.deploy("cart", json!({}));
    rig.write_pod("shop");
    let revision = rig.deploy("shop", json!({}))["sync"]["revision"].take();
    rig.end_pod("shop", "Failed", "Degraded");
    let text = wait::until("a chat message", || chat.bodies().pop())["text"].to_string();
    assert!(
        text.contains("<https://windlass.example.com/apps/shop|shop> is degraded")
            && text.contains("&lt;!channel&gt; it ended"),
        "{text}"
    );
    assert!(rig.daemon.logged("was refused")["error"].as_str().unwrap().contains("HTTP 404"));
    rig.end_pod("shop", "Succeeded", "Healthy");
    wait::that("a second try", || hook.answered(429).len() >= 2);
    let outbox = wait::until("only the hook's news to be left", || {
        let outbox = rig.cluster.get(&rig.app_path("shop"))?["metadata"]["annotations"][OUTBOX].as_str()?.to_owned();
        (!outbox.contains("\"chat\"") && !outbox.contains("\"gone\"")).then_some(outbox)
    });
    assert_eq!((count(&rig, "chat", "delivered"), count(&rig, "gone", "failed")), (1.0, 1.0));
    assert!(!(rig.daemon.log() + &rig.daemon.metrics() + &outbox).contains("hush"));

    rig.daemon.stop(Signal::KILL);
    is_down.store(false, SeqCst);
    // An observer leaves the outbox alone.
    rig.daemon.reconfigure(&format!("mode: observe{CONFIG}"));
    rig.daemon.resume();
    wait::that("a look at each app", || rig.daemon.metric("argocd_app_info", &[]) == 2.0);
    rig.daemon.stop(Signal::TERM);
    assert_eq!(hook.bodies().len(), 0);
    rig.daemon.reconfigure(CONFIG);
    rig.daemon.resume();
    rig.await_deliveries("shop");
    let types = || Vec::from_iter(hook.bodies().iter().map(|body| body["type"].as_str().unwrap().to_owned()));
    assert_eq!(types(), ["application.degraded", "application.recovered", "application.deployed"]);
    let delivered = hook.answered(200);
    delivered.iter().for_each(assert_signed);
    assert!(hook.answered(429).iter().all(|it| it.headers["webhook-id"] == delivered[0].headers["webhook-id"]));
    let data = &body(&delivered[2])["data"];
    assert_eq!(
        [&data["name"], &data["project"], &data["revisions"][0]],
        [&json!("shop"), &json!("default"), &revision]
    );

    // An outbox that the daemon did not write is not delivered.
    let edited = outbox.replace("Degraded", "Edited").replace("Synced", "Edited");
    rig.cluster.patch(
        &rig.app_path("shop"),
        "test",
        json!({"metadata": {"annotations": {OUTBOX: edited.replace("msg_", "new_")}}}),
    );
    wait::that("the edited entries to be dropped", || count(&rig, "hook", "dropped") == 3.0);
    rig.await_deliveries("shop");

    let strays = Vec::from_iter((0..12).map(|number| format!("stray-{number}")));
    strays.iter().for_each(|app| rig.app(app, json!({"project": "absent"})));
    wait::that("word of each app", || count(&rig, "chat", "delivered") == 12.0);
    // What was delivered a moment before a clean stop is not sent again.
    rig.daemon.stop(Signal::TERM);
    let messages = chat.bodies().len();
    assert!(messages < 1 + strays.len(), "nothing was folded");
    strays.iter().for_each(|app| rig.await_deliveries(app));
    rig.daemon.resume();
    rig.refresh("shop");
    assert_eq!((chat.bodies().len(), types().len(), gone.answered(404).len()), (messages, 3, 1));
    assert_eq!(rig.daemon.metric("windlass_api_requests_total", &["\"event\""]), 0.0);
}

//! Real Chromium, driven through chromedriver's WebDriver protocol.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::support::git_http::provider;
use crate::support::rig::WINDLASS;
use crate::support::wait;

pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";
pub const END: &str = "\u{e010}";
pub const LEFT: &str = "\u{e012}";
pub const RIGHT: &str = "\u{e014}";

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
/// Most of these keep Chromium from calling its maker.
const FLAGS: [&str; 12] = [
    "--headless",
    "--window-size=1400,900",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    // Chromium ends when the pipe closes, however the driver has ended.
    "--remote-debugging-pipe",
];

pub struct Browser {
    driver: Child,
    runtime: Runtime,
    client: reqwest::Client,
    /// The URL that commands are beneath.
    session: String,
    origin: String,
    _folder: TempDir,
}

fn on_path(names: &[&str]) -> PathBuf {
    let folders = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
    let found = names.iter().flat_map(|name| folders.iter().map(move |it| it.join(name))).find(|it| it.is_file());
    found.unwrap_or_else(|| panic!("{} is not on PATH; on Debian, install chromium and chromium-driver", names[0]))
}

impl Browser {
    /// For the page that is served at `address`.
    pub fn start(address: &str) -> Self {
        let (chromium, driver) = (on_path(&["chromium", "chromium-browser"]), on_path(&["chromedriver"]));
        let folder = tempfile::tempdir().unwrap();
        let log = folder.path().join("log");
        let mut command = Command::new(WINDLASS);
        command.args(["sandbox", "tether", &std::process::id().to_string(), "--"]).arg(driver).arg("--port=0");
        let driver = command.env("TMPDIR", folder.path()).stdout(File::create(&log).unwrap()).spawn().unwrap();
        let port: u16 = wait::until("chromedriver to listen", || {
            fs::read_to_string(&log).unwrap().split_once("successfully on port ")?.1.split_once('.')?.0.parse().ok()
        });
        // reqwest needs one even for plain HTTP.
        let _ = provider().install_default();
        let mut browser = Self {
            driver,
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(),
            client: reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(120)).build().unwrap(),
            session: format!("http://127.0.0.1:{port}/session"),
            origin: format!("http://{address}"),
            _folder: folder,
        };
        // Chromium's own sandbox refuses to run as root.
        let flags =
            Vec::from_iter(FLAGS.into_iter().chain(rustix::process::geteuid().is_root().then_some("--no-sandbox")));
        let wanted = json!({
            "goog:chromeOptions": {"binary": chromium, "args": flags, "perfLoggingPrefs": {"enablePage": false}},
            "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"},
        });
        let made = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session += &format!("/{}", made["sessionId"].as_str().unwrap());
        browser
    }

    fn send(&self, method: Method, path: &str, body: Value) -> Result<Value, String> {
        self.runtime.block_on(async {
            let request = self.client.request(method, format!("{}{path}", self.session)).json(&body);
            let response = request.send().await.map_err(|error| error.to_string())?;
            let is_fine = response.status().is_success();
            let value = response.json::<Value>().await.map_err(|error| error.to_string())?["value"].take();
            if is_fine { Ok(value) } else { Err(value["message"].to_string()) }
        })
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        match self.send(Method::POST, path, body) {
            Ok(value) => value,
            Err(error) => panic!("WebDriver's {path}: {error}"),
        }
    }

    /// Loads the page afresh, as following a link from elsewhere does.
    pub fn open(&self, path: &str) {
        self.post("/url", json!({"url": format!("{}{path}", self.origin)}));
    }

    pub fn back(&self) {
        self.post("/back", json!({}));
    }

    /// Has the browser say that the system's theme is `light` or `dark`.
    pub fn set_system_theme(&self, theme: &str) {
        let params = json!({"features": [{"name": "prefers-color-scheme", "value": theme}]});
        self.post("/goog/cdp/execute", json!({"cmd": "Emulation.setEmulatedMedia", "params": params}));
    }

    /// The value of a JavaScript expression.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    #[track_caller]
    pub fn awaits(&self, expression: &str, wanted: impl Into<Value>) {
        let wanted = wanted.into();
        wait::that(&format!("{expression} to be {wanted}"), || self.eval(expression) == wanted);
    }

    #[track_caller]
    pub fn is_at(&self, address: &str) {
        self.awaits("location.pathname + location.search", address);
    }

    /// The first element of this selector that shows this text, with any run of white space as one space.
    fn find(&self, selector: &str, text: &str) -> Option<String> {
        let script = r"return [...document.querySelectorAll(arguments[0])]
            .find((it) => it.innerText.replace(/\s+/g, ' ').includes(arguments[1]))";
        let found = self.post("/execute/sync", json!({"script": script, "args": [selector, text]}));
        found[ELEMENT].as_str().map(str::to_owned)
    }

    #[track_caller]
    pub fn sees(&self, selector: &str, text: &str) {
        wait::until(&format!("{text:?} in {selector}"), || self.find(selector, text));
    }

    #[track_caller]
    pub fn misses(&self, selector: &str, text: &str) {
        wait::that(&format!("no {text:?} in {selector}"), || self.find(selector, text).is_none());
    }

    /// A real click, once the element is there and nothing covers it.
    #[track_caller]
    pub fn click(&self, selector: &str, text: &str) {
        wait::until(&format!("a click on {text:?} in {selector}"), || {
            self.send(Method::POST, &format!("/element/{}/click", self.find(selector, text)?), json!({})).ok()
        });
    }

    /// Presses each key in turn, wherever the focus is.
    pub fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keys", "actions": Vec::from_iter(strokes)}]}));
    }

    fn log(&self, kind: &str) -> Vec<String> {
        let entries = self.post("/se/log", json!({"type": kind}));
        entries.as_array().unwrap().iter().map(|it| it["message"].as_str().unwrap().to_owned()).collect()
    }

    /// The console, where exceptions and breaches of the CSP go, has only lines with one of the `expected` texts, and
    /// the page has asked no other origin for anything.
    #[track_caller]
    pub fn assert_clean(&self, expected: &[&str]) {
        let mut console = self.log("browser");
        console.retain(|line| !expected.iter().any(|text| line.contains(text)));
        assert!(console.is_empty(), "{console:#?}");
        let is_ours = |url: &Value| url.as_str().is_some_and(|url| url.starts_with(&format!("{}/", self.origin)));
        let events = self.log("performance").into_iter().map(|line| serde_json::from_str::<Value>(&line).unwrap());
        let sent = events.map(|mut it| it["message"]["params"].take()).filter(|it| is_ours(&it["documentURL"]));
        let urls = Vec::from_iter(sent.map(|mut it| it["request"]["url"].take()));
        assert!(!urls.is_empty() && urls.iter().all(is_ours), "{urls:#?}");
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let script = json!({"script": "return location.href + '\\n' + document.body.innerText", "args": []});
            eprintln!("the page: {:?}", self.send(Method::POST, "/execute/sync", script));
            eprintln!("its console: {:?}", self.send(Method::POST, "/se/log", json!({"type": "browser"})));
        }
        let _ = (self.send(Method::DELETE, "", json!({})), self.driver.kill(), self.driver.wait());
    }
}

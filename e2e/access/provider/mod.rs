//! The npm package `oidc-provider`, run by `provider.mjs`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::browser::{Answer, Browser};
use crate::support::cache;

const PACKAGE: &str = include_str!("package.json");
const SCRIPT: &str = include_str!("provider.mjs");
/// With characters that must be escaped in Basic authentication.
pub const SECRET: &str = "hush: a client's secret+%";
/// The name under which the daemon is known. It is never looked up.
pub const HOST: &str = "cd.example.com";

pub struct Provider {
    child: Child,
    pub issuer: String,
}

impl Provider {
    /// `groups` has the groups of each account.
    pub fn start(groups: Value) -> Self {
        let settings = json!({"groups": groups, "secret": SECRET, "callback": format!("https://{HOST}/auth/callback")});
        let mut command = Command::new("node");
        command.arg(installed()).arg(settings.to_string()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().expect("node is on PATH");
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines();
        let issuer = lines.find_map(|line| line.unwrap().strip_prefix("issuer ").map(str::to_owned));
        Self { issuer: issuer.expect("the provider starts; the reason why not is printed above"), child }
    }

    fn browser(&self) -> Browser {
        let address = self.issuer.trim_start_matches("http://");
        Browser::new(address, address)
    }

    /// `keyFetches`, and the latest `idToken`.
    pub fn seen(&self) -> Value {
        self.browser().get("/test/seen").json()
    }

    pub fn rotate_keys(&self) {
        self.browser().get("/test/rotate").ok();
    }

    /// Follows a redirect to the provider, and gives the path that it sends the account back to.
    #[track_caller]
    pub fn visit(&self, account: &str, redirect: &Answer) -> String {
        let (mut browser, mut location) = (self.browser(), redirect.location());
        browser.cookies.insert("account".into(), account.into());
        assert!(location.starts_with(&self.issuer), "{location}");
        loop {
            if let Some(path) = location.strip_prefix(&format!("https://{HOST}")) {
                return path.into();
            }
            location = browser.open(location.trim_start_matches(&self.issuer)).location();
        }
    }

    /// The daemon's last answer.
    #[track_caller]
    pub fn sign_in(&self, browser: &mut Browser, account: &str, next: &str) -> Answer {
        let callback = self.visit(account, &browser.open(&format!("/auth/login?next={next}")));
        browser.open(&callback)
    }
}

impl Drop for Provider {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// The script, beside its packages in the cache folder. They are installed on first use.
fn installed() -> PathBuf {
    let folder = cache::installed("oidc-provider", PACKAGE, |folder| {
        fs::write(folder.join("package.json"), PACKAGE).unwrap();
        let flags = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"];
        cache::succeed(Command::new("npm").arg("install").args(flags).current_dir(folder));
    });
    // Two tests may want it at once.
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    let script = folder.join(format!("{}.mjs", hex::encode(&Sha256::digest(SCRIPT)[..6])));
    if !fs::read_to_string(&script).is_ok_and(|text| text == SCRIPT) {
        fs::write(&script, SCRIPT).unwrap();
    }
    script
}

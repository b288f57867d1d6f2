//! At the end of every test, looks for the values that tests plant in Secrets and credentials where none may be.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use aho_corasick::AhoCorasick;
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use serde_json::Value;

use super::rig::{Daemon, Rig};

/// A secret value in a test has one of these in it.
const MARKERS: [&str; 13] = [
    "hunter",
    "s3cret",
    "pass-w0rd",
    "open-sesame",
    "a client's secret",
    "not-a-real-token",
    "first-token",
    "second-token",
    "added-value",
    "edited-value",
    "refused-value",
    "wanted-value",
    "own password",
];
/// Each costs a comparison.
const MOST_APPS: usize = 3;

static FORMS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    // In base64 at each offset: the characters that depend on the marker alone.
    let shifted = |marker: &str, offset: usize| {
        let text = STANDARD_NO_PAD.encode(" ".repeat(offset) + marker);
        text[(offset * 8).div_ceil(6)..(offset + marker.len()) * 8 / 6].to_owned()
    };
    AhoCorasick::new(MARKERS.iter().flat_map(|it| [it.to_string(), shifted(it, 0), shifted(it, 1), shifted(it, 2)]))
        .unwrap()
});

fn find(bytes: &[u8]) -> Option<String> {
    let found = FORMS.find(bytes)?;
    Some(String::from_utf8_lossy(&bytes[found.start().saturating_sub(150)..bytes.len().min(found.end() + 50)]).into())
}

fn search(place: impl std::fmt::Display, bytes: &[u8]) {
    if let Some(text) = find(bytes) {
        panic!("a secret is in {place}: {text}");
    }
}

fn search_folder(folder: &Path) {
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        match fs::symlink_metadata(&path) {
            Ok(it) if it.is_dir() => search_folder(&path),
            Ok(it) if it.is_file() => search(path.display(), &fs::read(&path).unwrap_or_default()),
            _ => {}
        }
    }
}

impl Daemon {
    /// Once it has ended.
    pub(super) fn search_files(&self) {
        search("the log", self.log().as_bytes());
        search_folder(&self.folder.path().join("cache"));
    }

    /// `None` from a daemon that the test has stopped, frozen or put behind TLS.
    fn search_route(&self, path: &str) -> Option<Value> {
        let address = self.logged("started")["address"].as_str()?.to_owned();
        let (mut stream, mut answer) = (TcpStream::connect(&address).ok()?, String::new());
        stream.set_read_timeout(Some(Duration::from_secs(2))).ok()?;
        write!(stream, "GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n")
            .and_then(|()| stream.read_to_string(&mut answer))
            .ok()?;
        search(path, answer.as_bytes());
        Some(serde_json::from_str(answer.split_once("\r\n\r\n")?.1).unwrap_or_default())
    }

    /// The page shows nothing but what the API gives it.
    fn search_routes(&self) -> Option<()> {
        self.search_route("/metrics")?;
        for list in ["records", "sets", "repositories", "plugins"] {
            self.search_route(&format!("/api/v1/{list}"))?;
        }
        for app in self.search_route("/api/v1/apps")?.as_array()?.iter().take(MOST_APPS) {
            for view in ["", "/diff"] {
                self.search_route(&format!("/api/v1/apps/{}{view}", app["id"].as_str()?))?;
            }
        }
        Some(())
    }
}

impl Drop for Rig<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        self.daemon.search_routes();
        let (argo, ours) = ("apis/argoproj.io/v1alpha1", "apis/windlass.dev/v1alpha1");
        let kinds = [
            (argo, "applications applicationsets"),
            (ours, "applicationstates applicationsetstates servicebrokers serviceinstances servicebindings"),
            ("api/v1", "events"),
        ];
        for (root, plural) in kinds.iter().flat_map(|(root, plurals)| plurals.split(' ').map(move |it| (root, it))) {
            for namespace in [&self.home, &self.live] {
                let list = self.cluster.try_get(&format!("/{root}/namespaces/{namespace}/{plural}"));
                search(plural, list.unwrap_or_default().to_string().as_bytes());
            }
        }
    }
}

#[test]
fn a_marker_is_found_in_plain_and_anywhere_in_base64() {
    for before in ["", "a", "ab", "user:"] {
        let text = format!("{before}s3cret and more");
        assert!(find(text.as_bytes()).is_some() && find(STANDARD_NO_PAD.encode(text).as_bytes()).is_some());
    }
    assert_eq!(find(STANDARD_NO_PAD.encode("a secret").as_bytes()), None);
}

//! The Python package `openbrokerapi`, run by `broker.py`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::support::cache::{installed, succeed};
use crate::support::wait;

const REQUIREMENTS: &str = include_str!("requirements.txt");
const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/e2e/services/peer/broker.py");

pub struct Peer {
    child: Child,
    pub url: String,
}

/// The folder of PostgreSQL's server. Debian keeps it off PATH.
pub fn postgres() -> PathBuf {
    let on_path = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
    let of_debian =
        Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().map(|it| it.unwrap().path().join("bin"));
    on_path
        .into_iter()
        .chain(of_debian)
        .find_map(|folder| Some(folder.join("initdb").canonicalize().ok()?.parent()?.to_owned()))
        .expect("PostgreSQL is installed")
}

impl Peer {
    /// It only remembers what it is asked for.
    pub fn start(settings: Value) -> Self {
        Self::spawn(None, settings)
    }

    pub fn with_postgres(settings: Value) -> Self {
        Self::spawn(Some(postgres()), settings)
    }

    fn spawn(postgres: Option<PathBuf>, settings: Value) -> Self {
        let folder = installed("openbrokerapi", REQUIREMENTS, |folder| {
            succeed(Command::new("python3").args(["-m", "venv"]).arg(folder));
            succeed(Command::new(folder.join("bin/pip")).arg("install").args(REQUIREMENTS.lines()));
        });
        let mut command = Command::new(folder.join("bin/python"));
        let mut child =
            command.arg(SCRIPT).args(postgres).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.as_mut().unwrap()).lines().next();
        let peer = Self { url: line.expect("the broker starts; the reason why not is printed above").unwrap(), child };
        peer.set(settings);
        peer
    }

    /// Changes these settings. Gives its `calls`, `instances`, `bindings` and `databases`.
    pub fn set(&self, settings: Value) -> Value {
        let (mut stream, body) = (TcpStream::connect(&self.url["http://".len()..]).unwrap(), settings.to_string());
        let head = format!("POST /test HTTP/1.0\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
        let mut answer = String::new();
        write!(stream, "{head}\r\n\r\n{body}").and_then(|()| stream.read_to_string(&mut answer)).unwrap();
        serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap_or_else(|_| panic!("{answer}"))
    }

    pub fn has(&self, what: &str) -> Value {
        self.set(json!({}))[what].take()
    }

    /// Those whose method and path have this text.
    pub fn calls(&self, text: &str) -> Vec<Value> {
        let all = self.has("calls");
        all.as_array().unwrap().iter().filter(|call| call["line"].as_str().unwrap().contains(text)).cloned().collect()
    }

    #[track_caller]
    pub fn await_calls(&self, text: &str, count: usize) -> Vec<Value> {
        wait::until(&format!("{count} calls with {text:?}"), || Some(self.calls(text)).filter(|all| all.len() >= count))
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        let _ = self.child.wait();
    }
}

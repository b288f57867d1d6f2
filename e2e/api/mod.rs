//! `/api/v1`, and the commands that go through it.

mod acting;
mod commands;
mod looking;
mod rights;
mod tree;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::git_http::{HttpOptions, HttpServer, Response, read_head};
use crate::support::rig::{Daemon, Ran, Rig, WINDLASS, annotated_map, deployment, manual, with};
use crate::support::wait;

/// A caller of one daemon's API. With no token, it is let in for being on loopback.
#[derive(Clone)]
pub struct Api {
    address: String,
    token: String,
}

impl Api {
    pub fn of(daemon: &Daemon) -> Self {
        Self { address: daemon.logged("started")["address"].as_str().unwrap().to_owned(), token: String::new() }
    }

    fn open(&self, method: &str, path: &str, body: &str) -> (u16, BufReader<TcpStream>) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let login =
            if self.token.is_empty() { String::new() } else { format!("Authorization: Bearer {}\r\n", self.token) };
        let headers = format!("Host: {}\r\n{login}Content-Type: application/json\r\n", self.address);
        write!(stream, "{method} /api/v1/{path} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len())
            .unwrap();
        let mut stream = BufReader::new(stream);
        (read_head(&mut stream).unwrap()[0][9..12].parse().unwrap(), stream)
    }

    fn ask(&self, method: &str, path: &str, body: &str) -> (u16, String) {
        let ((status, mut stream), mut text) = (self.open(method, path, body), String::new());
        stream.read_to_string(&mut text).unwrap();
        (status, text)
    }

    #[track_caller]
    fn expect(&self, status: u16, method: &str, path: &str, body: &str) -> Value {
        let (actual, text) = self.ask(method, path, body);
        assert_eq!(actual, status, "{method} {path}: {text}");
        serde_json::from_str(&text).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.expect(200, "GET", path, "")
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        self.expect(200, "POST", path, &body.to_string())
    }

    /// The error of a GET, or with a body of a POST.
    #[track_caller]
    fn refusal(&self, status: u16, path: &str, body: Option<Value>) -> String {
        let (method, body) = body.map_or(("GET", String::new()), |body| ("POST", body.to_string()));
        self.expect(status, method, path, &body)["error"].as_str().unwrap().to_owned()
    }

    /// The API answers from watches, which may be a moment behind the cluster.
    #[track_caller]
    pub fn until(&self, path: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait::until(path, || serde_json::from_str(&self.ask("GET", path, "").1).ok().filter(&holds))
    }

    fn listen(&self) -> Events {
        let (status, stream) = self.open("GET", "events", "");
        assert_eq!(status, 200);
        Events(stream)
    }

    /// Runs a command that has no kubeconfig.
    pub fn cli(&self, args: &[&str]) -> Ran {
        cli(&format!("http://{}", self.address), &self.token, args)
    }

    #[track_caller]
    pub fn run(&self, args: &[&str]) -> Ran {
        let ran = self.cli(args);
        assert_eq!(ran.code, 0, "windlass {args:?}: {}{}", ran.stdout, ran.stderr);
        ran
    }
}

fn cli(server: &str, token: &str, args: &[&str]) -> Ran {
    let environment = [("WINDLASS_SERVER", server), ("WINDLASS_TOKEN", token), ("KUBECONFIG", "/nonexistent")];
    let output = Command::new(WINDLASS).args(args).envs(environment).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

struct Events(BufReader<TcpStream>);

impl Events {
    /// The data of the next event that has this name and is so.
    #[track_caller]
    fn until(&mut self, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let mut is_named = false;
        wait::until(&format!("the event {name}"), || {
            let mut line = String::new();
            assert!(self.0.read_line(&mut line).unwrap() > 0, "the stream has ended");
            line.strip_prefix("event:").inspect(|it| is_named = it.trim() == name);
            serde_json::from_str(line.strip_prefix("data:").filter(|_| is_named)?).ok().filter(&holds)
        })
    }
}

/// The text at `pointer` in each item.
fn each(list: &Value, pointer: &str) -> Vec<String> {
    let text = |item: &Value| item.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
    list.as_array().unwrap().iter().map(text).collect()
}

/// No scheduler takes it, so it stays Pending until the test says otherwise.
fn pod(name: &str) -> Value {
    let spec =
        json!({"restartPolicy": "Never", "schedulerName": "test", "containers": [{"name": "it", "image": "it:1"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
}

fn secret(password: &str) -> Value {
    let metadata = json!({"name": "db", "annotations": {"copy": "hunter-copy"}});
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"user": "hunter-user", "password": password}})
}

//! The daemon as a child process: its config, its log and its routes.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use rustix::process::{Pid, Resource, Rlimit, Signal, kill_process, prlimit};
use serde_json::Value;
use tempfile::TempDir;

use super::WINDLASS;
use crate::support::cluster::{Cluster, path_with_tools};
use crate::support::wait;

const BASE_CONFIG: &str = "listen: 127.0.0.1:0\ncacheDir: ./cache\n";
const DEFAULTS: [&str; 2] = ["git: {pollInterval: 200ms}\n", "log: {format: json, level: trace}\n"];

/// A running `windlass run`, which is killed when this is dropped.
pub struct Daemon {
    child: Child,
    pub folder: TempDir,
    kubeconfig: PathBuf,
    namespace: String,
}

impl Daemon {
    /// Returns once it listens. `config` has any keys but the namespace, the address and the cache.
    pub fn start(cluster: &Cluster, namespace: &str, folder: TempDir, config: &str) -> Self {
        Self::start_with(cluster.kubeconfig().to_owned(), namespace, folder, config)
    }

    pub fn start_with(kubeconfig: PathBuf, namespace: &str, folder: TempDir, config: &str) -> Self {
        let namespace = namespace.to_owned();
        fs::write(folder.path().join("windlass.yaml"), whole_config(&namespace, config)).unwrap();
        let daemon = Self { child: spawn(&folder, &kubeconfig), folder, kubeconfig, namespace };
        daemon.logged("started");
        daemon
    }

    /// Replaces the config file as an editor does.
    pub fn reconfigure(&self, config: &str) {
        let draft = self.folder.path().join("draft");
        fs::write(&draft, whole_config(&self.namespace, config)).unwrap();
        fs::rename(draft, self.folder.path().join("windlass.yaml")).unwrap();
    }

    /// From now on, it aborts if it takes more memory than this.
    pub fn cap_memory(&self, bytes: u64) {
        let limit = Rlimit { current: Some(bytes), maximum: Some(bytes) };
        prlimit(Some(Pid::from_child(&self.child)), Resource::Data, limit).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.signal(signal);
        wait::until("the daemon to end", || self.child.try_wait().unwrap())
    }

    /// Starts again on the same cache folder, with an empty log.
    pub fn resume(&mut self) {
        self.search_files();
        self.child = spawn(&self.folder, &self.kubeconfig);
        self.logged("ready");
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    /// Waits for a log event whose message has this text.
    #[track_caller]
    pub fn logged(&self, text: &str) -> Value {
        wait::until(&format!("{text:?} in the log"), || {
            let is_it = |event: &Value| event["message"].as_str().is_some_and(|message| message.contains(text));
            self.log().lines().filter_map(|line| serde_json::from_str(line).ok()).find(is_it)
        })
    }

    /// The status code and the body.
    pub fn http(&self, method_and_path: &str, headers: &[(&str, &str)], body: &[u8]) -> (u16, String) {
        let mut stream = TcpStream::connect(self.logged("started")["address"].as_str().unwrap()).unwrap();
        let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        write!(stream, "{method_and_path} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n", body.len()).unwrap();
        // The server may answer, and hang up, before it has read a body that is too large.
        let mut answer = Vec::new();
        let _ = (stream.write_all(body), stream.read_to_end(&mut answer));
        let answer = String::from_utf8(answer).unwrap();
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    pub fn metrics(&self) -> String {
        self.http("GET /metrics", &[], b"").1
    }

    /// The sum of the series of this metric that have all of these texts in their labels.
    pub fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        let is_it =
            |line: &&str| line.split(['{', ' ']).next() == Some(name) && labels.iter().all(|it| line.contains(it));
        self.metrics().lines().filter(is_it).map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            let log = self.log();
            eprintln!("the end of the daemon's log:");
            log.lines().skip(log.lines().count().saturating_sub(40)).for_each(|line| eprintln!("{line}"));
        } else {
            self.search_files();
        }
    }
}

fn whole_config(namespace: &str, config: &str) -> String {
    let unset = DEFAULTS.iter().filter(|line| !config.contains(&line[..4]));
    format!("namespace: {namespace}\n{BASE_CONFIG}{config}\n{}", unset.copied().collect::<String>())
}

fn spawn(folder: &TempDir, kubeconfig: &Path) -> Child {
    let mut command = Command::new(WINDLASS);
    // Tethered, so that it ends even if the test process is killed.
    command.args(["sandbox", "tether", &std::process::id().to_string(), "--", WINDLASS, "run", "--config"]);
    command.arg(folder.path().join("windlass.yaml")).env("KUBECONFIG", kubeconfig).env("PATH", path_with_tools());
    command.stderr(File::create(folder.path().join("log")).unwrap()).spawn().unwrap()
}

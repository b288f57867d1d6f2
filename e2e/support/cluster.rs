//! A real control plane from `windlass sandbox`, and a blocking client for it that panics with the server's message.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, OnceLock};
use std::time::Duration;

use http::Method;
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::wait;

const WINDLASS: &str = env!("CARGO_BIN_EXE_windlass");
const REQUEST_DEADLINE: Duration = Duration::from_secs(60);
const JSON: &str = "application/json";

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

/// The control plane that all tests share. Each test keeps to namespaces and cluster-wide names of its own.
pub fn cluster() -> &'static Cluster {
    // If the start panics, later tests fail at once and do not each try again.
    static SHARED: LazyLock<Cluster> = LazyLock::new(Cluster::private);
    &SHARED
}

/// The path of a program such as `kubectl` or `helm3`, which is installed once if it is not on PATH.
pub fn program(name: &str) -> PathBuf {
    let output = Command::new(WINDLASS).args(["sandbox", "locate", name]).stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "cannot get {name}; the reason is printed above");
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}

/// `PATH`, with Helm 4 and Kustomize first.
pub fn path_with_tools() -> &'static OsString {
    static PATH: LazyLock<OsString> = LazyLock::new(|| {
        let tools = ["helm", "kustomize"].map(|name| program(name).parent().unwrap().to_owned());
        let others = std::env::var_os("PATH").unwrap();
        std::env::join_paths(tools.into_iter().chain(std::env::split_paths(&others))).unwrap()
    });
    &PATH
}

pub struct Cluster {
    /// Stops when its stdin closes, which happens however the test process ends.
    sandbox: Child,
    kubeconfig: PathBuf,
    client: kube::Client,
    kubectl: OnceLock<PathBuf>,
}

impl Cluster {
    /// A control plane for one test alone, which ends when it is dropped.
    pub fn private() -> Self {
        Self::start(&[])
    }

    /// A private one whose API server notes each request in this file.
    pub fn audited(log: &Path) -> Self {
        Self::start(&["--audit-log", log.to_str().unwrap()])
    }

    fn start(flags: &[&str]) -> Self {
        let mut command = Command::new(WINDLASS);
        command.args(["sandbox", "--until-stdin-closes"]).args(flags).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut sandbox = command.spawn().unwrap();
        let mut line = String::new();
        BufReader::new(sandbox.stdout.take().unwrap()).read_line(&mut line).unwrap();
        assert!(!line.is_empty(), "the sandbox ended ({}); the reason is printed above", sandbox.wait().unwrap());
        let kubeconfig = PathBuf::from(line.trim_end());
        let client = RUNTIME.block_on(connect(&kubeconfig));
        Self { sandbox, kubeconfig, client, kubectl: OnceLock::new() }
    }

    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// `None` if the server answers 404.
    #[track_caller]
    pub fn get(&self, path: &str) -> Option<Value> {
        match self.send(Method::GET, path, JSON, String::new()) {
            Ok(object) => Some(object),
            Err(kube::Error::Api(status)) if status.code == 404 => None,
            Err(error) => panic!("GET {path}: {error}"),
        }
    }

    /// For a kind that another test may be installing just now.
    pub fn try_get(&self, path: &str) -> Option<Value> {
        self.send(Method::GET, path, JSON, String::new()).ok()
    }

    /// Applies one YAML or JSON document on the server, by force, as the manager `test`.
    #[track_caller]
    pub fn apply(&self, yaml: &str) -> Value {
        let manifest: Value = serde_yaml::from_str(yaml).unwrap();
        let path = format!("{}?fieldManager=test&force=true", self.path_of(&manifest));
        self.call(Method::PATCH, &path, "application/apply-patch+yaml", yaml.into())
    }

    #[track_caller]
    pub fn create(&self, collection: &str, manager: &str, object: &Value) -> Value {
        self.call(Method::POST, &as_manager(collection, manager), JSON, object.to_string())
    }

    /// A JSON merge patch.
    #[track_caller]
    pub fn patch(&self, path: &str, manager: &str, change: Value) -> Value {
        self.call(Method::PATCH, &as_manager(path, manager), "application/merge-patch+json", change.to_string())
    }

    #[track_caller]
    pub fn json_patch(&self, path: &str, manager: &str, steps: Value) -> Value {
        self.call(Method::PATCH, &as_manager(path, manager), "application/json-patch+json", steps.to_string())
    }

    /// Asks for a deletion as kubectl does, dependents included, and does not wait for it.
    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.call(Method::DELETE, path, JSON, json!({"propagationPolicy": "Background"}).to_string());
    }

    /// Creates a namespace if it is absent, and waits for the service account without which it admits no Pod.
    #[track_caller]
    pub fn namespace(&self, name: &str) {
        self.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}).to_string());
        let account = format!("/api/v1/namespaces/{name}/serviceaccounts/default");
        wait::until(&account, || self.get(&account));
    }

    /// What the real kubectl prints. Panics if it fails.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str], stdin: &str) -> String {
        self.try_kubectl(args, stdin).unwrap_or_else(|error| panic!("kubectl {args:?}: {error}"))
    }

    /// What it prints, or its error.
    pub fn try_kubectl(&self, args: &[&str], stdin: &str) -> Result<String, String> {
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(stdin.as_bytes()).and_then(|()| input.rewind()).unwrap();
        let mut command = Command::new(self.kubectl.get_or_init(|| program("kubectl")));
        command.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.kubeconfig.with_file_name("kubectl"));
        let output = command.args(args).stdin(input).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    /// Waits for the kind to be served, since its CRD may be only a moment old.
    #[track_caller]
    fn path_of(&self, manifest: &Value) -> String {
        let version = manifest["apiVersion"].as_str().expect("an apiVersion");
        let root = format!("/{}/{version}", if version.contains('/') { "apis" } else { "api" });
        let resource = wait::until(&format!("{root} to serve {}", manifest["kind"]), || {
            let is_it = |r: &&Value| r["kind"] == manifest["kind"] && !r["name"].to_string().contains('/');
            self.get(&root)?["resources"].as_array()?.iter().find(is_it).cloned()
        });
        let namespace = manifest["metadata"]["namespace"].as_str().unwrap_or(self.client.default_namespace());
        let scope = if resource["namespaced"] == true { format!("/namespaces/{namespace}") } else { String::new() };
        let name = manifest["metadata"]["name"].as_str().expect("a name");
        format!("{root}{scope}/{}/{name}", resource["name"].as_str().unwrap())
    }

    #[track_caller]
    fn call(&self, method: Method, path: &str, content_type: &str, body: String) -> Value {
        match self.send(method.clone(), path, content_type, body) {
            Ok(reply) => reply,
            Err(error) => panic!("{method} {path}: {error}"),
        }
    }

    fn send(&self, method: Method, path: &str, content_type: &str, body: String) -> kube::Result<Value> {
        let request = http::Request::builder().method(method).uri(path).header("Content-Type", content_type);
        let reply = self.client.request(request.body(body.into_bytes()).unwrap());
        let in_time = RUNTIME.block_on(async { tokio::time::timeout(REQUEST_DEADLINE, reply).await });
        in_time.unwrap_or_else(|_| panic!("no answer from {path} within {REQUEST_DEADLINE:?}"))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // Waiting closes its stdin first.
        let _ = self.sandbox.wait();
    }
}

async fn connect(kubeconfig: &Path) -> kube::Client {
    let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
    let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
    config.proxy_url = None;
    config.try_into().unwrap()
}

fn as_manager(path: &str, manager: &str) -> String {
    format!("{path}{}fieldManager={manager}", if path.contains('?') { '&' } else { '?' })
}

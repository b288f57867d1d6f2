//! Further daemons for a rig's namespace.

use serde_json::json;
use sha2::{Digest, Sha256};

use super::rig::{Daemon, Rig};
use super::wait;

pub const ACTIVE: &str = "replicas: active";

impl Daemon {
    fn id(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("cache/identity")).unwrap()
    }

    /// The name of its own Lease, if it is active.
    pub fn lease(&self) -> String {
        format!("windlass-replica-{}", self.id())
    }

    pub fn reports(&self, app: &str) -> bool {
        self.metric("argocd_app_info", &[&format!(",name=\"{app}\"")]) == 1.0
    }

    pub fn writes(&self) -> f64 {
        self.metric("windlass_api_requests_total", &["\"write\""])
    }
}

impl Rig<'_> {
    pub fn replica(&self, config: &str) -> Daemon {
        let daemon = Daemon::start(self.cluster, &self.home, tempfile::tempdir().unwrap(), config);
        daemon.logged("ready");
        daemon
    }

    pub fn lease(&self, name: &str) -> String {
        format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases/{name}", self.home)
    }

    /// Spares a test the wait for a dead replica's Lease.
    pub fn shorten(&self, lease: &str) {
        self.cluster.patch(&self.lease(lease), "test", json!({"spec": {"leaseDurationSeconds": 1}}));
    }

    /// Waits until these active replicas, and no others, have divided the apps.
    #[track_caller]
    pub fn await_circle(&self, replicas: &[&Daemon]) {
        let mut ids = Vec::from_iter(replicas.iter().map(|it| it.id()));
        ids.sort();
        let circle = |daemon: &Daemon| {
            Some(
                self.cluster.get(&self.lease(&daemon.lease()))?["metadata"]["annotations"]["windlass.dev/circle"]
                    .take(),
            )
        };
        let expected = json!(format!("v1:{}", ids.join(",")));
        wait::that("one circle", || replicas.iter().all(|it| circle(it).as_ref() == Some(&expected)));
    }
}

/// A name for an app that the first of these replicas will drive.
pub fn name_for(stem: &str, replicas: &[&Daemon]) -> String {
    let is_first = |app: &String| {
        let weight = |daemon: &&Daemon| Sha256::digest(format!("{}\n{app}", daemon.id())).to_vec();
        replicas.iter().map(weight).max() == Some(weight(&replicas[0]))
    };
    (0..).map(|number| format!("{stem}-{number}")).find(is_first).unwrap()
}

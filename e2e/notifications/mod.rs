//! Events, notifications and commit statuses.

mod events;
mod messages;
mod statuses;

use std::fs;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::git_http::{HttpServer, Request, Response};
use crate::support::rig::{Rig, annotated_map, config_map, with};
use crate::support::wait;

const OUTBOX: &str = "windlass.dev/outbox";

/// Keeps the requests that it has accepted, and those that it has not.
#[derive(Clone, Default)]
struct Inbox(Arc<Mutex<Vec<(Request, u16)>>>);

impl Inbox {
    /// A server of its own, which answers as `answer` says.
    fn serve(answer: impl Fn(&Request) -> Response + Send + Sync + 'static) -> (HttpServer, Self) {
        let (server, inbox) = (HttpServer::start(), Self::default());
        let own = inbox.clone();
        server.set_filter(move |request, _| own.note(request, answer(request)));
        (server, inbox)
    }

    fn note(&self, request: &Request, response: Response) -> Response {
        self.0.lock().push((request.clone(), response.status));
        response
    }

    fn answered(&self, status: u16) -> Vec<Request> {
        self.0.lock().iter().filter(|(_, own)| *own == status).map(|(request, _)| request.clone()).collect()
    }

    fn bodies(&self) -> Vec<Value> {
        self.answered(200).iter().map(body).collect()
    }
}

fn body(request: &Request) -> Value {
    serde_json::from_slice(&request.body).unwrap()
}

fn reply(status: u16, header: &str, body: &str) -> Response {
    Response { status, headers: vec![header.into()], body: body.into() }
}

impl Rig<'_> {
    /// Writes these files beside the config, and waits until the daemon goes by the new one.
    fn set_receivers(&mut self, files: &[(&str, &str)], config: &str) {
        files.iter().for_each(|(name, text)| fs::write(self.daemon.folder.path().join(name), text).unwrap());
        self.daemon.stop(rustix::process::Signal::TERM);
        self.daemon.reconfigure(config);
        self.daemon.resume();
    }

    /// Waits until the app has nothing left to deliver.
    #[track_caller]
    fn await_deliveries(&self, app: &str) {
        wait::that("an empty outbox", || {
            !self.cluster.get(&self.app_path(app)).unwrap()["metadata"]["annotations"][OUTBOX]
                .to_string()
                .contains("entries")
        });
    }

    /// A Pod that stays Progressing until it is given a phase.
    fn write_pod(&self, app: &str) {
        let spec = json!({"restartPolicy": "Never", "schedulerName": "test", "containers": [{"name": "job", "image": "job:1"}]});
        self.write_object(app, &json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "job"}, "spec": spec}));
    }

    fn end_pod(&self, app: &str, phase: &str, health: &str) {
        let status = json!({"status": {"phase": phase, "message": "<!channel> it ended"}});
        self.cluster.patch(&self.path("pods/job/status"), "kubelet", status);
        self.status(app, health, |status| status["health"]["status"] == health);
    }
}

fn careful_map(name: &str) -> String {
    annotated_map(name, "argocd.argoproj.io/sync-options: Prune=confirm")
}

/// The API server refuses it, and the app is to have no retries.
fn bad_map() -> String {
    config_map("Bad_Name", "1")
}

fn without_retries() -> Value {
    json!({"syncPolicy": {"retry": {"limit": 0}}})
}

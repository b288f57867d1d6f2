//! The alert rules and the dashboard, against promtool and a real Prometheus.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Child;

use super::*;
use crate::support::rig::{Daemon, WINDLASS};
use crate::support::wait;

const RULES: &str = "deploy/chart/files/alerts.yaml";
const CASES: &str = "e2e/install/alerts.test.yaml";
const DASHBOARD: &str = "deploy/chart/files/dashboard.json";

fn items<'a>(value: &'a Value, outer: &str, inner: &'a str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value[outer].as_array().unwrap().iter().filter_map(move |it| it[inner].as_array()).flatten()
}

fn rules() -> Vec<Value> {
    items(&serde_yaml::from_str(&read(RULES)).unwrap(), "groups", "rules").cloned().collect()
}

#[test]
fn promtool_sees_each_alert_fire_and_stay_quiet() {
    printed(Command::new(program("promtool")).args(["test", "rules", CASES]).current_dir(ROOT));
    let cases: Value = serde_yaml::from_str(&read(CASES)).unwrap();
    for rule in rules() {
        let own = items(&cases, "tests", "alert_rule_test").filter(|case| case["alertname"] == rule["alert"]);
        let outcomes = BTreeSet::from_iter(own.map(|case| case["exp_alerts"] == json!([])));
        assert_eq!(outcomes.len(), 2, "{} needs a case that fires and one that does not", rule["alert"]);
    }
}

/// The dashboard's queries, as Grafana would send them for this job and every project.
pub fn dashboard_queries(job: &str) -> Vec<String> {
    let dashboard: Value = serde_json::from_str(&read(DASHBOARD)).unwrap();
    let panels = items(&dashboard, "panels", "targets").map(|it| it["expr"].as_str().unwrap().to_owned());
    let variables = dashboard["templating"]["list"].as_array().unwrap().iter().filter_map(|variable| {
        let (series, label) = variable["query"].as_str()?.strip_prefix("label_values(")?.rsplit_once(", ")?;
        Some(format!("count({series} unless {{{}=\"\", job=~\".+\"}})", label.trim_end_matches(')')))
    });
    let fill = |query: String| query.replace("$job", job).replace("$project", ".*").replace("$__rate_interval", "10m");
    panels.chain(variables).map(fill).collect()
}

/// The metrics that the rules and the dashboard name.
pub fn metrics_in_use() -> BTreeSet<String> {
    let text = read(RULES) + &read(DASHBOARD);
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    words
        .filter(|it| it.len() > 9 && (it.starts_with("windlass_") || it.starts_with("argocd_")))
        .map(Into::into)
        .collect()
}

/// Has the shipped rules, and is killed when dropped.
pub struct Prometheus {
    child: Child,
    folder: TempDir,
}

impl Prometheus {
    pub fn scraping(jobs: &[(&str, &Daemon)]) -> Self {
        let scrape = |(job, daemon): &(&str, &Daemon)| {
            let targets = json!([{"targets": [daemon.logged("started")["address"]]}]);
            json!({"job_name": job, "honor_labels": true, "static_configs": targets})
        };
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [Path::new(ROOT).join(RULES)], "scrape_configs": Vec::from_iter(jobs.iter().map(scrape)),
        });
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("prometheus.yml"), config.to_string()).unwrap();
        let mut command = Command::new(WINDLASS);
        command.args(["sandbox", "tether", &std::process::id().to_string(), "--"]).arg(program("prometheus"));
        command.args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]);
        command.current_dir(&folder).stderr(File::create(folder.path().join("log")).unwrap());
        Self { child: command.spawn().unwrap(), folder }
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    fn get(&self, path: &str) -> Value {
        let port: u16 = wait::until("Prometheus to start", || {
            let log = Some(self.log()).filter(|log| log.contains("ready to receive"))?;
            let ports = log.split("address=127.0.0.1:").filter_map(|it| it.split_whitespace().next()?.parse().ok());
            ports.max().filter(|port| *port > 0)
        });
        let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
        write!(stream, "GET /api/v1/{path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        let mut body: Value = serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap();
        assert_eq!(body["status"], "success", "{path}: {body}");
        body["data"].take()
    }

    /// Panics if the query is refused.
    pub fn has_data(&self, query: &str) -> bool {
        let query: String = form_urlencoded::byte_serialize(query.as_bytes()).collect();
        let found = self.get(&format!("query?query={query}"));
        found["result"].as_array().unwrap().iter().any(|series| series["value"][1] != "NaN")
    }

    #[track_caller]
    pub fn await_data(&self, query: &str) {
        wait::that(query, || self.has_data(query));
    }

    pub fn await_every_rule(&self) {
        let shipped = rules().len();
        wait::that("each rule to have run without an error", || {
            items(&self.get("rules"), "groups", "rules").filter(|rule| rule["health"] == "ok").count() == shipped
        });
    }
}

impl Drop for Prometheus {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
        if std::thread::panicking() {
            eprintln!("the end of Prometheus's log:");
            self.log().lines().rev().take(5).for_each(|line| eprintln!("{line}"));
        }
    }
}

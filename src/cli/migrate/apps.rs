//! Puts each Application, set and project before the checks of `windlass check`,
//! and before those that only a move needs.

use serde_json::Value;

use super::config::Draft;
use super::installation::{CONTROLLER, Installation, SET_CONTROLLER};
use super::parameters::PROGRESSIVE;
use super::report::{Level, Report};
use crate::appset;
use crate::cli::check::{jq_problems, project_problems};
use crate::git::RepoUrl;
use crate::model::application::Application;
use crate::model::key::ResourceKey;
use crate::model::lint;
use crate::model::live::Live;
use crate::model::problem::Problem;

const SUBSCRIPTION: &str = "notifications.argoproj.io/subscri";
pub const NOTIFY: &str =
    "name the receivers, and their apps or projects, under `notifications` in the config; see docs/notifications.md";

pub fn examine(installation: &Installation, config: &mut Draft, report: &mut Report) {
    let Installation { apps, sets, projects, .. } = installation;
    for live in apps.iter().chain(sets).chain(projects) {
        check(installation, live, report);
    }
    let controllers = [CONTROLLER, SET_CONTROLLER].map(|program| installation.component(program).map(|it| it.key));
    for (live, app) in apps.iter().filter_map(|live| Some((live, live.decode::<Application>().ok()?))) {
        sources(&live.key, &app, report);
        let objects = Vec::from_iter(app.status.inventory().map(|it| it.key()));
        if objects.iter().any(|key| controllers.contains(&Some(key))) {
            let advice = "before you stop the controllers, set their replicas to 0 in this app's manifests in git";
            report.add(Level::Todo, &live.key, "an app deploys Argo CD itself, and would start it again", advice);
        }
        if objects.iter().any(ResourceKey::is_application) {
            let reason = "Under Argo CD, a wave does not wait for the Applications of the one before";
            config.set("sync.waitForChildApps", false, reason);
        }
    }
}

fn check(installation: &Installation, live: &Live, report: &mut Report) {
    let mut object = live.to_value();
    // What Argo CD has written is not ours to find fault with.
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|key, _| key != "status" && key != "operation"));
    let lint::Findings { mut problems, applications, sets } = lint::document(&object);
    problems.extend(applications.iter().flat_map(|(_, app)| jq_problems(app, "spec")));
    problems.extend(sets.iter().flat_map(|(_, set)| appset::problems(&set.spec)));
    problems.extend(project_problems(&object));
    problems.iter().for_each(|problem| tell(&live.key, problem, report));

    if sets.iter().any(|(_, set)| !set.spec.strategy.steps().is_empty()) && !PROGRESSIVE.is(installation, true) {
        let message = "RollingSync would take effect, though this Argo CD has progressive syncs turned off";
        report.add(Level::Unsupported, &live.key, message, "remove `spec.strategy`, unless you want those steps");
    }
    let annotations = object["metadata"]["annotations"].as_object().into_iter().flat_map(|all| all.keys());
    // Those of an app are among its problems.
    if !live.key.is_application() && annotations.into_iter().any(|name| name.starts_with(SUBSCRIPTION)) {
        report.add(Level::Unsupported, &live.key, "Argo CD's notification subscriptions have no effect", NOTIFY);
    }
    let is_unread = live.key.is_application() && live.to_value()["status"]["sync"]["status"] == Value::Null;
    if is_unread {
        let message = "Argo CD has written no status, so the kinds in use are not known";
        report.add(Level::Note, &live.key, message, "run this again once it has");
    }
}

pub fn tell(place: &dyn std::fmt::Display, problem: &Problem, report: &mut Report) {
    let advice = match problem.is_error() {
        true => "correct it before you switch over: as it stands, it is not acted on",
        false => "change it, or accept that it works otherwise",
    };
    let place = if problem.field.is_empty() { place.to_string() } else { format!("{place}: {}", problem.field) };
    report.add(Level::Unsupported, place, &problem.message, advice);
}

fn sources(key: &ResourceKey, app: &Application, report: &mut Report) {
    let is_git = |chart: &str, url: &str| chart.is_empty() && !url.is_empty() && !url.starts_with("oci://");
    for source in app.spec.all_sources().iter().filter(|it| is_git(&it.chart, &it.repo_url)) {
        match RepoUrl::parse(&source.repo_url) {
            Err(error) => report.add(Level::Unsupported, key, error.to_string(), "use an HTTPS or SSH address"),
            Ok(url) if url.is_local() => {
                let advice = "make it reachable for the daemon, and add its folder to git.localRoots";
                report.add(Level::Todo, key, format!("{url} is a local repository"), advice);
            }
            Ok(_) => {}
        }
    }
}

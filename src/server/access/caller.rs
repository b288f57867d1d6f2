//! What someone who was let in may do.

use std::sync::Arc;

use parking_lot::Mutex;

use super::cookies::Seal;
use super::installation::Installation;
use super::session::Person;
use super::tokens::Holder;
use super::{Guard, Need, Subject, now};
use crate::cluster::Asked;
use crate::model::tenancy::place;
use crate::rbac::Request;

/// An extension of every request to the API.
#[derive(Clone)]
pub struct Caller(Arc<Visit>);

struct Visit {
    guard: Arc<Guard>,
    pass: Pass,
    /// The id in the request's path.
    named_object: Option<String>,
    /// A person's groups, and the settings under which they count.
    groups: Mutex<Option<(Arc<Installation>, Vec<String>)>>,
}

pub(super) struct Pass {
    pub who: Who,
    pub name: String,
    pub until: i64,
    /// That of the cookie, if it came in one.
    pub seal: Option<Seal>,
}

pub(super) enum Who {
    Local,
    Person(Person),
    Holder(Arc<Holder>),
}

impl Caller {
    pub(super) fn new(guard: Arc<Guard>, pass: Pass, named_object: Option<String>) -> Self {
        Self(Arc::new(Visit { guard, pass, named_object, groups: Mutex::default() }))
    }

    /// Empty for someone who is let in for being on loopback.
    pub fn name(&self) -> &str {
        &self.0.pass.name
    }

    pub fn can_sign_out(&self) -> bool {
        self.0.pass.seal.is_some()
    }

    /// Cheap enough to ask for each of 10,000 apps. It follows changes of policy, and is false once a sign-in has run out.
    pub async fn may(&self, need: Need, subject: Subject<'_>) -> bool {
        let Some(installation) = self.0.standing() else { return false };
        match &self.0.pass.who {
            Who::Local => true,
            Who::Person(person) => self.0.policy_allows(&installation, person, need, subject),
            Who::Holder(holder) => {
                let home = &installation.config.namespace;
                holder
                    .may_any(&installation.cluster, questions(need, subject, home, self.0.named_object.as_deref()))
                    .await
            }
        }
    }

    /// What to ask an administrator for.
    pub fn missing_right(&self, need: Need, project: &str) -> String {
        match (&self.0.pass.who, need) {
            (Who::Holder(_), Need::See) => "the Kubernetes right to get it".into(),
            (Who::Holder(_), Need::Logs) => "the Kubernetes right to get applications/logs".into(),
            (Who::Holder(_), Need::Sync) => "the Kubernetes right to patch applications/sync".into(),
            (Who::Holder(_), Need::Override | Need::Update) => "the Kubernetes right to patch it".into(),
            (Who::Local | Who::Person(_), _) => format!("that in project {project}"),
        }
    }

    /// A stream of events ends when this turns false.
    pub async fn is_valid(&self) -> bool {
        match (self.0.standing(), &self.0.pass.who) {
            (Some(installation), Who::Holder(holder)) => holder.name(&installation.cluster).await.is_ok(),
            (installation, _) => installation.is_some(),
        }
    }
}

impl Visit {
    /// The settings of the moment, if the pass still holds under them.
    fn standing(&self) -> Option<Arc<Installation>> {
        let (installation, pass) = (self.guard.installation.recent()?, &self.pass);
        let is_accepted = match &pass.who {
            Who::Local => installation.is_open,
            Who::Person(person) => installation.sign_in.issuer.as_ref() == Some(&person.issuer),
            Who::Holder(_) => true,
        };
        let is_sealed = pass.seal.as_ref().is_none_or(|seal| *seal == installation.seal);
        (is_accepted && is_sealed && pass.until > now()).then_some(installation)
    }

    fn policy_allows(
        &self,
        installation: &Arc<Installation>,
        person: &Person,
        need: Need,
        subject: Subject<'_>,
    ) -> bool {
        let (policy, mut known) = (installation.policy(), self.groups.lock());
        known.take_if(|(under, _)| !Arc::ptr_eq(under, installation));
        let (_, groups) = known.get_or_insert_with(|| (installation.clone(), person.groups(policy)));
        let (resource, object) = in_policy(subject, &installation.config.namespace);
        let allows =
            |resource, action| policy.allows(&person.subject, groups, Request { resource, action, object: &object });
        match need {
            Need::See => allows(resource, "get"),
            Need::Logs => allows(resource, "get") && allows("logs", "get"),
            Need::Override if installation.sign_in.overrides_are_privileged => allows(resource, "override"),
            Need::Sync | Need::Override => allows(resource, "sync"),
            Need::Update => allows(resource, "update"),
        }
    }
}

/// The resource and the object, as Argo CD's policies name them.
fn in_policy(subject: Subject<'_>, home: &str) -> (&'static str, String) {
    let of = |project: &str, namespace: &str, name: &str| {
        let project = if project.is_empty() { "default" } else { project };
        if namespace == home { format!("{project}/{name}") } else { format!("{project}/{namespace}/{name}") }
    };
    let scoped =
        |project: &str, url: &str| if project.is_empty() { url.to_owned() } else { format!("{project}/{url}") };
    match subject {
        Subject::App { project, namespace, name } => ("applications", of(project, namespace, name)),
        Subject::Set { project, namespace, name } => ("applicationsets", of(project, namespace, name)),
        Subject::Repository { project, url } => ("repositories", scoped(project, url)),
        Subject::Cluster { project, server } => ("clusters", scoped(project, server)),
        Subject::Installation => ("projects", "*".into()),
    }
}

/// What to ask the API server; one yes is enough. As in Kubernetes, a right to one name counts only in a request for
/// that name, so a list costs a review for each namespace at most.
fn questions(need: Need, subject: Subject<'_>, home: &str, named_object: Option<&str>) -> Vec<Asked> {
    let (resource, namespace, name) = match subject {
        Subject::App { namespace, name, .. } => ("applications", namespace, name),
        Subject::Set { namespace, name, .. } => ("applicationsets", namespace, name),
        Subject::Repository { .. } | Subject::Cluster { .. } | Subject::Installation => ("appprojects", home, ""),
    };
    let is_named = named_object.is_some_and(|id| place(home, id) == (namespace, name));
    let rights: &[_] = match need {
        Need::See if is_named => &[("get", "")],
        Need::See => &[("list", "")],
        Need::Logs => &[("get", "logs")],
        Need::Sync => &[("patch", ""), ("patch", "sync")],
        Need::Override | Need::Update => &[("patch", "")],
    };
    let places: &[_] = if is_named { &[(namespace, name)] } else { &[("", ""), (namespace, "")] };
    let ask = |(verb, subresource), (namespace, name): (&str, &str)| Asked {
        verb,
        group: "argoproj.io",
        resource,
        subresource,
        namespace: namespace.into(),
        name: name.into(),
    };
    places.iter().flat_map(|place| rights.iter().map(move |right| ask(*right, *place))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn app(namespace: &str) -> Subject<'_> {
        Subject::App { project: "shop", namespace, name: "web" }
    }

    #[test]
    fn an_app_outside_the_daemons_namespace_has_its_own_in_its_name() {
        assert_eq!(in_policy(app("argocd"), "argocd"), ("applications", "shop/web".into()));
        assert_eq!(in_policy(app("team"), "argocd"), ("applications", "shop/team/web".into()));
    }

    #[test]
    fn only_the_object_in_the_path_is_reviewed_by_name() {
        let asked = |namespace, id| {
            let all = questions(Need::See, app(namespace), "argocd", id);
            Vec::from_iter(all.iter().map(|it| format!("{} {}/{}", it.verb, it.namespace, it.name))).join(", ")
        };
        assert_eq!(asked("argocd", Some("web")), "get argocd/web");
        assert_eq!(asked("team", Some("team/web")), "get team/web");
        assert_eq!(asked("argocd", Some("argocd_web")), "get argocd/web");
        assert_eq!(asked("team", Some("web")), "list /, list team/");
        assert_eq!(asked("argocd", None), "list /, list argocd/");
    }
}

//! Argo CD's policy language: who may do what.

mod line;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};

use self::rules::{Rules, Syntax, permit};
use crate::model::project::ProjectRole;
use crate::model::yaml;

/// `argocd-rbac-cm`, with the roles of the projects.
pub struct Policy {
    global: Rules,
    projects: HashMap<String, Rules>,
    default_role: String,
    syntax: Syntax,
    /// The claims whose values count as groups.
    pub scopes: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub resource: &'a str,
    pub action: &'a str,
    pub object: &'a str,
}

impl Policy {
    /// Also returns what is wrong with the ConfigMap, and what in it nothing acts on.
    pub fn read(data: &BTreeMap<String, String>) -> (Self, Vec<String>) {
        let text = |key: &str| data.get(key).map_or("", String::as_str);
        let syntax = if text("policy.matchMode") == "regex" { Syntax::Regex } else { Syntax::Glob };
        let (mut global, mut scopes, mut notices) = (built_in(), vec!["groups".to_owned()], Vec::new());
        for (key, text) in data.iter().filter(|(_, text)| !text.is_empty()) {
            let mut notice = |what: &str| notices.push(format!("argocd-rbac-cm: {key}: {what}"));
            match key.as_str() {
                "policy.default" if text.trim() != text => {
                    notice("the space or line end around the role is part of its name")
                }
                "policy.default" => {}
                "policy.matchMode" if text == "glob" || text == "regex" => {}
                "policy.matchMode" => notice("is neither glob nor regex, so it is taken as glob"),
                "scopes" => match list(text) {
                    Some(claims) => scopes = claims,
                    None => {
                        global.is_broken = true;
                        notice("write a list of claims, as in '[groups, email]'");
                    }
                },
                key if key.starts_with("policy.") && key.ends_with(".csv") => {
                    for (index, line) in text.lines().enumerate() {
                        if let Some(fault) = global.add(line, syntax) {
                            notice(&format!("line {}: {fault}", index + 1));
                        } else if line.trim_end().contains('\r') {
                            notice(&format!("line {}: a lone CR ends no line; save the file with LF", index + 1));
                        } else if line::is_padded(line) {
                            notice(&format!("line {}: a space before a comma is part of the name", index + 1));
                        }
                    }
                }
                _ => notice("not acted on by this release"),
            }
        }
        if global.is_broken {
            notices.push("argocd-rbac-cm cannot be read, and permits nobody anything until it is mended".into());
        }
        let default_role = text("policy.default").into();
        (Self { global, projects: HashMap::new(), default_role, syntax, scopes }, notices)
    }

    /// Returns what is wrong with the roles.
    pub fn add_project(&mut self, project: &str, roles: &[ProjectRole]) -> Vec<String> {
        let mut rules = Rules::default();
        let add = |(role, line): (&str, String)| Some(fault(project, role, &rules.add(&line, self.syntax)?));
        let faults = role_lines(project, roles).filter_map(add).collect();
        self.projects.insert(project.into(), rules);
        faults
    }

    pub fn is_broken(&self) -> bool {
        self.global.is_broken
    }

    /// Whether being in this group can make a difference.
    pub fn names(&self, group: &str) -> bool {
        self.global.has_member(group) || self.projects.values().any(|rules| rules.has_member(group))
    }

    pub fn allows(&self, subject: &str, groups: &[String], request: Request<'_>) -> bool {
        // Each name is judged alone, so a denial for one group does not take away what another has.
        let under = |sets: &[&Rules]| {
            let groups = groups.iter().filter(|group| sets.iter().any(|set| set.has_member(group)));
            let default = Some(self.default_role.as_str()).filter(|role| !role.is_empty());
            let mut names = default.into_iter().chain([subject]).chain(groups.map(String::as_str));
            names.any(|name| permit(sets, name, request))
        };
        let global = [&self.global];
        // A project's rules are read only for its own objects, so they reach nothing else whatever they say.
        let as_oneself = || match request.object.split_once('/').and_then(|(name, _)| self.projects.get(name)) {
            Some(project) => under(&[&self.global, project]) && (!project.is_broken || under(&global)),
            None => under(&global),
        };
        let as_anyone = || [self.default_role.as_str(), ""].iter().any(|name| permit(&global, name, request));
        !self.is_broken() && (as_anyone() || as_oneself())
    }
}

/// The lines of a project's roles that cannot be read.
pub fn role_faults(project: &str, roles: &[ProjectRole]) -> Vec<String> {
    let faults = role_lines(project, roles).filter_map(|(role, line)| Some((role, line::parse(&line).err()?)));
    faults.map(|(role, why)| fault(project, role, &format!("{why}. Until then its roles grant nothing"))).collect()
}

fn fault(project: &str, role: &str, what: &str) -> String {
    format!("project {project}: role {role}: {what}")
}

/// Each with its role's name. A group is a field of a line, so one with a comma in it is written in quotes.
fn role_lines<'a>(project: &str, roles: &'a [ProjectRole]) -> impl Iterator<Item = (&'a str, String)> {
    roles.iter().flat_map(move |role| {
        let policies = role.policies.iter().flat_map(|text| text.lines()).map(str::to_owned);
        let grants = role.groups.iter().map(move |group| format!("g, {group}, proj:{project}:{}", role.name));
        policies.chain(grants).map(move |line| (role.name.as_str(), line))
    })
}

/// Argo CD's two roles, as far as they bear on what we offer. They are globs in either match mode.
fn built_in() -> Rules {
    let mut rules = Rules::default();
    let mut allow = |role, resource, action| rules.add_rule(role, [resource, action, "*"], "allow", Syntax::Glob);
    for resource in ["applications", "applicationsets", "logs", "clusters", "repositories", "projects"] {
        allow("role:readonly", resource, "get");
    }
    for action in ["sync", "override", "update"] {
        allow("role:admin", "applications", action);
    }
    allow("role:admin", "applicationsets", "update");
    rules.grant("role:admin", "role:readonly");
    rules.grant("admin", "role:admin");
    rules
}

fn list(text: &str) -> Option<Vec<String>> {
    serde_json::from_value(yaml::documents(text.as_bytes()).ok()?.into_iter().next()?.value).ok()
}

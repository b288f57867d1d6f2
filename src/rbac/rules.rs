//! A set of rules and grants, and what it says of one subject.

use std::collections::HashMap;

use regex_automata::meta::Regex;

use super::Request;
use super::line::{self, Line};
use crate::model::glob::{self, Glob};

/// How many grants Argo CD follows from a subject.
const MAX_DEPTH: usize = 10;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Syntax {
    #[default]
    Glob,
    Regex,
}

#[derive(Default)]
pub struct Rules {
    rules: HashMap<String, Vec<Rule>>,
    roles: HashMap<String, Vec<String>>,
    /// A line could not be read, and may have been a denial.
    pub is_broken: bool,
}

struct Rule {
    patterns: [Pattern; 3],
    allows: bool,
}

enum Pattern {
    /// A glob that is cheaper to match than to compile.
    Short(String),
    Glob(Glob),
    Regex(Regex),
}

impl Pattern {
    fn new(text: &str, syntax: Syntax) -> Result<Self, String> {
        match syntax {
            Syntax::Regex => {
                Regex::new(text).map(Self::Regex).map_err(|_| format!("{text:?} is not a regular expression"))
            }
            Syntax::Glob if text.matches('*').count() < 2 && !text.contains(['?', '[', '{', '\\']) => {
                Ok(Self::Short(text.into()))
            }
            Syntax::Glob => Glob::new(text).map(Self::Glob).map_err(|why| why.to_string()),
        }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Short(pattern) => glob::matches(pattern, text),
            Self::Glob(glob) => glob.matches(text),
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}

impl Rules {
    /// Returns what is wrong with the line, and what comes of that.
    pub fn add(&mut self, line: &str, syntax: Syntax) -> Option<String> {
        match line::parse(line) {
            Ok(Line::Blank) => None,
            Ok(Line::Grant { member, role }) => {
                self.grant(&member, &role);
                None
            }
            Ok(Line::Rule { subject, patterns, effect }) => {
                self.add_rule(&subject, patterns.each_ref().map(String::as_str), &effect, syntax)
            }
            Err(why) => {
                self.is_broken = true;
                Some(why.into())
            }
        }
    }

    pub fn grant(&mut self, member: &str, role: &str) {
        self.roles.entry(member.into()).or_default().push(role.into());
    }

    /// A slip never permits more than the rule would without it.
    pub fn add_rule(&mut self, subject: &str, patterns: [&str; 3], effect: &str, syntax: Syntax) -> Option<String> {
        let (mut allows, mut fault) = (effect == "allow", None);
        if !allows && effect != "deny" {
            if !effect.to_lowercase().starts_with("deny") {
                return Some("the effect is neither allow nor deny, so the rule is passed over".into());
            }
            fault = Some("the effect is misspelt, and is taken as deny".to_owned());
        }
        let patterns = patterns.map(|text| Pattern::new(text, syntax));
        if let Some(why) = patterns.iter().find_map(|pattern| pattern.as_ref().err()) {
            if allows && syntax == Syntax::Glob {
                return Some(format!("{why}, so the rule is passed over"));
            }
            // Argo CD too refuses a request that comes upon a bad regular expression.
            (allows, fault) = (false, Some(format!("{why}, so the rule denies whatever the rest of it matches")));
        }
        let patterns = patterns.map(|pattern| pattern.unwrap_or_else(|_| Pattern::Short("*".into())));
        self.rules.entry(subject.into()).or_default().push(Rule { patterns, allows });
        fault
    }

    /// Whether a grant has this name on its left.
    pub fn has_member(&self, name: &str) -> bool {
        self.roles.contains_key(name)
    }
}

/// Whether some rule of the subject or its roles allows the request, and none denies it.
pub fn permit(sets: &[&Rules], subject: &str, request: Request<'_>) -> bool {
    let (mut subjects, mut followed) = (vec![subject], 0);
    for _ in 0..MAX_DEPTH {
        let level = followed..subjects.len();
        followed = level.end;
        for index in level {
            let member = subjects[index];
            for role in sets.iter().filter_map(|set| set.roles.get(member)).flatten() {
                if !subjects.contains(&role.as_str()) {
                    subjects.push(role);
                }
            }
        }
    }
    let asked = [request.resource, request.action, request.object];
    let rules = subjects.iter().flat_map(|name| sets.iter().filter_map(move |set| set.rules.get(*name))).flatten();
    let mut matching =
        rules.filter(|rule| rule.patterns.iter().zip(asked).all(|(pattern, text)| pattern.matches(text))).peekable();
    matching.peek().is_some() && matching.all(|rule| rule.allows)
}

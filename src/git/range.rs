//! Version ranges in the dialect that Argo CD and Helm share. Cargo's differs: it has no `||`, `!=` or `a - b`.

use std::cmp::Ordering;

use semver::{Prerelease, Version};

/// Alternatives, each a list of conditions that must all hold.
#[derive(Debug, Clone)]
pub struct Range(Vec<Vec<Condition>>);

#[derive(Debug, Clone)]
struct Condition {
    operator: Operator,
    version: Version,
    /// How many of the three numbers were written out.
    given: usize,
}

#[derive(Debug, Clone, Copy)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

/// Longer spellings come first.
const OPERATORS: [(&str, Operator); 11] = [
    ("!=", Operator::NotEqual),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~>", Operator::Tilde),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("=", Operator::Equal),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

impl Range {
    /// A plain version such as `v1.2` names one tag, and so is no range.
    pub fn parse(text: &str) -> Option<Self> {
        if parse_version(text).is_some() {
            return None;
        }
        Self::constraint(text)
    }

    /// As Helm reads it: `1.2.3` admits only itself, and `1.2` is `1.2.x`.
    fn constraint(text: &str) -> Option<Self> {
        text.split("||").map(parse_conditions).collect::<Option<_>>().map(Self)
    }

    /// The tag with the highest version in the range.
    pub fn best<'a>(&self, tags: impl Iterator<Item = &'a str>) -> Option<&'a str> {
        let versions = tags.filter_map(|tag| Some((parse_version(tag)?, tag)));
        let admitted = versions.filter(|(version, _)| self.admits(version));
        admitted.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, tag)| tag)
    }

    fn admits(&self, version: &Version) -> bool {
        self.0.iter().any(|conditions| {
            let wants_prereleases = conditions.iter().any(|condition| !condition.version.pre.is_empty());
            (version.pre.is_empty() || wants_prereleases) && conditions.iter().all(|c| c.admits(version))
        })
    }
}

/// Whether `version` meets a constraint, which may be a plain version. Text that does not parse meets nothing.
pub fn satisfies(version: &str, constraint: &str) -> bool {
    best_version([version].into_iter(), constraint).is_some()
}

/// The highest of the versions that meet the constraint.
pub fn best_version<'a>(versions: impl Iterator<Item = &'a str>, constraint: &str) -> Option<&'a str> {
    Range::constraint(constraint)?.best(versions)
}

pub fn is_range(text: &str) -> bool {
    Range::parse(text).is_some()
}

/// Whether all three numbers are written out.
pub fn is_whole_version(text: &str) -> bool {
    parse_partial(text, &[]).is_some_and(|(_, given)| given == 3)
}

impl Condition {
    fn admits(&self, version: &Version) -> bool {
        let numbers = |v: &Version| [v.major, v.minor, v.patch];
        let (theirs, ours) = (numbers(version), numbers(&self.version));
        let shares = |count: usize| theirs[..count] == ours[..count];
        let at_least = *version >= self.version;
        // A partial version stands for all that start with it.
        let order =
            if self.given == 3 { version.cmp(&self.version) } else { theirs[..self.given].cmp(&ours[..self.given]) };
        match self.operator {
            Operator::Equal => at_least && order == Ordering::Equal,
            Operator::NotEqual => order != Ordering::Equal,
            Operator::Above if self.given == 0 => *version > self.version,
            Operator::Above => order == Ordering::Greater,
            Operator::AtLeast => at_least,
            Operator::Below => !at_least,
            Operator::AtMost => order != Ordering::Greater,
            Operator::Tilde => at_least && (shares(self.given.min(2)) || (self.given == 3 && ours == [0; 3])),
            Operator::Caret => {
                let through_first_nonzero = ours.iter().position(|&number| number != 0).map_or(3, |at| at + 1);
                at_least && shares(through_first_nonzero.min(self.given))
            }
        }
    }
}

fn parse_conditions(text: &str) -> Option<Vec<Condition>> {
    let mut conditions: Vec<Condition> = Vec::new();
    let mut words = text.split([' ', ',']).filter(|word| !word.is_empty());
    while let Some(word) = words.next() {
        let (operator, rest) = if word == "-" {
            conditions.last_mut()?.operator = Operator::AtLeast;
            (Operator::AtMost, "")
        } else {
            let found = OPERATORS.iter().find_map(|(sign, operator)| Some((*operator, word.strip_prefix(sign)?)));
            found.unwrap_or((Operator::Equal, word))
        };
        let (version, given) = parse_partial(if rest.is_empty() { words.next()? } else { rest }, &["x", "X", "*"])?;
        conditions.push(Condition { operator, version, given });
    }
    (!conditions.is_empty()).then_some(conditions)
}

pub fn parse_version(text: &str) -> Option<Version> {
    parse_partial(text, &[]).map(|(version, _)| version)
}

fn parse_partial(text: &str, wildcards: &[&str]) -> Option<(Version, usize)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let text = text.split_once('+').map_or(text, |(version, _build)| version);
    let (core, pre) = text.split_once('-').unwrap_or((text, ""));
    let (mut numbers, mut given) = ([0; 3], 0);
    for (at, part) in core.split('.').enumerate() {
        let number = numbers.get_mut(at)?;
        if !wildcards.contains(&part) {
            let value = part.parse().ok()?;
            if given == at {
                (*number, given) = (value, at + 1);
            }
        }
    }
    let [major, minor, patch] = numbers;
    Some((Version { pre: Prerelease::new(pre).ok()?, ..Version::new(major, minor, patch) }, given))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picks_the_highest_tag_in_range() {
        let tags =
            ["0.0.3", "0.0.4", "0.2.3", "0.3", "v1.0.0", "1.2.0", "1.2.9", "v1.10.1", "2.0.0", "2.1.0-rc.1", "latest"];
        for (range, best) in [
            ("*", Some("2.0.0")),
            ("1.x", Some("v1.10.1")),
            ("v1.2.*", Some("1.2.9")),
            ("~1.2.3", Some("1.2.9")),
            ("~1", Some("v1.10.1")),
            ("^1.2", Some("v1.10.1")),
            ("^0.2.1", Some("0.2.3")),
            ("^0.0.3", Some("0.0.3")),
            ("^0", Some("0.3")),
            (">= 1.0, < 1.10", Some("1.2.9")),
            (">1.2 <2", Some("v1.10.1")),
            ("<=1.2", Some("1.2.9")),
            ("1.0 - 1.2.5", Some("1.2.0")),
            ("<1 || 1.0.x", Some("v1.0.0")),
            ("1.2.x !=1.2.9", Some("1.2.0")),
            (">=2.0.0-0", Some("2.1.0-rc.1")),
            (">2", None),
        ] {
            assert_eq!(Range::parse(range).unwrap().best(tags.into_iter()), best, "{range}");
        }
    }

    #[test]
    fn a_plain_version_is_a_constraint_too() {
        for (version, constraint, expected) in [
            ("1.2.3", "1.2.3", true),
            ("v1.2.3+build", "1.2.3", true),
            ("1.2.4", "1.2.3", false),
            ("1.2.4", "1.2", true),
            ("1.2.4", "^1", true),
            ("1.3.0-rc.1", "^1", false),
            ("1.3.0-rc.1", "1.3.0-rc.1", true),
            ("latest", "*", false),
            ("1.2.3", "", false),
        ] {
            assert_eq!(satisfies(version, constraint), expected, "{version} in {constraint}");
        }
    }

    #[test]
    fn names_and_plain_versions_are_no_ranges() {
        for text in ["", "main", "v1.2", "1.2.3-rc.1", "1234567", "1.2.3.x", ">=", "- 1", "1.x ||"] {
            assert!(Range::parse(text).is_none(), "{text}");
        }
    }
}

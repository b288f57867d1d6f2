//! Chooses among published versions.

use super::error::Failure;
use crate::git::{best_version, is_range};

/// Which of a registry's tags a range can pick.
#[derive(Clone, Copy, PartialEq)]
pub enum Tags {
    /// Helm's rule: three numbers, and no `v`.
    Strict,
    /// Argo CD's rule, which takes `v1.2.3` and `1.2` too.
    Loose,
}

/// In a registry, unlike in an index, `1.2` is a tag and does not mean `1.2.x`.
pub fn choose_tag<'a>(tags: &'a [String], wanted: &str, rule: Tags) -> Result<&'a str, Failure> {
    let mut all = tags.iter().map(String::as_str);
    if !wanted.is_empty() && !is_range(wanted) {
        return all.find(|tag| *tag == wanted).ok_or(Failure::UnknownVersion(tags.len()));
    }
    choose(all.filter(|tag| rule == Tags::Loose || semver::Version::parse(tag).is_ok()), wanted)
}

/// The version that is spelt as wanted, or else the highest that meets it. Empty means the highest release.
pub fn choose<'a>(published: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Result<&'a str, Failure> {
    let exact = published.clone().find(|version| *version == wanted);
    exact
        .or_else(|| best_version(published.clone(), if wanted.is_empty() { "*" } else { wanted }))
        .ok_or_else(|| Failure::UnknownVersion(published.count()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exact_spelling_goes_before_the_highest() {
        let published = ["1.2.0+a", "1.2.0+b", "1.2.5", "v1.3.0", "1.4", "1.4.1", "2.0.0-rc.1", "edge"];
        for (wanted, expected) in [
            ("", Some("1.4.1")),
            ("1.2.0+b", Some("1.2.0+b")),
            ("1.3.0", Some("v1.3.0")),
            ("1.2", Some("1.2.5")),
            ("1.4", Some("1.4")),
            ("edge", Some("edge")),
            (">=2.0.0-0", Some("2.0.0-rc.1")),
            ("2.x", None),
            ("HEAD", None),
        ] {
            assert_eq!(choose(published.into_iter(), wanted).ok(), expected, "{wanted}");
        }
    }
}

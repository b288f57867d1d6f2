//! Versions of Kubernetes and its components.

use std::fmt;

/// A suffix such as `-eks-1` or `+k3s1` is no part of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    /// Managed control planes are asked for a minor version alone.
    patch: Option<u32>,
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.trim().trim_start_matches('v').split(['-', '+']).next()?.split('.').map(str::parse);
        Some(Self {
            major: numbers.next()?.ok()?,
            minor: numbers.next()?.ok()?,
            patch: numbers.next().transpose().ok()?,
        })
    }

    /// How many minor versions it is ahead. Another major version is too far for any rule.
    pub fn ahead_of(self, other: Self) -> i64 {
        let rank = |it: Self| i64::from(it.major) * 1000 + i64::from(it.minor);
        rank(self) - rank(other)
    }

    /// Whether they agree as far as both go.
    pub fn fits(self, other: Self) -> bool {
        self.ahead_of(other) == 0 && self.patch.zip(other.patch).is_none_or(|(one, two)| one == two)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}.{}", self.major, self.minor)?;
        self.patch.map_or(Ok(()), |patch| write!(f, ".{patch}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distributions_spell_versions_in_many_ways() {
        let read = |text| Version::parse(text).map(|it| it.to_string());
        for text in ["v1.33.2", "1.33.2", "v1.33.2+k3s1", "v1.33.2-eks-a7", "v1.33.2-gke.100"] {
            assert_eq!(read(text).as_deref(), Some("v1.33.2"));
        }
        assert_eq!(["", "latest", "v1", "v1.x", "v1.2.x"].map(read), [const { None }; 5]);
        let [minor, two, three] = ["1.33", "v1.33.2", "v1.33.3"].map(|text| Version::parse(text).unwrap());
        assert!(minor.fits(two) && !two.fits(three));
    }
}

//! Which apps a replica drives. Nothing here touches a network or a clock.

use std::fmt;

use sha2::{Digest, Sha256};

const VERSION: &str = "v1:";

/// The replicas that one of them divides the apps among.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Circle(Vec<String>);

impl Circle {
    pub fn new(members: impl IntoIterator<Item = String>) -> Self {
        let mut members = Vec::from_iter(members);
        members.sort();
        members.dedup();
        Self(members)
    }

    /// `None` for another release's form.
    pub fn parse(text: &str) -> Option<Self> {
        Some(Self::new(text.strip_prefix(VERSION)?.split(',').filter(|it| !it.is_empty()).map(str::to_owned)))
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// Whether a member keeps all of its apps when it goes from `earlier` to this.
    pub fn takes_nothing_from(&self, earlier: &Self) -> bool {
        earlier.0.is_empty() || (!self.0.is_empty() && self.0.iter().all(|it| earlier.0.contains(it)))
    }

    /// Rendezvous hashing: a replica that comes or goes moves only its own apps. Every release must agree on this.
    fn driver(&self, app: &str) -> Option<&String> {
        self.0.iter().max_by_key(|member| <[u8; 32]>::from(Sha256::digest(format!("{member}\n{app}"))))
    }
}

impl fmt::Display for Circle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{VERSION}{}", self.0.join(","))
    }
}

/// The apps that a Lease says its holder may be driving.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Claim {
    All,
    Among { member: String, circle: Circle },
}

impl Claim {
    fn covers(&self, app: &str) -> bool {
        match self {
            Self::All => true,
            Self::Among { member, circle } => circle.driver(app) == Some(member),
        }
    }

    fn is_empty(&self) -> bool {
        matches!(self, Self::Among { circle, .. } if circle.0.is_empty())
    }
}

/// An app is ours if we claim it and nobody else does. Each replica publishes its claim before it reads the others',
/// so of two that claim an app, at least one knows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Share {
    /// All must cover it: the one that is published, and one that is about to be.
    own: Vec<Claim>,
    others: Vec<Claim>,
}

impl Share {
    pub(super) fn new(mut own: Vec<Claim>, mut others: Vec<Claim>) -> Self {
        if own.iter().any(Claim::is_empty) || others.contains(&Claim::All) {
            return Self::default();
        }
        own.dedup();
        // Within one circle no two members have the same app.
        let is_ours =
            |theirs: &Circle| own.iter().any(|it| matches!(it, Claim::Among { circle, .. } if circle == theirs));
        others.retain(|it| !it.is_empty() && !matches!(it, Claim::Among { circle, .. } if is_ours(circle)));
        Self { own, others }
    }

    pub(super) fn whole() -> Self {
        Self { own: vec![Claim::All], others: Vec::new() }
    }

    pub fn covers(&self, app: &str) -> bool {
        !self.is_empty() && self.own.iter().all(|it| it.covers(app)) && !self.others.iter().any(|it| it.covers(app))
    }

    pub fn is_empty(&self) -> bool {
        self.own.is_empty()
    }

    /// No other replica drives an app, or will while this one leads.
    pub fn is_whole(&self) -> bool {
        self.own == [Claim::All] && self.others.is_empty()
    }

    /// No app is on its way from one replica to another.
    pub fn is_settled(&self) -> bool {
        self.own.len() == 1 && self.others.is_empty()
    }

    /// How many divide the apps, once that is settled.
    pub fn replicas(&self) -> usize {
        match self.own.last() {
            None => 0,
            Some(Claim::All) => 1,
            Some(Claim::Among { circle, .. }) => circle.size(),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn circle(members: &str) -> Circle {
        Circle::new(members.chars().map(String::from))
    }

    fn claim(member: char, members: &str) -> Claim {
        Claim::Among { member: member.into(), circle: circle(members) }
    }

    fn apps() -> impl Iterator<Item = String> {
        (0..300).map(|number| format!("app-{number}"))
    }

    #[test]
    fn a_circle_and_its_hash_are_as_released() {
        assert_eq!((circle("cab").to_string(), Circle::parse("v1:c,a,b")), ("v1:a,b,c".into(), Some(circle("abc"))));
        assert_eq!((Circle::parse("v1:"), Circle::parse("v2:a")), (Some(circle("")), None));
        let drivers: String = apps().take(12).map(|app| circle("abc").driver(&app).unwrap().clone()).collect();
        assert_eq!(drivers, "abaaccbabcaa");
    }

    #[test]
    fn apps_spread_evenly_and_only_those_of_a_lost_replica_move() {
        let (before, after) = (circle("abc"), circle("ab"));
        for member in ["a", "b", "c"] {
            assert!((80..120).contains(&apps().filter(|app| before.driver(app).unwrap() == member).count()));
        }
        assert!(apps().all(|app| before.driver(&app).unwrap() == "c" || before.driver(&app) == after.driver(&app)));
        assert!(after.takes_nothing_from(&before) && before.takes_nothing_from(&circle("")));
        assert!(!before.takes_nothing_from(&after) && !circle("").takes_nothing_from(&after));
    }

    #[test]
    fn a_newcomer_waits_for_the_others_to_give_way() {
        let count = |share: &Share| apps().filter(|app| share.covers(app)).count();
        let newcomer = |theirs| Share::new(vec![claim('b', "ab")], vec![theirs]);
        let giving = Share::new(vec![claim('a', "a"), claim('a', "ab")], vec![claim('b', "ab")]);
        assert_eq!((count(&newcomer(claim('a', "a"))), count(&newcomer(Claim::All))), (0, 0));
        assert_eq!(count(&newcomer(claim('a', "ab"))) + count(&giving), 300);
        assert!(newcomer(claim('a', "ab")).is_settled() && !giving.is_settled());
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_app_has_two_drivers_whatever_each_believes(views in prop::array::uniform3("a?b?c?d?")) {
            let claims = Vec::from_iter("abc".chars().zip(&views).map(|(member, view)| claim(member, view)));
            let share = |own: usize| {
                let mut others = claims.clone();
                Share::new(vec![others.remove(own)], others)
            };
            let shares = [0, 1, 2].map(share);
            prop_assert!(apps().take(40).all(|app| shares.iter().filter(|it| it.covers(&app)).count() <= 1));
        }
    }
}

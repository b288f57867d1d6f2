//! A quick hash by which a change is noticed. It may differ between releases, so it is never stored.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

pub fn of(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

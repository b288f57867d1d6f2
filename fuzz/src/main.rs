//! Fuzzes the parser that `PARSER` names. `docs/testing.md` has the commands.
//!
//! Windlass has no library to link to, so its modules are built in here under the paths by which they know each other.

#![no_main]
#![allow(dead_code, unused_imports, reason = "only the parsers of each module are called")]

// In place of two large crates, of which the parsers name only ids and the types of errors.
extern crate self as gix;
extern crate self as reqwest;
pub use gix_error::Error;
pub use gix_hash::{self as hash, ObjectId};

mod parsers;

#[path = "../../src/model/mod.rs"]
mod model;
#[path = "../../src/rbac/mod.rs"]
mod rbac;
#[path = "../../src/template/mod.rs"]
mod template;

#[path = "../../src/appset"]
mod appset {
    pub mod pattern;
}

#[path = "../../src/download"]
mod download {
    pub mod archive;
    mod capped;
    mod digest;
    pub mod error;
    pub mod index;
    mod json;
    pub mod unpacked;
}

#[path = "../../src/drift"]
mod drift {
    pub mod jq;
}

#[path = "../../src/git"]
mod git {
    mod error;
    mod range;
    pub mod revision;
    pub mod url;

    pub use self::error::{Failure, GitError};
    pub use self::range::{best_version, is_range, satisfies};
}

#[path = "../../src/render"]
mod render {
    pub mod objects;

    use crate::model::manifest::{ManifestError, Origin};

    /// The variants that `objects` has. The real type would bring in every renderer.
    pub enum RenderError {
        BadListItem { origin: Origin },
        NestedManifest { origin: Origin },
        StrayDocument { origin: Origin },
        Manifest { origin: Origin, error: ManifestError },
    }
}

#[path = "../../src/server/webhook"]
mod webhook {
    pub mod payload;
}

static PARSER: std::sync::LazyLock<fn(&[u8])> = std::sync::LazyLock::new(|| {
    let name = std::env::var("PARSER").unwrap_or_default();
    let found = parsers::ALL.iter().find(|(known, _)| *known == name);
    found.unwrap_or_else(|| panic!("set PARSER to one of {:?}", parsers::ALL.map(|(name, _)| name))).1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| PARSER(input));

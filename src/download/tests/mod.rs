//! Downloads against servers on loopback, which are in turn checked against the real Helm.

#[path = "../../../e2e/support/registry.rs"]
mod registry;

mod archives;
mod cache;
mod charts;
mod files;
mod helm;
mod indexes;
mod logins;
mod oci;
mod rig;

use crate::git::tests::git_http;

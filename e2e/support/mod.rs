//! What the tests share.

pub mod cache;
pub mod cluster;
#[expect(dead_code, reason = "the tests of src/git use the rest")]
pub mod git_http;
pub mod git_ssh;
mod leaks;
#[expect(dead_code, reason = "the tests of src/download use the rest")]
pub mod registry;
pub mod replicas;
pub mod repo;
pub mod rig;
pub mod sidecar;
pub mod wait;

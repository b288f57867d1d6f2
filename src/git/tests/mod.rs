//! The poller against real git, over HTTP, over SSH and in local folders.

#[path = "../../../e2e/support/git_http.rs"]
pub(crate) mod git_http;
#[path = "../../../e2e/support/git_ssh.rs"]
mod git_ssh;
#[path = "../../../e2e/support/repo.rs"]
pub(crate) mod repo;
#[path = "../../../e2e/support/wait.rs"]
mod wait;

mod cache;
mod content;
mod http;
mod local;
mod polling;
mod revisions;
mod rig;
mod ssh;
mod submodules;

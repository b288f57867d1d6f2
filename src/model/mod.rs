//! The values that every other module speaks in. Nothing here touches a disk, a network or a clock.

pub mod application;
pub mod cluster;
pub mod cluster_api;
pub mod condition;
pub mod crd;
pub mod duration;
pub mod fields;
pub mod glob;
pub mod key;
pub mod lines;
pub mod lint;
pub mod live;
pub mod manifest;
pub mod meta;
pub mod names;
pub mod options;
pub mod packed;
pub mod plugin;
pub mod problem;
pub mod project;
pub mod random;
pub mod redact;
pub mod remembered;
pub mod selector;
pub mod services;
pub mod set;
pub mod shape;
pub mod stamp;
pub mod state;
pub mod tenancy;
#[cfg(test)]
mod tests;
pub mod tree;
pub mod undeclared;
pub mod version;
pub(crate) mod wire;
pub mod yaml;

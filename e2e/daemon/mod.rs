//! The daemon's main job, feature by feature.

mod adoption;
mod charts;
mod cost;
mod deletion;
mod demo;
mod deploy;
mod drift;
mod git;
mod lifecycle;
mod metrics;
mod operations;
mod prune;
mod random;
mod render_cache;
mod settings;
mod tools;

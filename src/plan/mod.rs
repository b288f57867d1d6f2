//! Decides what a sync does. Nothing here touches a disk, a network or a clock.

pub mod backoff;
pub mod baseline;
pub mod crds;
pub mod desired;
pub mod guard;
pub mod holds;
pub mod hooks;
pub mod limits;
pub mod machines;
pub mod protection;
pub mod resource;
pub mod signatures;
pub mod steady;
pub mod steps;
pub mod tracking;
pub mod trigger;
pub mod waves;
pub mod windows;

#[cfg(test)]
mod tests;

//! Compares desired objects with live ones. Nothing here touches a disk, a network or a clock.

mod additions;
mod ceded;
pub mod compare;
mod fieldset;
pub mod ignore;
pub mod injected;
pub mod jq;
pub mod log;
pub mod manifest;
pub mod nodes;
pub mod owners;
mod path;
mod quantity;
mod suspects;
#[cfg(test)]
mod tests;

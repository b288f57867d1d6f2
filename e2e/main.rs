//! End-to-end tests: the real binary against real git servers and one shared real control plane.

mod check;
mod crds;
mod daemon;
mod machines;
mod plugins;
mod preview;
mod render;
mod sandbox;
mod sets;
mod support;
mod syncs;

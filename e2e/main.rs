//! End-to-end tests: the real binary against real git servers and one shared real control plane.

mod access;
mod api;
mod check;
mod crds;
mod daemon;
mod install;
mod limits;
mod machines;
mod migration;
mod notifications;
mod page;
mod plugins;
mod preview;
mod render;
mod rooms;
mod sandbox;
mod services;
mod sets;
mod support;
mod syncs;

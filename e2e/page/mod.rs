//! The page, in a real browser.

mod acting;
mod browser;
mod looking;
mod stand_in;

use serde_json::{Value, json};

use self::browser::*;
use crate::support::rig::*;
use crate::support::wait;

/// The names in the fleet's rows, from the top.
const NAMES: &str = "[...document.querySelectorAll('.row .app')].map((it) => it.innerText)";

fn address(daemon: &Daemon) -> String {
    daemon.logged("started")["address"].as_str().unwrap().to_owned()
}

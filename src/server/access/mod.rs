//! Who is asking, and what they may do.
//!
//! A request passes `site`, which knows a foreign page's requests, and then `door`, which makes its [`Caller`] from a
//! cookie or a token. `sign_in` gives out the cookies.

mod caller;
mod cookies;
mod door;
mod form;
mod installation;
mod oidc;
mod refusal;
mod session;
mod sign_in;
mod site;
mod tokens;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::middleware::from_fn_with_state;

pub use self::caller::Caller;
use self::installation::Follower;
pub use self::site::harden;
use self::tokens::Tokens;
use crate::daemon::Front;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Need {
    /// Also to refresh.
    See,
    Logs,
    /// Also to terminate and to roll back.
    Sync,
    /// To sync a revision that the spec does not name.
    Override,
    /// To pause, resume, confirm, or change the spec.
    Update,
}

#[derive(Debug, Clone, Copy)]
pub enum Subject<'a> {
    App {
        project: &'a str,
        namespace: &'a str,
        name: &'a str,
    },
    Set {
        project: &'a str,
        namespace: &'a str,
        name: &'a str,
    },
    /// The project is empty unless its credentials are for one alone.
    Repository {
        project: &'a str,
        url: &'a str,
    },
    Cluster {
        project: &'a str,
        server: &'a str,
    },
    /// What belongs to no project, such as plugins and replicas.
    Installation,
}

/// Who can connect to us.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    ThisMachine,
    Others,
}

impl Reach {
    /// A peer's address says nothing: a Pod's loopback is shared with plugins, which run repositories' code, and with
    /// proxies, which speak for anybody.
    pub fn of(listen: SocketAddr, is_in_pod: bool) -> Self {
        if listen.ip().to_canonical().is_loopback() && !is_in_pod { Self::ThisMachine } else { Self::Others }
    }
}

struct Guard {
    installation: Follower,
    tokens: Tokens,
}

/// Gives each request to `routes` a [`Caller`] as an extension, or refuses it.
pub fn guard(front: Arc<Front>, reach: Reach, routes: Router) -> Router {
    let guard = Arc::new(Guard { installation: Follower::new(front, reach), tokens: Tokens::default() });
    let routes = routes.layer(from_fn_with_state(guard.clone(), door::admit));
    sign_in::routes(guard.clone()).fallback_service(routes).layer(from_fn_with_state(guard, site::check))
}

/// In seconds, as tokens count.
fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

fn random<const N: usize>() -> [u8; N] {
    use ring::rand::{SecureRandom, SystemRandom};
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

//! One look at one app: read git, survey the cluster, sync if that is called for, and say how it stands.
//!
//! A pass may be cut short at any point, so each step leaves the cluster with all that the next start needs.

mod attempt;
mod automation;
mod baseline;
mod checks;
mod course;
mod definitions;
mod deletion;
mod dependencies;
mod farewell;
mod fates;
mod hooks;
mod machines;
mod memory;
mod moves;
mod names;
mod observation;
mod onlooker;
mod operation;
mod plugins;
mod project;
mod protection;
mod publish;
mod record;
mod renders;
mod routes;
mod size;
mod skew;
mod sources;
mod status;
mod steering;
mod stops;
mod supplies;
mod turn;
mod view;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

pub use self::hooks::release_hooks;
pub use self::memory::Memory;
pub use self::moves::recorded_server;
use self::publish::Draft;
use super::Daemon;
use super::fleet::{Seen, spec_stamp};
use super::queue::Priority;
use super::settings::Settings;
use crate::appset::rollout::Stand;
use crate::cluster::ApiError;
use crate::model::application::{Application, validate};
use crate::model::condition::{Condition, Conditions, summary};
use crate::model::live::Live;
use crate::model::meta::Time;
use crate::model::state::{ApplicationState, StateStatus};
use crate::plan::backoff::grow;

const QUIET_WAIT: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

struct Pass<'a> {
    daemon: &'a Daemon,
    /// The app's name, with its namespace if that is not the daemon's.
    id: String,
    settings: Arc<Settings>,
    memory: &'a mut Memory,
    priority: Priority,
    /// The Application as last read or written.
    live: Arc<Live>,
    /// Its spec is the one that this pass goes by, and its status the stored one.
    app: Application,
    spec: u64,
    draft: Draft,
    conditions: Conditions,
    /// As stored, and as it is to be.
    state: ApplicationState,
    record: StateStatus,
    again: Option<Duration>,
    /// How long a wait may last before it is put in the status.
    patience: Duration,
    /// Something is awaited that no watch reports on.
    must_poll: bool,
    /// It goes by the spec, and not by other sources that an operation names.
    is_on_target: bool,
    /// An object's status is from before its spec.
    awaits_controller: bool,
    is_rolled: bool,
    /// It only finds out how the app stands, for those that wait for it, and writes nothing.
    is_onlooker: bool,
    owes_children: bool,
    notes: observation::Notes,
    /// While a pass has it, no other app decides on Machines of that destination.
    machine_turn: Option<crate::cluster::Turn>,
    /// For a set's app that could be compared: how it stands, and at which manifests.
    turn: Option<(Stand, String)>,
}

/// Why a pass ends early.
enum Stop {
    /// For this, which wakes the app when it comes.
    Wait(String),
    /// The app cannot be compared until someone changes something.
    Blocked(Condition, String),
    /// The Application changed under the pass.
    Stale,
    Api(ApiError),
}

impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        Self::Api(error)
    }
}

/// Returns when the app is next due by itself.
pub async fn run(daemon: &Daemon, live: Arc<Live>, priority: Priority, memory: &mut Memory) -> Option<Duration> {
    let (spec, id) = (spec_stamp(&live), daemon.home.apps.id(&live.key));
    let app: Application = match live.decode_explained() {
        Ok(app) => app,
        Err(error) => {
            daemon.fleet.set_seen(&id, unreadable(&live, spec));
            daemon.inspections.answer(&id, || Err(error.clone()));
            return if memory.is_foreign { None } else { publish::unreadable(daemon, &live, &error).await };
        }
    };
    let mut pass = Pass {
        daemon,
        is_rolled: daemon.sets.is_rolled(&id),
        is_onlooker: memory.is_foreign || onlooker::is_skipped(&app.metadata),
        id,
        settings: daemon.settings(),
        draft: Draft::of(&app),
        conditions: Conditions::default(),
        state: ApplicationState::default(),
        record: StateStatus::default(),
        again: None,
        patience: QUIET_WAIT,
        must_poll: false,
        is_on_target: true,
        awaits_controller: false,
        owes_children: false,
        turn: None,
        notes: Default::default(),
        machine_turn: None,
        memory,
        priority,
        live,
        app,
        spec,
    };
    match pass.go().await {
        Ok(()) | Err(Stop::Wait(_) | Stop::Blocked(..)) => {}
        Err(Stop::Stale) => pass.must_poll = true,
        Err(Stop::Api(error)) => {
            // An outage hits every app alike, and the lease's loop reports it once.
            match error.is_outage() {
                true => tracing::debug!(%error, "a pass was cut short"),
                false => tracing::warn!(%error, "a pass was cut short; trying again"),
            }
            pass.must_poll = true;
        }
    }
    if pass.must_poll {
        pass.come_back_in(grow(Duration::from_millis(100), 2, pass.memory.unsettled, LONGEST_PAUSE));
    }
    pass.memory.unsettled = if pass.must_poll { pass.memory.unsettled.saturating_add(1) } else { 0 };
    pass.again
}

fn unreadable(app: &Live, spec: u64) -> Seen {
    let why = "cannot be read";
    Seen {
        spec,
        readings: Vec::new(),
        deleting: app.deleting,
        obstacle: Some(why.to_owned()),
        stand: Stand::Stopped(why.to_owned()),
        manifests: String::new(),
        version: None,
        owes_children: false,
        current_at: Default::default(),
    }
}

fn now() -> Time {
    Time::new(Timestamp::now())
}

impl Pass<'_> {
    async fn go(&mut self) -> Result<(), Stop> {
        match self.look_and_act().await {
            Err(Stop::Wait(what)) => return self.keep_waiting(&what).await,
            Err(Stop::Blocked(condition, why)) => self.block(condition, why),
            other => other?,
        }
        self.memory.waiting_since = None;
        self.machine_turn = None;
        self.memory.definitions.sweep();
        self.note_checks();
        // Only now, so that what this pass created is known to an app that waits for its peers.
        if self.is_on_target {
            let stopped = || (Stand::Stopped("cannot be compared with git; its status says why".into()), String::new());
            let (stand, manifests) = self.turn.take().unwrap_or_else(stopped);
            let seen = Seen {
                stand,
                manifests,
                spec: self.spec,
                readings: self.memory.renders.readings.clone(),
                deleting: self.live.deleting,
                obstacle: self.obstacle(),
                version: self.memory.is_foreign.then(|| self.live.resource_version.clone()),
                owes_children: self.owes_children,
                current_at: Default::default(),
            };
            self.daemon.fleet.set_seen(self.name(), seen);
        }
        if self.is_onlooker {
            (!self.memory.is_foreign).then(|| self.report());
            return Ok(());
        }
        self.write_state().await?;
        self.publish().await?;
        if self.daemon.cluster.gate.is_observing() {
            self.note_observation();
        }
        self.report();
        Ok(())
    }

    async fn look_and_act(&mut self) -> Result<(), Stop> {
        self.read_state()?;
        if self.live.deleting {
            self.daemon.inspections.answer(self.name(), || Ok(Vec::new()));
            if self.is_onlooker {
                self.forget_sources();
                self.daemon.claim_afresh(&self.live);
                return Ok(());
            }
            self.recall_guard();
            return self.delete().await;
        }
        self.note_pause();
        let (errors, warnings): (Vec<_>, Vec<_>) = validate(&self.app).into_iter().partition(|it| it.is_error());
        warnings.iter().for_each(|warning| self.conditions.add(Condition::Unsupported, warning.to_string()));
        if !errors.is_empty() {
            let errors: Vec<_> = errors.iter().map(ToString::to_string).collect();
            return Err(Stop::Blocked(Condition::InvalidSpec, summary(&errors)));
        }
        let setting = self.setting()?;
        if let Some(why) = setting.outage()? {
            self.sit_out(why);
            return Ok(());
        }
        self.settle_in(&setting);
        self.protect(&setting).await?;
        let requested = self.requested_operation();
        let read = match self.read_sources(&setting, requested.as_ref()).await {
            Err(Stop::Blocked(Condition::Comparison, why)) => {
                self.judge_health_alone(&setting).await?;
                return Err(Stop::Blocked(Condition::Comparison, why));
            }
            read => read?,
        };
        self.is_on_target = read.is_target;
        let mut view = self.view(&setting, read).await?;
        self.daemon.inspections.answer(self.name(), || Ok(view.bodies(&setting)));
        if self.is_onlooker {
            return self.look_on(&setting, &view).await;
        }
        self.note_orphans(&setting, &view);
        self.steer(&setting, &mut view, requested).await
    }

    fn name(&self) -> &str {
        &self.id
    }

    /// Whether the pass writes nothing.
    fn is_observing(&self) -> bool {
        self.is_onlooker || self.daemon.cluster.gate.is_observing()
    }

    fn come_back_in(&mut self, pause: Duration) {
        self.again = Some(self.again.map_or(pause, |sooner| sooner.min(pause)));
    }

    fn come_back_at(&mut self, moment: Timestamp) {
        self.come_back_in(moment.duration_since(Timestamp::now()).try_into().unwrap_or_default());
    }
}

//! Finishes a render that takes a program: `tools` runs the native ones, and `sidecars` calls plugins.

mod confine;
mod disk;
mod launch;
mod message;
mod output;
mod process;
mod programs;
mod sidecars;
mod slots;
mod steady;
mod tools;
mod turns;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub use self::confine::{Confinement, missing_confinement};
pub use self::process::NOT_STARTED;
use self::sidecars::Sidecars;
use self::tools::Tools;
use self::turns::{Turn, Turns};
use super::desk::Breadth;
use super::job::Job;
use super::plugin::{Call, Parcel};
use super::{Basis, Need, Render, RenderError, Rendered, Request, Shared, Work, World, plan};
use crate::git::Git;
use crate::model::manifest::Manifest;
use crate::model::plugin::Announcement;
use crate::task::blocking;

/// One job's commands, or one call to a plugin, have ended. For the metrics.
pub struct Run {
    pub tool: String,
    pub duration: Duration,
    pub failed: bool,
}

type Observer = Arc<dyn Fn(Run) + Send + Sync>;

#[derive(Serialize, Deserialize)]
pub struct Announced {
    pub plugin: String,
    pub parameters: Vec<Announcement>,
}

pub struct Renderer {
    tools: Tools,
    sidecars: Sidecars,
    turns: Turns,
}

/// A source whose tool is known.
struct Chosen<'a> {
    work: Result<Work, RenderError>,
    basis: Basis,
    shared: Vec<Shared>,
    turn: Turn<'a>,
    /// The last plugin that was asked had only a part of the tree.
    asked_narrowly: bool,
}

impl Renderer {
    /// For the daemon, which must hold the lock of `cache_dir`.
    pub fn with_cache(cache_dir: &Path, git: Git, observe: Observer) -> Self {
        let scratch = cache_dir.join("scratch");
        // What a killed process left behind.
        let _ = std::fs::remove_dir_all(&scratch);
        let tools = Tools::new(scratch.clone(), Some(cache_dir.join("renders/v1")), observe.clone());
        Self { tools, sidecars: Sidecars::new(scratch, git, observe), turns: Turns::default() }
    }

    /// Leaves nothing in `scratch`, and nothing of ours in the manifests.
    pub fn new(scratch: PathBuf, git: Git) -> Self {
        let tools = Tools::new(scratch.clone(), None, Arc::new(drop));
        Self { tools, sidecars: Sidecars::new(scratch, git, Arc::new(drop)), turns: Turns::default() }
    }

    /// Whether a tool would have to wait for its turn.
    pub fn is_busy(&self) -> bool {
        self.turns.are_taken()
    }

    /// Fails with all that it needs, if the world lacks any of it. Nothing from before `anew` is taken from a cache.
    ///
    /// Dropping the future ends the tool.
    pub async fn render(
        &self,
        request: Arc<Request>,
        world: Arc<World>,
        anew: Option<Instant>,
    ) -> Result<Render, Vec<Need>> {
        let (narrow, may_widen) = self.attempt(&request, &world, Breadth::Narrow, anew).await?;
        let has_failed = narrow.silent_plugin().is_some()
            || narrow.result.as_ref().is_err_and(RenderError::may_be_for_a_missed_input);
        if !(may_widen && has_failed) {
            return Ok(narrow);
        }
        let (mut whole, _) = self.attempt(&request, &world, Breadth::Whole, anew).await?;
        // The tool's own words help more than the size of the repository.
        if matches!(whole.result, Err(RenderError::OverLimit { .. })) && narrow.result.is_err() {
            whole.result = narrow.result;
        }
        whole.shared.extend(narrow.shared);
        Ok(whole)
    }

    /// `None` for a source that no plugin renders.
    pub async fn announce(
        &self,
        request: Arc<Request>,
        world: Arc<World>,
    ) -> Result<Result<Option<Announced>, RenderError>, Vec<Need>> {
        let Chosen { work, basis, turn, .. } = self.choose(&request, &world, Breadth::Whole, None).await?;
        drop(turn);
        Ok(match work {
            Ok(Work::Call(call)) => {
                let plugin = call.plugin.name.clone();
                self.sidecars.announce(&call.into()).await.map(|parameters| Some(Announced { plugin, parameters }))
            }
            Err(error) if basis.choice.is_none() || basis.plugin().is_some() => Err(error),
            _ => Ok(None),
        })
    }

    /// Also tells whether an input may have been missed.
    async fn attempt(
        &self,
        request: &Arc<Request>,
        world: &Arc<World>,
        breadth: Breadth,
        anew: Option<Instant>,
    ) -> Result<(Render, bool), Vec<Need>> {
        let Chosen { work, mut basis, mut shared, turn, asked_narrowly } =
            self.choose(request, world, breadth, anew).await?;
        let (result, may_widen) = match work {
            Err(error) => (Err(error), asked_narrowly),
            Ok(Work::Done(rendered)) => (Ok(rendered), false),
            Ok(Work::Job(job)) => {
                let job = Arc::<Job>::from(job);
                let manifests = turn.spend(self.tools.run(&job, &turn, anew, &mut shared)).await;
                (manifests.map_err(|error| error.at(&job.place)).map(|made| finish(&job, made)), job.may_widen)
            }
            Ok(Work::Call(call)) => {
                drop(turn);
                let call = Arc::<Call>::from(call);
                let output = self.sidecars.generate(&call, anew, &mut shared).await;
                basis.uses_revision |= output.as_ref().is_ok_and(|output| output.shown_revision.is_some());
                basis.expiry = output.as_ref().ok().and_then(|output| output.made.checked_add(call.lifetime?));
                (
                    output.map(|output| Rendered::new(output.manifests, Vec::from_iter(output.complaint))),
                    matches!(call.parcel, Parcel::Part(_)),
                )
            }
        };
        Ok((Render { result, basis, shared }, may_widen))
    }

    /// Asks plugins in turn, for as long as the choice hangs on one's answer.
    async fn choose(
        &self,
        request: &Arc<Request>,
        world: &Arc<World>,
        breadth: Breadth,
        anew: Option<Instant>,
    ) -> Result<Chosen<'_>, Vec<Need>> {
        let (mut answers, mut shared) = (HashMap::new(), Vec::new());
        loop {
            // Before the job is made, because a job may hold a whole chart in memory.
            let turn = self.turns.take().await;
            let (request, world, known) = (request.clone(), world.clone(), answers.clone());
            let (work, basis) = blocking(move || plan(&request, &world, breadth, &known)).await?;
            let question = match work {
                Ok(Work::Call(call)) if call.is_question => Arc::<Call>::from(call),
                work => return Ok(Chosen { work, basis, shared, turn, asked_narrowly: false }),
            };
            turn.give_back();
            match self.sidecars.ask(&question, anew, &mut shared).await {
                Ok(answer) => answers.insert(question.plugin.name.clone(), answer),
                Err(error) => {
                    let asked_narrowly = matches!(question.parcel, Parcel::Part(_));
                    return Ok(Chosen { work: Err(error), basis, shared, turn, asked_narrowly });
                }
            };
        }
    }
}

/// Adds what is this app's own to the output that it shares.
fn finish(job: &Job, made: Arc<[Manifest]>) -> Rendered {
    let Some((order, plain)) = &job.beside else { return Rendered::new(made, job.warnings.clone()) };
    let places: HashMap<_, _> = order.iter().enumerate().map(|(index, file)| (file.as_str(), index)).collect();
    let mut all: Vec<_> = plain.iter().chain(made.iter()).cloned().collect();
    all.sort_by_key(|manifest| places.get(&*manifest.origin.file).copied());
    Rendered::new(all, job.warnings.clone())
}

//! The calls.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use futures::future::BoxFuture;
use tokio::sync::oneshot;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::{Request, Response, Status, Streaming};

use super::Matcher;
use super::command::Commands;
use super::workspace::{self, LIMITS};
use crate::model::plugin::{Announcement, Discovery, FileRule, PluginSpec};
use crate::model::{duration, yaml};
use crate::plugin::wire::{self, ArgoService, OwnService, Part, Rule};
use crate::task::blocking;

/// We give up this long before the client does, so that it hears what the command said.
const HEAD_START: Duration = Duration::from_millis(100);
const NO_DEADLINE: Duration = Duration::from_secs(24 * 3600);

type Answer<T> = Result<Response<T>, Status>;

pub struct Service {
    spec: Arc<PluginSpec>,
    matcher: Matcher,
    scratch: PathBuf,
    stopping: CancellationToken,
    requests: TaskTracker,
}

/// One request, from its folder's making to its removal.
struct Session {
    spec: Arc<PluginSpec>,
    matcher: Matcher,
    root: PathBuf,
    commands: Commands,
}

impl Service {
    pub fn new(
        spec: PluginSpec,
        matcher: Matcher,
        scratch: PathBuf,
        stopping: CancellationToken,
        requests: TaskTracker,
    ) -> Self {
        Self { spec: Arc::new(spec), matcher, scratch, stopping, requests }
    }

    /// The work is a task of its own, so that it cleans up after a call that is dropped.
    async fn serve<T: Send + 'static>(
        &self,
        request: Request<Streaming<Part>>,
        work: impl for<'a> FnOnce(&'a mut Session) -> BoxFuture<'a, anyhow::Result<T>> + Send + 'static,
    ) -> Answer<T> {
        let allowed = request.metadata().get("grpc-timeout").and_then(|text| timeout(text.to_str().ok()?));
        let deadline = Instant::now() + allowed.unwrap_or(NO_DEADLINE).min(NO_DEADLINE).saturating_sub(HEAD_START);
        let (scratch, stopping, mut parts) = (self.scratch.clone(), self.stopping.clone(), request.into_inner());
        let root = scratch.join(format!("{:016x}", fastrand::u64(..)));
        let mut session =
            Session { spec: self.spec.clone(), matcher: self.matcher, root, commands: Commands::default() };
        let (mut sender, answer) = oneshot::channel();
        self.requests.spawn(async move {
            let cut_short = async {
                tokio::select! {
                    () = tokio::time::sleep_until(deadline) => Status::deadline_exceeded("it was stopped"),
                    () = sender.closed() => Status::cancelled("the call was cancelled"),
                    () = stopping.cancelled() => Status::unavailable("the sidecar is stopping"),
                }
            };
            let outcome =
                session.run(&mut parts, &scratch, work, cut_short).await.map_err(|status| session.explain(&status));
            // The words may quote a Secret, so they go only to the caller, which can hide it.
            outcome.as_ref().err().inspect(|status| tracing::warn!(code = ?status.code(), "a request failed"));
            let _ = sender.send(outcome);
            let Session { commands, root, .. } = session;
            commands.end().await;
            blocking(move || workspace::remove(&root)).await;
        });
        answer.await.map_err(|_| Status::internal("the request's task ended"))?.map(Response::new)
    }
}

impl Session {
    async fn run<T>(
        &mut self,
        parts: &mut Streaming<Part>,
        scratch: &Path,
        work: impl for<'a> FnOnce(&'a mut Session) -> BoxFuture<'a, anyhow::Result<T>>,
        cut_short: impl Future<Output = Status>,
    ) -> Result<T, Status> {
        let (mut cut_short, failed) = (std::pin::pin!(cut_short), |error| Status::unknown(format!("{error:#}")));
        let (header, archive) = tokio::select! {
            received = workspace::receive(parts, scratch) => received.map_err(failed)?,
            status = &mut cut_short => return Err(status),
        };
        let (root, keeps_modes) = (self.root.clone(), self.spec.preserve_file_mode);
        // This is not cut short, or it would go on writing into a folder that is being removed.
        let unpack = move || {
            std::fs::create_dir(&root)?;
            workspace::unpack(archive, &root, &header.app_path, keeps_modes, LIMITS)
        };
        (self.commands.env, self.commands.folder) = (header.env, blocking(unpack).await.map_err(failed)?);
        tokio::select! {
            biased;
            status = cut_short => Err(status),
            done = work(self) => done.map_err(failed),
        }
    }

    fn explain(&self, status: &Status) -> Status {
        let said = self.commands.complaint();
        let message =
            if said.is_empty() { status.message().to_owned() } else { format!("{}: {said}", status.message()) };
        Status::new(status.code(), self.without_root(&message))
    }

    fn without_root(&self, text: &str) -> String {
        let root = self.root.display().to_string();
        text.replace(&format!("{root}/"), "").replace(&root, ".")
    }

    async fn generate(&mut self) -> anyhow::Result<wire::Manifests> {
        if !self.spec.init.command.is_empty() {
            self.commands.prepare("init", &self.spec.init).await?;
        }
        let printed = self.commands.run("generate", &self.spec.generate).await?;
        let documents = blocking(move || yaml::stream(&printed).map(|it| Ok(it?.value.to_string())).collect()).await;
        let explain =
            |error: yaml::YamlError| anyhow!("line {} of what `generate` printed: {}", error.line, error.problem);
        let documents: Vec<String> = Result::map_err(documents, explain)?;
        let complaint =
            if documents.is_empty() { self.without_root(&self.commands.complaint()) } else { String::new() };
        Ok(wire::Manifests { documents, complaint })
    }

    async fn matches(&mut self) -> anyhow::Result<wire::Verdict> {
        let matches = match self.spec.discovery() {
            Discovery::None => return Ok(wire::Verdict::default()),
            Discovery::Ask => self.commands.ask("find", &self.spec.find_command()).await?,
            Discovery::Files(rule) => {
                let (root, app) = (self.root.clone(), self.commands.folder.strip_prefix(&self.root)?.to_owned());
                let matcher = self.matcher;
                blocking(move || matcher(&root, &app.to_string_lossy(), &rule)).await?
            }
        };
        Ok(wire::Verdict { matches, has_discovery: true })
    }

    async fn announce(&mut self) -> anyhow::Result<wire::Announcements> {
        let (parameters, mut all) = (&self.spec.parameters, Vec::<Announcement>::new());
        if !parameters.dynamic.command.is_empty() {
            let printed = self.commands.run("parameters.dynamic", &parameters.dynamic).await?;
            all = Announcement::read_all(&printed)
                .context("`parameters.dynamic` must print a JSON array of announcements")?;
        }
        // Of two with one name, the later counts.
        all.extend_from_slice(&parameters.r#static);
        Ok(wire::Announcements { parameters: all.into_iter().map(Into::into).collect() })
    }
}

#[tonic::async_trait]
impl ArgoService for Service {
    async fn generate_manifest(&self, request: Request<Streaming<Part>>) -> Answer<wire::Manifests> {
        self.serve(request, |session| Box::pin(session.generate())).await
    }

    async fn check_plugin_configuration(&self, _: Request<wire::Nothing>) -> Answer<wire::Configuration> {
        let has_discovery = self.spec.discovery() != Discovery::None;
        Ok(Response::new(wire::Configuration { has_discovery, provide_git_creds: self.spec.provide_git_creds }))
    }

    async fn match_repository(&self, request: Request<Streaming<Part>>) -> Answer<wire::Verdict> {
        self.serve(request, |session| Box::pin(session.matches())).await
    }

    async fn get_parameters_announcement(&self, request: Request<Streaming<Part>>) -> Answer<wire::Announcements> {
        self.serve(request, |session| Box::pin(session.announce())).await
    }
}

#[tonic::async_trait]
impl OwnService for Service {
    async fn describe(&self, _: Request<wire::DescribeRequest>) -> Answer<wire::Description> {
        let (spec, find) = (&self.spec, self.spec.find_command());
        let mut words = spec.init.words().chain(spec.generate.words()).chain(find.words());
        Ok(Response::new(wire::Description {
            rule: match spec.discovery() {
                Discovery::Files(FileRule::Name(name)) => Some(Rule::FileName(name)),
                Discovery::Files(FileRule::Glob(glob)) => Some(Rule::Glob(glob)),
                Discovery::None | Discovery::Ask => None,
            },
            reads: spec.reads.clone(),
            lifetime_millis: duration::parse(&spec.lifetime).map_or(0, |it| it.as_millis() as u64),
            uses_revision: words.any(|word| word.contains("ARGOCD_APP_REVISION")),
        }))
    }
}

/// gRPC's form: a number of at most eight digits, and a letter for its unit.
fn timeout(text: &str) -> Option<Duration> {
    let (number, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let units = [
        ("H", 3_600_000_000_000),
        ("M", 60_000_000_000),
        ("S", 1_000_000_000),
        ("m", 1_000_000),
        ("u", 1000),
        ("n", 1),
    ];
    Duration::from_nanos(units.into_iter().find(|(name, _)| *name == unit)?.1).checked_mul(number.parse().ok()?)
}

//! Carries a plan out.

use std::collections::HashSet;
use std::sync::Arc;

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::report::{Outcome, Report, Step};
use super::{Site, WIDTH};
use crate::cluster::{ApiError, Patch, Propagation, Writer};
use crate::drift::compare::Comparison;
use crate::drift::ignore::IgnoreError;
use crate::drift::owners::Owners;
use crate::model::cluster_api;
use crate::model::key::ResourceKey;
use crate::model::live::Live;
use crate::model::options::Options;
use crate::model::services;
use crate::plan::crds::Update;
use crate::plan::desired::{Desired, Wanted};
use crate::plan::guard::may_hold_something;
use crate::plan::resource::{Observed, Resource};
use crate::plan::steps::{Apply, Left, Plan};

/// How often a write that needs an unchanged object is tried against a busy one.
const TRIES: usize = 5;

#[derive(Clone, Copy)]
pub struct Executor<'a> {
    pub site: Site<'a>,
    pub desired: &'a Desired,
    /// The operation's sync options, and beneath them the app's.
    pub options: &'a Options,
    pub propagation: Propagation,
    pub dry_run: bool,
    /// The operation asks for `Force`.
    pub is_forced: bool,
    /// An earlier wave may have set something going that brings a kind.
    pub is_late: bool,
}

#[derive(Debug, thiserror::Error)]
enum StepError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Rules(#[from] IgnoreError),
}

impl Executor<'_> {
    /// An outage ends the run with an error, since it says nothing about the plan. Running it again is safe.
    pub async fn run(&self, plan: Plan, mut report: Report) -> Result<Report, ApiError> {
        let left = |(resource, why): (Resource, _)| Step {
            key: resource.key,
            version: resource.version,
            outcome: Outcome::Left(why),
        };
        report.steps.extend(plan.left.into_iter().map(left));
        let mut wave = None;
        for stage in &plan.applies {
            if wave.replace(stage.wave).is_some_and(|before| before != stage.wave) && is_blocked(&report) {
                return Ok(report);
            }
            let unmade = self.unmade_namespaces(&report);
            let steps: Vec<_> = stage.steps.iter().map(|apply| self.apply(apply, &unmade)).collect();
            report.steps.extend(side_by_side(steps).await?);
        }
        for stage in &plan.deletions {
            // What git dropped may still be serving in place of what failed to arrive.
            if is_blocked(&report) {
                break;
            }
            let steps: Vec<_> = stage.iter().map(|extra| self.delete(extra)).collect();
            report.steps.extend(side_by_side(steps).await?);
        }
        Ok(report)
    }

    pub(super) fn writer(&self) -> Writer<'_> {
        let writer = self.site.cluster.writer_for_app(self.site.limits);
        if self.dry_run { writer.dry_run() } else { writer }
    }

    pub(super) fn writer_of(&self, wanted: &Wanted) -> Writer<'_> {
        let writer = self.site.writer_of(wanted, self.options);
        if self.dry_run { writer.dry_run() } else { writer }
    }

    /// As under Argo CD, the namespace gets no mark, so it is never pruned.
    pub async fn prepare_namespace(&self) -> Result<Report, ApiError> {
        let key = ResourceKey::new("", "Namespace", "", &self.site.placement.namespace);
        if !self.options.is_on("CreateNamespace") || key.name.is_empty() || self.desired.objects.contains_key(&key) {
            return Ok(Report::default());
        }
        let mut body = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": key.name}});
        let prepare = async {
            let Some(metadata) = &self.desired.namespace_metadata else {
                return Ok(self
                    .writer()
                    .create_if_absent(&key, &body)
                    .await?
                    .map(|live| Outcome::Created(self.real(live))));
            };
            let before = self.site.cluster.get(&key, "v1").await?;
            // Our apply would take the place of that app's, and with it remove its mark.
            if let Some(owner) = before
                .as_ref()
                .and_then(|it| self.site.placement.tracking.owner(&it.to_value(), &key).map(str::to_owned))
            {
                return Ok(Some(Outcome::Left(Left::OwnedBy(owner))));
            }
            json_patch::merge(&mut body["metadata"], &json!(metadata));
            let live = self.writer().apply(&key, &body).await?;
            Ok(match before {
                None => Some(Outcome::Created(self.real(live))),
                Some(before) => {
                    (before.resource_version != live.resource_version).then(|| Outcome::Updated(self.real(live)))
                }
            })
        };
        let steps = prepare.await.transpose().map(|outcome| step(&key, "v1", outcome)).transpose()?;
        Ok(Report { steps: steps.into_iter().collect() })
    }

    /// The namespaces that a dry run has only pretended to make.
    fn unmade_namespaces(&self, report: &Report) -> HashSet<String> {
        let pretended = |step: &&Step| step.key.is_namespace() && matches!(step.outcome, Outcome::Created(None));
        report.steps.iter().filter(pretended).map(|step| step.key.name.clone()).collect()
    }

    pub(super) fn real(&self, live: Arc<Live>) -> Option<Arc<Live>> {
        (!self.dry_run).then_some(live)
    }

    async fn apply(&self, apply: &Apply, unmade: &HashSet<String>) -> Result<Step, ApiError> {
        let Wanted { key, manifest, .. } = apply.wanted();
        let outcome = match apply {
            Apply::CreateLater(_) if !self.desired.defines(key) && !self.is_late => {
                Err(ApiError::NoSuchKind(manifest.gvk.to_string()).into())
            }
            Apply::CreateLater(_) if !self.dry_run => Ok(Outcome::AwaitsKind),
            Apply::Create(wanted) if !unmade.contains(&key.namespace) => match self.create(wanted).await {
                Err(StepError::Api(error)) if error.is_taken() => Ok(Outcome::Failed(format!(
                    "{error}; if an object that git has dropped is in its way, \
                     prune that first with `windlass sync --prune --resource`"
                ))),
                outcome => outcome,
            },
            Apply::Create(_) | Apply::CreateLater(_) => Ok(Outcome::Created(None)),
            Apply::Update(..) | Apply::Remake(..) => match self.change(apply).await {
                Err(StepError::Api(error)) if error.is_invalid() => Ok(Outcome::Failed(self.explain(key, &error))),
                outcome => outcome,
            },
        };
        step(key, &manifest.gvk.version, outcome)
    }

    pub(super) fn may_await_kind(&self, wanted: &Wanted) -> bool {
        self.desired.defines(&wanted.key) || wanted.options.or(self.options).is_on("SkipDryRunOnMissingResource")
    }

    /// What the API server says to it.
    pub(super) async fn try_apply(&self, apply: &Apply) -> Result<(), ApiError> {
        match self.change(apply).await {
            Err(StepError::Api(error)) => Err(error),
            _ => Ok(()),
        }
    }

    async fn change(&self, apply: &Apply) -> Result<Outcome, StepError> {
        match apply {
            Apply::Create(wanted) | Apply::CreateLater(wanted) => self.create(wanted).await,
            Apply::Remake(wanted, observed) => Ok(self.remake(wanted, observed).await?),
            Apply::Update(wanted, observed) => match self.update(wanted, observed).await {
                Err(StepError::Api(error)) if error.is_invalid() && self.may_force(wanted, observed) => {
                    Ok(self.remake(wanted, observed).await?)
                }
                outcome => outcome,
            },
        }
    }

    async fn create(&self, wanted: &Wanted) -> Result<Outcome, StepError> {
        let live = self.writer_of(wanted).apply(&wanted.key, &wanted.body(self.site.placement)).await?;
        Ok(Outcome::Created(self.real(live)))
    }

    async fn update(&self, wanted: &Wanted, observed: &Observed) -> Result<Outcome, StepError> {
        let (mut body, object) = (wanted.body(self.site.placement), observed.live.to_value());
        let respect_ignored = wanted.options.or(self.options).is_on("RespectIgnoreDifferences");
        let rules = self.site.rules_for(wanted);
        let comparison = Comparison::new(&wanted.key, &body, &object, rules)?;
        comparison.adapt(&mut body, &object, respect_ignored)?;
        if self.dry_run {
            if wanted.key.is_crd() {
                body = Update { live: &object, wanted: &body }.for_dry_run();
            }
            self.writer_of(wanted).apply(&wanted.key, &body).await?;
            return Ok(Outcome::Updated(None));
        }
        let added = observed.additions.iter().filter(|_| wanted.options.or(self.options).is_on("Replace"));
        let evict: Vec<_> = observed
            .differences
            .iter()
            .chain(added)
            .filter_map(|difference| difference.evict.clone())
            .chain(comparison.in_the_way(&body, &object))
            .collect();
        self.reassign(observed.live.clone(), |live| {
            Owners::of(live, rules.migrates).before_apply(&body, &evict, &comparison.ceded)
        })
        .await?;
        let applied = self.writer_of(wanted).apply(&wanted.key, &body).await?;
        Ok(Outcome::Updated(Some(self.reassign(applied, |live| Owners::of(live, rules.migrates).after_apply()).await?)))
    }

    /// Rewrites who owns which field. That changes no value, so it restarts nothing.
    async fn reassign(
        &self,
        mut live: Arc<Live>,
        entries: impl Fn(&Value) -> Option<Value>,
    ) -> Result<Arc<Live>, ApiError> {
        for tries_left in (0..TRIES).rev() {
            let Some(entries) = entries(&live.to_value()) else { break };
            let operation = json!({"op": "add", "path": "/metadata/managedFields", "value": entries});
            match self.writer().patch(&live, Patch::IfUnchanged(vec![operation])).await {
                Err(error) if error.is_conflict() && tries_left > 0 => {}
                Err(error) if error.is_not_found() => break,
                answer => return answer,
            }
            let Some(fresh) = self.site.cluster.get(&live.key, &live.version).await? else { break };
            live = Arc::new(fresh);
        }
        Ok(live)
    }

    async fn delete(&self, extra: &Observed) -> Result<Step, ApiError> {
        step(&extra.live.key, &extra.live.version, self.delete_if_ours(extra).await.map_err(Into::into))
    }

    /// Each try deletes only the exact state that was checked, so nothing that protects the object can slip in between.
    async fn delete_if_ours(&self, extra: &Observed) -> Result<Outcome, ApiError> {
        let mut live = extra.live.clone();
        let propagation = match self.propagation {
            // In the foreground, Kubernetes would delete its children at once, with no drain and in no order.
            Propagation::Foreground if cluster_api::is_related(&live.key) => Propagation::Background,
            // Its Secret would go before it is unbound.
            Propagation::Foreground if live.key.is(services::GROUP, services::BINDING) => Propagation::Background,
            other => other,
        };
        for tries_left in (0..TRIES).rev() {
            match self.writer().delete(&live, propagation).await {
                Err(error) if error.is_conflict() && tries_left > 0 => {}
                answer => return answer.map(|()| Outcome::Deleted(self.real(live))),
            }
            let Some(fresh) = self.site.cluster.get(&live.key, &live.version).await? else { break };
            live = Arc::new(fresh);
            let now = Observed::new(live.clone(), &live.to_value(), &self.site.placement.tracking);
            if live.uid != extra.live.uid || now.owner != extra.owner {
                return Ok(Outcome::NoLongerOurs);
            } else if now.going {
                break;
            } else if now.options != extra.options || now.keep != extra.keep || may_hold_something(&live.key) {
                return Ok(Outcome::Left(Left::Waiting("another look at an object that has just changed")));
            }
        }
        Ok(Outcome::Deleted(self.real(live)))
    }
}

fn is_blocked(report: &Report) -> bool {
    !report.failures().is_empty() || report.steps.iter().any(|step| matches!(step.outcome, Outcome::AwaitsKind))
}

fn step(key: &ResourceKey, version: &str, outcome: Result<Outcome, StepError>) -> Result<Step, ApiError> {
    let outcome = match outcome {
        Ok(outcome) => outcome,
        Err(StepError::Api(error)) if error.is_outage() => return Err(error),
        Err(StepError::Api(error)) if error.may_pass() => Outcome::Faltered(error.to_string()),
        Err(error) => Outcome::Failed(error.to_string()),
    };
    match &outcome {
        Outcome::Created(Some(_)) => tracing::debug!(object = %key, "created"),
        Outcome::Updated(Some(_)) => tracing::debug!(object = %key, "updated"),
        Outcome::Deleted(Some(_)) => tracing::info!(object = %key, "deleted"),
        _ => {}
    }
    Ok(Step { key: key.clone(), version: version.to_owned(), outcome })
}

/// Lets every step finish, even if one meets an outage: a write that is dropped half way may still land.
async fn side_by_side(steps: Vec<impl Future<Output = Result<Step, ApiError>>>) -> Result<Vec<Step>, ApiError> {
    stream::iter(steps).buffered(WIDTH).collect::<Vec<_>>().await.into_iter().collect()
}

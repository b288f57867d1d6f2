//! Makes hooks, reads how they ended, and clears them away.
//!
//! Each is read from the server and not from a watch, because a stale answer could run one twice.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Site;
use crate::cluster::{ApiError, Patch, Propagation};
use crate::health::HealthCode;
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::{Live, annotation};
use crate::model::names::{HOOK_FINALIZER, RUN};
use crate::plan::guard::is_irreplaceable;
use crate::plan::hooks::{DeletePolicy, HookTask, is_working};
use crate::plan::resource::Observed;
use crate::plan::waves::Readiness;

/// How often a write that needs an unchanged object is tried against a busy one.
const TRIES: usize = 5;

/// An object that has a hook's name.
pub struct Sighted {
    observed: Observed,
    pub is_ours: bool,
    pub stamp: Option<String>,
    pub policy: DeletePolicy,
    pub is_working: bool,
    /// It asks to outlast its app.
    pub is_protected: bool,
}

impl Sighted {
    pub fn outcome(&self) -> Readiness {
        let Observed { health, status_is_behind, going, .. } = &self.observed;
        match health.as_ref().map(|health| (health.status, health.to_string())) {
            Some((_, said)) if *status_is_behind == Some(true) => Readiness::Awaited(said),
            None | Some((HealthCode::Healthy, _)) => Readiness::Ready,
            Some((HealthCode::Degraded | HealthCode::Unknown, said)) => Readiness::Failed(said),
            Some(_) if *going => Readiness::Failed(DELETED.into()),
            Some((_, said)) => Readiness::Awaited(said),
        }
    }
}

const IN_THE_WAY: &str = "an earlier object of its name is in the way; delete that, or if it is a hook, \
    add the delete policy BeforeHookCreation";
const DELETED: &str = "it was deleted before it ended";

impl Site<'_> {
    pub async fn sight(&self, key: &ResourceKey, version: &str) -> Result<Option<Sighted>, ApiError> {
        self.limits.permit_object(key)?;
        match self.cluster.get(key, version).await? {
            Some(live) => self.sighted(Arc::new(live)).await.map(Some),
            None => Ok(None),
        }
    }

    async fn sighted(&self, live: Arc<Live>) -> Result<Sighted, ApiError> {
        let object = live.to_value();
        let observed = Observed::new(live, &object, &self.placement.tracking);
        let mut sighted = Sighted {
            is_ours: observed.is_hook && observed.owner.as_ref() == Some(&self.placement.app),
            stamp: annotation(&object, RUN).map(str::to_owned),
            policy: DeletePolicy::of(&object),
            is_working: is_working(&object) || self.has_a_working_pod(&object, &observed.live).await?,
            is_protected: observed.keep || observed.options.value("Delete").is_some_and(|it| it != "true"),

            observed,
        };
        self.judge(&mut sighted.observed, object).await?;
        Ok(sighted)
    }

    /// A Job counts only its ready Pods, which one that works in an init container is not.
    async fn has_a_working_pod(&self, object: &Value, live: &Live) -> Result<bool, ApiError> {
        if !live.key.is("batch", "Job") || object["status"]["active"].as_u64().unwrap_or(0) == 0 {
            return Ok(false);
        }
        let labels = format!("controller-uid={}", live.uid);
        match self.cluster.list_labelled(&Gvk::new("v1", "Pod"), &live.key.namespace, &labels).await {
            Err(error) if error.is_outage() => Err(error),
            pods => Ok(pods.unwrap_or_default().iter().any(|pod| is_working(&pod.to_value()))),
        }
    }

    /// Takes a hook as far as it can go now. `is_made` says whether this run has made it, and is set when it has.
    pub async fn advance(&self, task: &HookTask, is_made: &mut bool) -> Result<Readiness, ApiError> {
        let (key, version, body) = (&task.wanted.key, &task.wanted.manifest.gvk.version, task.body(self.placement));
        let mut found = self.sight(key, version).await?;
        *is_made |= found.as_ref().is_some_and(|it| it.is_ours && it.stamp.as_ref() == Some(&task.stamp));
        if *is_made {
            return Ok(found.map_or(Readiness::Failed(DELETED.into()), |it| it.outcome()));
        }
        let is_replaced = DeletePolicy::of(&body).before_creation && !is_irreplaceable(key);
        // Helm leaves its hooks unmarked, and how they ended says nothing about this sync.
        if let Some(left) =
            found.as_ref().filter(|it| is_replaced && it.observed.is_hook && it.observed.owner.is_none())
        {
            let mut mark = json!({"metadata": {"resourceVersion": left.observed.live.resource_version}});
            self.placement.tracking.mark(&mut mark, key, &self.placement.app, &self.placement.namespace);
            self.cluster.writer_for_app(self.limits).patch(&left.observed.live, Patch::Merge(mark)).await?;
            found = self.sight(key, version).await?;
        }
        if let Some(earlier) = found.as_ref().filter(|it| it.is_ours) {
            let is_spent = match earlier.outcome() {
                Readiness::Awaited(_) => false,
                ended => earlier.policy.after(ended == Readiness::Ready),
            };
            let goes = is_replaced || (is_spent && !is_irreplaceable(key));
            if goes && earlier.is_working && !earlier.observed.going {
                return Ok(Readiness::Awaited(
                    "that of an earlier sync is still at work; `windlass terminate` deletes it".into(),
                ));
            } else if goes || earlier.observed.going {
                self.clear_hook(key, version, |_| true).await?;
                found = self.sight(key, version).await?;
                if found.is_some() {
                    return Ok(Readiness::Awaited("that of an earlier sync is being deleted".into()));
                }
            }
        }
        let in_the_way = found.as_ref().is_some_and(|it| match it.outcome() {
            Readiness::Failed(_) => true,
            _ => !it.observed.is_hook && ["Job", "Pod"].contains(&&*key.kind),
        });
        match found.map(|it| (it.observed.going, it.observed.owner.filter(|owner| *owner != self.placement.app))) {
            Some((true, _)) => return Ok(Readiness::Awaited("an object of its name is being deleted".into())),
            Some((_, Some(owner))) if !key.is_crd() && !key.is_namespace() => {
                return Ok(Readiness::Failed(format!("it belongs to app {owner}")));
            }
            Some(_) if in_the_way && !is_irreplaceable(key) => return Ok(Readiness::Failed(IN_THE_WAY.into())),
            _ => {}
        }
        let live = self.writer_of(&task.wanted, self.options).apply(key, &body).await?;
        *is_made = true;
        Ok(self.sighted(live).await?.outcome())
    }

    /// Takes our finalizer off a hook, and deletes it if `goes` says so. Returns whether an object of ours is left.
    pub async fn clear_hook(
        &self,
        key: &ResourceKey,
        version: &str,
        goes: impl Fn(&Sighted) -> bool,
    ) -> Result<bool, ApiError> {
        let (writer, mut tries) = (self.cluster.writer_for_app(self.limits), 1..TRIES);
        loop {
            let Some(found) = self.sight(key, version).await?.filter(|it| it.is_ours) else { return Ok(false) };
            let goes = goes(&found) && !is_irreplaceable(key);
            let clear = async {
                let released = writer.remove_finalizer(&found.observed.live, HOOK_FINALIZER).await?;
                let live = released.unwrap_or_else(|| found.observed.live.clone());
                if goes && !live.deleting { writer.delete(&live, Propagation::Background).await } else { Ok(()) }
            };
            match clear.await {
                Err(error) if (error.is_conflict() || error.is_not_found()) && tries.next().is_some() => {}
                answer => return answer.map(|()| !goes && !found.observed.going),
            }
        }
    }
}

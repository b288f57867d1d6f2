//! Keeps the admission policy of an app that asks for one, whatever its sync policy, and reports tampering.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::view::Setting;
use super::{Pass, Stop, now};
use crate::cluster::{ApiError, Found, Patch};
use crate::daemon::claims::{AppClaims, Claim};
use crate::daemon::destination::Destination;
use crate::daemon::policies;
use crate::drift::log::{self, Sighting};
use crate::drift::owners::{Owners, Role};
use crate::model::condition::Condition;
use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;
use crate::model::names::{PROTECT, PROTECT_EXCEPT, PROTECTOR, PROTECTS};
use crate::model::options::Options;
use crate::model::state::{DriftClass, DriftRecord, FieldChange};
use crate::plan::protection::{self, Policy};

/// How long the warning stands.
const REMEMBERED: Duration = Duration::from_secs(3600);

/// Set while an app has a policy.
pub struct Guarded {
    pub destination: Arc<Destination>,
    keys: [ResourceKey; 2],
    /// Who we are there, under the settings that were made then.
    user: Option<(Instant, String)>,
}

impl Guarded {
    /// So that a change to the policy wakes the app.
    pub fn claim(&self, claims: &mut AppClaims) {
        claims.objects.extend(self.keys.iter().map(|key| (key.clone(), Claim::Had)));
        claims.kinds.extend(protection::KINDS.map(protection::gvk));
    }
}

fn digest(object: &Value) -> String {
    let ours =
        json!([object["spec"], object["metadata"]["labels"][PROTECTOR], object["metadata"]["annotations"][PROTECTS]]);
    hex::encode(&Sha256::digest(ours.to_string())[..8])
}

impl Pass<'_> {
    /// It goes by the stored inventory, so it needs no git.
    pub(super) async fn protect(&mut self, setting: &Setting) -> Result<(), Stop> {
        let is_asked = self.app.metadata.annotations.get(PROTECT).is_some_and(|it| it == "true");
        if self.is_observing() || !(is_asked || self.record.protection.is_some()) {
            return Ok(());
        }
        match Box::pin(self.keep_policy(setting, is_asked)).await {
            Err(Stop::Api(error)) if !error.is_outage() => {
                self.must_poll |= !matches!(error, ApiError::NotPermitted(_));
                self.conditions.add(Condition::Sync, format!("cannot keep the admission policy of {PROTECT}: {error}"));
            }
            other => other?,
        }
        self.note_tampering();
        self.write_state().await
    }

    /// So that the policy goes with an app whose deletion began before we drove it.
    pub(super) fn recall_guard(&mut self) {
        let destination = self.daemon.destinations.of(self.name()).filter(|_| self.record.protection.is_some());
        if let Some(destination) = destination.filter(|_| self.memory.guarded.is_none()) {
            let keys = protection::keys(&self.daemon.namespace, self.name());
            self.memory.guarded = Some(Box::new(Guarded { destination, keys, user: None }));
        }
    }

    async fn keep_policy(&mut self, setting: &Setting, is_asked: bool) -> Result<(), Stop> {
        let (destination, home, app) = (&setting.destination, &self.daemon.namespace, self.id.clone());
        if let Some(earlier) = self.memory.guarded.take_if(|it| it.destination.server != destination.server) {
            policies::remove_or_warn(&earlier.destination.cluster, home, &app).await;
            self.record.protection = None;
        }
        let objects = if is_asked { self.protected_objects(setting).await? } else { Vec::new() };
        if objects.is_empty() {
            if self.record.protection.is_some() {
                policies::remove(&destination.cluster, home, &app).await?;
            }
            (self.record.protection, self.memory.guarded) = (None, None);
            return Ok(());
        }
        let keys = protection::keys(home, &app);
        keys.iter().try_for_each(|key| setting.limits.permit_object(key)).map_err(ApiError::from)?;
        // On record before it is made, or an app that opts out after a crash would keep it.
        self.record.protection.get_or_insert_default().written.resize(keys.len(), String::new());
        self.write_state().await?;

        let settings = self.settings.clone();
        let guarded = self.memory.guarded.get_or_insert_with(|| {
            Box::new(Guarded { destination: destination.clone(), keys: keys.clone(), user: None })
        });
        let mut claims = destination.claims.of(&app);
        guarded.claim(&mut claims);
        destination.claim(&app, claims);
        let user = match guarded.user.take().filter(|(made, _)| *made == settings.made) {
            Some((_, user)) => user,
            None => destination.cluster.user().await?,
        };
        guarded.user = Some((settings.made, user.clone()));

        let (config, mut users) = (&settings.config.protection, vec![user]);
        let own = Options::from_annotation(self.app.metadata.annotations.get(PROTECT_EXCEPT).map(String::as_str));
        let account = setting.limits.account().map_err(ApiError::from)?;
        users.extend(config.controllers.iter().map(String::as_str).chain(own.iter()).chain(account).map(str::to_owned));
        let policy = Policy { home, app: &app, objects, users, break_glass_group: &config.break_glass_group };
        for (index, (key, manifest)) in keys.iter().zip(policy.manifests()).enumerate() {
            let kind = destination.cluster.served(&protection::gvk(&key.kind)).await?;
            match destination.store.find(&kind, key).await {
                Found::Present(live) => self.restore(setting, index, key, &manifest, Some(&live)).await?,
                Found::Absent => self.restore(setting, index, key, &manifest, None).await?,
                Found::Pending => {}
                Found::Unknown(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// An object that another app wants, or that the project forbids, is not this app's to lock.
    async fn protected_objects(&self, setting: &Setting) -> Result<Vec<(ResourceKey, String)>, ApiError> {
        let (mut plurals, mut objects) = (HashMap::<Gvk, Option<String>>::new(), Vec::new());
        for (key, version) in self.inventory(setting) {
            let gvk = key.at_version(&version);
            if !plurals.contains_key(&gvk) {
                let kind = setting.destination.cluster.kind_at_any_version(&gvk).await?;
                plurals.insert(gvk.clone(), kind.map(|kind| kind.plural.clone()));
            }
            let is_anothers = setting.destination.claims.heir(self.name(), &key).is_some()
                && !self.memory.verdicts.is_owned_by(&key, self.name());
            if !is_anothers && setting.limits.permit_object(&key).is_ok() {
                objects.extend(plurals[&gvk].clone().map(|plural| (key, plural)));
            }
        }
        Ok(objects)
    }

    async fn restore(
        &mut self,
        setting: &Setting,
        index: usize,
        key: &ResourceKey,
        manifest: &Value,
        live: Option<&Live>,
    ) -> Result<(), Stop> {
        let (object, sent) = (live.map(Live::to_value), digest(manifest));
        let (found, written) =
            (object.as_ref().map(digest), self.record.protection.get_or_insert_default().written[index].clone());
        let (last_sent, last_kept) = written.split_once(':').unwrap_or_default();
        let is_untouched = found.as_deref() == Some(last_kept);
        let kept = if found.as_ref() == Some(&sent) || (is_untouched && last_sent == sent) {
            found.unwrap_or_default()
        } else {
            let is_tampered = !is_untouched && !written.is_empty();
            if let Some(until) = self.memory.pacer.blocked_until(key, Instant::now()).filter(|_| is_tampered) {
                self.come_back_in(until.saturating_duration_since(Instant::now()));
                return Ok(());
            }
            let writer = setting.destination.cluster.writer_for_app(&setting.limits);
            // An apply would leave what others have added, and one added condition turns the policy off.
            if let Some(live) = live {
                writer
                    .patch(
                        live,
                        Patch::Operations(vec![json!({"op": "add", "path": "/spec", "value": manifest["spec"]})]),
                    )
                    .await?;
            }
            let answer = writer.apply(key, manifest).await?;
            if is_tampered {
                self.memory.pacer.attempt([key], Instant::now());
                self.record_tampering(key, object.as_ref());
            }
            digest(&answer.to_value())
        };
        self.record.protection.get_or_insert_default().written[index] = format!("{sent}:{kept}");
        Ok(())
    }

    fn record_tampering(&mut self, key: &ResourceKey, object: Option<&Value>) {
        let owners = object.map(|object| Owners::of(object, false));
        let manager =
            owners.iter().flat_map(|it| it.with_role(Role::Foreign)).max_by_key(|it| it.time).map(|it| it.name.clone());
        let (class, field) = if object.is_some() { (DriftClass::Changed, "spec") } else { (DriftClass::Deleted, "") };
        self.daemon.metrics.drift_found(&self.id, class);
        self.daemon.metrics.policy_restored(&self.id);
        let change = FieldChange { object: key.clone(), field: field.to_owned(), manager, ..Default::default() };
        log::note_healed(&mut self.record.drift, Sighting { change, class, time: None }, now());
    }

    fn note_tampering(&mut self) {
        let keys = protection::keys(&self.daemon.namespace, self.name());
        let is_recent = |it: &&DriftRecord| keys.contains(&it.change.object) && now().0 < it.time.0 + REMEMBERED;
        for DriftRecord { change, class, time, .. } in
            Vec::from_iter(self.record.drift.iter().filter(is_recent).cloned())
        {
            let by = change.manager.map(|name| format!(" by {name}")).unwrap_or_default();
            let what = class.as_str().to_lowercase();
            self.conditions
                .add(Condition::Tampered, format!("{} was {what}{by}, and was restored at {time}", change.object));
            self.come_back_at(time.0 + REMEMBERED);
        }
    }
}

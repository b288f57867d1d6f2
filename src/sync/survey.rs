//! Finds out how each of an app's objects stands. It writes nothing, though it may ask for a dry run.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use futures::{StreamExt, stream};

use super::{Site, WIDTH};
use crate::cluster::{ApiError, Found, Kind, Store};
use crate::config::Additions;
use crate::drift::compare::{Comparison, Explained, Prediction};
use crate::drift::ignore::IgnoreError;

use crate::model::key::{Gvk, ResourceKey};
use crate::model::live::Live;
use crate::plan::desired::{Desired, Wanted};
use crate::plan::resource::{Observed, Resource, Standing};
use crate::plan::steady;

/// The objects that an app has recorded as its own, each with its API version.
pub type Inventory = BTreeMap<ResourceKey, String>;

/// What the cluster said about each kind: served, not served, or no answer.
pub type Kinds = HashMap<Gvk, Result<Option<Arc<Kind>>, ApiError>>;

/// What is remembered between surveys, so that an unchanged object costs no comparison. Losing it costs dry runs.
#[derive(Default)]
pub struct Verdicts {
    /// Sorted by key.
    all: Vec<(ResourceKey, Verdict)>,
    /// The UIDs that we have deleted.
    deleted: HashSet<String>,
}

#[derive(Default)]
struct Verdict {
    /// Stands for the manifest and the settings that the rest is about.
    stamp: u64,
    explained: Explained,
    /// The server's answer to our apply.
    applied: Option<Arc<Live>>,
    observed: Option<Arc<Observed>>,
    /// It was compared with its own random values, and not with new ones.
    was_steadied: bool,
    matched: bool,
}

impl Verdicts {
    /// Whether the object once matched its present manifest, so that any difference arose in the cluster.
    pub fn has_matched(&self, key: &ResourceKey) -> bool {
        self.place(key).is_ok_and(|index| self.all[index].1.matched)
    }

    pub fn is_owned_by(&self, key: &ResourceKey, app: &str) -> bool {
        let observed = self.place(key).ok().and_then(|index| self.all[index].1.observed.as_ref());
        observed.is_some_and(|it| it.owner.as_deref() == Some(app))
    }

    pub fn note_applied(&mut self, live: Arc<Live>) {
        let place = self.place(&live.key);
        let new = |index| {
            self.all.insert(index, (live.key.clone(), Verdict::default()));
            index
        };
        let index = place.unwrap_or_else(new);
        let verdict = &mut self.all[index].1;
        verdict.observed = None;
        verdict.applied = Some(live);
    }

    fn place(&self, key: &ResourceKey) -> Result<usize, usize> {
        self.all.binary_search_by(|(known, _)| known.cmp(key))
    }

    pub fn note_deleted(&mut self, live: &Live) {
        self.deleted.insert(live.uid.clone());
    }

    /// Has every object compared afresh.
    pub fn doubt_all(&mut self) {
        for (_, verdict) in &mut self.all {
            *verdict = Verdict { stamp: verdict.stamp, matched: verdict.matched, ..Verdict::default() };
        }
    }
}

pub struct Survey<'a> {
    pub site: Site<'a>,
    pub store: &'a Store,
    pub additions: Additions,
    /// Changes with anything that a comparison depends on, apart from the two objects.
    pub stamp: u64,
    /// The app has matched its present manifests.
    pub is_synced: bool,
    /// Whether this other app wants this object.
    pub is_wanted_by: &'a (dyn Fn(&str, &ResourceKey) -> bool + Sync),
}

/// Why there is no answer yet.
pub enum Unfinished {
    /// A kind is being listed. The store's observer hears when that ends.
    Listing,
    Outage(ApiError),
}

/// An object to look at. One with no manifest comes from the inventory.
pub struct Subject<'a> {
    pub key: &'a ResourceKey,
    pub wanted: Option<&'a Wanted>,
    pub gvk: Gvk,
    pub kind: Result<Option<Arc<Kind>>, ApiError>,
}

impl Site<'_> {
    pub async fn look_up_kinds(&self, kinds: HashSet<Gvk>) -> Result<Kinds, ApiError> {
        let mut found = Kinds::new();
        for gvk in kinds {
            let kind = unless_outage(self.cluster.kind(&gvk).await)?;
            found.insert(gvk, kind);
        }
        Ok(found)
    }

    /// All that git wants, and all else in the inventory that we still look after.
    pub async fn subjects<'a>(
        &self,
        desired: &'a Desired,
        inventory: &'a Inventory,
        kinds: &Kinds,
    ) -> Result<Vec<Subject<'a>>, ApiError> {
        let mut subjects = Vec::new();
        for (key, wanted) in &desired.objects {
            let gvk = wanted.manifest.gvk.clone();
            subjects.push(Subject {
                key,
                wanted: Some(wanted),
                kind: kinds.get(&gvk).cloned().unwrap_or(Ok(None)),
                gvk,
            });
        }
        let (passed_over, mut former): (HashSet<_>, _) = (desired.passed_over.iter().collect(), Kinds::new());
        for (key, version) in inventory {
            let excluded = self.rules.argo.excludes(&key.group, &key.kind, &self.placement.cluster.server);
            if desired.objects.contains_key(key) || passed_over.contains(key) || excluded {
                continue;
            }
            let gvk = key.at_version(version);
            if !former.contains_key(&gvk) {
                former.insert(gvk.clone(), unless_outage(self.cluster.kind_at_any_version(&gvk).await)?);
            }
            subjects.push(Subject { key, wanted: None, kind: former[&gvk].clone(), gvk });
        }
        Ok(subjects)
    }
}

fn unless_outage<T>(answer: Result<T, ApiError>) -> Result<Result<T, ApiError>, ApiError> {
    match answer {
        Err(error) if error.is_outage() => Err(error),
        other => Ok(other),
    }
}

impl Survey<'_> {
    /// The store's observer must already want every subject.
    pub async fn run(&self, subjects: &[Subject<'_>], verdicts: &mut Verdicts) -> Result<Vec<Resource>, Unfinished> {
        let Verdicts { all, deleted } = verdicts;
        let mut earlier: HashMap<_, _> =
            std::mem::replace(all, Vec::with_capacity(subjects.len())).into_iter().collect();
        let was_deleted = &*deleted;
        let looks: Vec<_> =
            subjects.iter().map(|subject| self.look(subject, earlier.remove(subject.key), was_deleted)).collect();
        let answers: Vec<_> = stream::iter(looks).buffered(WIDTH).collect().await;
        let (mut resources, mut unfinished) = (Vec::new(), None);
        for (subject, (standing, verdict)) in subjects.iter().zip(answers) {
            all.push((subject.key.clone(), verdict));
            match standing {
                Ok(Some(standing)) => {
                    let served =
                        subject.kind.as_ref().ok().and_then(Option::as_ref).map_or(&subject.gvk, |kind| &kind.gvk);
                    resources.push(Resource { key: subject.key.clone(), version: served.version.clone(), standing });
                }
                Ok(None) => {}
                Err(why) => unfinished = Some(why),
            }
        }
        all.sort_by(|(a, _), (b, _)| a.cmp(b));
        if let Some(why) = unfinished {
            return Err(why);
        }
        if !deleted.is_empty() {
            let left: HashSet<_> = resources.iter().filter_map(Resource::observed).map(|it| &it.live.uid).collect();
            deleted.retain(|uid| left.contains(uid));
        }
        let drawn =
            |resource: &Resource| subjects.iter().find(|it| *it.key == resource.key)?.wanted.map(|it| &it.manifest);
        steady::share_kept_values(&mut resources, drawn);
        resources.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(resources)
    }

    /// The standing is `None` for an object that is no longer this app's concern.
    async fn look(
        &self,
        subject: &Subject<'_>,
        earlier: Option<Verdict>,
        deleted: &HashSet<String>,
    ) -> (Result<Option<Standing>, Unfinished>, Verdict) {
        let mut hasher = DefaultHasher::new();
        (self.stamp, subject.wanted.map(|wanted| wanted.manifest.steady_json())).hash(&mut hasher);
        let stamp = hasher.finish();
        let mut verdict =
            earlier.filter(|verdict| verdict.stamp == stamp).unwrap_or(Verdict { stamp, ..Verdict::default() });
        (self.standing(subject, &mut verdict, deleted).await, verdict)
    }

    async fn standing(
        &self,
        subject: &Subject<'_>,
        verdict: &mut Verdict,
        deleted: &HashSet<String>,
    ) -> Result<Option<Standing>, Unfinished> {
        let wanted = subject.wanted.cloned();
        let unknown =
            |reason, may_pass| Ok(Some(Standing::Unknown { wanted: subject.wanted.cloned(), reason, may_pass }));
        // A report of differences would show what the project may not read.
        if let (Some(_), Err(refusal)) = (&wanted, self.site.limits.permit_object(subject.key)) {
            return unknown(refusal.to_string(), false);
        }
        let found = match &subject.kind {
            Ok(Some(kind)) => self.store.find(kind, subject.key).await,
            Ok(None) => return Ok(wanted.map(Standing::Unserved)),
            Err(error) => Found::Unknown(error.clone()),
        };
        let live = match found {
            Found::Present(live) => live,
            Found::Absent => return Ok(wanted.map(Standing::Missing)),
            Found::Pending => return Err(Unfinished::Listing),
            Found::Unknown(error) if error.is_outage() => return Err(Unfinished::Outage(error)),
            Found::Unknown(error) => return unknown(format!("cannot read {}: {error}", subject.gvk), error.may_pass()),
        };
        let random = wanted.as_ref().filter(|wanted| wanted.manifest.is_random());
        let steadied = random.and_then(|wanted| wanted.steadied(&live.to_value(), self.is_synced));
        if std::mem::replace(&mut verdict.was_steadied, steadied.is_some()) != steadied.is_some() {
            verdict.observed = None;
        }
        let wanted = steadied.or(wanted);
        let remembered = verdict.observed.clone().filter(|known| {
            Arc::ptr_eq(&known.live, &live) && known.health_expires.is_none_or(|end| jiff::Timestamp::now() < end)
        });
        let mut observed = match remembered {
            Some(observed) => observed,
            None => match self.observe(wanted.as_ref(), live, verdict).await? {
                Ok(observed) => observed,
                Err(error) => return unknown(error.to_string(), false),
            },
        };
        if deleted.contains(&observed.live.uid) {
            Arc::make_mut(&mut observed).going = true;
        }
        Ok(Standing::of(&self.site.placement.app, wanted, observed, self.is_wanted_by))
    }

    async fn observe(
        &self,
        wanted: Option<&Wanted>,
        live: Arc<Live>,
        verdict: &mut Verdict,
    ) -> Result<Result<Arc<Observed>, IgnoreError>, Unfinished> {
        let object = live.to_value();
        let mut observed = Observed::new(live, &object, &self.site.placement.tracking);
        self.site.judge(&mut observed, object).await.map_err(Unfinished::Outage)?;
        let mut lasting = true;
        if let Some(wanted) = wanted {
            match self.compare(wanted, &mut observed, verdict).await {
                Ok(refused) => lasting = !refused,
                Err(Trouble::Rules(error)) => return Ok(Err(error)),
                Err(Trouble::Outage(error)) => return Err(Unfinished::Outage(error)),
            }
        }
        let observed = Arc::new(observed);
        verdict.observed = lasting.then(|| observed.clone());
        Ok(Ok(observed))
    }

    /// Fills in the differences. Returns whether the server refused the dry run, which it may not do next time.
    async fn compare(&self, wanted: &Wanted, observed: &mut Observed, verdict: &mut Verdict) -> Result<bool, Trouble> {
        let (Site { cluster, placement, .. }, rules) = (self.site, self.site.rules_for(wanted));
        let (key, mut body, object) = (&wanted.key, wanted.body(placement), observed.live.to_value());
        steady::excuse_missing_stamp(&mut body, &object);
        let comparison = Comparison::new(key, &body, &object, rules)?;
        if let Some(applied) = verdict.applied.take().filter(|_| comparison.is_in_doubt(&verdict.explained)) {
            verdict.explained = Comparison::new(key, &body, &applied.to_value(), rules)?.all_explained();
        }
        let mut prediction = Prediction::NotAsked;
        if comparison.is_in_doubt(&verdict.explained) && !cluster.gate.is_observing() {
            comparison.adapt(&mut body, &object, true)?;
            prediction = match self.site.writer_of(wanted, self.site.options).dry_run().apply(key, &body).await {
                Ok(predicted) => Prediction::Known(predicted.to_value()),
                Err(error) if error.is_outage() => return Err(Trouble::Outage(error)),
                Err(ApiError::Refused { code: 500.., .. }) => {
                    observed.in_doubt = true;
                    Prediction::NotAsked
                }
                Err(_) => Prediction::Refused,
            };
        }
        let refused = observed.in_doubt || matches!(prediction, Prediction::Refused);
        observed.differences = comparison.differences(prediction, &mut verdict.explained)?;
        let is_ours = observed.owner.as_ref() == Some(&placement.app);
        verdict.matched |= observed.differences.is_empty();
        observed.needs_adoption = !is_ours || comparison.owners.lacks_last_manifest();
        if is_ours {
            observed.additions = comparison.additions(&observed.differences);
        }
        if self.additions == Additions::OutOfSync {
            observed.differences.append(&mut observed.additions);
        }
        Ok(refused)
    }
}

enum Trouble {
    Rules(IgnoreError),
    Outage(ApiError),
}

impl From<IgnoreError> for Trouble {
    fn from(error: IgnoreError) -> Self {
        Self::Rules(error)
    }
}

//! Settles through Leases who leads and who drives which app, and sets the gate to match.
//!
//! The holder of the Lease `windlass` leads, and claims every app unless it says that it shares. Each active replica
//! has a Lease of its own, with the circle that it goes by. Such a claim stands until that Lease is deleted, which
//! anyone may do once it has run out, but only unchanged: so a replica that is merely slow keeps its apps or finds out.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::lease::{self, Lease, Leases, MARGIN, Sighting};
use super::share::{Circle, Claim};
use super::{ApiError, Share};
use crate::config::Replicas;
use crate::model::live::annotation;

pub(super) const LEADER: &str = "windlass";
/// Before the cache folder's id, in the name of an active replica's Lease.
pub(super) const MEMBER_PREFIX: &str = "windlass-replica-";
pub(super) const MEMBER_LABEL: &str = "windlass.dev/replica";
pub(super) const CIRCLE: &str = "windlass.dev/circle";
/// On the leader's Lease: the holder, if it is one that shares. A release that knows nothing of this leaves it there.
const SHARED_BY: &str = "windlass.dev/shared-by";
const PATIENCE: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Tenure {
    Held,
    HeldBy(String),
}

pub struct Election {
    leases: Leases,
    replicas: Replicas,
    leader: Lease,
    /// Ours, once we are active.
    member: Option<Member>,
    /// The other active replicas' Leases, by name.
    peers: HashMap<String, Sighting>,
}

struct Member {
    lease: Lease,
    /// What our Lease is to say.
    circle: Circle,
    /// One that takes apps from us, with when we stopped writing for those.
    next: Option<(Circle, Instant)>,
}

impl Election {
    pub fn new(leases: &Leases, replicas: Replicas) -> Self {
        let leader = Lease::new(leases, LEADER.to_owned());
        Self { leases: leases.clone(), replicas, leader, member: None, peers: HashMap::new() }
    }

    /// Offers to drive a share, which a replica does only once it can.
    pub fn join(&mut self) {
        if self.replicas == Replicas::Active && self.member.is_none() {
            let lease = Lease::new(&self.leases, format!("{MEMBER_PREFIX}{}", self.leases.folder_id));
            self.member = Some(Member { lease, circle: Circle::default(), next: None });
        }
    }

    /// Says who leads, and when to call again.
    pub async fn step(&mut self) -> (Result<Tenure, ApiError>, Duration) {
        let outcome = tokio::time::timeout(PATIENCE, self.settle()).await;
        let outcome = outcome.unwrap_or_else(|_| Err(self.leases.cluster.api.gave_up_after(PATIENCE)));
        let expiries = self.peers.values().chain(&self.leader.seen).map(Sighting::time_left);
        let pause = match &outcome {
            Err(error) if error.is_conflict() => LOOK_EVERY / 10,
            _ => expiries.filter(|left| !left.is_zero()).fold(LOOK_EVERY, Duration::min),
        };
        (outcome, pause)
    }

    /// Closes the gate, and lets the others take over at once.
    pub async fn leave(mut self) -> Result<(), ApiError> {
        let gate = &self.leases.cluster.gate;
        gate.set_lead(None, false);
        gate.set_share(Share::default(), None, false);
        if let Some(member) = &mut self.member
            && let Some(lease) = member.lease.let_go().await?
        {
            self.leases.remove(&lease).await?;
        }
        let Some(mut lease) = self.leader.let_go().await? else { return Ok(()) };
        lease["spec"]["holderIdentity"] = "".into();
        self.leases.put(&lease).await.map(drop)
    }

    async fn settle(&mut self) -> Result<Tenure, ApiError> {
        let gate = self.leases.cluster.gate.clone();
        let shared_by = (self.replicas == Replicas::Active).then_some(&self.leases.identity);
        let held = self.leader.hold(&json!({"annotations": {SHARED_BY: shared_by}})).await;
        let is_renewal = std::mem::replace(&mut self.leader.is_unbroken, self.leader.until.is_some());
        gate.set_lead(self.leader.until, is_renewal);
        match (self.replicas, self.leader.until) {
            (Replicas::Active, _) => self.take_share().await?,
            (Replicas::Standby, None) => gate.set_share(Share::default(), None, false),
            (Replicas::Standby, until) => {
                // Active replicas give way to us, and none begins to claim while we lead.
                if !is_renewal {
                    gate.set_share(Share::default(), None, false);
                }
                if !gate.deal().share.is_whole() {
                    self.count_peers().await?;
                }
                gate.set_share(Share::new(vec![Claim::All], self.claims_of_peers()), until, true);
            }
        }
        held?;
        Ok(if self.leader.until.is_some() { Tenure::Held } else { Tenure::HeldBy(self.leader.holder().to_owned()) })
    }

    /// Publishes our claim, then reads the others', and goes round again if that calls for a new one.
    async fn take_share(&mut self) -> Result<(), ApiError> {
        let (gate, id) = (self.leases.cluster.gate.clone(), self.leases.folder_id.clone());
        while let Some(member) = &mut self.member {
            let labels = json!({MEMBER_LABEL: "true"});
            member.lease.hold(&json!({"labels": labels, "annotations": {CIRCLE: member.circle.to_string()}})).await?;
            let published = self.count_peers().await?;
            let is_barred = self.is_led_alone(published.is_some()).await?;
            let mut others = self.claims_of_peers();
            let ids = self.peers.keys().filter_map(|name| name.strip_prefix(MEMBER_PREFIX)).chain([id.as_str()]);
            let wanted = Circle::new(ids.filter(|_| !is_barred).map(str::to_owned));
            let Some(member) = &mut self.member else { break };
            if published.as_ref() != Some(&member.circle) {
                // Someone has deleted or changed our Lease.
                member.lease.doubt();
                others.push(Claim::All);
            }
            let own = [&member.circle, &wanted].map(|it| Claim::Among { member: id.clone(), circle: it.clone() });
            let is_renewal = std::mem::replace(&mut member.lease.is_unbroken, true);
            gate.set_share(Share::new(own.into(), others), member.lease.until, is_renewal);

            let earlier = member.next.take().filter(|(next, _)| *next == wanted);
            let since = earlier.map_or_else(Instant::now, |(_, since)| since);
            if wanted == member.circle {
                break;
            } else if !wanted.takes_nothing_from(&member.circle) && since.elapsed() < MARGIN {
                member.next = Some((wanted, since));
                break;
            }
            member.circle = wanted;
            member.lease.doubt();
        }
        Ok(())
    }

    /// Whether a leader claims every app. Before a claim of ours takes effect, that has to be read after it.
    async fn is_led_alone(&mut self, has_published: bool) -> Result<bool, ApiError> {
        let is_alone = |lease: &Value| {
            let holder = lease::holder(lease);
            !holder.is_empty() && annotation(lease, SHARED_BY) != Some(holder)
        };
        let gate = &self.leases.cluster.gate;
        if has_published && (gate.is_lapsed() || !gate.deal().share.is_settled()) {
            return Ok(self.leases.get(LEADER).await?.is_some_and(|lease| is_alone(&lease)));
        }
        Ok(self.leader.seen.as_ref().is_some_and(|seen| is_alone(&seen.lease)))
    }

    /// Clears away the Leases that have run out. Returns the circle that ours has, if there is one.
    async fn count_peers(&mut self) -> Result<Option<Circle>, ApiError> {
        let (mut peers, mut own) = (Vec::new(), None);
        for lease in self.leases.labelled(MEMBER_LABEL).await? {
            let name = lease::name(&lease).to_owned();
            if lease::holder(&lease) == self.leases.identity {
                own = annotation(&lease, CIRCLE).and_then(Circle::parse);
            } else {
                let earlier = self.peers.remove(&name);
                peers.push((name, Sighting::new(lease, earlier)));
            }
        }
        self.peers = HashMap::from_iter(peers);
        let expired = self.peers.iter().filter(|(_, seen)| seen.time_left().is_zero());
        for (name, lease) in Vec::from_iter(expired.map(|(name, seen)| (name.clone(), seen.lease.clone()))) {
            self.leases.remove(&lease).await?;
            self.peers.remove(&name);
            tracing::warn!(lease = name, "a replica has stopped renewing its lease, so its apps move");
        }
        Ok(own)
    }

    /// A Lease that we cannot read may claim anything.
    fn claims_of_peers(&self) -> Vec<Claim> {
        let mut peers = Vec::from_iter(&self.peers);
        peers.sort_by_key(|(name, _)| *name);
        let claim = |(name, seen): (&String, &Sighting)| {
            let member =
                name.strip_prefix(MEMBER_PREFIX).filter(|id| *id != self.leases.folder_id || self.member.is_none());
            let circle = annotation(&seen.lease, CIRCLE).and_then(Circle::parse);
            member.zip(circle).map_or(Claim::All, |(member, circle)| Claim::Among { member: member.into(), circle })
        };
        peers.into_iter().map(claim).collect()
    }
}

//! Follows which apps are this replica's, and what the other replicas' apps claim.

use std::sync::Arc;

use tokio::sync::broadcast::Receiver;

use super::queue::Priority;
use super::{Change, Daemon};
use crate::cluster::Deal;
use crate::model::live::Live;

pub struct Roles {
    daemon: Arc<Daemon>,
    /// The latest that every app has been readied for.
    deal: Deal,
    changes: Receiver<Change>,
}

impl Roles {
    pub fn new(daemon: Arc<Daemon>) -> Self {
        Self { deal: daemon.cluster.gate.deal(), changes: daemon.home.changes.listen(), daemon }
    }

    /// The one that a pass which begins now is under.
    pub fn deal(&mut self) -> &Deal {
        let deal = self.daemon.cluster.gate.deal();
        if !deal.is(&self.deal) {
            self.take(deal);
        }
        &self.deal
    }

    /// Acts on one piece of news. Cancelling it loses nothing.
    pub async fn follow(&mut self) {
        tokio::select! {
            biased;
            deal = self.daemon.cluster.gate.next_deal(&self.deal) => self.take(deal),
            // Not through the queue, where this could wait behind a pass that needs it.
            change = self.changes.recv(), if !self.deal.share.is_whole() => match change {
                Ok(Change::App(app)) => self.daemon.home.apps.named(&app).iter().for_each(|live| self.hear(&app, live)),
                Ok(Change::Set(_)) => {}
                Err(_) => self.each_app(|app, live| self.hear(app, live)),
            },
        }
    }

    fn hear(&self, app: &str, live: &Live) {
        let is_firsthand = || self.daemon.destinations.of(app).is_some_and(|it| it.claims.is_firsthand(app));
        if !self.deal.share.covers(app) && !is_firsthand() {
            self.daemon.claim_afresh(live);
        }
    }

    fn take(&mut self, deal: Deal) {
        let (daemon, before) = (&self.daemon, std::mem::replace(&mut self.deal, deal));
        let (share, is_unbroken, mut count) = (&self.deal.share, self.deal.continues(&before), 0);
        self.each_app(|app, live| {
            let (was, is) = (before.share.covers(app), share.covers(app));
            if is && !(was && is_unbroken) {
                daemon.claim_afresh(live);
                daemon.fleet.distrust_git(app);
            } else if was && !is {
                daemon.queue.wake(app, Priority::Work);
            }
            count += usize::from(is);
        });
        if share.is_settled() {
            tracing::info!(replicas = share.replicas(), apps = count, "driving its share of the apps");
        }
    }

    fn each_app(&self, mut take: impl FnMut(&str, &Live)) {
        let apps = &self.daemon.home.apps;
        apps.all().iter().for_each(|live| take(&apps.id(&live.key), live));
    }
}

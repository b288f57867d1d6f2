//! Whether this process may write at all, and for which apps.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::watch;

use super::{ApiError, Share};

#[derive(Clone)]
pub enum Gate {
    /// A person's command, under their own credentials.
    Open,
    Observing,
    /// Open until the moment at which another replica could take over.
    Leased(watch::Sender<Rights>),
}

/// By both clocks, because the monotonic one stands still while a machine is suspended.
#[derive(Debug, Clone, Copy)]
pub(super) struct Deadline(Instant, SystemTime);

impl Deadline {
    pub fn after(time: Duration) -> Self {
        Self(Instant::now() + time, SystemTime::now() + time)
    }

    pub fn is_ahead(self) -> bool {
        Instant::now() < self.0 && SystemTime::now() < self.1
    }
}

/// What the Leases allow this replica.
#[derive(Clone, Default)]
pub struct Rights {
    leads_until: Option<Deadline>,
    /// Counts the times that we have become the leader.
    term: u64,
    drives_until: Option<Deadline>,
    deal: Deal,
}

/// One division of the apps.
#[derive(Debug, Clone, Default)]
pub struct Deal {
    number: u64,
    pub share: Arc<Share>,
    /// Another replica may have driven any app since the deal before.
    is_after_break: bool,
}

impl Deal {
    pub fn is(&self, other: &Self) -> bool {
        self.number == other.number
    }

    /// Whether an app that is in both has been ours all along.
    pub fn continues(&self, earlier: &Self) -> bool {
        self.number == earlier.number + 1 && !self.is_after_break
    }
}

impl Rights {
    fn leads(&self) -> bool {
        self.leads_until.is_some_and(Deadline::is_ahead)
    }

    /// Our Lease has run out, and we have yet to learn what has become of it.
    fn is_lapsed(&self) -> bool {
        !self.deal.share.is_empty() && !self.drives_until.is_some_and(Deadline::is_ahead)
    }
}

/// On whose behalf a task writes. It is bound to one term or deal: what it decided before a break, such as a freeze,
/// may be out of date even if the rights have come back.
#[derive(Clone)]
enum Duty {
    Lead(OnceLock<u64>),
    Drive(Arc<str>, OnceLock<u64>),
    Look,
}

tokio::task_local! {
    static DUTY: Duty;
}

/// The writes in `work` are on this app's behalf, so they go through only while the app is ours. Any other write needs
/// the leader's lease.
pub fn driving<F: Future>(app: &str, work: F) -> impl Future<Output = F::Output> + use<F> {
    DUTY.scope(Duty::Drive(app.into(), OnceLock::new()), work)
}

/// As [`driving`], but only under this deal. For an app that is not in it, `work` can make dry runs and nothing else.
pub fn under<F: Future>(deal: &Deal, app: &str, work: F) -> impl Future<Output = F::Output> + use<F> {
    DUTY.scope(if deal.share.covers(app) { Duty::Drive(app.into(), deal.number.into()) } else { Duty::Look }, work)
}

/// The writes in `work` go through only in this term as leader. With none, no write does.
pub fn leading<F: Future>(term: Option<u64>, work: F) -> impl Future<Output = F::Output> + use<F> {
    DUTY.scope(term.map_or(Duty::Look, |term| Duty::Lead(term.into())), work)
}

/// For work that the present task hands to another.
pub fn on_same_duty<F: Future>(work: F) -> impl Future<Output = F::Output> + use<F> {
    DUTY.scope(DUTY.try_with(Duty::clone).unwrap_or(Duty::Lead(OnceLock::new())), work)
}

impl Gate {
    pub fn leased() -> Self {
        Self::Leased(watch::Sender::default())
    }

    pub fn check(&self) -> Result<(), ApiError> {
        let rights = match self {
            Self::Open => return Ok(()),
            Self::Observing => return Err(ApiError::Observing),
            Self::Leased(rights) => rights.borrow(),
        };
        let is_same = |bound: &OnceLock<u64>, now: u64| *bound.get_or_init(|| now) == now;
        let permits = |duty: &Duty| match duty {
            Duty::Lead(term) => rights.leads() && is_same(term, rights.term),
            Duty::Drive(app, deal) => {
                !rights.is_lapsed() && is_same(deal, rights.deal.number) && rights.deal.share.covers(app)
            }
            Duty::Look => false,
        };
        DUTY.try_with(permits).unwrap_or_else(|_| rights.leads()).then_some(()).ok_or(ApiError::NoLease)
    }

    /// A look at another replica's app has to settle the same doubts as that one does.
    pub(super) fn check_dry_run(&self) -> Result<(), ApiError> {
        match self.check() {
            Err(ApiError::NoLease) if DUTY.try_with(|duty| matches!(duty, Duty::Look)).unwrap_or(false) => Ok(()),
            verdict => verdict,
        }
    }

    pub fn is_observing(&self) -> bool {
        matches!(self, Self::Observing)
    }

    /// `None` while another replica leads, or could. With no Lease to wait for, there is one endless term.
    pub fn term(&self) -> Option<u64> {
        match self {
            Self::Leased(rights) => Some(rights.borrow()).filter(|it| it.leads()).map(|it| it.term),
            _ => Some(0),
        }
    }

    pub fn is_leader(&self) -> bool {
        matches!(self, Self::Leased(rights) if rights.borrow().leads())
    }

    /// Waits for a term as leader other than `known`.
    pub async fn next_term(&self, known: Option<u64>) -> u64 {
        self.when(|| self.term().filter(|term| Some(*term) != known)).await
    }

    pub async fn end_of_term(&self, term: u64) {
        self.when(|| (self.term() != Some(term)).then_some(())).await
    }

    pub fn deal(&self) -> Deal {
        match self {
            Self::Leased(rights) => rights.borrow().deal.clone(),
            _ => Deal { share: Share::whole().into(), ..Deal::default() },
        }
    }

    pub async fn next_deal(&self, known: &Deal) -> Deal {
        self.when(|| Some(self.deal()).filter(|deal| !deal.is(known))).await
    }

    pub fn is_lapsed(&self) -> bool {
        matches!(self, Self::Leased(rights) if rights.borrow().is_lapsed())
    }

    pub async fn not_lapsed(&self) {
        self.when(|| (!self.is_lapsed()).then_some(())).await
    }

    async fn when<T>(&self, probe: impl Fn() -> Option<T>) -> T {
        let mut rights = if let Self::Leased(rights) = self { Some(rights.subscribe()) } else { None };
        loop {
            match (probe(), &mut rights) {
                (Some(found), _) => return found,
                (None, Some(rights)) => _ = rights.changed().await,
                (None, None) => std::future::pending().await,
            }
        }
    }

    /// `is_renewal` says that nobody has had the Lease in between.
    pub(super) fn set_lead(&self, until: Option<Deadline>, is_renewal: bool) {
        self.change(|rights| {
            rights.term += u64::from(until.is_some() && !(is_renewal && rights.leads()));
            rights.leads_until = until;
        });
    }

    pub(super) fn set_share(&self, share: Share, until: Option<Deadline>, is_renewal: bool) {
        self.change(|rights| {
            if rights.is_lapsed() && until.is_some_and(|until| !until.is_ahead()) {
                return;
            }
            let is_after_break = !rights.deal.share.is_empty() && (rights.is_lapsed() || !is_renewal);
            if is_after_break || *rights.deal.share != share {
                rights.deal = Deal { number: rights.deal.number + 1, share: share.into(), is_after_break };
            }
            rights.drives_until = until;
        });
    }

    fn change(&self, change: impl FnOnce(&mut Rights)) {
        if let Self::Leased(rights) = self {
            rights.send_modify(change);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grant(gate: &Gate, seconds: u64) {
        let until = Some(Deadline::after(Duration::from_secs(seconds)));
        gate.set_lead(until, true);
        gate.set_share(Share::whole(), until, true);
    }

    #[tokio::test]
    async fn work_from_before_a_lapse_stays_barred_when_the_lease_comes_back() {
        let gate = Gate::leased();
        let outlast = async |lapses: bool| {
            assert!(gate.check().is_ok());
            grant(&gate, if lapses { 0 } else { 600 });
            assert_eq!(gate.check().is_ok(), !lapses);
            grant(&gate, 600);
            (gate.check().is_ok(), tokio::spawn(on_same_duty(check(gate.clone()))).await.unwrap())
        };
        grant(&gate, 600);
        for lapses in [false, true] {
            let deal = gate.deal();
            assert_eq!(under(&deal, "shop", outlast(lapses)).await, (!lapses, !lapses));
            assert_eq!((gate.deal().is(&deal), gate.deal().continues(&deal)), (!lapses, false));
            assert_eq!(leading(gate.term(), outlast(lapses)).await, (!lapses, !lapses));
        }
    }

    async fn check(gate: Gate) -> bool {
        gate.check().is_ok()
    }

    #[tokio::test]
    async fn a_leader_writes_nothing_for_an_app_that_is_not_its_own() {
        let gate = Gate::leased();
        gate.set_lead(Some(Deadline::after(Duration::from_secs(600))), false);
        let both = async { (gate.check().is_ok(), gate.check_dry_run().is_ok()) };
        assert_eq!((gate.check().is_ok(), under(&gate.deal(), "shop", both).await), (true, (false, true)));
    }

    #[test]
    fn a_deadline_passes_by_either_clock() {
        let Deadline(monotonic, wall) = Deadline::after(Duration::from_secs(600));
        assert!(Deadline(monotonic, wall).is_ahead());
        assert!(!Deadline(monotonic, SystemTime::now()).is_ahead() && !Deadline(Instant::now(), wall).is_ahead());
    }
}

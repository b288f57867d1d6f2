//! Kubernetes tokens: what the API server said of each, remembered briefly.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::StatusCode;
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use super::refusal::Refusal;
use crate::cluster::{ApiError, Asked, Cluster, User};

/// How long an answer holds, and so how late a withdrawn token or right is noticed.
const FRESH: Duration = Duration::from_secs(10);
const MAX_TOKEN_BYTES: usize = 16 << 10;
const MAX_HOLDERS: usize = 512;
const MAX_ANSWERS: usize = 4096;
/// Tokens that we do not know get a review this often, after a first burst.
const PACE: Duration = Duration::from_millis(200);
const BURST: u32 = 25;

#[derive(Default)]
pub struct Tokens(Mutex<Memory>);

#[derive(Default)]
struct Memory {
    /// By the token's hash, with the time of its last use. Only tokens that were accepted, so strangers evict nobody.
    holders: HashMap<[u8; 32], (Instant, Arc<Holder>)>,
    refused: HashMap<[u8; 32], (Instant, Refusal)>,
    /// When the reviews so far would have been over, at our pace.
    busy_until: Option<Instant>,
}

pub struct Holder {
    token: SecretString,
    /// Held during a review, so that requests that come together share it.
    review: tokio::sync::Mutex<Option<Review>>,
}

struct Review {
    made: Instant,
    user: Result<User, Refusal>,
    answers: HashMap<Asked, bool>,
}

impl Tokens {
    /// With the name of its owner.
    pub async fn holder(&self, cluster: &Cluster, token: &str) -> Result<(String, Arc<Holder>), Refusal> {
        if token.is_empty() || token.len() > MAX_TOKEN_BYTES {
            return Err(not_accepted());
        }
        let hash = Sha256::digest(token).into();
        let known = self.0.lock().find(&hash, Instant::now())?;
        let holder = known.unwrap_or_else(|| Arc::new(Holder { token: token.into(), review: Default::default() }));
        let name = holder.name(cluster).await;
        self.0.lock().note(hash, name.as_ref().map(|_| &holder), Instant::now());
        Ok((name?, holder))
    }
}

impl Memory {
    /// `None` if the token is new, and may be reviewed now.
    fn find(&mut self, hash: &[u8; 32], now: Instant) -> Result<Option<Arc<Holder>>, Refusal> {
        if let Some((_, holder)) = self.holders.get(hash) {
            return Ok(Some(holder.clone()));
        }
        self.refused.retain(|_, (when, _)| now - *when < FRESH);
        if let Some((_, refusal)) = self.refused.get(hash) {
            return Err(refusal.clone());
        }
        let busy_until = self.busy_until.map_or(now, |until| until.max(now)) + PACE;
        if busy_until > now + PACE * BURST {
            let message = "too many unknown tokens are being tried; try again in a moment";
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, message));
        }
        self.busy_until = Some(busy_until);
        Ok(None)
    }

    fn note(&mut self, hash: [u8; 32], outcome: Result<&Arc<Holder>, &Refusal>, now: Instant) {
        match outcome {
            Ok(holder) => _ = self.holders.insert(hash, (now, holder.clone())),
            Err(refusal) if refusal.status == StatusCode::UNAUTHORIZED => {
                self.holders.remove(&hash);
                self.refused.insert(hash, (now, refusal.clone()));
            }
            Err(_) => {}
        }
        if self.holders.len() > MAX_HOLDERS {
            let stalest = self.holders.iter().min_by_key(|(_, (used, _))| *used).map(|(hash, _)| *hash);
            self.holders.retain(|hash, _| Some(*hash) != stalest);
        }
    }
}

impl Holder {
    pub async fn name(&self, cluster: &Cluster) -> Result<String, Refusal> {
        let mut slot = self.review.lock().await;
        self.renewed(cluster, &mut slot).await.user.clone().map(|user| user.username)
    }

    pub async fn may_any(&self, cluster: &Cluster, questions: Vec<Asked>) -> bool {
        let mut slot = self.review.lock().await;
        let review = self.renewed(cluster, &mut slot).await;
        for asked in questions {
            if review.permits(cluster, asked).await {
                return true;
            }
        }
        false
    }

    async fn renewed<'a>(&self, cluster: &Cluster, slot: &'a mut Option<Review>) -> &'a mut Review {
        let review = match slot.take().filter(|it| it.made.elapsed() < FRESH && it.answers.len() < MAX_ANSWERS) {
            Some(review) => review,
            None => {
                let user = cluster.owner_of(self.token.expose_secret()).await;
                let user = user.map_err(unanswered).and_then(|user| user.ok_or_else(not_accepted));
                let mut review = Review { made: Instant::now(), user, answers: HashMap::new() };
                // Most requests need this answer. If we may not ask, they fail here and do not get an empty list.
                let all_apps =
                    Asked { verb: "list", group: "argoproj.io", resource: "applications", ..Asked::default() };
                review.permits(cluster, all_apps).await;
                review
            }
        };
        slot.insert(review)
    }
}

impl Review {
    /// After a failure nothing more is asked until the next review.
    async fn permits(&mut self, cluster: &Cluster, asked: Asked) -> bool {
        let Ok(user) = &self.user else { return false };
        if let Some(answer) = self.answers.get(&asked) {
            return *answer;
        }
        match cluster.permits(user, &asked).await {
            Ok(answer) => *self.answers.entry(asked).or_insert(answer),
            Err(error) => {
                self.user = Err(unanswered(error));
                false
            }
        }
    }
}

fn not_accepted() -> Refusal {
    Refusal::unknown_caller("the cluster does not accept this token; `kubectl create token ACCOUNT` makes a new one")
}

/// The reason may name hosts and accounts, so it is not told to a stranger.
fn unanswered(error: ApiError) -> Refusal {
    tracing::warn!(%error, "cannot review a token");
    let advice = match error {
        ApiError::Refused { code: 403, .. } => "give the daemon's account the ClusterRole system:auth-delegator",
        _ => "the daemon's log says why",
    };
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, format!("the cluster did not review the token; {advice}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hash(number: usize) -> [u8; 32] {
        Sha256::digest(number.to_string()).into()
    }

    #[test]
    fn strangers_get_few_reviews_and_crowd_nobody_out() {
        let (mut memory, start) = (Memory::default(), Instant::now());
        let holder = Arc::new(Holder { token: "t".into(), review: Default::default() });
        memory.note(hash(0), Ok(&holder), start);
        let mut reviews = 0;
        for number in 1..=10_000 {
            let now = start + Duration::from_millis(number as u64 * 2);
            if memory.find(&hash(number), now).is_ok() {
                reviews += 1;
                memory.note(hash(number), Err(&not_accepted()), now);
                assert_eq!(memory.find(&hash(number), now).err().unwrap().status, StatusCode::UNAUTHORIZED);
            }
            assert!(matches!(memory.find(&hash(0), now), Ok(Some(_))));
        }
        assert!((120..=125).contains(&reviews) && memory.refused.len() <= 75, "{reviews}");

        (1..=MAX_HOLDERS).for_each(|number| memory.note(hash(number), Ok(&holder), start + FRESH));
        assert_eq!((memory.holders.len(), memory.holders.contains_key(&hash(0))), (MAX_HOLDERS, false));
    }
}

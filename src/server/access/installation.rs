//! The settings that bear on access, kept up to date with the config and the cluster.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};

use super::cookies::Seal;
use super::oidc::Issuer;
use super::refusal::Refusal;
use super::site::is_loopback;
use super::{Reach, random};
use crate::cluster::Cluster;
use crate::config::Config;
use crate::config::access::{Access, Provider};
use crate::config::argocd::SignIn;
use crate::daemon::Front;
use crate::model::key::ResourceKey;
use crate::model::live::{Live, secret_text};
use crate::model::project::AppProject;
use crate::rbac::Policy;

/// How late a long request may learn of a change. A new one looks afresh.
const LAG: Duration = Duration::from_millis(250);
/// A stranger can have us want the client secret, so what was read of it is kept this long.
const SECRET_AGE: Duration = Duration::from_secs(5);

pub struct Installation {
    pub config: Arc<Config>,
    pub cluster: Arc<Cluster>,
    pub sign_in: SignIn,
    pub seal: Seal,
    /// Someone on this machine needs no sign-in.
    pub is_open: bool,
    issuer: Option<Arc<Issuer>>,
    settings: [Option<Arc<Live>>; 3],
    projects: Vec<Arc<Live>>,
    policy: OnceLock<Policy>,
    client_secret: tokio::sync::Mutex<Option<(Instant, Option<SecretString>)>>,
}

pub struct Follower {
    front: Arc<Front>,
    reach: Reach,
    /// Seals the cookies where the replicas share no secret.
    own_secret: [u8; 32],
    latest: Mutex<Option<(Instant, Arc<Installation>)>>,
}

impl Installation {
    pub fn provider(&self) -> Option<(&Provider, &Arc<Issuer>)> {
        self.sign_in.provider.as_ref().zip(self.issuer.as_ref())
    }

    /// `None` for a public client.
    pub async fn client_secret(&self, provider: &Provider) -> Result<Option<SecretString>, Refusal> {
        let Some((name, key)) = &provider.client_secret_at else { return Ok(provider.client_secret.clone()) };
        let mut known = self.client_secret.lock().await;
        if known.as_ref().is_none_or(|(read, _)| read.elapsed() > SECRET_AGE) {
            let at = ResourceKey::new("", "Secret", &self.config.namespace, name);
            let secret = self.cluster.get(&at, "v1").await.ok().flatten().map(|live| live.to_value());
            let secret = secret.filter(|it| it["metadata"]["labels"]["app.kubernetes.io/part-of"] == "argocd");
            *known = Some((Instant::now(), secret.and_then(|it| Some(secret_text(&it, key)?.trim().into()))));
        }
        let advice = "the Secret that clientSecret names cannot be read, or lacks that key or the label \
                      app.kubernetes.io/part-of=argocd";
        let secret = known.as_ref().and_then(|(_, secret)| secret.clone());
        secret.map(Some).ok_or_else(|| Refusal::new(http::StatusCode::SERVICE_UNAVAILABLE, advice))
    }

    pub fn policy(&self) -> &Policy {
        self.policy.get_or_init(|| {
            let (mut policy, _) = Policy::read(&data(&self.settings[1]));
            for project in self.projects.iter().filter_map(|live| live.decode::<AppProject>().ok()) {
                let faults = policy.add_project(&project.metadata.name, &project.spec.roles);
                faults.iter().for_each(|fault| tracing::warn!("{fault}"));
            }
            policy
        })
    }
}

impl Follower {
    pub fn new(front: Arc<Front>, reach: Reach) -> Self {
        Self { front, reach, own_secret: random(), latest: Mutex::default() }
    }

    /// Cheap enough to call for each app.
    pub fn recent(&self) -> Option<Arc<Installation>> {
        let recent = self.latest.lock().as_ref().filter(|(seen, _)| seen.elapsed() < LAG).map(|(_, it)| it.clone());
        recent.or_else(|| self.current())
    }

    /// `None` until the cluster has told us whether there is a provider.
    pub fn current(&self) -> Option<Arc<Installation>> {
        let (portal, mut latest) = (self.front.portal()?, self.latest.lock());
        let (config, settings, projects) =
            (self.front.config.borrow().clone(), portal.access_settings(), portal.projects());
        let is_current = |old: &Installation| {
            let (then, now) = (old.settings.iter().flatten(), settings.iter().flatten());
            Arc::ptr_eq(&old.config, &config)
                && then.chain(&old.projects).map(Arc::as_ptr).eq(now.chain(&projects).map(Arc::as_ptr))
        };
        let current = match latest.take().map(|(_, old)| old) {
            Some(old) if is_current(&old) => old,
            old => {
                let secret = settings[2].as_ref().map(|secret| secret.to_value());
                let sign_in = SignIn::new(&config.access, &data(&settings[0]), secret.as_ref());
                let secret = sign_in.secret.as_ref().map_or(&self.own_secret[..], |it| it.expose_secret().as_bytes());
                let issuer = sign_in.provider.as_ref().map(|provider| {
                    let known = old.and_then(|old| old.issuer.clone()).filter(|issuer| issuer.is(provider));
                    known.unwrap_or_else(|| Arc::new(Issuer::new(provider)))
                });
                Arc::new(Installation {
                    seal: Seal::new(secret, &config.namespace),
                    is_open: is_open(self.reach, &config.access, &sign_in),
                    cluster: portal.cluster().clone(),
                    policy: OnceLock::new(),
                    client_secret: Default::default(),
                    config,
                    sign_in,
                    issuer,
                    settings,
                    projects,
                })
            }
        };
        *latest = Some((Instant::now(), current.clone()));
        Some(current)
    }
}

/// An address of our own that is not on loopback shows that a proxy brings others here.
fn is_open(reach: Reach, access: &Access, sign_in: &SignIn) -> bool {
    let is_local = access.url.iter().chain(&access.additional_urls).all(|url| url.host_str().is_some_and(is_loopback));
    reach == Reach::ThisMachine && is_local && !access.require_sign_in && sign_in.issuer.is_none()
}

fn data(config_map: &Option<Arc<Live>>) -> BTreeMap<String, String> {
    let data = config_map.as_ref().map(|live| live.to_value()["data"].take());
    data.and_then(|data| serde_json::from_value(data).ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_daemon_that_keeps_to_its_own_machine_is_open() {
        let open = |listen: &str, is_in_pod, access: Access, (key, text): (&str, &str)| {
            let sign_in = SignIn::new(&access, &[(key.into(), text.into())].into(), None);
            is_open(Reach::of(listen.parse().unwrap(), is_in_pod), &access, &sign_in)
        };
        let (local, argo_cds, plain) = ("127.0.0.1:1", ("url", "https://cd.example.com"), Access::default);
        let at = |url: &str| Access { url: url.parse().ok(), ..plain() };
        assert!(open(local, false, plain(), argo_cds) && open("[::1]:1", false, at("http://localhost:1"), argo_cds));
        for listen in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            assert!(!open(listen, false, plain(), argo_cds), "{listen}");
        }
        assert!(!open(local, true, plain(), argo_cds));
        assert!(!open(local, false, at("https://cd.example.com"), argo_cds));
        assert!(!open(local, false, Access { require_sign_in: true, ..plain() }, argo_cds));
        assert!(!open(local, false, plain(), ("oidc.config", "{issuer: 'https://id.example.com', clientID: a}")));
        assert!(!open(local, false, plain(), ("oidc.config", "broken: [")));
    }
}

//! What a sign-in leaves in the browser.

use std::collections::BTreeMap;

use http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cookies::{self, Scope, Seal};
use super::now;
use crate::rbac::Policy;

const PARTS: [&str; 4] = ["windlass-session", "windlass-session-1", "windlass-session-2", "windlass-session-3"];
/// A browser keeps 4,096 bytes of a cookie, name included.
const PART_BYTES: usize = 3800;
/// Proxies often take 4 KB for all headers of an answer.
const COMFORTABLE_BYTES: usize = 2500;
const PURPOSE: &str = "session";

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub until: i64,
    pub proof: Proof,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Proof {
    Person(Person),
    /// A Kubernetes token, which is reviewed anew like one that a script sends.
    Token(String),
}

#[derive(Serialize, Deserialize)]
pub struct Person {
    pub issuer: String,
    pub subject: String,
    pub name: String,
    /// By the claim that they came in.
    groups: BTreeMap<String, Vec<String>>,
}

impl Person {
    /// From the claims of a checked ID token.
    pub fn new(issuer: &str, claims: &Value, policy: &Policy) -> Self {
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
        // Dex makes `sub` up, and passes its upstream's id on beside it.
        let subject = text(&claims["federated_claims"]["user_id"]).or_else(|| text(&claims["sub"])).unwrap_or_default();
        let values = |claim: &Value| match claim {
            Value::Array(items) => items.iter().filter_map(text).collect(),
            one => Vec::from_iter(text(one)),
        };
        Self {
            issuer: issuer.into(),
            name: text(&claims["email"]).unwrap_or_else(|| subject.clone()),
            subject,
            groups: policy.scopes.iter().map(|scope| (scope.clone(), values(&claims[scope]))).collect(),
        }
    }

    /// Those that the policy has a use for.
    pub fn groups(&self, policy: &Policy) -> Vec<String> {
        let all = policy.scopes.iter().filter_map(|scope| self.groups.get(scope)).flatten();
        all.filter(|group| policy.names(group)).cloned().collect()
    }
}

impl Session {
    pub fn read(headers: &HeaderMap, seal: &Seal) -> Option<Self> {
        let text: String = PARTS.iter().map_while(|name| cookies::get(headers, name)).collect();
        seal.open::<Self>(PURPOSE, &text).filter(|session| session.until > now())
    }

    /// The headers that set the cookies, unless it is too large for them.
    pub fn write(mut self, seal: &Seal, policy: &Policy, is_secure: bool) -> Option<HeaderMap> {
        let mut text = seal.close(PURPOSE, &self);
        if text.len() > COMFORTABLE_BYTES
            && let Proof::Person(person) = &mut self.proof
        {
            // No group takes away what another gives, so to drop one never permits more.
            person.groups.values_mut().for_each(|groups| groups.retain(|group| policy.names(group)));
            text = seal.close(PURPOSE, &self);
        }
        (text.len() <= PARTS.len() * PART_BYTES).then(|| parts(&text, self.until - now(), is_secure))
    }

    pub fn erase(is_secure: bool) -> HeaderMap {
        parts("", 0, is_secure)
    }
}

/// Every part is set, so that none is left of an earlier and longer session.
fn parts(mut text: &str, seconds: i64, is_secure: bool) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for name in PARTS {
        let (part, rest) = text.split_at(text.len().min(PART_BYTES));
        cookies::set(&mut headers, name, part, Scope { path: "/", seconds, is_secure });
        text = rest;
    }
    headers
}

#[cfg(test)]
mod tests {
    use http::header;
    use serde_json::json;

    use super::super::random;
    use super::*;

    fn policy(groups: &[String]) -> Policy {
        let csv = groups.iter().map(|group| format!("g, {group}, role:admin\n")).collect();
        Policy::read(&[("policy.csv".into(), csv)].into()).0
    }

    /// As a browser sends them back.
    fn returned(set: &HeaderMap) -> HeaderMap {
        let pairs =
            set.get_all(header::SET_COOKIE).iter().map(|line| line.to_str().unwrap().split(';').next().unwrap());
        let kept = pairs.filter(|pair| !pair.ends_with('=')).inspect(|pair| assert!(pair.len() < 4096));
        kept.map(|pair| (header::COOKIE, pair.parse().unwrap())).collect()
    }

    #[test]
    fn many_groups_fit() {
        let (seal, groups) = (Seal::new(b"k", "n"), Vec::from_iter((0..1000).map(|_| hex::encode(random::<16>()))));
        let write = |policy: &Policy, until| {
            let person = Person::new("i", &json!({"sub": "s", "groups": groups}), policy);
            Session { until, proof: Proof::Person(person) }.write(&seal, policy, true).map(|set| returned(&set))
        };
        for (named, cookies) in [(3, 1), (200, 2)] {
            let policy = policy(&groups[..named]);
            let sent = write(&policy, now() + 600).unwrap();
            let Proof::Person(person) = Session::read(&sent, &seal).unwrap().proof else { panic!() };
            assert_eq!((&person.groups(&policy)[..], sent.len()), (&groups[..named], cookies));
        }
        assert!(write(&policy(&groups), now() + 600).is_none());
        assert!(Session::read(&write(&policy(&[]), now() - 1).unwrap(), &seal).is_none());
    }

    #[test]
    fn a_session_is_read_as_released() {
        let open = |text| Seal::new(b"secret", "argocd").open::<Session>(PURPOSE, text).unwrap();
        let person = "v1.9Mm5stoGQ9LaSiJlWW8NFS5jJrNyewdqox-GVDmVz6qN6qD_ygN7fG2E9EY_GIPY2xtn6OBPyRV_t-2OBXjB8nbiO7\
            rTdT95WvNnutF8WNDXtPOf8a0TPPh7dS9iEioqPZ_h5awb2Vug3niBJm5D5vCz0hgLiA";
        let Session { until: 7, proof: Proof::Person(person) } = open(person) else { panic!() };
        assert_eq!([&*person.issuer, &*person.subject, &*person.name], ["i", "s", "n"]);
        assert_eq!(person.groups(&policy(&["ops".into()])), ["ops"]);
        let token = "v1.Wyk3dCSMoSFlPk4wkmdfjsJGSlKDjiXyke37j8W2tm4iWBIy3ajWxhqu0GIa9XWQ-on-IvrCEhe9JjiOxay_cPzEF9\
            9ndCZVSf27";
        assert!(matches!(open(token).proof, Proof::Token(token) if token == "t"));
    }
}

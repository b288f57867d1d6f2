//! What a broker's answer means, by the specification's tables. No I/O.

use std::time::Duration;

use serde_json::Value;

use crate::model::fields::Fields;
use crate::model::services::{Action, Operation};
use crate::services::secrets::Secrets;

/// The specification's.
const LONGEST_KEY: usize = 10_000;

#[derive(Default)]
pub struct Reply {
    pub code: u16,
    /// `None` unless it is a JSON object.
    pub body: Option<Value>,
    pub is_empty: bool,
    pub retry_after: Option<Duration>,
    pub secrets: Secrets,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Done,
    /// 410: there was nothing to delete.
    Gone,
    /// With the broker's name for the operation.
    Accepted(String),
    /// With what to tell of it.
    Pending(String),
    /// A poll has had no proper answer.
    Unclear(String),
    /// 409: it has something else of this id.
    Exists(Fault),
    Failed(Fault),
}

/// What a request that failed has done at the broker.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    None,
    /// It may have succeeded.
    Unknown,
    /// It has not succeeded, and may have left something.
    Debris,
    /// It was met already, and the answer cannot be read.
    Unreadable,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fault {
    pub message: String,
    pub effect: Effect,
    pub is_lasting: bool,
    pub retry_after: Option<Duration>,
    pub is_usable: Option<bool>,
    pub is_repeatable: bool,
}

impl Fault {
    pub fn passing(effect: Effect, message: String) -> Self {
        Self { message, effect, is_lasting: false, retry_after: None, is_usable: None, is_repeatable: true }
    }

    pub fn lasting(effect: Effect, message: String) -> Self {
        Self { is_lasting: true, ..Self::passing(effect, message) }
    }
}

impl Reply {
    pub fn field(&self, name: &str) -> &Value {
        self.body.as_ref().map_or(&Value::Null, |body| &body[name])
    }

    pub fn text(&self, name: &str) -> String {
        self.secrets.clean(self.field(name).as_str().unwrap_or_default())
    }

    fn with_flags(&self, fault: Fault) -> Fault {
        let (is_usable, is_repeatable) = (self.field("instance_usable").as_bool(), self.field("update_repeatable"));
        Fault { retry_after: self.retry_after, is_usable, is_repeatable: is_repeatable != false, ..fault }
    }

    /// For any answer but the expected ones. A body that is not the protocol's is not quoted: it may be anything.
    pub fn fault(&self) -> Fault {
        let words = [self.text("error"), self.text("description")].into_iter().filter(|it| !it.is_empty());
        let remark = match self.code {
            200..=202 => " with a body that is not what the protocol asks for",
            300..=399 => ", and no redirect is followed; correct its URL",
            401 => "; check the Secret in its spec.auth",
            412 => "; it must take version 2.17 of the protocol",
            _ => "",
        };
        let words = words.reduce(|a, b| format!("{a}: {b}")).map(|it| format!(" ({it})")).unwrap_or_default();
        let message = format!("the broker answered HTTP {}{words}{remark}", self.code);
        let is_busy = self.code == 422 && self.field("error") == "ConcurrencyError";
        self.with_flags(match self.code {
            200 => Fault::lasting(Effect::Unreadable, message),
            ..300 => Fault::lasting(Effect::Debris, message),
            408 | 429 => Fault::passing(Effect::None, message),
            300..500 if is_busy => Fault::passing(Effect::None, message),
            300..500 => Fault::lasting(Effect::None, message),
            // A gateway's, which does not know how it ended.
            502 | 504 => Fault::passing(Effect::Unknown, message),
            500.. => Fault::passing(Effect::Debris, message),
        })
    }

    /// As the answer to a PUT, a PATCH or a DELETE.
    pub fn to_request(&self, action: Action) -> Verdict {
        let (creates, deletes) = (action == Action::Create, matches!(action, Action::Delete | Action::Mitigate));
        let has_credentials = self.field("credentials").is_null() || self.field("credentials").is_object();
        let is_sound = (self.body.is_some() && has_credentials) || (self.is_empty && !creates);
        let key = match self.field("operation") {
            Value::Null => Some(""),
            other => other.as_str().filter(|key| key.chars().count() <= LONGEST_KEY),
        };
        match (self.code, key) {
            (200, _) if is_sound => Verdict::Done,
            (201, _) if is_sound && creates => Verdict::Done,
            (202, Some(key)) if is_sound => Verdict::Accepted(key.to_owned()),
            (409, _) if creates => Verdict::Exists(self.fault()),
            (410, _) if deletes => Verdict::Gone,
            _ => Verdict::Failed(self.fault()),
        }
    }

    /// As the answer to a poll. One that makes no sense is no reason to stop asking.
    pub fn to_poll(&self, operation: &Operation) -> Verdict {
        let deletes = matches!(operation.action, Action::Delete | Action::Mitigate);
        match (self.code, self.body.as_ref().map_or("", |body| body.text("state"))) {
            (200, "succeeded") => Verdict::Done,
            (200, "in progress") => Verdict::Pending(self.text("description")),
            (200, "failed") => {
                let why = Some(self.text("description")).filter(|it| !it.is_empty());
                let message = format!("the broker has failed: {}", why.as_deref().unwrap_or("it does not say why"));
                Verdict::Failed(self.with_flags(Fault::lasting(Effect::Debris, message)))
            }
            (410, _) if deletes => Verdict::Done,
            // Another DELETE tells whether that is so.
            (404, _) if deletes => Verdict::Failed(Fault { is_lasting: false, ..self.fault() }),
            // A broker that works synchronously need not take polls at all.
            (400 | 404 | 405 | 410 | 501, _) if operation.presumed => Verdict::Failed(Fault::passing(
                Effect::Debris,
                "the broker cannot say how an earlier request has ended".into(),
            )),
            _ => Verdict::Unclear(self.fault().message),
        }
    }
}

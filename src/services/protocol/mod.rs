//! Calls to a broker. No redirect is followed, and whatever a broker says is redacted before it leaves here.

mod verdict;

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Method};
use serde_json::Value;

pub use self::verdict::{Effect, Fault, Reply, Verdict};
use super::secrets::Secrets;
use super::world::Reader;
use crate::cluster::ApiError;
use crate::git::Failure;
use crate::hosting::{Answer, Base, Trust, asked_wait};
use crate::model::live::secret_text;
use crate::model::redact;
use crate::model::services::{Broker, Login};

const LARGEST_CATALOG: usize = 16 << 20;
/// No Secret holds more.
const LARGEST_ANSWER: usize = 1 << 20;

pub struct Call<'a> {
    pub method: Method,
    /// After `/v2`.
    pub path: Vec<&'a str>,
    pub query: Vec<(&'a str, &'a str)>,
    pub body: Option<Value>,
    pub secrets: Secrets,
}

impl Call<'_> {
    pub fn catalog() -> Self {
        Self { method: Method::GET, path: vec!["catalog"], query: Vec::new(), body: None, secrets: Secrets::none() }
    }

    fn is_catalog(&self) -> bool {
        self.path == ["catalog"]
    }
}

pub async fn send(reader: Reader<'_>, broker: &Broker, mut call: Call<'_>) -> Result<Result<Reply, Fault>, ApiError> {
    let (world, lanes) = (reader.world, reader.world.lanes(&broker.metadata.name));
    // The Ready condition must not wait behind calls that hang.
    let lane = tokio::time::timeout(world.timeout, lanes.calls.acquire_many(u32::from(!call.is_catalog())));
    let Ok(_lane) = lane.await else {
        return Ok(Err(Fault::passing(Effect::None, "the broker has yet to answer many earlier calls".into())));
    };
    let login = match broker.spec.login() {
        Some(login @ (Login::Basic(name) | Login::Bearer(name))) => {
            let secret = reader.login_secret(name).await?;
            header(login, secret.as_ref(), &mut call.secrets)
                .map(Some)
                .map_err(|why| format!("its Secret {name} {why}"))
        }
        None => Ok(None),
    };
    let request = async {
        let address = broker.spec.address().map_err(|why| format!("its URL {why}"))?;
        let trust = Trust { insecure: false, ca: Some(broker.spec.ca_bundle.clone()).filter(|it| !it.is_empty()) };
        let client = world.clients.get(&address, &trust).await.map_err(|error| error.message)?;
        let url = Base::given(address).url(&[&["v2"], &call.path[..]].concat(), &call.query);
        let request = client.request(call.method.clone(), url.map_err(|error| error.message)?).timeout(world.timeout);
        let request = request
            .header("X-Broker-API-Version", "2.17")
            .header("X-Broker-API-Request-Identity", uuid::Uuid::new_v4().to_string())
            .headers(login?.map(|value| (AUTHORIZATION, value)).into_iter().collect());
        Ok::<_, String>(match &call.body {
            Some(body) => request.header(CONTENT_TYPE, "application/json").body(body.to_string()),
            None => request,
        })
    };
    let request = match request.await {
        Ok(request) => request,
        Err(why) => return Ok(Err(Fault::passing(Effect::None, format!("the broker cannot be asked: {why}")))),
    };
    // A broker is a second store, and a replica that has lost the Lease stays away from it too.
    world.cluster.gate.check()?;
    let limit = if call.is_catalog() { LARGEST_CATALOG } else { LARGEST_ANSWER };
    Ok(receive(request, limit, world.timeout).await.map(|answer| {
        let body = serde_json::from_slice::<Value>(&answer.body).ok().filter(Value::is_object);
        let mut credentials = Vec::new();
        body.iter().for_each(|body| redact::texts(&body["credentials"], &mut credentials));
        call.secrets.add(credentials);
        let retry_after = asked_wait(&answer, jiff::Timestamp::now());
        let is_empty = answer.body.trim_ascii().is_empty();
        Reply { code: answer.status.as_u16(), body, is_empty, retry_after, secrets: call.secrets }
    }))
}

async fn receive(request: reqwest::RequestBuilder, limit: usize, timeout: Duration) -> Result<Answer, Fault> {
    let broken = |error: reqwest::Error| match (error.is_connect(), error.is_timeout()) {
        (true, _) => Fault::passing(Effect::None, format!("cannot reach the broker: {}", Failure::from(error))),
        (_, true) => Fault::passing(Effect::Unknown, format!("the broker gave no answer within {timeout:?}")),
        _ => Fault::passing(Effect::Unknown, format!("the broker's answer broke off: {}", Failure::from(error))),
    };
    let too_large = || Fault::lasting(Effect::Unknown, format!("the broker's answer is over {} MiB", limit >> 20));
    let mut response = request.send().await.map_err(broken)?;
    let body = crate::body::read(&mut response, limit).await.map_err(broken)?.ok_or_else(too_large)?;
    let (url, status, headers) = (response.url().clone(), response.status(), std::mem::take(response.headers_mut()));
    Ok(Answer { url, status, headers, body: body.into(), is_cached: false })
}

fn header(login: Login<'_>, secret: Option<&Value>, secrets: &mut Secrets) -> Result<HeaderValue, String> {
    let secret = secret.ok_or("does not exist")?;
    // A file that a Secret was made from often ends in a newline.
    let key = |key: &str| match secret_text(secret, key) {
        Some(text) => Ok(text.trim_end_matches(['\r', '\n']).to_owned()),
        None => Err(format!("has no key `{key}`")),
    };
    let (scheme, proof, parts) = match login {
        Login::Basic(_) => {
            let (user, password) = (key("username")?, key("password")?);
            ("Basic", STANDARD.encode(format!("{user}:{password}")), vec![password])
        }
        Login::Bearer(_) => ("Bearer", key("token")?, Vec::new()),
    };
    let mut value =
        HeaderValue::try_from(format!("{scheme} {proof}")).map_err(|_| "has a token that no header can hold")?;
    value.set_sensitive(true);
    secrets.add(parts.into_iter().chain([proof]).map(String::into_bytes));
    Ok(value)
}

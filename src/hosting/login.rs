//! Turns a generator's Secret into a header, and keeps it out of messages.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use super::{Caller, HostingError, Result};
use crate::model::set::hosting::{BasicAuth, BearerToken, SecretRef};

/// Text that shares this many bytes in a row with a secret is not shown.
const TELLING_RUN: usize = 8;
const MAX_QUOTE: usize = 200;

pub type Fingerprint = [u8; 32];

/// The default is to ask anonymously.
#[derive(Default)]
pub struct Login {
    pub header: Option<(HeaderName, HeaderValue)>,
    /// Whose rate limit and cached answers apply.
    pub identity: Fingerprint,
    /// The secret in each form that a server gets to see.
    secrets: Vec<SecretString>,
}

#[derive(Clone, Copy)]
pub enum Scheme<'a> {
    Bearer,
    Token,
    PrivateToken,
    Basic { user: &'a str },
}

impl Login {
    pub fn new(scheme: Scheme<'_>, secret: &str) -> Result<Self> {
        let (name, prefix, sent) = match scheme {
            Scheme::Bearer => (AUTHORIZATION, "Bearer ", secret.to_owned()),
            Scheme::Token => (AUTHORIZATION, "token ", secret.to_owned()),
            Scheme::PrivateToken => (HeaderName::from_static("private-token"), "", secret.to_owned()),
            Scheme::Basic { user } => (AUTHORIZATION, "Basic ", BASE64_STANDARD.encode(format!("{user}:{secret}"))),
        };
        let mut value = HeaderValue::from_str(&format!("{prefix}{sent}"))
            .map_err(|_| HostingError::new("the token holds a line break or control character; check its Secret"))?;
        value.set_sensitive(true);
        // Servers count a token as one, whichever header it comes in.
        let identity = fingerprint(&[&sent]);
        Ok(Self { header: Some((name, value)), identity, secrets: vec![secret.into(), sent.into()] })
    }

    /// Sends no header, and keeps these out of messages.
    pub fn hiding<'a>(secrets: impl IntoIterator<Item = &'a str>) -> Self {
        Self { secrets: secrets.into_iter().map(SecretString::from).collect(), ..Self::default() }
    }

    pub async fn read(scheme: Scheme<'_>, at: Option<&SecretRef>, caller: Caller<'_>) -> Result<Self> {
        let Some(at) = at else { return Ok(Self::default()) };
        let secret = caller.vault.secret(at).await.map_err(HostingError::new)?;
        match secret.expose_secret().trim() {
            // Going on without it would list only what is public.
            "" => {
                Err(HostingError::new(format!("key {} of Secret {} is empty; put a token in", at.key, at.secret_name)))
            }
            secret => Self::new(scheme, secret),
        }
    }

    /// Bitbucket's two ways in. The token wins.
    pub async fn either(bearer: Option<&BearerToken>, basic: Option<&BasicAuth>, caller: Caller<'_>) -> Result<Self> {
        let (scheme, at, field) = match (bearer, basic) {
            (Some(bearer), _) => (Scheme::Bearer, &bearer.token_ref, "bearerToken.tokenRef"),
            (_, Some(basic)) => (Scheme::Basic { user: &basic.username }, &basic.password_ref, "basicAuth.passwordRef"),
            (None, None) => return Ok(Self::default()),
        };
        Self::read(scheme, Some(required(at.as_ref(), field)?), caller).await
    }

    pub fn known_as(self, identity: Fingerprint) -> Self {
        Self { identity, ..self }
    }

    /// Makes a server's text fit for a message. Replacing the secret would miss an echo that is cut or escaped.
    pub fn quote(&self, text: &str) -> String {
        let seen: String = text.chars().take(MAX_QUOTE + TELLING_RUN).collect();
        let tells = |secret: &SecretString| {
            let secret = secret.expose_secret().as_bytes();
            let run = secret.len().clamp(1, TELLING_RUN);
            secret.windows(run).any(|part| seen.as_bytes().windows(run).any(|own| own.eq_ignore_ascii_case(part)))
        };
        if self.secrets.iter().any(tells) {
            return "[withheld]".into();
        }
        seen.chars().take(MAX_QUOTE).map(|character| if character.is_control() { ' ' } else { character }).collect()
    }
}

pub fn required<'a>(at: Option<&'a SecretRef>, field: &str) -> Result<&'a SecretRef> {
    at.ok_or_else(|| HostingError::new(format!("{field} is missing; name the Secret and key that hold it")))
}

pub fn fingerprint(parts: &[&str]) -> Fingerprint {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update(part.len().to_le_bytes());
        hash.update(part);
    }
    hash.finalize().into()
}

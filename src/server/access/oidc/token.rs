//! Checks an ID token against a provider's public keys.

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Validation};
use serde_json::Value;

use super::super::now;

pub struct Key {
    id: Option<String>,
    algorithm: Option<Algorithm>,
    public: DecodingKey,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Flaw {
    #[error("none of the provider's keys has signed it")]
    UnknownKey,
    #[error("it is not a JWT that is signed with RSA, P-256, P-384 or Ed25519")]
    Malformed,
    #[error("it has expired or is not valid yet, unless a clock is wrong")]
    OutOfDate,
    #[error("it is from another issuer")]
    Issuer,
    #[error("it was made for another client")]
    Audience,
    #[error("it lacks the claim {0}")]
    Lacks(String),
}

/// The signing keys of a JWK set. One that we cannot use does not spoil the rest.
pub fn keys(set: &Value) -> Vec<Key> {
    let key = |jwk: &Value| {
        let text = |name: &str| jwk[name].as_str();
        let public = match (text("kty")?, text("use").unwrap_or("sig")) {
            ("RSA", "sig") => DecodingKey::from_rsa_components(text("n")?, text("e")?),
            ("EC", "sig") => DecodingKey::from_ec_components(text("x")?, text("y")?),
            ("OKP", "sig") => DecodingKey::from_ed_components(text("x")?),
            _ => return None,
        };
        let algorithm = text("alg").map(str::parse).transpose().ok()?;
        Some(Key { id: text("kid").map(str::to_owned), algorithm, public: public.ok()? })
    };
    set["keys"].as_array().into_iter().flatten().filter_map(key).collect()
}

/// Who a token says that it is from. This proves nothing.
pub fn claimed_issuer(token: &str) -> Option<String> {
    let claims: Value = jsonwebtoken::dangerous::insecure_decode_claims(token).ok()?;
    claims["iss"].as_str().map(str::to_owned)
}

/// The claims, and when they expire.
pub fn check(token: &str, keys: &[Key], issuer: &str, audiences: &[String]) -> Result<(Value, i64), Flaw> {
    super::signatures::install();
    let header = jsonwebtoken::decode_header(token).ok().filter(|header| header.alg.family() != AlgorithmFamily::Hmac);
    let header = header.ok_or(Flaw::Malformed)?;
    let mut rules = Validation::new(header.alg);
    rules.set_required_spec_claims(&["iss", "sub", "aud", "exp"]);
    rules.set_issuer(&[issuer]);
    rules.set_audience(audiences);
    rules.validate_nbf = true;
    let fits = |key: &&Key| {
        key.public.family() == header.alg.family()
            && key.algorithm.is_none_or(|algorithm| algorithm == header.alg)
            && (header.kid.is_none() || key.id == header.kid)
    };
    for key in keys.iter().filter(fits) {
        return match jsonwebtoken::decode::<Value>(token, &key.public, &rules).map_err(|error| error.into_kind()) {
            Ok(token) => finish(token.claims, audiences),
            Err(ErrorKind::InvalidSignature) => continue,
            Err(ErrorKind::ExpiredSignature | ErrorKind::ImmatureSignature) => Err(Flaw::OutOfDate),
            Err(ErrorKind::InvalidIssuer) => Err(Flaw::Issuer),
            Err(ErrorKind::InvalidAudience) => Err(Flaw::Audience),
            Err(ErrorKind::MissingRequiredClaim(claim)) => Err(Flaw::Lacks(claim)),
            Err(_) => Err(Flaw::Malformed),
        };
    }
    Err(Flaw::UnknownKey)
}

/// What OpenID Connect asks beyond a JWT's own rules.
fn finish(claims: Value, audiences: &[String]) -> Result<(Value, i64), Flaw> {
    let is_ours = |client: &Value| audiences.iter().any(|ours| client == ours);
    let is_for_us = match &claims["azp"] {
        Value::Null => claims["aud"].as_array().is_none_or(|all| all.iter().all(is_ours)),
        party => is_ours(party),
    };
    let until = claims["exp"].as_f64().unwrap_or_default() as i64;
    match () {
        () if !is_for_us => Err(Flaw::Audience),
        () if until <= now() => Err(Flaw::OutOfDate),
        () if claims["sub"] == "" => Err(Flaw::Lacks("sub".into())),
        () => Ok((claims, until)),
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64, Engine};
    use ring::signature::{Ed25519KeyPair, KeyPair};
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_signed_and_current_token_for_us_passes() {
        let [ours, other] = [1, 2].map(|seed| Ed25519KeyPair::from_seed_unchecked(&[seed; 32]).unwrap());
        let public = BASE64.encode(ours.public_key());
        let set = keys(&json!({"keys": [
            {"kty": "oct", "kid": "a", "k": public},
            {"kty": "OKP", "kid": "b", "use": "enc", "x": public},
            {"kty": "OKP", "kid": "a", "x": public},
        ]}));
        let verdict = |signer: &Ed25519KeyPair, header: &Value, change: Value| {
            let mut claims = json!({"iss": "https://id", "sub": "s", "aud": "us", "exp": now() + 600});
            json_patch::merge(&mut claims, &change);
            let message = [header, &claims].map(|part| BASE64.encode(part.to_string())).join(".");
            let token = format!("{message}.{}", BASE64.encode(signer.sign(message.as_bytes())));
            check(&token, &set, "https://id", &["us".into()]).err()
        };
        let header = json!({"alg": "EdDSA", "kid": "a"});
        for (change, expected) in [
            (json!({}), None),
            (json!({"aud": ["us", "them"], "azp": "us"}), None),
            (json!({"aud": ["us", "them"]}), Some(Flaw::Audience)),
            (json!({"azp": "them"}), Some(Flaw::Audience)),
            (json!({"aud": "them"}), Some(Flaw::Audience)),
            (json!({"iss": "https://id/"}), Some(Flaw::Issuer)),
            (json!({"exp": now() - 1}), Some(Flaw::OutOfDate)),
            (json!({"nbf": now() + 600}), Some(Flaw::OutOfDate)),
            (json!({"exp": null}), Some(Flaw::Lacks("exp".into()))),
            (json!({"aud": null}), Some(Flaw::Lacks("aud".into()))),
            (json!({"sub": ""}), Some(Flaw::Lacks("sub".into()))),
        ] {
            assert_eq!(verdict(&ours, &header, change.clone()), expected, "{change}");
        }
        assert_eq!(verdict(&other, &header, json!({})), Some(Flaw::UnknownKey));
        for (header, expected) in [
            (json!({"alg": "EdDSA"}), None),
            (json!({"alg": "EdDSA", "kid": "b"}), Some(Flaw::UnknownKey)),
            (json!({"alg": "RS256", "kid": "a"}), Some(Flaw::UnknownKey)),
            (json!({"alg": "HS256", "kid": "a"}), Some(Flaw::Malformed)),
            (json!({"alg": "none"}), Some(Flaw::Malformed)),
        ] {
            assert_eq!(verdict(&ours, &header, json!({})), expected, "{header}");
        }
    }
}

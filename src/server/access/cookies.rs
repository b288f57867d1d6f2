//! Cookies that only we can read or make, so that nothing about a sign-in has to be stored.

use std::io::{Read, Write};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use http::{HeaderMap, HeaderValue, header};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce};
use ring::hmac;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::random;

const VERSION: &str = "v1.";
const SALT_BYTES: usize = 24;

#[derive(Clone, PartialEq)]
pub struct Seal([u8; 32]);

impl Seal {
    /// With the namespace in it, two installations that share a client secret do not share sign-ins.
    pub fn new(secret: &[u8], namespace: &str) -> Self {
        Self(mac(secret, format!("windlass cookies {namespace}").as_bytes()))
    }

    /// What is sealed for one `purpose` opens for no other.
    pub fn close(&self, purpose: &str, content: &impl Serialize) -> String {
        let (salt, mut packer) = (random::<SALT_BYTES>(), DeflateEncoder::new(Vec::new(), Compression::default()));
        let json = serde_json::to_vec(content).expect("a cookie's content is plain data");
        let mut body = packer.write_all(&json).and_then(|()| packer.finish()).expect("memory takes every write");
        let (key, nonce) = self.key(&salt);
        key.seal_in_place_append_tag(nonce, Aad::from(purpose), &mut body).expect("a cookie is small");
        format!("{VERSION}{}", BASE64_URL_SAFE_NO_PAD.encode([&salt[..], &body[..]].concat()))
    }

    pub fn open<T: DeserializeOwned>(&self, purpose: &str, text: &str) -> Option<T> {
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(text.strip_prefix(VERSION)?).ok()?;
        let (salt, body) = bytes.split_at_mut_checked(SALT_BYTES)?;
        let ((key, nonce), mut json) = (self.key(salt), Vec::new());
        DeflateDecoder::new(&*key.open_in_place(nonce, Aad::from(purpose), body).ok()?).read_to_end(&mut json).ok()?;
        serde_json::from_slice(&json).ok()
    }

    /// Each cookie has a key of its own, so no number of them wears one out and the nonce can be fixed.
    fn key(&self, salt: &[u8]) -> (LessSafeKey, Nonce) {
        let key = ring::aead::UnboundKey::new(&CHACHA20_POLY1305, &mac(&self.0, salt)).expect("the key has 32 bytes");
        (LessSafeKey::new(key), Nonce::assume_unique_for_key([0; NONCE_LEN]))
    }
}

fn mac(key: &[u8], message: &[u8]) -> [u8; 32] {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message);
    tag.as_ref().try_into().expect("SHA-256 has 32 bytes")
}

pub fn get<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    // As bytes, since another program on this host may have set a cookie that is not ASCII.
    let pairs = headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let mut pairs = pairs.filter_map(|pair| str::from_utf8(pair).ok()?.trim().split_once('='));
    pairs.find(|(key, _)| *key == name).map(|(_, value)| value)
}

#[derive(Clone, Copy)]
pub struct Scope {
    pub path: &'static str,
    pub seconds: i64,
    pub is_secure: bool,
}

/// An empty value removes the cookie. `Strict` would hold it back on the way in from the provider.
pub fn set(headers: &mut HeaderMap, name: &str, value: &str, Scope { path, seconds, is_secure }: Scope) {
    let (seconds, secure) = (if value.is_empty() { 0 } else { seconds }, if is_secure { "; Secure" } else { "" });
    let line = format!("{name}={value}; Path={path}; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    headers.append(header::SET_COOKIE, HeaderValue::try_from(line).expect("names and sealed values are ASCII"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cookie_opens_only_unchanged_and_for_its_key_and_purpose() {
        let seal = Seal::new(b"secret", "argocd");
        let text = seal.close("a", &"content");
        assert_eq!(seal.open::<String>("a", &text).as_deref(), Some("content"));
        assert_ne!(text, seal.close("a", &"content"));
        assert_eq!(seal.open::<String>("b", &text), None);
        for other in [Seal::new(b"other", "argocd"), Seal::new(b"secret", "other")] {
            assert_eq!(other.open::<String>("a", &text), None);
        }
        for at in 0..text.len() {
            let changed =
                format!("{}{}{}", &text[..at], if &text[at..=at] == "A" { "B" } else { "A" }, &text[at + 1..]);
            assert_eq!((seal.open::<String>("a", &changed), seal.open::<String>("a", &text[..at])), (None, None));
        }
    }
}

//! Which hosts may be asked, and how URLs are built on them.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use super::{Caller, HostingError, Result};
use crate::model::glob;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The root of an API on an allowed host.
#[derive(Clone)]
pub struct Base(Url);

impl Base {
    /// `default` serves if `text` is empty.
    pub fn allowed(text: &str, default: &str, caller: Caller<'_>) -> Result<Self> {
        // The text is never quoted, as it may hold a password.
        let url = Url::parse(if text.is_empty() { default } else { text }).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| HostingError::new("the API's address must be an http:// or https:// URL"))?;
        let (host, port) = (url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default());
        if !url.username().is_empty() || url.password().is_some() {
            return Err(HostingError::new(format!("the URL of {host} holds a login; move it to a Secret")));
        }
        if !caller.allowed_hosts.iter().any(|pattern| covers(pattern, host, port)) {
            let name = url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"));
            return Err(HostingError::new(format!(
                "generators may not ask {name}; add \"{name}\" to applicationSets.allowedHosts in the config, \
                 or give a command --allow-host"
            )));
        }
        url.set_query(None);
        url.set_fragment(None);
        Ok(Self(url))
    }

    /// For an address from the config file, which needs no allow-list.
    pub fn given(url: Url) -> Self {
        Self(url)
    }

    /// Appends `path`, unless it is there already.
    pub fn ending_in(mut self, path: &str) -> Self {
        let own = self.0.path().trim_end_matches('/');
        let whole = format!("{}{path}", own.strip_suffix(path).unwrap_or(own));
        self.0.set_path(&whole);
        self
    }

    pub fn root(&self) -> &Url {
        &self.0
    }

    pub fn url(&self, segments: &[&str], query: &[(&str, &str)]) -> Result<Url> {
        let mut path = self.0.path().trim_end_matches('/').to_owned();
        for segment in segments {
            // No escape keeps these from leading to another endpoint.
            if matches!(*segment, "" | "." | "..") {
                return Err(HostingError::new(format!(
                    "{segment:?} cannot follow {path}/ in a URL; check the generator's names and paths"
                )));
            }
            path.push('/');
            path.extend(utf8_percent_encode(segment, ESCAPED));
        }
        let mut url = self.0.clone();
        url.set_path(&path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        Ok(url)
    }
}

/// Host and port are matched apart, so that a `*` in one cannot reach into the other.
fn covers(pattern: &str, host: &str, port: u16) -> bool {
    let pattern = pattern.to_lowercase();
    let is_bare_ipv6 = pattern.starts_with('[') && pattern.ends_with(']');
    let (hosts, ports) = pattern.rsplit_once(':').filter(|_| !is_bare_ipv6).unwrap_or((&pattern, "*"));
    // To a glob, the brackets of an IPv6 address would be a class.
    let is_ipv6 = hosts.starts_with('[') && hosts.contains(':');
    (if is_ipv6 { hosts == host } else { glob::matches(hosts, host) }) && glob::matches(ports, &port.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_without_a_port_covers_every_port() {
        for (pattern, host, port, covered) in [
            ("git.example.com", "git.example.com", 8443, true),
            ("Git.Example.com:443", "git.example.com", 443, true),
            ("git.example.com:443", "git.example.com", 80, false),
            ("*.example.com", "example.com.example.org", 443, false),
            ("*.example.com:80??", "a.b.example.com", 8080, true),
            ("git*1", "git2", 81, false),
            ("[::1]", "[::1]", 80, true),
            ("[::1]", "1", 80, false),
            ("[::1]:81", "[::1]", 80, false),
            ("*", "[::1]", 80, true),
        ] {
            assert_eq!(covers(pattern, host, port), covered, "{pattern} on {host}:{port}");
        }
    }

    #[test]
    fn a_name_stays_one_segment() {
        let base = Base(Url::parse("https://example.com/git/api/v4/").unwrap()).ending_in("/api/v4");
        let url = base.url(&["a/b?c#d", "%2e%2e", ".\t."], &[("ref", "x&y")]).unwrap();
        assert_eq!(url.as_str(), "https://example.com/git/api/v4/a%2Fb%3Fc%23d/%252e%252e/.%09.?ref=x%26y");
        assert!(["", ".", ".."].iter().all(|name| base.url(&[name], &[]).is_err()));
    }
}

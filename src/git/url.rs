//! Repository URLs: parsing, comparing and printing them.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use url::Url;

use super::GitError;

/// A checked repository URL. It prints without the credentials that were written into it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RepoUrl(Arc<Parsed>);

#[derive(PartialEq, Eq, Hash)]
struct Parsed {
    shown: String,
    normalized: String,
    location: Location,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Location {
    /// `url` holds no user or password; those are in `login`.
    Http {
        url: Url,
        login: Option<(String, String)>,
    },
    Ssh(SshAddress),
    Local(PathBuf),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct SshAddress {
    pub user: String,
    pub host: String,
    pub port: u16,
    pub path: String,
}

impl RepoUrl {
    pub fn parse(text: &str) -> Result<Self, GitError> {
        let text = text.trim();
        let shown = display_url(text);
        match locate(text) {
            Ok(location) => Ok(Self(Arc::new(Parsed { shown, normalized: normalize_url(text), location }))),
            Err(reason) => Err(GitError::BadUrl { url: shown, reason }),
        }
    }

    /// Whether Argo CD would take the two for one repository.
    pub fn same_repository(&self, other: &Self) -> bool {
        self.0.normalized == other.0.normalized
    }

    pub fn is_local(&self) -> bool {
        matches!(self.location(), Location::Local(_))
    }

    /// Its path below `server`, without `.git`, if that is where it is. Over SSH the server is `ssh_host`, on any port.
    pub fn path_on(&self, server: &Url, ssh_host: &str) -> Option<String> {
        let path = match self.location() {
            Location::Http { url, .. } if url.origin() == server.origin() => {
                url.path().strip_prefix(server.path().trim_end_matches('/'))?.strip_prefix('/')?
            }
            Location::Ssh(address) if address.host.eq_ignore_ascii_case(ssh_host) => {
                address.path.trim_start_matches('/')
            }
            _ => return None,
        };
        Some(without_suffix(path).to_owned())
    }

    pub(super) fn normalized(&self) -> &str {
        &self.0.normalized
    }

    pub(super) fn location(&self) -> &Location {
        &self.0.location
    }

    /// Equal for spellings that may share a fetch. Case and `.git` stay: some servers know only one spelling, and an
    /// app with the wrong one must not fail those with the right one.
    pub(super) fn identity(&self) -> Location {
        let mut location = self.location().clone();
        match &mut location {
            Location::Http { url, .. } => {
                let path = url.path().trim_end_matches('/').to_owned();
                url.set_path(&path);
            }
            Location::Ssh(address) => address.path = address.path.trim_end_matches('/').to_owned(),
            Location::Local(_) => {}
        }
        location
    }

    /// Whether the two are reached by the same protocol, host and port.
    pub(super) fn same_server(&self, other: &Self) -> bool {
        match (self.location(), other.location()) {
            (Location::Http { url: ours, .. }, Location::Http { url: theirs, .. }) => ours.origin() == theirs.origin(),
            (Location::Ssh(ours), Location::Ssh(theirs)) => (&ours.host, ours.port) == (&theirs.host, theirs.port),
            _ => false,
        }
    }

    /// Whether a push to `pushed` may concern this repository. A wrong yes costs only a listing of refs.
    pub(super) fn may_be(&self, pushed: &Self) -> bool {
        let ((host, path), (pushed_host, pushed_path)) = (self.site(), pushed.site());
        // A forge's SSH host often goes by a name that its payloads never mention.
        path == pushed_path && (host == pushed_host || matches!(self.location(), Location::Ssh(_)))
    }

    fn site(&self) -> (&str, Vec<String>) {
        let (host, path) = match self.location() {
            Location::Http { url, .. } => (url.host_str().unwrap_or_default(), decode(url.path())),
            Location::Ssh(address) => (address.host.as_str(), decode(&address.path)),
            Location::Local(path) => ("", path.to_string_lossy().into_owned()),
        };
        let path = path.to_lowercase();
        // Azure DevOps has `v3/` only in its SSH paths, and `_git/` only in its HTTP ones.
        let path = without_suffix(&path).trim_start_matches("v3/");
        let mut parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | "_git")).collect();
        // Its older URLs have the organization in the host, and may name a collection.
        let organization = host.strip_suffix(".visualstudio.com").filter(|name| *name != "vs-ssh");
        if let Some(organization) = organization {
            parts.retain(|part| *part != "defaultcollection");
            parts.insert(0, organization);
        }
        // It also lets a URL leave out a project that has its repository's name.
        parts.dedup();
        (organization.map_or(host, |_| "dev.azure.com"), parts.into_iter().map(str::to_owned).collect())
    }

    /// Resolves a submodule's URL, which may be relative to this one.
    pub(super) fn submodule(&self, text: &str) -> Result<Self, GitError> {
        if !text.starts_with("./") && !text.starts_with("../") {
            return Self::parse(text);
        }
        let refuse = |reason| GitError::BadUrl { url: display_url(text), reason };
        let base = &self.0.shown;
        let path_start = match base.find("://") {
            Some(scheme) => base[scheme + 3..].find('/').map(|slash| scheme + 4 + slash),
            None if base.starts_with('/') => Some(1),
            None => host_end(base).map(|end| end + 1),
        };
        let (origin, path) = base.split_at(path_start.ok_or_else(|| refuse("its parent has no path"))?);
        let mut parts: Vec<_> = path.trim_end_matches('/').split('/').collect();
        for part in text.split('/') {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop().ok_or_else(|| refuse("it climbs above its host"))?),
                _ => parts.push(part),
            }
        }
        let mut joined = format!("{origin}{}", parts.join("/"));
        // As in git, a relative URL inherits the login that is written into its parent's.
        if let Location::Http { login: Some((user, password)), .. } = self.location() {
            let encode = |text| percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC);
            joined = joined.replacen("://", &format!("://{}:{}@", encode(user), encode(password)), 1);
        }
        Self::parse(&joined)
    }
}

impl fmt::Display for RepoUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.shown)
    }
}

impl fmt::Debug for RepoUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.shown.fmt(f)
    }
}

/// The form in which Argo CD compares URLs, less any password. It also takes globs.
pub fn normalize_url(text: &str) -> String {
    let mut url = text.trim().to_lowercase();
    if let Some((scheme, login, rest)) = split_login(&url) {
        url = format!("{scheme}://{}@{rest}", user_of(login));
    } else if let Some(colon) = scp_colon(&url).filter(|&colon| url[..colon].contains('@')) {
        url.replace_range(colon..=colon, "/");
    }
    let url = url.strip_suffix(".git").unwrap_or(&url);
    url.strip_prefix("ssh://").unwrap_or(url).to_owned()
}

/// Any text that was meant as a URL, made safe to print. Over HTTP the user goes too, as it is often a token.
pub fn display_url(text: &str) -> String {
    match split_login(text) {
        Some((scheme, login, rest)) if scheme.eq_ignore_ascii_case("ssh") => {
            format!("{scheme}://{}@{rest}", user_of(login))
        }
        Some((scheme, _, rest)) => format!("{scheme}://{rest}"),
        None => match text.rsplit_once('@') {
            Some((login, rest)) if !text.contains("://") && !text.starts_with('/') && !user_of(login).contains('@') => {
                format!("{}@{rest}", user_of(login))
            }
            _ => text.to_owned(),
        },
    }
}

/// Splits `scheme://login@rest`.
fn split_login(text: &str) -> Option<(&str, &str, &str)> {
    let (scheme, rest) = text.split_once("://")?;
    let authority = rest.split('/').next()?;
    let at = authority.rfind('@').or_else(|| {
        // What looks like a port and is none is the start of a password with an unescaped slash in it.
        let (_, port) = authority.rsplit_once(':')?;
        let is_port = port.bytes().all(|byte| byte.is_ascii_digit()) || port.ends_with(']');
        if is_port { None } else { rest.rfind('@') }
    })?;
    Some((scheme, &rest[..at], &rest[at + 1..]))
}

fn user_of(login: &str) -> &str {
    login.split_once(':').map_or(login, |(user, _)| user)
}

/// Where the host ends in `user@host:path`.
fn scp_colon(text: &str) -> Option<usize> {
    let colon = text.find("]:").map(|bracket| bracket + 1).or_else(|| text.find(':'))?;
    (!text.contains("://") && !text[..colon].contains('/')).then_some(colon)
}

/// As [`scp_colon`], or else for `user@host/path`, which Argo CD takes for the same repository.
fn host_end(text: &str) -> Option<usize> {
    scp_colon(text).or_else(|| text.find('/').filter(|_| !text.contains("://")))
}

fn without_suffix(path: &str) -> &str {
    let path = path.trim_end_matches('/');
    path.strip_suffix(".git").unwrap_or(path)
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn locate(text: &str) -> Result<Location, &'static str> {
    const FORMS: &str = "write https://host/path, ssh://user@host/path, user@host:path or an absolute local path";
    let decoded = decode(text);
    if decoded.contains(char::is_control) || text.contains('\\') {
        return Err("it holds a control character or a backslash");
    }
    // These would let a URL pass a project's or a credential's prefix and then name something else.
    if decoded.split(['/', ':']).any(|part| part == "..") {
        return Err("it holds a `..` segment");
    }
    if text.starts_with('/') {
        return Ok(Location::Local(text.into()));
    }
    if let Some(end) = host_end(text) {
        let (login, path) = (&text[..end], &text[end + 1..]);
        let (user, host) = unbracketed(login).unwrap_or(login).rsplit_once('@').ok_or(FORMS)?;
        // Brackets let this form have a port: `[user@host:2222]:path` or `user@[host:2222]:path`.
        let inner = unbracketed(host).or(unbracketed(login).map(|_| host));
        let ported = inner.and_then(|inner| inner.split_once(':')).filter(|(_, port)| !port.contains(':'));
        return match ported {
            Some((host, port)) => ssh(user, host, port.parse().map_err(|_| FORMS)?, path),
            None => ssh(user, host, 22, path),
        };
    }
    let mut url = Url::parse(text).map_err(|_| FORMS)?;
    if !text.contains("://") {
        return Err(FORMS);
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err("it has a query or a fragment; the revision and the path have fields of their own");
    }
    let user = decode(url.username());
    match url.scheme() {
        "http" | "https" => {
            let password = url.password().map(decode);
            let login = (!user.is_empty() || password.is_some()).then(|| (user, password.unwrap_or_default()));
            url.set_username("").and_then(|()| url.set_password(None)).map_err(|()| FORMS)?;
            Ok(Location::Http { url, login })
        }
        "ssh" if url.password().is_some() => Err("SSH takes a key and no password"),
        "ssh" => {
            let user = if user.is_empty() { "git" } else { &user };
            ssh(user, url.host_str().ok_or(FORMS)?, url.port().unwrap_or(22), &decode(url.path()))
        }
        "file" => url.to_file_path().map(Location::Local).map_err(|()| FORMS),
        _ => Err(FORMS),
    }
}

fn unbracketed(text: &str) -> Option<&str> {
    text.strip_prefix('[')?.strip_suffix(']')
}

/// Admits only parts that neither `ssh` nor the server can take for an option.
fn ssh(user: &str, host: &str, port: u16, path: &str) -> Result<Location, &'static str> {
    let host = host.trim_start_matches('[').trim_end_matches(']');
    let plain = |part: &str, marks: &str| {
        !part.is_empty()
            && !part.starts_with('-')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
    };
    if !plain(user, "._-+@") || !plain(host, "._-:") {
        return Err("its user or host is empty, starts with `-` or holds an unusual character");
    }
    if path.is_empty() || path.starts_with('-') {
        return Err("its path is empty or starts with `-`");
    }
    // The server looks in a home folder only if the `~` comes first.
    let path = if path.starts_with("/~") { &path[1..] } else { path };
    Ok(Location::Ssh(SshAddress { user: user.into(), host: host.to_lowercase(), port, path: path.into() }))
}

#[cfg(test)]
mod tests;

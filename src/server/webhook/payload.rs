//! Where each provider's JSON names the repository.

use serde::Deserialize;

/// Each URL is compared with every repository.
const MAX_URLS: usize = 8;
const MAX_URL_LENGTH: usize = 2048;

/// The fields of all providers that we read. The rest is skipped without being stored.
#[derive(Deserialize)]
pub struct Payload {
    pub event_name: Option<String>,
    pub object_kind: Option<String>,
    #[serde(rename = "publisherId")]
    publisher: Option<String>,
    #[serde(rename = "eventType")]
    pub event_type: Option<String>,
    repository: Option<Repository>,
    project: Option<Repository>,
    resource: Option<Resource>,
    #[serde(rename = "pullRequest")]
    pull_request: Option<PullRequest>,
}

#[derive(Deserialize)]
struct PullRequest {
    #[serde(rename = "toRef")]
    target: Option<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    repository: Option<Repository>,
}

#[derive(Deserialize)]
struct Repository {
    html_url: Option<String>,
    web_url: Option<String>,
    clone_url: Option<String>,
    git_http_url: Option<String>,
    ssh_url: Option<String>,
    git_ssh_url: Option<String>,
    #[serde(rename = "remoteUrl")]
    remote_url: Option<String>,
    links: Option<Links>,
}

#[derive(Deserialize)]
struct Links {
    html: Option<Link>,
    clone: Option<Vec<Link>>,
}

#[derive(Deserialize)]
struct Link {
    href: String,
}

impl Payload {
    pub fn is_from_azure(&self) -> bool {
        self.publisher.as_deref() == Some("tfs")
    }

    pub fn urls(self) -> Vec<String> {
        let resource = self.resource.or(self.pull_request.and_then(|it| it.target));
        let repositories = [self.project, self.repository, resource.and_then(|resource| resource.repository)];
        let mut urls = Vec::new();
        for url in repositories.into_iter().flatten().flat_map(Repository::urls) {
            if urls.len() < MAX_URLS && (1..=MAX_URL_LENGTH).contains(&url.len()) && !urls.contains(&url) {
                urls.push(url);
            }
        }
        urls
    }
}

impl Repository {
    fn urls(self) -> impl Iterator<Item = String> {
        let links =
            self.links.into_iter().flat_map(|links| links.html.into_iter().chain(links.clone.into_iter().flatten()));
        let web = [self.html_url, self.web_url, self.clone_url, self.git_http_url, self.remote_url];
        web.into_iter().chain([self.ssh_url, self.git_ssh_url]).flatten().chain(links.map(|link| link.href))
    }
}

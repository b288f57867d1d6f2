//! One message in Slack's format, for any amount of news.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use url::Url;

use super::desk::Letter;
use super::news::{News, Occasion};
use super::{Subject, cut};

/// With more apps than this on one occasion, they share a paragraph.
const MOST_APART: usize = 3;
const MOST_NAMED: usize = 8;
/// A section takes 3,000 characters, and an escape up to five for one.
const LONGEST_DETAIL: usize = 400;
const LONGEST_NAME: usize = 120;

/// The latest of what one app had to say on one occasion.
struct Line<'a> {
    subject: &'a Subject,
    news: &'a News,
    times: usize,
    /// Among the app's letters, which are in the order of events.
    place: usize,
}

/// For one app, and for many.
fn headline(occasion: Occasion) -> (&'static str, &'static str) {
    match occasion {
        Occasion::Held => ("waits for a confirmation", "wait for a confirmation"),
        Occasion::SyncFailed => ("failed to sync", "failed to sync"),
        Occasion::Error => ("has an error", "have errors"),
        Occasion::Degraded => ("is degraded", "are degraded"),
        Occasion::Drift => ("has drifted", "have drifted"),
        Occasion::Recovered => ("is healthy again", "are healthy again"),
        Occasion::Deployed => ("is deployed", "are deployed"),
        Occasion::Healed => ("was healed", "were healed"),
        Occasion::SyncSucceeded => ("has synced", "have synced"),
        Occasion::SyncStarted => ("is syncing", "are syncing"),
    }
}

pub fn message(letters: &[Letter], page: Option<&Url>) -> Value {
    let mut lines = BTreeMap::<Occasion, BTreeMap<&Subject, Line<'_>>>::new();
    for (place, letter) in letters.iter().enumerate() {
        let (subject, Some(news)) = (&*letter.subject, letter.entry.item.news()) else { continue };
        let apps = lines.entry(news.occasion).or_default();
        let times = apps.get(subject).map_or(1, |line| line.times + 1);
        apps.insert(subject, Line { subject, news, times, place });
    }
    let (many, few): (Vec<_>, Vec<_>) = lines.into_iter().partition(|(_, apps)| apps.len() > MOST_APART);
    let mut apart = Vec::from_iter(few.into_iter().flat_map(|(_, apps)| apps.into_values()));
    // What is said last of an app has to be what is so now.
    apart.sort_by_key(|line| line.place);
    let crowds = many.iter().map(|(occasion, apps)| crowd(*occasion, &Vec::from_iter(apps.values())));
    let paragraphs = Vec::from_iter(crowds.chain(apart.iter().map(|line| single(line, page))));
    // Without `verbatim`, Slack makes links of whatever looks like an address. Other services read only `text`.
    let section =
        |text: &String| json!({"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": true}});
    json!({
        "text": paragraphs.join("\n"), "blocks": Vec::from_iter(paragraphs.iter().map(section)),
        "unfurl_links": false, "unfurl_media": false,
    })
}

fn single(Line { subject, news, times, .. }: &Line<'_>, page: Option<&Url>) -> String {
    let name = match subject.link(page) {
        Some(link) => format!("<{}|{}>", escape(&link), escape(&cut(&subject.id, LONGEST_NAME))),
        None => quote(&subject.id, LONGEST_NAME),
    };
    let kind = if subject.key.is_application() { "" } else { "The set " };
    let times = if *times > 1 { format!(" ({times} times)") } else { String::new() };
    format!("{kind}{name} {}{times}\n{}", headline(news.occasion).0, quote(&news.message, LONGEST_DETAIL))
}

fn crowd(occasion: Occasion, lines: &[&Line<'_>]) -> String {
    let names = Vec::from_iter(lines.iter().take(MOST_NAMED).map(|line| quote(&line.subject.id, LONGEST_NAME / 2)));
    let more = lines.len() - names.len();
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    let first = lines.first().map(|line| quote(&line.news.message, LONGEST_DETAIL)).unwrap_or_default();
    format!("*{} apps {}*: {}{more}\nThe first: {first}", lines.len(), headline(occasion).1, names.join(", "))
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Text from git or a cluster, as code that it cannot break out of, and in which no service finds a mention.
fn quote(text: &str, most: usize) -> String {
    let is_break = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
    let plain = cut(text, most).replace('`', "'").replace(is_break, " ");
    format!("`{}`", escape(plain.trim()).replace('@', "@\u{200b}").replace("://", ":\u{200b}//"))
}

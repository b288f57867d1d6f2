//! Finds the objects that another one owns.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use super::api::escape;
use super::{ApiError, Cluster, Kind, Page, Selection};
use crate::model::live::Live;
use crate::model::meta::Head;

const MOST_FOUND: usize = 500;
/// Of 500 objects each, for one kind.
const MOST_PAGES: usize = 10;
const AT_ONCE: usize = 8;

impl Cluster {
    /// Every kind that can be stored and listed, and that `counts`.
    pub async fn stored_kinds(&self, counts: impl Fn(&Kind) -> bool) -> Result<Vec<Arc<Kind>>, ApiError> {
        let mut kinds = self.all_kinds(true).await?;
        kinds.retain(|kind| kind.verbs.iter().any(|verb| verb == "watch") && counts(kind));
        Ok(kinds)
    }

    /// Those among these kinds that have these labels. Without labels, only the metadata of the others is read.
    pub async fn owned_by(&self, owner: &Live, kinds: &[Arc<Kind>], labels: &str) -> Result<Vec<Live>, ApiError> {
        let selection = Selection::namespace(&owner.key.namespace).labelled(labels);
        let selection = if labels.is_empty() { selection.metadata_only() } else { selection };
        let lists = Vec::from_iter(kinds.iter().map(|kind| self.owned_of_kind(&owner.uid, kind, &selection)));
        let (mut answers, mut found) = (stream::iter(lists).buffered(AT_ONCE), Vec::new());
        while let Some(answer) = answers.next().await {
            match answer {
                // One kind among many may be broken, or not ours to read.
                Err(ApiError::Refused { .. }) if kinds.len() > 1 => {}
                answer => found.extend(answer?),
            }
        }
        found.truncate(MOST_FOUND);
        if !labels.is_empty() {
            return Ok(found);
        }
        let reads = Vec::from_iter(found.iter().map(|live| self.get(&live.key, &live.version)));
        let whole: Vec<_> = stream::iter(reads).buffered(AT_ONCE).try_collect().await?;
        Ok(whole.into_iter().zip(&found).filter_map(|(now, then)| now.filter(|it| it.uid == then.uid)).collect())
    }

    async fn owned_of_kind(&self, uid: &str, kind: &Kind, selection: &Selection) -> Result<Vec<Live>, ApiError> {
        let (mut found, mut token) = (Vec::new(), String::new());
        for _ in 0..MOST_PAGES {
            let url = format!("{}limit=500&continue={}", selection.url(kind), escape(&token));
            let text = self.api.get_as(&url, &selection.media_type("List")).await?;
            let page: Page<'_> = serde_json::from_str(&text)?;
            for item in page.items.unwrap_or_default() {
                if serde_json::from_str::<Head>(item.get())?.metadata.owner_references.iter().any(|it| it.uid == uid) {
                    found.push(Live::parse(&kind.gvk, item.get())?);
                }
            }
            token = page.metadata.r#continue;
            if token.is_empty() || found.len() >= MOST_FOUND {
                break;
            }
        }
        Ok(found)
    }
}

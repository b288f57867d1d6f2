//! Answers that are dear to get, shared among those who ask for them at about the same time.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

/// From the first question on. Then the answer is dropped, whether anyone still asks or not.
const LIFETIME: Duration = Duration::from_secs(10);

type Cell<V> = Arc<OnceCell<Arc<V>>>;

pub struct Recent<K, V>(Arc<Mutex<HashMap<K, Cell<V>>>>);

impl<K: Clone + Eq + Hash + Send + 'static, V: Send + Sync + 'static> Recent<K, V> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    /// A failure is not kept.
    pub async fn get<E>(&self, key: K, read: impl Future<Output = Result<V, E>>) -> Result<Arc<V>, E> {
        let (all, expired) = (self.0.clone(), key.clone());
        let new = move || {
            tokio::spawn(async move {
                tokio::time::sleep(LIFETIME).await;
                all.lock().remove(&expired);
            });
            Cell::default()
        };
        let cell = self.0.lock().entry(key).or_insert_with(new).clone();
        cell.get_or_try_init(|| async move { read.await.map(Arc::new) }).await.cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_answer_is_shared_and_a_failure_is_not() {
        let recent = Recent::<&str, u8>::new();
        assert_eq!(recent.get("a", async { Err(()) }).await, Err(()));
        for (key, read, given) in [("a", 1, 1), ("a", 2, 1), ("b", 3, 3)] {
            assert_eq!(recent.get(key, async { Ok::<_, ()>(read) }).await, Ok(Arc::new(given)));
        }
    }
}

//! Backing services: a platform for the Open Service Broker API 2.17.
//!
//! Each broker, instance and binding has a task, which makes a `round` whenever something changes that its last one
//! read from the `world`. `broker` keeps a `catalog`. `instance` and `binding` decide what to ask, and `exchange` asks
//! it through the `protocol`, having first stored the `operation`.

mod binding;
mod broker;
pub mod catalog;
mod credentials;
mod exchange;
mod instance;
mod operation;
mod parameters;
mod progress;
mod protocol;
mod round;
mod secrets;
mod world;

use std::collections::HashMap;
use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use sha2::{Digest, Sha256};
use tokio::sync::Notify;

use self::round::Memory;
use self::world::World;
use crate::cluster::{ApiError, Cluster, on_same_duty};
use crate::config::services::Services;
use crate::model::key::ResourceKey;
use crate::model::services::{BROKER, INSTANCE};
use crate::plan::backoff::grow;
use crate::task::Task;

/// Ends only if a kind cannot be watched. Dropping it stops all work, which the next start takes up.
pub async fn run(cluster: &Arc<Cluster>, home: &str, settings: &Services) -> Result<Infallible, ApiError> {
    let (world, mut changes) = World::watch(cluster, home, settings).await?;
    tracing::info!("the service catalog is running");
    let mut workers = HashMap::<ResourceKey, (Arc<Notify>, Task<()>)>::new();
    loop {
        let key = changes.recv().await.flatten();
        world.check_watches().await?;
        let Some(key) = key.filter(|key| world.serves(key)) else { continue };
        if world.live(&key).is_none() {
            workers.remove(&key).inspect(|_| world.forget(&key));
            continue;
        }
        let start = || {
            let bell = Arc::new(Notify::new());
            (bell.clone(), Task::spawn(on_same_duty(work(world.clone(), key.clone(), bell)), || ()))
        };
        workers.entry(key.clone()).or_insert_with(start).0.notify_one();
    }
}

async fn work(world: Arc<World>, key: ResourceKey, bell: Arc<Notify>) {
    let (mut memory, mut uid, mut failures) = (Memory::default(), String::new(), 0);
    loop {
        match memory.wake_at.take() {
            Some(moment) => _ = tokio::time::timeout_at(moment.into(), bell.notified()).await,
            None => bell.notified().await,
        }
        let Some(live) = world.live(&key) else { continue };
        if live.uid != uid {
            (memory, uid) = (Memory::default(), live.uid.clone());
        }
        let reader = world.reader(&key, &bell);
        // Boxed, so that a task at rest is small.
        let round = match key.kind.as_str() {
            BROKER => broker::round(reader, live, &mut memory).boxed(),
            INSTANCE => instance::round(reader, live, &mut memory).boxed(),
            _ => binding::round(reader, live, &mut memory).boxed(),
        };
        let error = match AssertUnwindSafe(round).catch_unwind().await {
            Ok(Ok(())) => {
                failures = 0;
                continue;
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it panicked".to_owned(),
        };
        // The first few are most often a copy that was a moment out of date.
        (failures == 3).then(|| tracing::warn!(object = %key, error, "cannot work on it; trying again"));
        memory.wake_at = Some(Instant::now() + grow(Duration::from_millis(100), 2, failures, Duration::from_secs(60)));
        failures += 1;
    }
}

/// Stored, so it must stay as it is.
fn digest(value: &serde_json::Value) -> String {
    hex::encode(&Sha256::digest(value.to_string())[..8])
}

//! A requested sync, and the record of how it went.

use super::{ApplicationSource, Info, ManagedNamespaceMetadata, RetryStrategy};
use crate::model::key::ResourceKey;
use crate::model::meta::Time;
use crate::model::wire::api_structs;

api_structs! {
    pub struct Operation {
        sync?: Option<SyncOperation>,
        initiated_by?: OperationInitiator,
        info?: Vec<Info>,
        retry?: RetryStrategy,
    }

    pub struct OperationInitiator {
        username?: String,
        automated?: bool,
    }

    pub struct SyncOperation {
        revision?: String,
        revisions?: Vec<String>,
        source?: Option<ApplicationSource>,
        sources?: Vec<ApplicationSource>,
        prune?: bool,
        dry_run?: bool,
        sync_strategy?: Option<SyncStrategy>,
        sync_options?: Vec<String>,
        resources?: Vec<SyncOperationResource>,
        manifests?: Vec<String>,
        auto_heal_attempts_count?: i64,
    }

    pub struct SyncOperationResource {
        group?: String,
        kind: String,
        namespace?: String,
        name: String,
    }

    pub struct SyncStrategy {
        apply?: Option<SyncStrategyApply>,
        hook?: Option<SyncStrategyHook>,
    }

    pub struct SyncStrategyApply {
        force?: bool,
    }

    pub struct SyncStrategyHook {
        force?: bool,
    }

    pub struct OperationState {
        operation: Operation,
        phase: String,
        message?: String,
        sync_result?: Option<SyncOperationResult>,
        started_at: Time,
        finished_at?: Option<Time>,
        retry_count?: i64,
    }

    pub struct SyncOperationResult {
        resources?: Vec<ResourceResult>,
        revision: String,
        revisions?: Vec<String>,
        source?: ApplicationSource,
        sources?: Vec<ApplicationSource>,
        managed_namespace_metadata?: Option<ManagedNamespaceMetadata>,
    }

    pub struct ResourceResult {
        group: String,
        version: String,
        kind: String,
        namespace: String,
        name: String,
        status?: String,
        message?: String,
        hook_type?: String,
        hook_phase?: String,
        sync_phase?: String,
        images?: Vec<String>,
    }
}

impl RetryStrategy {
    /// Argo CD's default for an automated sync.
    pub fn automated() -> Self {
        Self { limit: 5, ..Self::default() }
    }
}

impl SyncOperation {
    /// Whether the sync is about this object.
    pub fn selects(&self, key: &ResourceKey) -> bool {
        self.resources.is_empty() || self.resources.iter().any(|entry| entry.names(key))
    }
}

impl SyncOperationResource {
    pub fn names(&self, key: &ResourceKey) -> bool {
        key.is(&self.group, &self.kind)
            && key.name == self.name
            && (self.namespace.is_empty() || self.namespace == key.namespace)
    }
}

impl ResourceResult {
    pub fn key(&self) -> ResourceKey {
        ResourceKey::new(&self.group, &self.kind, &self.namespace, &self.name)
    }
}

impl SyncOperationResult {
    pub fn all_revisions(&self) -> Vec<String> {
        if self.revisions.is_empty() { vec![self.revision.clone()] } else { self.revisions.clone() }
    }
}

//! Events, notifications and commit statuses.

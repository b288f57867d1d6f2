//! Messages to chat and webhooks, and commit statuses.

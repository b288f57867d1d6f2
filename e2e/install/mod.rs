//! What `deploy/` ships.

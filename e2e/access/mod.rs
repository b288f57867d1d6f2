//! Sign-in and permissions.

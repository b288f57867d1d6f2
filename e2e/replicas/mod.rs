//! Several daemons for one namespace.

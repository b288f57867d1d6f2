//! Beside Argo CD, and taking over from it.

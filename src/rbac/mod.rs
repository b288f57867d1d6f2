//! Argo CD's policy language: who may do what.

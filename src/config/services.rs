//! The settings of the service catalog.

use std::time::Duration;

use super::resolve::Resolver;
use crate::model::application::IntOrString;
use crate::model::problem::Problem;
use crate::model::tenancy::Namespaces;
use crate::model::wire::api_structs;

api_structs! {
    pub struct Section {
        enabled?: bool,
        namespaces?: Option<Vec<String>>,
        timeout?: Option<IntOrString>,
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Services {
    /// Patterns for those whose instances and bindings are acted on.
    pub namespaces: Vec<String>,
    /// For one call to a broker.
    pub timeout: Duration,
}

/// `None` if the catalog is off.
pub(super) fn resolve(resolver: &mut Resolver, section: Section, mode: super::Mode) -> Option<Services> {
    let namespaces = section.namespaces.unwrap_or_else(|| vec!["*".into()]);
    resolver.check("services.namespaces", Namespaces::new(&namespaces));
    let timeout = section.timeout.and_then(|it| resolver.duration("services.timeout", &it));
    if section.enabled && mode == super::Mode::Observe {
        resolver.problems.push(Problem::warning("services.enabled", "has no effect in observe mode"));
    }
    section.enabled.then(|| Services { namespaces, timeout: timeout.unwrap_or(Duration::from_secs(60)) })
}

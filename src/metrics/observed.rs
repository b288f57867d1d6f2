//! Series.

use prometheus_client::registry::Registry;

pub struct Observed {}

impl Observed {
    pub fn new(_into: &mut Registry, _namespace: &str) -> Self {
        Self {}
    }

    pub fn forget(&self, _app: &str) {}
}

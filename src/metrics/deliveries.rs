//! Series.

use prometheus_client::registry::Registry;

pub struct Deliveries {}

impl Deliveries {
    pub fn new(_into: &mut Registry, _namespace: &str) -> Self {
        Self {}
    }
}

//! The series that each Cluster of Cluster API has.

use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::{Labels, add, label};
use crate::drift::nodes::Class;
use crate::model::key::ResourceKey;

pub struct MachineCount {
    pub cluster: ResourceKey,
    pub machines: usize,
    /// `None` if they cannot be read.
    pub nodes: Option<usize>,
    /// One for each finding.
    pub drift: Vec<Class>,
}

pub struct Machines {
    machines: Family<Labels, Gauge>,
    nodes: Family<Labels, Gauge>,
    readable: Family<Labels, Gauge>,
    drift: Family<Labels, Gauge>,
}

impl Machines {
    pub fn new(into: &mut Registry) -> Self {
        Self {
            machines: add(into, "windlass_machines", "Machines of a Cluster", Family::default()),
            nodes: add(into, "windlass_nodes", "Nodes of a Cluster", Family::default()),
            readable: add(into, "windlass_nodes_readable", "1 if a Cluster's Nodes can be read", Family::default()),
            drift: add(into, "windlass_machine_drift", "Differences between Machines and Nodes", Family::default()),
        }
    }

    pub fn set(&self, counts: Vec<MachineCount>) {
        [&self.machines, &self.nodes, &self.readable, &self.drift].into_iter().for_each(Family::clear);
        for MachineCount { cluster, machines, nodes, drift } in counts {
            let labels = vec![label("namespace", &cluster.namespace), label("cluster", &cluster.name)];
            self.machines.get_or_create(&labels).set(machines as i64);
            self.readable.get_or_create(&labels).set(nodes.is_some().into());
            let Some(nodes) = nodes else { continue };
            self.nodes.get_or_create(&labels).set(nodes as i64);
            for class in Class::ALL {
                let labels = [&labels[..], &[("class", format!("{class:?}"))]].concat();
                self.drift.get_or_create(&labels).set(drift.iter().filter(|it| **it == class).count() as i64);
            }
        }
    }
}

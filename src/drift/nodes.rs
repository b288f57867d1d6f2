//! A Machine is the spec of a Node. This sets the two side by side for one cluster.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::cluster_api::Object;
use crate::model::fields::Fields;
use crate::model::version::Version;

/// A cloud controller manager lifts it once it has filled the Node in.
const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Class {
    WrongVersion,
    NoNode,
    NoMachine,
    Uninitialized,
}

impl Class {
    pub const ALL: [Self; 4] = [Self::WrongVersion, Self::NoNode, Self::NoMachine, Self::Uninitialized];
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub name: String,
    pub version: Option<String>,
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    #[serde(skip)]
    node: Option<String>,
    pub deleting: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub name: String,
    pub version: String,
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    pub ready: bool,
    #[serde(skip)]
    is_uninitialized: bool,
}

fn stated(value: &Value) -> Option<String> {
    value.as_str().filter(|it| !it.is_empty()).map(str::to_owned)
}

impl Machine {
    pub fn of(machine: &Object) -> Self {
        let spec = &machine.value["spec"];
        Self {
            name: machine.key.name.clone(),
            version: stated(&spec["version"]),
            provider_id: stated(&spec["providerID"]),
            node: machine.node().map(str::to_owned),
            deleting: machine.is_deleting(),
        }
    }
}

impl Node {
    pub fn of(node: &Value) -> Self {
        Self {
            name: node["metadata"].text("name").to_owned(),
            version: node["status"]["nodeInfo"].text("kubeletVersion").to_owned(),
            provider_id: stated(&node["spec"]["providerID"]),
            ready: node["status"].true_condition("Ready").is_some(),
            is_uninitialized: node["spec"].list("taints").iter().any(|taint| taint["key"] == UNINITIALIZED),
        }
    }
}

/// The provider ids of a MachinePool, which may have no Machine for each.
pub fn pooled(pool: &Object) -> impl Iterator<Item = String> {
    pool.value["spec"].list("providerIDList").iter().filter_map(stated)
}

#[derive(Debug)]
pub struct Pair<'a> {
    pub machine: Option<&'a Machine>,
    pub node: Option<&'a Node>,
    pub drift: Vec<Class>,
}

/// Each Machine with its Node, and then the Nodes that are left.
pub fn pair<'a>(machines: &[&'a Machine], nodes: &[&'a Node], pooled: &HashSet<String>) -> Vec<Pair<'a>> {
    let by_id: HashMap<_, _> = nodes.iter().rev().filter_map(|it| Some((it.provider_id.as_ref()?, *it))).collect();
    let mut left: HashMap<_, _> = nodes.iter().map(|it| (&it.name, *it)).collect();
    let mut pairs = Vec::new();
    for machine in machines {
        // A name is reused by the next host, so it counts only where an id is lacking.
        let is_its = |node: &&&Node| {
            node.provider_id.is_none() || machine.provider_id.is_none() || node.provider_id == machine.provider_id
        };
        let named = machine.node.as_ref().and_then(|name| left.get(name)).filter(is_its).copied();
        let node = named.or_else(|| by_id.get(machine.provider_id.as_ref()?).copied());
        pairs.push((Some(*machine), node.and_then(|node| left.remove(&node.name))));
    }
    pairs.extend(nodes.iter().filter(|it| left.contains_key(&it.name)).map(|node| (None, Some(*node))));
    let judged = |(machine, node): (Option<&'a Machine>, Option<&'a Node>)| {
        let holds = |class: &Class| match (class, machine, node) {
            (Class::WrongVersion, Some(machine), Some(node)) => {
                let versions = machine.version.as_deref().and_then(Version::parse).zip(Version::parse(&node.version));
                versions.is_some_and(|(wanted, running)| !running.fits(wanted))
            }
            (Class::NoNode, Some(machine), None) => !machine.deleting,
            // Until a cloud controller gives it an id, it cannot be told whose it is.
            (Class::NoMachine, None, Some(node)) => {
                node.provider_id.as_ref().map_or(!node.is_uninitialized, |id| !pooled.contains(id))
            }
            (Class::Uninitialized, _, Some(node)) => node.is_uninitialized,
            _ => false,
        };
        Pair { machine, node, drift: Class::ALL.into_iter().filter(holds).collect() }
    };
    pairs.into_iter().map(judged).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_linked_once_and_a_pool_needs_no_machines() {
        let id = |text: &str| Some(text.to_owned());
        let node = |name: &str, provider_id| Node {
            name: name.into(),
            version: String::new(),
            provider_id,
            ready: true,
            is_uninitialized: false,
        };
        let machine = |name: &str, deleting| Machine {
            name: name.into(),
            version: None,
            provider_id: id(name),
            node: id("reused"),
            deleting,
        };
        let nodes =
            [node("first", id("a")), node("twin", id("a")), node("reused", id("other")), node("pooled", id("p"))];
        let machines = [machine("a", false), machine("leaving", true)];
        let pairs = pair(&machines.each_ref(), &nodes.each_ref(), &HashSet::from(["p".to_owned()]));
        let found =
            Vec::from_iter(pairs.iter().map(|it| format!("{} {:?}", it.node.map_or("-", |it| &it.name), it.drift)));
        assert_eq!(found, ["first []", "- []", "twin [NoMachine]", "reused [NoMachine]", "pooled []"]);
    }
}

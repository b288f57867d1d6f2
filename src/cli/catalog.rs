//! `windlass catalog`: the services and plans that brokers offer.

use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::Value;

use super::Exit;
use super::client::{ClusterArgs, Link};
use super::look::Format;
use super::table::table;
use crate::model::fields::Fields;
use crate::verbs::catalog::{Entry, Listing, Plan};

#[derive(clap::Args)]
pub struct Args {
    /// Show one service, with the parameters that its plans take [default: every service]
    service: Option<String>,
    /// Only this broker
    #[arg(long, value_name = "NAME")]
    broker: Option<String>,
    /// Have the daemon fetch the catalogs first
    #[arg(long)]
    relist: bool,
    /// How long to wait for that
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = crate::model::duration::parse, requires = "relist")]
    timeout: Duration,
    /// Text for people, or one JSON array
    #[arg(short, long, value_enum, default_value = "text", value_name = "FORMAT")]
    output: Format,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub async fn run(Args { service, broker, relist, timeout, output, cluster }: Args) -> anyhow::Result<Exit> {
    let is_meant = |name: &str| broker.as_ref().is_none_or(|it| it == name);
    let link = if relist {
        let client = cluster.connect().await?;
        client.relist(is_meant, timeout).await?;
        Link::Cluster(client)
    } else {
        cluster.link().await?
    };
    let mut all =
        link.catalog().await?.context("the service catalog is off; set services.enabled in the daemon's config")?;
    if let Some(name) = &broker {
        let known = list(all.iter().map(|it| &it.broker));
        all.retain(|it| it.broker == *name);
        ensure!(!all.is_empty(), "there is no broker {name:?}; registered: {known}");
    }
    let failing = Vec::from_iter(
        all.iter().filter(|it| !it.ready).map(|it| format!("broker {} is not ready: {}", it.broker, it.message)),
    );
    if !relist {
        failing.iter().for_each(|line| eprintln!("warning: {}", line.replace(char::is_control, " ")));
    }
    if let Some(name) = &service {
        let known = list(all.iter().flat_map(|it| &it.services).map(|it| &it.entry.name));
        all.iter_mut().for_each(|listing| listing.services.retain(|it| it.entry.is_named(name)));
        all.retain(|listing| !listing.services.is_empty());
        ensure!(!all.is_empty(), "there is no service {name:?}; on offer: {known}");
    }
    let unless = if matches!(link, Link::Server(_)) { ", or you may see no app and so no catalog" } else { "" };
    let nothing = format!("No broker is registered in namespace {}{unless}.", link.namespace());
    output.print(&all, &nothing, if service.is_some() { details } else { overview })?;
    // The last good list must not pass for a new one.
    ensure!(!relist || failing.is_empty(), "{}", failing.join("; ").replace(char::is_control, " "));
    Ok(Exit::Fine)
}

fn list<'a>(names: impl Iterator<Item = &'a String>) -> String {
    let names = Vec::from_iter(names.map(|name| name.escape_debug().to_string()));
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

fn notes(service: &Entry, plan: &Plan) -> String {
    let former = |what: &str, it: &Entry| it.former_names.first().map(|name| format!("{what} was {name}"));
    let flags = [(plan.entry.removed, "removed, still in use"), (!plan.free, "paid"), (!plan.bindable, "no bindings")];
    let flags = flags.into_iter().filter(|(is_so, _)| *is_so).map(|(_, note)| note.to_owned());
    Vec::from_iter(flags.chain(former("service", service)).chain(former("plan", &plan.entry))).join("; ")
}

fn overview(all: &[Listing]) -> String {
    let services = all.iter().flat_map(|listing| listing.services.iter().map(|service| (&listing.broker, service)));
    let rows = services.flat_map(|(broker, service)| {
        service.plans.iter().map(|plan| {
            let Entry { name, description, .. } = &plan.entry;
            [service.entry.name.clone(), name.clone(), broker.clone(), notes(&service.entry, plan), description.clone()]
        })
    });
    table(["SERVICE", "PLAN", "BROKER", "NOTES", "DESCRIPTION"], rows)
}

fn details(all: &[Listing]) -> String {
    let mut lines = Vec::new();
    for (broker, service) in all.iter().flat_map(|listing| listing.services.iter().map(|it| (&listing.broker, it))) {
        lines.push(format!("{} (broker {broker}): {}", service.entry.name, service.entry.description));
        for plan in &service.plans {
            let notes = Some(notes(&service.entry, plan)).filter(|it| !it.is_empty()).map(|it| format!(" ({it})"));
            lines.push(format!(
                "\n  plan {}{}: {}",
                plan.entry.name,
                notes.unwrap_or_default(),
                plan.entry.description
            ));
            let schemas = &plan.schemas;
            for (what, schema) in [("create", &schemas.create), ("update", &schemas.update), ("bind", &schemas.bind)] {
                lines.extend(parameters(schema).map(|line| format!("    {what:6}  {line}")));
            }
        }
    }
    lines.join("\n") + "\n"
}

/// The top level only. JSON output has the whole schema.
fn parameters(schema: &Value) -> impl Iterator<Item = String> {
    schema["properties"].as_object().into_iter().flatten().map(|(name, field)| {
        let facts = [
            field["type"].as_str().map(str::to_owned),
            schema.list("required").contains(&name.as_str().into()).then(|| "required".to_owned()),
            field.get("enum").map(|values| format!("one of {values}")),
            field.get("minimum").map(|value| format!("from {value}")),
            field.get("maximum").map(|value| format!("up to {value}")),
            field.get("default").map(|value| format!("default {value}")),
        ];
        let facts = Vec::from_iter(facts.into_iter().flatten()).join(", ");
        format!("{name}: {facts}  {}", field.text("description").replace('\n', " ")).trim_end().to_owned()
    })
}

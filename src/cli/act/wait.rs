//! `windlass wait`.

use std::time::Duration;

use anyhow::bail;

use crate::cli::Exit;
use crate::cli::client::ClusterArgs;
use crate::model::application::Application;
use crate::model::duration;
use crate::model::names::REFRESH;

/// With none of --sync, --health and --operation, it waits for all three.
#[derive(clap::Args)]
pub struct Args {
    app: String,
    /// Until it is Synced
    #[arg(long)]
    sync: bool,
    /// Until it is Healthy
    #[arg(long)]
    health: bool,
    /// Until no sync is running or asked for
    #[arg(long)]
    operation: bool,
    #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = duration::parse_or_seconds)]
    timeout: Duration,
    #[command(flatten)]
    cluster: ClusterArgs,
}

/// Says each thing once, for as long as it holds.
#[derive(Default)]
pub struct Narrator(String);

impl Narrator {
    pub fn say(&mut self, app: &str, text: &str) {
        if !text.is_empty() && text != self.0 {
            eprintln!("{app}: {}", text.replace(char::is_control, " "));
            text.clone_into(&mut self.0);
        }
    }
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let (all, mut narrator) = (!(args.sync || args.health || args.operation), Narrator::default());
    let obstacle = |app: &Application| {
        let (status, running) = (
            &app.status,
            app.status.operation_state.as_ref().filter(|it| it.phase == "Running" || it.phase == "Terminating"),
        );
        let error = status
            .conditions
            .iter()
            .find(|it| it.r#type.ends_with("Error"))
            .map_or(String::new(), |it| format!(": {}", it.message));
        if (all || args.operation) && (running.is_some() || app.operation.is_some()) {
            Some(running.map(|it| it.message.clone()).filter(|it| !it.is_empty()).unwrap_or("syncing".into()))
        } else if (all || args.sync || args.health)
            && (!app.is_compared() || app.metadata.annotations.contains_key(REFRESH))
        {
            Some(format!("not compared with its present spec yet{error}"))
        } else if (all || args.sync) && status.sync.status != "Synced" {
            Some(format!("{}{error}", status.sync.status))
        } else {
            ((all || args.health) && status.health.status != "Healthy").then(|| status.health.status.clone())
        }
    };
    let is_over = |app: &Application| obstacle(app).inspect(|what| narrator.say(&args.app, what)).is_none();
    match args.cluster.link().await?.wait_for(&args.app, args.timeout, is_over).await? {
        Some(_) => Ok(Exit::Fine),
        None => bail!("gave up on {} after {:?}: {}", args.app, args.timeout, narrator.0),
    }
}

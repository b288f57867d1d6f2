//! `windlass set`.

use crate::cli::Exit;
use crate::cli::client::ClusterArgs;
use crate::verbs::actions::Action;
use crate::verbs::overrides::Overrides;

#[derive(clap::Args)]
pub struct Args {
    app: String,
    #[command(flatten)]
    changes: Changes,
    /// Which of several sources, counting from 1
    #[arg(long, value_name = "N")]
    source_position: Option<usize>,
    #[command(flatten)]
    cluster: ClusterArgs,
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
struct Changes {
    /// The branch, tag, commit or version to follow
    #[arg(long)]
    revision: Option<String>,
    /// A Helm parameter; repeatable
    #[arg(short, long, visible_alias = "helm-set", value_name = "NAME=VALUE")]
    parameter: Vec<String>,
    /// A Helm parameter that is always a string; repeatable
    #[arg(long, value_name = "NAME=VALUE")]
    helm_set_string: Vec<String>,
    /// A Kustomize image, as NAME:TAG or NAME=IMAGE:TAG; repeatable
    #[arg(long, value_name = "IMAGE")]
    kustomize_image: Vec<String>,
    /// A variable for a plugin; repeatable
    #[arg(long, value_name = "NAME=VALUE")]
    plugin_env: Vec<String>,
    /// Remove the parameter, image or variable of this name; repeatable
    #[arg(long, value_name = "NAME")]
    unset: Vec<String>,
}

pub async fn run(Args { app, changes, source_position, cluster }: Args) -> anyhow::Result<Exit> {
    let overrides = Overrides {
        source_position,
        revision: changes.revision,
        parameters: changes.parameter,
        string_parameters: changes.helm_set_string,
        images: changes.kustomize_image,
        plugin_env: changes.plugin_env,
        unset: changes.unset,
    };
    let done = cluster.link().await?.act(&app, Action::Set(overrides)).await?;
    eprintln!("{app}: {}", done.message);
    done.warning.inspect(|warning| eprintln!("warning: {warning}"));
    Ok(Exit::Fine)
}

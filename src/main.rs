//! Windlass keeps Kubernetes clusters in step with git. `docs/architecture.md` maps the modules.

#[cfg(target_os = "linux")]
mod allocator;
mod appset;
mod body;
mod cli;
mod cluster;
mod config;
mod daemon;
mod download;
mod drift;
mod git;
mod health;
mod hosting;
mod metrics;
mod model;
mod notifications;
mod plan;
mod plugin;
mod rbac;
mod render;
mod sandbox;
mod schedule;
mod server;
mod services;
mod sync;
mod task;
mod template;
mod verbs;

fn main() -> std::process::ExitCode {
    // kube and reqwest both use the process-wide provider. This fails only if one is set already.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but keeps the binary small and the build simple"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    cli::main()
}

//! One job with its programs found: its folder, its environment and its bounds.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;
use tokio::time::Instant;

use super::confine::{Confinement, Network};
use super::message;
use super::process::{Ending, MAX_OUTPUT_BYTES, Process, own_program};
use super::programs::{Program, Programs, release};
use crate::render::job::{Job, words};
use crate::render::{RenderError, Tool};
use crate::task::blocking;

const LIBRARIES: [&str; 5] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib"];
const SYSTEM_PROGRAMS: [&str; 4] = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/libexec"];
const BASICS: [&str; 4] = ["/dev/urandom", "/dev/random", "/etc/ld.so.cache", "/usr/share/zoneinfo"];
/// What it takes to find a host and to trust it.
const FOR_NETWORK: [&str; 7] = [
    "/etc/hosts",
    "/etc/nsswitch.conf",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/resolv.conf",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
];
const FOR_PLUGINS: [&str; 3] = ["/etc/group", "/etc/passwd", "/usr/share"];
const SMALL_BYTES: usize = 128 << 10;
const ROOMY_MIB: u64 = 512;
/// Go's collector and scheduler take a quarter of a small job's time. Go before 1.19 knows no memory limit, so
/// the collector is only put off.
const FOR_SMALL_JOBS: [(&str, &str); 3] = [("GOGC", "800"), ("GOMEMLIMIT", "128MiB"), ("GOMAXPROCS", "1")];
/// The stage's place in the temporary folder.
const WORK: &str = "work";

/// How a run is made to differ from an earlier one, to learn what in the output hangs on the clock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Variation {
    None,
    NextSecond,
    /// The local date differs in every field.
    FarOffZone,
}

pub(super) struct Launch {
    pub job: Arc<Job>,
    /// The tool first, unless it is our own Jsonnet, and then the Helm that Kustomize may run. With their versions.
    tools: Vec<(Program, String)>,
    plugins: Vec<Program>,
}

impl Launch {
    pub async fn new(job: Arc<Job>, programs: &Programs, scratch: &Path) -> Result<Self, RenderError> {
        let missing = |program: &str, why, advice: &str| RenderError::NoProgram {
            program: program.to_owned(),
            reason: format!("{why}; install it, or {advice}"),
        };
        let (name, mut found) = (job.program_name(), Vec::new());
        if job.tool != Tool::Directory {
            let program = Program::find(job.binary.as_deref().unwrap_or(Path::new(name)));
            found.push(program.map_err(|why| missing(name, why, &format!("set render.{name}.path")))?);
        }
        // A kustomization may well have no chart, and if it has one, Kustomize reports that there is no Helm.
        found.extend(job.nested_helm.as_ref().and_then(|helm| Program::find(&helm.binary).ok()));
        let plugin = |path: &PathBuf| {
            Program::find(path).map_err(|why| missing(&path.to_string_lossy(), why, "correct render.grants"))
        };
        let granted = job.grant.iter().flat_map(|grant| &grant.exec_plugins.programs);
        let plugins = granted.map(plugin).collect::<Result<_, _>>()?;
        let mut tools = Vec::new();
        for program in found {
            let alone = Self { job: job.clone(), tools: vec![(program.clone(), String::new())], plugins: Vec::new() };
            let version = programs.version(&program, alone.ask_version(scratch)).await?;
            tools.push((program, version));
        }
        Ok(Self { job, tools, plugins })
    }

    /// Stands for all programs that may run.
    pub fn versions(&self) -> Vec<String> {
        let own = self.tools.is_empty().then(|| Program::find(&own_program()).map(|it| it.stamp).unwrap_or_default());
        let plugins = self.plugins.iter().map(|plugin| plugin.stamp.clone());
        self.tools.iter().map(|(_, version)| version.clone()).chain(own).chain(plugins).collect()
    }

    async fn ask_version(&self, scratch: &Path) -> Result<String, RenderError> {
        let folder = make_folder(scratch, &[]).map_err(|error| RenderError::scratch("a folder", &error))?;
        let said = self.process(folder.path(), "").run(&words(["version"])).await;
        said.map(|said| String::from_utf8_lossy(&said).into_owned()).map_err(|ending| RenderError::NoProgram {
            program: self.tools[0].0.path.display().to_string(),
            reason: format!("it does not tell its version: {}", self.explain(ending, folder.path())()),
        })
    }

    /// Returns what the last command printed.
    pub async fn run(&self, scratch: &Path, variation: Variation) -> Result<Vec<u8>, RenderError> {
        if variation == Variation::NextSecond {
            let passed = jiff::Timestamp::now().subsec_nanosecond().unsigned_abs();
            tokio::time::sleep(Duration::from_millis(1010) - Duration::from_nanos(passed.into())).await;
        }
        let (job, scratch, plugins) = (self.job.clone(), scratch.to_owned(), self.plugins.clone());
        let stage = move || {
            let folder = make_folder(&scratch, &plugins).map_err(|error| RenderError::scratch("a folder", &error))?;
            if variation == Variation::FarOffZone {
                fs::write(folder.path().join("zone"), far_off_zone())
                    .map_err(|it| RenderError::scratch("zone", &it))?;
            }
            job.stage.write(&folder.path().join(WORK)).map(|bytes| (folder, bytes))
        };
        let (folder, bytes) = blocking(stage).await?;
        let (mut process, mut printed) = (self.process(folder.path(), &self.job.workdir), Ok(Vec::new()));
        if bytes < SMALL_BYTES && self.job.settings.memory_mib >= ROOMY_MIB && self.job.grant.is_none() {
            process.env.extend(FOR_SMALL_JOBS.map(|(name, value)| (name.into(), value.into())));
        }
        for command in self.commands() {
            printed = process.run(&command).await;
            if printed.is_err() {
                break;
            }
        }
        let printed = printed.map_err(|ending| self.explain(ending, folder.path()));
        blocking(move || {
            drop(folder);
            printed.map_err(|explain| explain())
        })
        .await
    }

    fn commands(&self) -> Vec<Vec<String>> {
        let mut commands = self.job.commands.clone();
        if let (Some(build), Some(helm)) = (commands.last_mut(), &self.job.nested_helm) {
            let program = self.tools.get(1).map_or(&helm.binary, |(program, _)| &program.path);
            build.extend(words(["--helm-command", &program.to_string_lossy()]));
            if release(&self.tools[0].1).is_none_or(|release| release >= (5, 3)) {
                build.extend_from_slice(&helm.capabilities);
            }
        }
        commands
    }

    fn process(&self, root: &Path, workdir: &str) -> Process<'_> {
        Process {
            program: self.tools.first().map(|(program, _)| program.path.as_path()),
            folder: root.join(WORK).join(workdir),
            env: self.environment(root).into_iter().map(|(name, value)| (name.into(), value)).collect(),
            confinement: self.confinement(root),
            deadline: Instant::now() + self.job.settings.timeout,
        }
    }

    fn environment(&self, root: &Path) -> BTreeMap<&str, OsString> {
        let search = [root.join("bin")].into_iter().chain(SYSTEM_PROGRAMS[..3].iter().map(PathBuf::from));
        let mut env = BTreeMap::from([
            ("HOME", root.join("home").into()),
            ("TMPDIR", root.join("tmp").into()),
            // UTC, unless the file is there.
            ("TZ", root.join("zone").into()),
            ("PATH", std::env::join_paths(search).unwrap_or_default()),
            ("NO_COLOR", "1".into()),
        ]);
        env.extend(self.job.env.iter().map(|(name, value)| (name.as_str(), value.into())));
        env.extend(self.job.grant.iter().flat_map(|grant| grant.variables()));
        env
    }

    fn confinement(&self, root: &Path) -> Confinement {
        let (job, grant) = (&self.job, self.job.grant.clone().unwrap_or_default());
        let paths = |paths: &'static [&str], are_due: bool| paths.iter().filter(move |_| are_due).map(PathBuf::from);
        let network = match (grant.network, job.fetches_schemas) {
            (true, _) => Network::Any,
            (false, true) => Network::Web,
            (false, false) => Network::None,
        };
        let programs: Vec<_> = self.tools.iter().map(|(program, _)| program).chain(&self.plugins).collect();
        let needs_system = grant.exec_plugins.any || programs.iter().any(|program| program.is_script);
        let mut runnable: Vec<_> = paths(&LIBRARIES, !programs.is_empty()).collect();
        runnable
            .extend(programs.iter().flat_map(|program| [Some(program.path.clone()), program.libraries()]).flatten());
        runnable.extend(paths(&SYSTEM_PROGRAMS, needs_system).chain(grant.paths));
        runnable.extend(grant.exec_plugins.any.then(|| root.to_owned()));
        let readable = paths(&BASICS, true).chain(paths(&FOR_NETWORK, network != Network::None));
        Confinement {
            parent: std::process::id(),
            memory_mib: job.settings.memory_mib,
            readable: readable.chain(paths(&FOR_PLUGINS, job.grant.is_some())).collect(),
            writable: vec![root.to_owned(), "/dev/null".into()],
            runnable,
            network,
        }
    }

    /// What it returns blocks on the trees.
    fn explain(&self, ending: Ending, root: &Path) -> impl FnOnce() -> RenderError + Send + use<> {
        let (job, work, has_lost_folder) = (self.job.clone(), root.join(WORK), !root.join("home").exists());
        move || {
            let (program, place) = (job.program_name(), job.place.clone());
            let reason = match ending {
                Ending::Failed(said) => {
                    // It reaches beyond its inputs, or someone has deleted the cache under it.
                    let may_pass = job.grant.is_some() || job.fetches_schemas || has_lost_folder;
                    return RenderError::ToolFailed {
                        program,
                        place,
                        message: message::clean(&said, &job, &work),
                        may_pass,
                    };
                }
                Ending::TimedOut => return RenderError::TimedOut { program, place, limit: job.settings.timeout },
                Ending::NotStarted(reason) => return RenderError::NoProgram { program: program.into(), reason },
                Ending::TooMuchOutput => format!("it printed over {} MiB; split the app", MAX_OUTPUT_BYTES >> 20),
                Ending::OutOfMemory => format!("it needs over {} MiB; see render.memoryMiB", job.settings.memory_mib),
                Ending::Signalled(signal) => format!("it ended by signal {signal}"),
            };
            RenderError::ToolEnded { program, place, reason }
        }
    }
}

fn make_folder(scratch: &Path, plugins: &[Program]) -> std::io::Result<TempDir> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(scratch)?;
    // Tools print the real path, and we must know it to take it out.
    let folder = tempfile::Builder::new().prefix("render-").tempdir_in(scratch.canonicalize()?)?;
    [WORK, "bin", "home", "tmp"].iter().try_for_each(|name| fs::create_dir(folder.path().join(name)))?;
    for plugin in plugins {
        // Of two with one name, the first is on `PATH`.
        let _ = symlink(&plugin.path, folder.path().join("bin").join(plugin.path.file_name().unwrap_or_default()));
    }
    Ok(folder)
}

/// A TZif file (RFC 8536) for a zone that is 400 days, an hour, a minute and a second ahead.
fn far_off_zone() -> Vec<u8> {
    let counts = [0_u32, 0, 0, 0, 1, 4].map(u32::to_be_bytes);
    [&b"TZif"[..], &[0; 16], counts.as_flattened(), &(400 * 86_400 + 3661_i32).to_be_bytes(), b"\0\0FAR\0"].concat()
}

//! The user's git checkout. Their own `git` is asked, so that a revision means here what it means in their shell.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};

use crate::cli::offline::Overlay;
use crate::git::{self, RepoUrl};

pub struct Checkout {
    pub root: PathBuf,
    /// The path that the user named, from the root.
    pub inside: PathBuf,
}

impl Checkout {
    /// The path need not exist, as the change may have removed it.
    pub fn around(path: &Path) -> anyhow::Result<Self> {
        let absolute = std::path::absolute(path).with_context(|| format!("cannot read {}", path.display()))?;
        let real = |above: &Path| {
            let mut real = above.canonicalize().ok()?;
            real.extend(absolute.strip_prefix(above).ok()?);
            Some(real)
        };
        let real = absolute.ancestors().find_map(real).unwrap_or_default();
        let root = real.ancestors().find(|above| above.join(".git").exists());
        let root = root.with_context(|| format!("{} is not in a git checkout", path.display()))?;
        let checkout = Self { root: root.to_owned(), inside: real.strip_prefix(root)?.to_owned() };
        let output = checkout.command(&["rev-parse", "--git-dir"]).output().context("cannot run git; install it")?;
        ensure!(output.status.success(), "git: {}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(checkout)
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("git");
        command.current_dir(&self.root).arg("--no-optional-locks").args(args);
        command
    }

    /// `None` if git says no.
    fn ask(&self, args: &[&str]) -> Option<String> {
        let output = self.command(args).output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    pub fn commit(&self, revision: &str) -> anyhow::Result<String> {
        let id = self.ask(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")]);
        id.with_context(|| {
            format!("{} has no commit {revision:?}; fetch it, or deepen a shallow clone", self.root.display())
        })
    }

    /// True where a shallow clone cannot tell.
    pub fn is_ancestor(&self, base: &str, head: &str) -> bool {
        self.ask(&["merge-base", base, head]).is_none_or(|common| common == base)
    }

    /// A new, empty file does not count: it is most likely where the shell is sending the plan.
    pub fn is_dirty(&self) -> bool {
        let is_empty = |path: &str| self.root.join(path).metadata().is_ok_and(|it| it.is_file() && it.len() == 0);
        let changes = self.ask(&["status", "--porcelain", "-z"]).unwrap_or_default();
        changes.split_terminator('\0').any(|change| !change.strip_prefix("?? ").is_some_and(is_empty))
    }

    pub fn remotes(&self) -> Vec<RepoUrl> {
        let lines = self.ask(&["config", "--get-regexp", r"^remote\..*\.url$"]).unwrap_or_default();
        lines.lines().filter_map(|line| RepoUrl::parse(line.split_once(' ')?.1).ok()).collect()
    }

    /// The `targetRevision`s that the change moves.
    pub fn revisions(&self, base: &str, stated: &[String]) -> Vec<String> {
        let default = self.branch("refs/remotes/origin/HEAD");
        let of_base = Some(base).filter(|base| !["HEAD", "@"].contains(base)).and_then(|base| self.branch(base));
        let mut revisions = match (stated, of_base.or(default.clone())) {
            ([], Some(branch)) => vec![branch],
            ([], None) => vec!["main".into(), "master".into()],
            (stated, _) => stated.to_vec(),
        };
        if default.is_none_or(|default| revisions.contains(&default)) {
            revisions.push("HEAD".into());
        }
        revisions
    }

    /// The branch that a revision names, as the remote calls it.
    fn branch(&self, revision: &str) -> Option<String> {
        let name =
            self.ask(&["rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", revision])?;
        let of_remote = || Some(name.strip_prefix("refs/remotes/")?.split_once('/')?.1);
        name.strip_prefix("refs/heads/").or_else(of_remote).map(str::to_owned)
    }

    pub fn overlay(&self, commit: &str, revisions: &[String]) -> anyhow::Result<Overlay> {
        Ok(Overlay::new(self.root.clone(), revisions.to_vec(), (&git::open_checkout(&self.root, commit)?).into()))
    }
}

//! A scratch project, with a home folder of its own.

use std::ffi::OsString;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use super::source;

/// A project that is deleted when this is dropped.
pub struct Project {
    root: TempDir,
    /// All the environment that a host gets from it.
    pub(super) variables: Vec<(String, OsString)>,
}

impl Project {
    /// A project with no plugins.
    pub fn empty() -> Result<Self> {
        let root = tempfile::Builder::new().prefix("hookyard-compare-").tempdir()?;
        std::fs::create_dir_all(root.path().join("project/.opencode/plugins"))?;
        std::fs::create_dir(root.path().join("home"))?;
        let variables = vec![
            ("PATH".into(), std::env::var_os("PATH").unwrap_or_default()),
            ("HOME".into(), root.path().join("home").into()),
            ("CASE_REPORT".into(), root.path().join("report.json").into()),
            ("CASE_MODEL_PORT".into(), free_port()?.to_string().into()),
        ];
        Ok(Self { root, variables })
    }

    /// A copy of a folder of `bench/workloads` with the conformance cases' kit in it, after its `prepare.sh` has run.
    pub fn of_workload(name: &str, sizes: &[(&str, usize)]) -> Result<Self> {
        let mut project = Self::empty()?;
        project.variables.extend(sizes.iter().map(|(name, size)| (format!("CASE_{name}"), size.to_string().into())));
        let folders = [source("workloads").join(name).join("."), source("../tests/conformance/kit")];
        project.run(Command::new("cp").arg("-RL").args(folders).arg("."))?;
        if project.directory().join("prepare.sh").exists() {
            project.run(Command::new("bash").arg("prepare.sh"))?;
        }
        Ok(project)
    }

    /// The project's directory.
    pub fn directory(&self) -> PathBuf {
        self.beside("project")
    }

    /// A path that no host watches.
    pub fn beside(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.path().join(name)
    }

    fn run(&self, command: &mut Command) -> Result<()> {
        let status = command.current_dir(self.directory()).envs(self.variables.iter().cloned()).status()?;
        ensure!(status.success(), "{command:?} ended with {status}");
        Ok(())
    }
}

/// A port on loopback that nothing listens on.
pub(super) fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

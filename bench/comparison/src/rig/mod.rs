//! What the comparisons run on: the two hosts, Bun, and a network that is only loopback.

mod dispatcher;
mod peer;
mod project;
mod served;
mod server;

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use hookyard::config::Environment;
use hookyard::install::{Progress, Step, Toolchain};
use hookyard::{Builder, Runtime};
use serde::de::DeserializeOwned;
use tokio::process::Command;

pub use dispatcher::Dispatcher;
pub use project::Project;
pub use served::{Served, on_a_thread};
pub use server::{Host, Server};

/// The password of every server here.
pub const PASSWORD: &str = "compare";

/// The programs under test.
pub struct Rig {
    /// The script runtime.
    pub toolchain: Toolchain,
    /// hookyard's cache, already filled.
    pub cache: PathBuf,
    hookyard: PathBuf,
    /// The folder in which OpenCode's packages are installed.
    peer: PathBuf,
    /// A client for loopback.
    pub http: reqwest::Client,
}

impl Rig {
    /// Installs what is missing into the target folder.
    ///
    /// OpenCode has features that use the network. So if there is any interface besides loopback, this program then
    /// replaces itself with a copy in a network namespace that has none.
    pub async fn set_up() -> Result<Self> {
        let program = std::env::current_exe()?;
        let target = program.ancestors().nth(2).context("this program is not in a target folder")?;
        let cache = target.join("compare/cache");
        let progress = Progress::new(|step| {
            if let Step::Started(text) = step {
                eprintln!("{text}");
            }
        });
        let toolchain = Toolchain::ensure(&cache, &progress).await?;
        let peer = peer::install(&target.join("compare"))?;
        if !has_only_loopback()? {
            let mut isolated = std::process::Command::new("unshare");
            isolated.args(["--map-root-user", "--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "-"]);
            return Err(isolated.arg(&program).args(std::env::args_os().skip(1)).exec()).context("cannot run unshare");
        }
        let http = reqwest::Client::builder().no_proxy().build()?;
        Ok(Self { toolchain, cache, hookyard: program.with_file_name("hookyard"), peer, http })
    }

    /// Describes a project to the library, with the project's own home folder.
    pub fn builder(&self, project: &Project) -> Builder {
        let home = project.beside("home").display().to_string();
        let environment = Environment::from_iter([("HOME", &*home), ("OPENCODE_DISABLE_MODELS_FETCH", "1")]);
        Runtime::builder().project(project.directory()).environment(environment).cache(&self.cache)
    }

    /// Runs a project's plugins through the library, in this process.
    pub async fn embed(&self, project: &Project) -> Result<Runtime> {
        Ok(self.builder(project).throw_away().start().await?)
    }

    /// A host's program, in a project and with no other environment than the project's.
    pub fn command(&self, host: Host, project: &Project) -> Command {
        let mut command = Command::new(match host {
            Host::Hookyard => self.hookyard.clone(),
            Host::OpenCode => peer::executable(&self.peer),
        });
        command.current_dir(project.directory()).env_clear().envs(project.variables.iter().cloned());
        command.env("OPENCODE_SERVER_PASSWORD", PASSWORD);
        command.env("HOOKYARD_CACHE_DIR", &self.cache).env("HOOKYARD_BUN", &self.toolchain.bun);
        for feature in ["AUTOUPDATE", "MODELS_FETCH", "FREE_MODELS"] {
            command.env(format!("OPENCODE_DISABLE_{feature}"), "1");
        }
        command
    }

    /// Runs a folder of `bench/workloads` on one host, and gives what its plugin reports.
    ///
    /// `("KEYS", 500)` among the sizes reaches the workload as `CASE_KEYS=500`.
    pub async fn workload<T: DeserializeOwned>(&self, host: Host, name: &str, sizes: &[(&str, usize)]) -> Result<T> {
        let project = Project::of_workload(name, sizes)?;
        let report = Server::start(self, host, &project)?.report().await;
        report.with_context(|| format!("the workload {name} on {host:?}"))
    }
}

/// A file or folder under `bench/`.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

fn has_only_loopback() -> Result<bool> {
    let interfaces = std::fs::read_to_string("/proc/net/dev").context("the comparisons need Linux")?;
    Ok(interfaces.lines().skip(2).all(|interface| interface.trim_start().starts_with("lo:")))
}

/// The machine and the versions, to go with the figures.
pub fn describe() -> Result<String> {
    let processors = std::fs::read_to_string("/proc/cpuinfo")?;
    let model = processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    Ok(format!(
        "{} cores of {}, Linux {}. hookyard {}{}; OpenCode {}, and the dispatcher of {}.",
        std::thread::available_parallelism()?,
        model.map_or("an unnamed processor", |(_, model)| model),
        std::fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
        env!("CARGO_PKG_VERSION"),
        if cfg!(debug_assertions) { " (A DEBUG BUILD)" } else { "" },
        peer::VERSION,
        peer::CORE,
    ))
}

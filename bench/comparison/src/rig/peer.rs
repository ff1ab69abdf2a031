//! Installing the pinned OpenCode from npm.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context as _, Result, ensure};

/// The version of OpenCode's executable.
pub const VERSION: &str = "2.2.5";

/// The package that has OpenCode's hook dispatcher.
pub const CORE: &str = "@opencode/core@0.0.0-dev-1649";

/// What the dispatcher imports.
const IMPORTS: [&str; 2] = ["@opencode/plugin@2.5.1", "effect@4.1.0"];

fn executable_package() -> String {
    format!("@opencode/cli-linux-{}", if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" })
}

/// OpenCode's executable, in the folder that [`install`] gave.
pub fn executable(peer: &Path) -> PathBuf {
    peer.join("node_modules").join(executable_package()).join("bin/opencode")
}

/// Gives the folder under `parent` that has the packages, after making it if need be.
pub fn install(parent: &Path) -> Result<PathBuf> {
    let folder = parent.join(format!("opencode-{VERSION}-{}", CORE.replace(['@', '/'], "")));
    if folder.exists() {
        return Ok(folder);
    }
    eprintln!("Installing OpenCode {VERSION}");
    let draft = tempfile::tempdir_in(parent)?;
    let run = |command: &mut Command| {
        let output = command.current_dir(&draft).output().with_context(|| format!("cannot run {command:?}"))?;
        ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    };
    let executable = format!("{}@{VERSION}", executable_package());
    run(Command::new("npm")
        .args(["install", "--ignore-scripts", "--no-audit", "--prefix=.", &executable])
        .args(IMPORTS))?;
    // One of the core's dependencies is not published, so it cannot be installed. The dispatcher does not need that one.
    let archive = run(Command::new("npm").args(["pack", "--silent", CORE]))?;
    run(Command::new("tar").args(["-xzf", archive.trim()]))?;
    std::fs::rename(draft.path().join("package"), draft.path().join("node_modules/@opencode/core"))?;
    std::fs::rename(draft.keep(), &folder)?;
    Ok(folder)
}

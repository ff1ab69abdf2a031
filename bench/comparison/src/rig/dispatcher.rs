//! OpenCode's own hook dispatcher, running alone under Bun.

use std::process::Stdio;

use anyhow::{Context as _, Result};
use hookyard::unix::ProcessGroup;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout, Command};

use super::{Rig, source};
use crate::measure::SLICE;

/// `scripts/dispatcher.ts`, which is idle while the other side is measured.
pub struct Dispatcher {
    requests: ChildStdin,
    answers: Lines<BufReader<ChildStdout>>,
    _group: ProcessGroup,
}

impl Dispatcher {
    /// Starts it, and lets its compiler warm up.
    pub async fn start(rig: &Rig) -> Result<Self> {
        // Imports are resolved from the folder of the script, so it is copied next to OpenCode's packages.
        for script in ["dispatcher.ts", "stages.ts"] {
            std::fs::copy(source("scripts").join(script), rig.peer.join(script))?;
        }
        let mut command = Command::new(&rig.toolchain.bun);
        command.args(["--no-install", "dispatcher.ts"]).current_dir(&rig.peer);
        let (_group, child) = ProcessGroup::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let (requests, answers) = child.stdin.zip(child.stdout).context("Bun has no pipes")?;
        let mut dispatcher = Self { requests, answers: BufReader::new(answers).lines(), _group };
        for _ in 0..5 {
            dispatcher.per_call().await?;
        }
        Ok(dispatcher)
    }

    /// Sends events through the ten stages for one [`SLICE`], and gives the seconds per event.
    pub async fn per_call(&mut self) -> Result<f64> {
        self.requests.write_all(format!("{}\n", SLICE.as_millis()).as_bytes()).await?;
        Ok(self.answers.next_line().await?.context("OpenCode's dispatcher ended")?.parse()?)
    }
}

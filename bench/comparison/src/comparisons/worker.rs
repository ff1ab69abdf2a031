//! Ten script stages in one worker, against a bare echo in Bun and against OpenCode, which crosses to no process.

use std::os::fd::OwnedFd;
use std::time::Instant;

use anyhow::{Result, ensure};
use hookyard::prelude::*;
use hookyard::unix::ProcessGroup;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

use super::stages;
use crate::measure::{SLICE, medians};
use crate::rig::{Dispatcher, Project, Rig, source};
use crate::row::{Row, Target, Unit};

pub async fn compare(rig: &Rig) -> Result<Vec<Row>> {
    let project = Project::empty()?;
    let plugin = project.directory().join(".opencode/plugins/guards");
    std::fs::create_dir(&plugin)?;
    std::fs::copy(source("scripts/guards.ts"), plugin.join("index.ts"))?;
    std::fs::copy(source("scripts/stages.ts"), plugin.join("stages.ts"))?;
    let runtime = rig.embed(&project).await?;
    stages::check(&runtime).await?;

    let (mut echo, mut dispatcher) = (Echo::start(rig)?, Dispatcher::start(rig).await?);
    let mut round = async || {
        Ok([
            through_worker(&runtime, 1).await?,
            echo.per_call(1).await?,
            through_worker(&runtime, 64).await?,
            echo.per_call(64).await?,
            dispatcher.per_call().await?,
        ])
    };
    let _warm_up = medians(3, &mut round).await?;
    let [one, one_echo, many, many_echo, theirs] = medians(15, round).await?;
    runtime.shutdown().await;
    let row = |what, ours, other, target| Row::new(what, Unit::Seconds, ours, other, target);
    Ok(vec![
        row("Ten script stages in one worker, 1 event in flight", one, ("bare echo", one_echo), Target::Within(1.5)),
        row("Ten script stages in one worker, 1 event in flight", one, ("OpenCode", theirs), Target::None),
        row("Ten script stages in one worker, 64 in flight", many, ("bare echo", many_echo), Target::Within(1.5)),
        row("Ten script stages in one worker, 64 in flight", many, ("OpenCode", theirs), Target::None),
    ])
}

/// The seconds per call, with `in_flight` tasks calling. A stage edits each event, so that it has to come back whole.
pub async fn through_worker(ctx: &Context, in_flight: usize) -> Result<f64> {
    let began = Instant::now();
    let caller = |_| {
        let (ctx, mut call, mut made) = (ctx.clone(), stages::call("bash"), 0_u32);
        tokio::spawn(async move {
            while !made.is_multiple_of(8) || began.elapsed() < SLICE {
                "bash".clone_into(&mut call.tool);
                ctx.hooks().run(ExecuteBefore, &mut call).await?;
                ensure!(call.tool == "shell", "the edit did not come back");
                made += 1;
            }
            Ok(made)
        })
    };
    let made: Result<u32> = futures::future::try_join_all((0..in_flight).map(caller)).await?.into_iter().sum();
    Ok(began.elapsed().as_secs_f64() / f64::from(made?))
}

/// `scripts/echo.ts`, at the other end of a socket pair.
struct Echo {
    socket: std::os::unix::net::UnixStream,
    _group: ProcessGroup,
}

impl Echo {
    fn start(rig: &Rig) -> Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = tokio::process::Command::new(&rig.toolchain.bun);
        command.arg(source("scripts/echo.ts")).stdin(OwnedFd::from(theirs.into_std()?));
        Ok(Self { socket: socket.into_std()?, _group: ProcessGroup::spawn(&mut command)?.0 })
    }

    /// The seconds per event. One task sends a new event for each that has come back, all in one write.
    async fn per_call(&mut self, in_flight: usize) -> Result<f64> {
        let (mut socket, call) = (UnixStream::from_std(self.socket.try_clone()?)?, stages::call("bash"));
        let exchange = async move {
            let (mut outgoing, mut incoming) = (Vec::new(), Vec::with_capacity(64 << 10));
            let (began, mut sent, mut answered) = (Instant::now(), 0, 0);
            loop {
                let is_over = began.elapsed() > SLICE;
                if is_over && answered == sent {
                    return Ok(began.elapsed().as_secs_f64() / answered as f64);
                }
                outgoing.clear();
                while !is_over && sent < answered + in_flight {
                    serde_json::to_writer(&mut outgoing, &call)?;
                    outgoing.push(b'\n');
                    sent += 1;
                }
                socket.write_all(&outgoing).await?;
                ensure!(socket.read_buf(&mut incoming).await? > 0, "the echo ended");
                let whole = incoming.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
                for line in str::from_utf8(&incoming[..whole])?.lines() {
                    std::hint::black_box(serde_json::from_str::<ToolCall>(line)?);
                    answered += 1;
                }
                incoming.drain(..whole);
            }
        };
        tokio::spawn(exchange).await?
    }
}

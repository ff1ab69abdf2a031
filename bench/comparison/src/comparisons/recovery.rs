//! How soon a plugin that died is back in force: from the fault to the answer of the next call.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use hookyard::Location;
use hookyard::plugin::{Spec, Supervision};
use hookyard::prelude::*;
use hookyard_script::{Script, Scripts};
use rustix::process::{Pid, Signal, kill_process};

use crate::measure::medians;
use crate::rig::{Project, Rig};
use crate::row::{Row, Target, Unit};

const ROUNDS: usize = 21;

const PROMISE: &str = r#"import { Plugin } from "@opencode/plugin"
export default Plugin.define({ id: "guard", setup: (ctx) => ctx.tool.hook("execute.before", () => {}) })"#;

const EFFECT: &str = r#"import { Plugin } from "@opencode/plugin/effect"
import { Effect } from "effect"
export default Plugin.define({ id: "guard", effect: (ctx) => ctx.tool.hook("execute.before", () => Effect.void) })"#;

/// Restarts a plugin without a back-off, however often it has crashed.
fn restart_at_once() -> Supervision {
    Supervision { backoff: Duration::ZERO, max_crashes: usize::MAX, ..Supervision::default() }
}

async fn send(runtime: &Runtime, tool: &str) -> Result<(), hookyard::Error> {
    runtime.hooks().run(ExecuteBefore, &mut ToolCall::new(tool, serde_json::Value::Null)).await
}

pub async fn compare(rig: &Rig) -> Result<Vec<Row>> {
    Ok(vec![script(rig, "Promise", PROMISE).await?, script(rig, "Effect", EFFECT).await?, rust().await?])
}

async fn script(rig: &Rig, flavour: &str, source: &str) -> Result<Row> {
    let project = Project::empty()?;
    let entry = project.directory().join(".opencode/plugins/guard.ts");
    std::fs::write(&entry, source)?;
    let runtime = rig.builder(&project).supervision(restart_at_once()).throw_away().start().await?;
    let scripts = Scripts::new(rig.toolchain.clone(), Location::of(&project.directory())?, &Default::default()).await?;
    let script = Script { entry, name: "guard".into(), worker: None, memory_mb: 1024, deadline: None };

    let [back, bare] = medians(ROUNDS, async || {
        let guard = || runtime.plugin().get("guard").context("the guard is gone");
        let before = guard()?;
        let pid = before.inspection.pid.and_then(|pid| Pid::from_raw(pid as i32)).context("it has no process")?;
        let began = Instant::now();
        kill_process(pid, Signal::KILL)?;
        // A call that was written before the process had gone fails with it.
        while send(&runtime, "read").await.is_err() || guard()?.restarts == before.restarts {}
        let back = began.elapsed();

        let began = Instant::now();
        let _imported = scripts.import(script.clone()).await?;
        let bare = began.elapsed();
        Ok([back, bare].map(|time| time.as_secs_f64()))
    })
    .await?;
    runtime.shutdown().await;
    let what = format!("{flavour} plugin back in force after kill -9");
    Ok(Row::new(what, Unit::Seconds, back, ("a bare worker's start and import", bare), Target::Within(1.5)))
}

async fn rust() -> Result<Row> {
    let guard = async |ctx: Context| {
        // Unlike `panic!`, this prints nothing.
        let panics_on_request =
            |call: &mut ToolCall| if call.tool == "panic" { std::panic::resume_unwind(Box::new("")) } else { Ok(()) };
        ctx.tool().hook(ExecuteBefore, panics_on_request).await?;
        Ok(())
    };
    let runtime =
        Runtime::builder().spec(Spec::new("guard", guard).supervision(restart_at_once())).throw_away().start().await?;
    let mailbox = runtime.mailbox(()).await?;
    let mut round = 0;
    let [back, round_trip] = medians(ROUNDS, async || {
        // The same event would be refused after its second crash.
        round += 1;
        let mut fatal = ToolCall::new("panic", round.into());
        let began = Instant::now();
        ensure!(runtime.hooks().run(ExecuteBefore, &mut fatal).await.is_err());
        send(&runtime, "read").await?;
        let (back, began) = (began.elapsed(), Instant::now());
        for _ in 0..200 {
            mailbox.with(|()| ()).await?;
        }
        Ok([back, began.elapsed() / 200].map(|time| time.as_secs_f64()))
    })
    .await?;
    runtime.shutdown().await;
    Ok(Row::new(
        "Rust plugin back in force after a panic",
        Unit::Seconds,
        back,
        ("one mailbox round trip", round_trip),
        Target::Within(100.0),
    ))
}

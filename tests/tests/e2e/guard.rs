//! One guard, written for each kind of stage, so that a rule can be tested on them all.
//!
//! It guards `tool.execute.before` and `shell.create.before`, and signs what it passes. The tool's name, or the
//! command, tells it what to do. Files in the project steer its setup.

use std::path::Path;
use std::time::Duration;

use hookyard::hook::events::ShellCommand;
use hookyard::plugin::{Spec, State, Status, Supervision};
use hookyard::prelude::*;
use hookyard::{Builder, Error};
use serde_json::json;

use crate::project::{Project, until};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Sync,
    Async,
    Mailbox,
    Worker,
}

/// Declares a module with one test for each kind that is listed, or for all four.
macro_rules! for_each_kind {
    ($test:ident) => {
        crate::guard::for_each_kind!($test: sync Sync, inline_async Async, mailbox Mailbox, worker Worker);
    };
    ($test:ident: $($name:ident $kind:ident),*) => {
        mod $test {$(
            #[tokio::test(flavor = "multi_thread", worker_threads = 3)]
            async fn $name() {
                super::$test(crate::guard::Kind::$kind).await;
            }
        )*}
    };
}
pub(crate) use for_each_kind;

const SCRIPT: &str = r#"
    const fs = require("node:fs")
    if (fs.existsSync("broken")) throw new Error("the setup is broken")
    while (fs.existsSync("slow")) await Bun.sleep(5)
    const judge = async (word) => {
      if (word === "forbidden") throw new Error("forbidden")
      if (word === "crash") process.exit(3)
      if (word === "wait") while (fs.existsSync("waiting")) (fs.writeFileSync("entered", ""), await Bun.sleep(5))
    }
    await ctx.tool.hook("execute.before", (call) => (call.input += " guard", judge(call.tool)))
    await ctx.shell.hook("create.before", (shell) => (shell.shell += " guard", judge(shell.command)))
    return () => fs.appendFileSync("journal", "finalized\n")
"#;

fn judge(word: &str) -> Result<()> {
    assert!(word != "crash", "the guard's own panic");
    anyhow::ensure!(word != "forbidden", "forbidden");
    Ok(())
}

/// Whether a call must go on waiting, which it also lets the test know.
fn must_wait(word: &str, dir: &Path) -> bool {
    word == "wait" && dir.join("waiting").exists() && std::fs::write(dir.join("entered"), "").is_ok()
}

fn sign(call: &mut ToolCall, name: &str) {
    call.input = format!("{} {name}", call.input.as_str().unwrap()).into();
}

const PAUSE: Duration = Duration::from_millis(5);

async fn rust_guard(kind: Kind, ctx: Context) -> Result<()> {
    let dir = ctx.location().directory.clone();
    anyhow::ensure!(!dir.join("broken").exists(), "the setup is broken");
    while dir.join("slow").exists() {
        tokio::time::sleep(PAUSE).await;
    }
    let journal = dir.join("journal");
    ctx.defer(async move {
        Ok(std::fs::write(&journal, std::fs::read_to_string(&journal).unwrap_or_default() + "finalized\n")?)
    });
    let tool = move |dir: &Path, call: &mut ToolCall| {
        sign(call, "guard");
        while must_wait(&call.tool, dir) {
            std::thread::sleep(PAUSE);
        }
        Ok(judge(&call.tool)?)
    };
    let shell = |shell: &mut ShellCommand| {
        shell.shell += " guard";
        judge(&shell.command)
    };
    match kind {
        Kind::Sync => {
            ctx.tool().hook(ExecuteBefore, move |call| tool(&dir, call)).await?;
            ctx.shell().hook(CreateBefore, shell).await?;
        }
        Kind::Async => {
            let waits = async |dir: &std::path::PathBuf, call: &mut ToolCall| {
                sign(call, "guard");
                tokio::task::yield_now().await;
                while must_wait(&call.tool, dir) {
                    tokio::time::sleep(PAUSE).await;
                }
                Ok(judge(&call.tool)?)
            };
            ctx.tool().hook_async(ExecuteBefore, dir, waits).await?;
            ctx.shell().hook_async(CreateBefore, shell, async |judge, shell| judge(shell)).await?;
        }
        Kind::Mailbox => {
            let mailbox = ctx.mailbox(dir).await?;
            mailbox.hook(ExecuteBefore, move |dir, call| tool(dir, call)).await?;
            mailbox.hook(CreateBefore, move |_, command| shell(command)).await?;
        }
        Kind::Worker => unreachable!(),
    }
    Ok(())
}

pub fn signer(name: &'static str) -> Spec {
    Spec::new(name, move |ctx: Context| async move {
        let signs = move |call: &mut ToolCall| {
            sign(call, name);
            Ok(())
        };
        ctx.tool().hook(ExecuteBefore, signs).await?;
        Ok(())
    })
}

/// Quick enough for tests, with the usual limit of crashes.
pub fn brisk() -> Supervision {
    Supervision { backoff: Duration::from_millis(1), ..Supervision::default() }
}

/// The plugins `first`, `guard` and `last`. `settings` is the guard's part of `hookyard.jsonc`.
pub fn guarded(project: &Project, kind: Kind, settings: &str, supervision: Supervision) -> Builder {
    project.write("hookyard.jsonc", format!(r#"{{ "plugins": {{ "guard": {{ {settings} }} }} }}"#));
    let builder = project.add_to(Runtime::builder().spec(signer("first"))).supervision(supervision);
    let builder = match kind {
        Kind::Worker => (project.plugin("guard", SCRIPT), builder).1,
        _ => builder.spec(Spec::new("guard", move |ctx| rust_guard(kind, ctx)).supervision(supervision)),
    };
    builder.spec(signer("last"))
}

pub async fn start(kind: Kind, settings: &str) -> (Project, Runtime) {
    let project = Project::new().await;
    let runtime = guarded(&project, kind, settings, brisk()).start().await.unwrap();
    (project, runtime)
}

/// Sends a call of this tool, and gives who signed it.
pub async fn send(ctx: &Context, tool: &str) -> Result<String, Error> {
    let mut call = ToolCall::new(tool, json!(""));
    ctx.hooks().run(ExecuteBefore, &mut call).await?;
    Ok(call.input.as_str().unwrap().trim().to_owned())
}

pub fn send_in_background(runtime: &Runtime, tool: &'static str) -> tokio::task::JoinHandle<Result<String, Error>> {
    let runtime = runtime.clone();
    tokio::spawn(async move { send(&runtime, tool).await })
}

pub fn status(ctx: &Context, id: &str) -> Status {
    ctx.plugin().get(id).unwrap()
}

pub async fn until_state(ctx: &Context, id: &str, state: State) {
    until(&format!("{id} is {state}"), async || status(ctx, id).state == state).await;
}

/// The kind of an error, and the plugin that it blames.
#[track_caller]
pub fn blame<T: std::fmt::Debug>(outcome: Result<T, Error>) -> (ErrorKind, String) {
    let error = outcome.unwrap_err();
    (error.kind(), error.plugin().unwrap_or_default().to_owned())
}

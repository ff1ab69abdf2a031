//! Ten distinct small stages in Rust. `bench/scripts/stages.ts` has the same ten for scripts.

use anyhow::{Result, ensure};
use hookyard::plugin::Spec;
use hookyard::prelude::*;
use serde_json::json;

use crate::rig::{Project, source};

/// How the stages are run.
#[derive(Clone, Copy)]
pub enum Kind {
    Sync,
    Async,
    Mailbox,
}

/// Makes a plugin of each stage. A macro, so that each is compiled as a plugin's own closure would be.
macro_rules! plugins {
    ($kind:expr, $call:ident, $($id:literal => $stage:expr,)*) => {
        vec![$(Spec::new($id, move |ctx: Context| async move {
            match $kind {
                Kind::Sync => ctx.tool().hook(ExecuteBefore, |$call| $stage).await?,
                Kind::Async => ctx.tool().hook_async(ExecuteBefore, (), async |(), $call| $stage).await?,
                Kind::Mailbox => ctx.mailbox(()).await?.hook(ExecuteBefore, |(), $call| $stage).await?,
            };
            Ok(())
        }),)*]
    };
}

/// Ten plugins with one stage each.
pub fn plugins(kind: Kind) -> Vec<Spec> {
    plugins! { kind, call,
        "no-writes" => refuse(call.tool == "write"),
        "rename" => {
            if call.tool == "bash" {
                "shell".clone_into(&mut call.tool);
            }
            Ok(())
        },
        "plan-only" => refuse(call.agent == "plan" && call.tool == "edit"),
        "has-session" => refuse(call.session_id.is_empty()),
        "short-id" => refuse(call.id.len() > 128),
        "has-message" => refuse(!call.message_id.starts_with("msg_")),
        "mcp-agents" => refuse(call.tool.starts_with("mcp_") && call.agent != "build"),
        "has-input" => refuse(!call.input.is_object()),
        "no-secrets" => refuse(call.input["path"].as_str().is_some_and(|path| path.ends_with(".env"))),
        "no-unsafe" => refuse(call.tool.ends_with("_unsafe")),
    }
}

fn refuse(is_forbidden: bool) -> Result<(), ToolError> {
    if is_forbidden { Err(ToolError::new("forbidden")) } else { Ok(()) }
}

/// A call that all ten let pass. If the tool is `bash`, one of them edits it.
pub fn call(tool: &str) -> ToolCall {
    ToolCall::new(tool, json!({ "path": "src/main.rs" }))
}

/// Starts a runtime with these plugins, and checks them.
pub async fn start(plugins: Vec<Spec>) -> Result<Runtime> {
    let mut builder = Runtime::builder().throw_away();
    for plugin in plugins {
        builder = builder.spec(plugin);
    }
    let runtime = builder.start().await?;
    check(&runtime).await?;
    Ok(runtime)
}

/// Fails unless the stages are in force: the second must edit a call, and the last must refuse one.
pub async fn check(ctx: &Context) -> Result<()> {
    let mut edited = call("bash");
    ctx.hooks().run(ExecuteBefore, &mut edited).await?;
    let refused = ctx.hooks().run(ExecuteBefore, &mut call("run_unsafe")).await;
    ensure!(edited.tool == "shell" && refused.is_err(), "the stages are not in force");
    Ok(())
}

/// Saves `bench/scripts/guard.ts` in a project, as the plugin with this number.
pub fn write_script(project: &Project, number: usize, version: usize) -> Result<()> {
    let script = std::fs::read_to_string(source("scripts/guard.ts"))?;
    let script = script.replace("NUMBER", &number.to_string()).replace("VERSION", &version.to_string());
    Ok(std::fs::write(project.directory().join(format!(".opencode/plugins/guard-{number}.ts")), script)?)
}

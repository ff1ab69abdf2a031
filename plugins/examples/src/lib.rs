//! Small Rust plugins to copy, one for each kind of stage. The script ones are in `project/`.

pub mod deploy;

use std::collections::HashMap;

use hookyard::prelude::*;

/// An inline stage: refuses every call of the `write` tool.
pub async fn no_writes(ctx: Context) -> Result<()> {
    ctx.tool()
        .hook(ExecuteBefore, |call| match call.tool.as_str() {
            "write" => Err(ToolError::new("writes are disabled")),
            _ => Ok(()),
        })
        .await?;
    Ok(())
}

/// An async stage: stores each shell command before it runs.
pub async fn audit(ctx: Context) -> Result<()> {
    ctx.shell()
        .hook_async(CreateBefore, ctx.clone(), async |ctx, shell| {
            Ok(ctx.storage().set(&hookyard::id::ascending("command"), &shell.command).await?)
        })
        .await?;
    Ok(())
}

/// A mailbox stage: allows each session so many tool calls, which the option `calls` sets.
pub async fn budget(ctx: Context) -> Result<()> {
    #[derive(serde::Deserialize)]
    struct Options {
        calls: u32,
    }
    let Options { calls } = ctx.options()?;
    let spent = ctx.mailbox(HashMap::<String, u32>::new()).await?;
    spent
        .hook(ExecuteBefore, move |spent, call| {
            let spent = spent.entry(call.session_id.clone()).or_default();
            *spent += 1;
            if *spent > calls { Err(ToolError::new(format!("this session has had its {calls} calls"))) } else { Ok(()) }
        })
        .await?;
    Ok(())
}

/// A typed tool.
pub async fn greeter(ctx: Context) -> Result<()> {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Input {
        /// Whom to greet.
        name: String,
    }
    ctx.tool()
        .add(Tool::new("greet", "Greets someone", async |Input { name }, _| Ok(format!("Hello {name}!"))))
        .await?;
    Ok(())
}

/// Runs the Rust examples of the README and the manual as tests.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/embedding.md")]
struct Manual;

//! The built-in tools, under OpenCode's names and arguments. Each checks permission for what it will really act on.

mod change;
mod lookup;
mod read;
mod search;
mod shell;

use std::path::{Path, PathBuf};

use hookyard_api::permission::Access;
use hookyard_sessions::prelude::*;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

/// The most bytes of text in one result.
const MAX_OUTPUT: usize = 50 << 10;

/// The most bytes shown of one line of a file.
const MAX_LINE: usize = 2000;

#[derive(serde::Deserialize)]
struct Options {
    #[serde(default)]
    protected: Vec<PathBuf>,
}

/// Adds `shell`, `read`, `write`, `edit`, `glob`, `grep`, `skill` and `websearch`.
///
/// Its option `protected` lists more paths that an agent needs permission to change.
pub async fn tools(ctx: Context) -> Result<()> {
    ctx.config().protect(ctx.options::<Options>()?.protected);
    let edits = |mut tool: Tool| {
        tool.options.permission = Some("edit".into());
        tool
    };
    let all = [
        tool(&ctx, "shell", shell::DESCRIPTION, shell::shell),
        tool(&ctx, "read", read::DESCRIPTION, read::read),
        edits(tool(&ctx, "write", change::WRITE, change::write)),
        edits(tool(&ctx, "edit", change::EDIT, change::edit)),
        tool(&ctx, "glob", search::GLOB, search::glob),
        tool(&ctx, "grep", search::GREP, search::grep),
        tool(&ctx, "skill", lookup::SKILL, lookup::skill),
        tool(&ctx, "websearch", lookup::WEBSEARCH, lookup::websearch),
    ];
    let add = ctx.tool().transform(move |tools| {
        for tool in all.iter() {
            tools.add(tool.clone());
        }
        Ok(())
    });
    add.await?;
    Ok(())
}

type Outcome = Result<ToolResult, ToolError>;

/// One call of a built-in tool.
struct Call {
    ctx: Context,
    tool: ToolContext,
}

fn tool<I, F>(ctx: &Context, name: &str, description: &str, run: fn(Call, I) -> F) -> Tool
where
    I: DeserializeOwned + JsonSchema + 'static,
    F: Future<Output = Outcome> + Send + 'static,
{
    let ctx = ctx.clone();
    Tool::new(name, description, move |input, tool| run(Call { ctx: ctx.clone(), tool }, input)).checks_permission()
}

impl Call {
    /// Gets permission for an action on a path, and gives where the path really leads.
    async fn access(&self, path: &Path, action: &str) -> Result<PathBuf, ToolError> {
        let access = Access::of(self.ctx.location(), path, action)?;
        for action in access.actions() {
            self.tool.permit(action).await?;
        }
        if action == "edit"
            && let Some(reconfigure) = self.ctx.permission().protected().action_for(&access)
        {
            self.tool.permit(reconfigure).await?;
        }
        Ok(access.path)
    }
}

/// Runs file work off the async threads. An error names the path.
async fn on_disk<T: Send + 'static>(
    path: PathBuf,
    work: impl FnOnce(&Path) -> Result<T> + Send + 'static,
) -> Result<T, ToolError> {
    let named = move || work(&path).map_err(|error| ToolError::new(format!("{}: {error:#}", path.display())));
    tokio::task::spawn_blocking(named).await?
}

/// A text result with metadata.
fn result(text: String, metadata: serde_json::Value) -> ToolResult {
    ToolResult { metadata: metadata.as_object().cloned(), ..ToolResult::text(text) }
}

/// A line of a file as it is shown.
fn shown(line: &[u8]) -> String {
    let text = String::from_utf8_lossy(&line[..line.len().min(MAX_LINE + 2)]);
    let text = text.trim_end_matches(['\r', '\n']);
    if text.len() <= MAX_LINE {
        text.into()
    } else {
        format!("{} [line cut]", &text[..text.floor_char_boundary(MAX_LINE)])
    }
}

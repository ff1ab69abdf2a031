//! The stored list of a project's worktrees.

use std::path::PathBuf;

use hookyard_kernel::Error;
use hookyard_kernel::wire::Payload;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Context;
use crate::storage::{Space, Write};

/// A working copy of the project.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Worktree {
    /// Where it is, with links resolved.
    pub directory: PathBuf,
    /// The strategy that can remove it. The main working copy has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub strategy: Option<String>,
}

fn key(ctx: &Context) -> Vec<u8> {
    format!("worktrees/{}", ctx.location().project.id).into()
}

/// Reads the list. The newest is first, and the project's own is last.
pub(super) async fn read(ctx: &Context) -> Result<Vec<Worktree>, Error> {
    match ctx.store().get(Space::Host, &key(ctx)).await? {
        Some(json) => Payload::from(json).decode(),
        None => Ok(vec![Worktree { directory: ctx.location().project.canonical.clone(), strategy: None }]),
    }
}

/// Edits the list. If that changes it, it is stored and `worktree.updated` is published.
pub(super) async fn change(ctx: &Context, edit: impl FnOnce(&mut Vec<Worktree>)) -> Result<(), Error> {
    let _lock = ctx.state.worktrees.list_lock.lock().await;
    let before = read(ctx).await?;
    let mut after = before.clone();
    edit(&mut after);
    if after != before {
        let value = Some(Payload::plain(&after)?.json);
        ctx.store().write(vec![Write { space: Space::Host, key: key(ctx), value }]).await?;
        ctx.event().publish("worktree.updated", || serde_json::json!({ "projectID": ctx.location().project.id }));
    }
    Ok(())
}

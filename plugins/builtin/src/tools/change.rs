//! The `write` and `edit` tools.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hookyard_api::domains::tool::ToolResult;
use hookyard_kernel::wire::MAX_BYTES;
use hookyard_process::unix::usual_permissions;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Outcome, on_disk};

pub const WRITE: &str =
    "Creates a file, with any missing directories, or replaces all of one. To change a part, use edit.";

pub const EDIT: &str = "Replaces exact text in a file. Give the text as it stands there, with its indentation and \
    without line numbers. It must occur once, unless replaceAll is set.";

/// The calls of one answer run at once, and two edits of one file must both count.
static CHANGING: Mutex<()> = Mutex::new(());

#[derive(Deserialize, JsonSchema)]
pub struct WriteInput {
    /// The file.
    path: PathBuf,
    /// All that it is to hold.
    content: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct EditInput {
    /// The file.
    path: PathBuf,
    /// The text to replace.
    old_string: String,
    /// What takes its place.
    new_string: String,
    /// Whether to replace every occurrence.
    #[serde(default)]
    replace_all: bool,
}

pub async fn write(call: Call, WriteInput { path, content }: WriteInput) -> Outcome {
    on_disk(call.access(&path, "edit").await?, move |file| {
        let _alone = CHANGING.lock();
        replace(file, &content)?;
        Ok(ToolResult::text(format!("Wrote {} bytes to {}.", content.len(), path.display())))
    })
    .await
}

pub async fn edit(call: Call, input: EditInput) -> Outcome {
    let EditInput { path, old_string: mut old, new_string: mut new, replace_all } = input;
    on_disk(call.access(&path, "edit").await?, move |file| {
        ensure!(!old.is_empty(), "oldString is empty; to create a file, use write");
        ensure!(old != new, "oldString and newString are the same");
        let _alone = CHANGING.lock();
        let about = fs::metadata(file)?;
        ensure!(about.is_file(), "it is not a regular file");
        ensure!(about.len() <= MAX_BYTES as u64, "it is over {} MiB", MAX_BYTES >> 20);
        let text = fs::read_to_string(file)?;
        // `read` shows no carriage returns, so a model writes none.
        if text.contains("\r\n") && text.matches("\r\n").count() == text.matches('\n').count() {
            [old, new] = [old, new].map(|text| text.replace("\r\n", "\n").replace('\n', "\r\n"));
        }
        let count = text.matches(&old).count();
        ensure!(count > 0, "oldString does not occur in it");
        ensure!(
            count == 1 || replace_all,
            "oldString occurs {count} times; give more of its surroundings, or set replaceAll"
        );
        let size = text.len() - count * old.len() + count.saturating_mul(new.len());
        ensure!(size <= MAX_BYTES, "it would be over {} MiB", MAX_BYTES >> 20);
        replace(file, &text.replace(&old, &new))?;
        Ok(ToolResult::text(format!(
            "Made {count} replacement{} in {}.",
            if count == 1 { "" } else { "s" },
            path.display()
        )))
    })
    .await
}

/// Puts a whole new file in place, so that a full disk or a crash leaves the old one as it was.
fn replace(file: &Path, content: &str) -> Result<()> {
    let folder = file.parent().context("it is not a regular file")?;
    fs::create_dir_all(folder)?;
    let mut fresh = tempfile::Builder::new().permissions(usual_permissions()).tempfile_in(folder)?;
    if let Ok(about) = fs::metadata(file) {
        ensure!(about.is_file(), "it is not a regular file");
        ensure!(!about.permissions().readonly(), "it is read-only");
        fresh.as_file().set_permissions(about.permissions())?;
    }
    fresh.write_all(content.as_bytes())?;
    fresh.as_file().sync_data()?;
    fresh.persist(file)?;
    Ok(())
}

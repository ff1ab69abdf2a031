//! Unified diffs: taking a program's apart, and writing those of files that it does not show.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use hookyard_api::domains::vcs::{FileChange, FileDiff, FileStatus, MAX_PATCH_BYTES};
use hookyard_kernel::Result;

/// Each file's part of a diff. `name` reads a file's name from the rest of a line that starts with `diff `.
pub(super) fn by_file(diff: &str, name: impl Fn(&str) -> Option<String>) -> HashMap<String, String> {
    let mut patches = HashMap::<_, String>::new();
    // Any text before the first header goes here, and is dropped.
    let mut outside = String::new();
    let mut patch = &mut outside;
    for line in diff.split_inclusive('\n') {
        // A line of a file starts with a space or a sign. A file that changed its type has two parts.
        if let Some(header) = line.strip_prefix("diff ") {
            patch = patches.entry(name(header.trim_end_matches('\n')).unwrap_or_default()).or_default();
        }
        patch.push_str(line);
    }
    patches
}

/// A change whose lines are counted from its patch.
pub(super) fn counted(file: &str, status: FileChange, patch: String) -> FileDiff {
    let hunks = patch.lines().skip_while(|line| !line.starts_with("@@"));
    let count = |sign| hunks.clone().filter(|line| line.starts_with(sign)).count() as u64;
    FileDiff { change: FileStatus { file: file.into(), additions: count('+'), deletions: count('-'), status }, patch }
}

/// Files under `root` as wholly added or wholly deleted. Patches past `budget` are empty; missing files are left out.
pub(super) async fn whole(
    root: PathBuf,
    files: Vec<String>,
    status: FileChange,
    mut budget: usize,
) -> Result<Vec<FileDiff>> {
    let describe = move |file: String| {
        let path = root.join(&file);
        let mut diff = counted(&file, status, write(&file, status, content(&path, &path.symlink_metadata().ok()?)));
        match budget.checked_sub(diff.patch.len()) {
            Some(rest) => budget = rest,
            None => diff.patch = String::new(),
        }
        Some(diff)
    };
    Ok(tokio::task::spawn_blocking(|| files.into_iter().filter_map(describe).collect()).await?)
}

/// The text of a file, or where a link points. Anything else counts as binary.
fn content(path: &Path, metadata: &std::fs::Metadata) -> Option<String> {
    if metadata.is_symlink() {
        return Some(path.read_link().ok()?.display().to_string());
    }
    if !metadata.is_file() || metadata.len() > MAX_PATCH_BYTES as u64 {
        return None;
    }
    let bytes = std::fs::read(path).ok()?;
    if bytes.contains(&0) { None } else { Some(String::from_utf8_lossy(&bytes).into_owned()) }
}

fn write(file: &str, status: FileChange, content: Option<String>) -> String {
    // For the characters that names have in practice, JSON quotes as Git does.
    let needs_quotes = file.contains(|one: char| one.is_control() || "\"\\".contains(one));
    let side = |name: String| if needs_quotes { serde_json::Value::from(name).to_string() } else { name };
    let a = side(format!("a/{file}"));
    let b = side(format!("b/{file}"));
    let added = status == FileChange::Added;
    let (old, new, sign, verb) =
        if added { ("/dev/null", &*b, '+', "new") } else { (&*a, "/dev/null", '-', "deleted") };
    let mut patch = format!("diff --git {a} {b}\n{verb} file mode 100644\n");
    let Some(content) = content else { return patch + &format!("Binary files {old} and {new} differ\n") };
    let range = match content.lines().count() {
        0 => return patch,
        1 => "1".into(),
        lines => format!("1,{lines}"),
    };
    let ranges = if added { format!("-0,0 +{range}") } else { format!("-{range} +0,0") };
    patch += &format!("--- {old}\n+++ {new}\n@@ {ranges} @@\n");
    for line in content.split_inclusive('\n') {
        patch.push(sign);
        patch.push_str(line);
    }
    if !content.ends_with('\n') {
        patch.push_str("\n\\ No newline at end of file\n");
    }
    patch
}

/// In the order of their names, and each file once.
pub(super) fn sorted(mut files: Vec<FileDiff>) -> Vec<FileDiff> {
    files.sort_by(|a, b| a.change.file.cmp(&b.change.file));
    files.dedup_by(|a, b| a.change.file == b.change.file);
    files
}

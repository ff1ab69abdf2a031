//! Markdown files that start with YAML front matter.

use std::io::Read;
use std::path::Path;

use anyhow::{Context as _, ensure};
use hookyard_kernel::Result;
use serde::de::DeserializeOwned;

const MAX_BYTES: usize = 16 << 20;

/// The front matter and the rest of a file. Without front matter, that is `T`'s default and the whole file.
pub fn read<T: DeserializeOwned + Default>(path: &Path) -> Result<(T, String)> {
    let mut text = String::new();
    let length = std::fs::File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_string(&mut text)?;
    ensure!(length <= MAX_BYTES, "it is larger than {} MiB", MAX_BYTES >> 20);
    let text = text.trim_start_matches('\u{feff}');
    let mut lines = text.split_inclusive('\n');
    if lines.next().is_none_or(|first| first.trim_end() != "---") {
        return Ok((T::default(), text.into()));
    }
    let front: Vec<_> = lines.by_ref().take_while(|line| line.trim_end() != "---").collect();
    // The blank line stands for the `---`, so that an error's line is the file's.
    let parse = |yaml: String| yaml_serde::from_str::<Option<T>>(&format!("\n{yaml}"));
    let parsed =
        parse(front.concat()).or_else(|strict| parse(front.iter().copied().map(quote).collect()).map_err(|_| strict));
    Ok((parsed.context("its front matter is invalid")?.unwrap_or_default(), lines.collect()))
}

/// `description: Use when: …` is not YAML, but other tools read it, so many files have it.
fn quote(line: &str) -> String {
    match line.trim_end().split_once(": ") {
        Some((key, value))
            if !key.contains(' ') && value.contains(": ") && !value.starts_with(['"', '\'', '{', '[']) =>
        {
            format!("{key}: {}\n", serde_json::Value::from(value))
        }
        _ => line.into(),
    }
}

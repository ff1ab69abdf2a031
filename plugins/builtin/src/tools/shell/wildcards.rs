//! Expanding braces and wildcards, as the shell will.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use globset::Glob;

use super::folders::path_of;

const MAX_PATHS: usize = 20_000;

/// The paths that a pattern names for a command that runs in `folder`. One that matches nothing stands for itself.
pub fn expand(pattern: &str, folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut paths, mut pending) = (Vec::new(), vec![pattern.to_owned()]);
    while let Some(word) = pending.pop() {
        if let Some((before, alternatives, after)) = split_at_braces(&word) {
            pending.extend(alternatives.rsplit(',').map(|alternative| format!("{before}{alternative}{after}")));
        } else {
            let path = path_of(&word, folder);
            let found = matching(&path, folder)?;
            paths.extend(if found.is_empty() { vec![path] } else { found });
        }
        ensure_few(paths.len() + pending.len())?;
    }
    Ok(paths)
}

/// Splits a word around the first innermost `{a,b}` in it.
fn split_at_braces(word: &str) -> Option<(&str, &str, &str)> {
    word.match_indices('}').find_map(|(close, _)| {
        let (before, alternatives) = word[..close].rsplit_once('{')?;
        (alternatives.contains(',') && !alternatives.contains('}')).then(|| (before, alternatives, &word[close + 1..]))
    })
}

fn matching(pattern: &Path, folder: &Path) -> Result<Vec<PathBuf>> {
    // The working folder's own name is no pattern, whatever characters it has.
    let (mut found, pattern) = match pattern.strip_prefix(folder) {
        Ok(rest) => (vec![folder.to_owned()], rest),
        Err(_) => (vec![PathBuf::new()], pattern),
    };
    for step in pattern.iter().map(|step| step.to_string_lossy()) {
        let glob = if step.contains(['*', '?', '[']) { Glob::new(&step).ok() } else { None };
        let Some(matcher) = glob.map(|glob| glob.compile_matcher()) else {
            found.iter_mut().for_each(|path| path.push(&*step));
            continue;
        };
        for folder in std::mem::take(&mut found) {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                let name = entry.file_name();
                let is_hidden = name.as_encoded_bytes().starts_with(b".") && !step.starts_with('.');
                if !is_hidden && matcher.is_match(&name) {
                    found.push(entry.path());
                }
            }
            ensure_few(found.len())?;
        }
    }
    found.retain(|path| path.symlink_metadata().is_ok());
    Ok(found)
}

fn ensure_few(count: usize) -> Result<()> {
    ensure!(
        count <= MAX_PATHS,
        "a pattern names over {MAX_PATHS} paths, too many to be checked; use find or narrow it"
    );
    Ok(())
}

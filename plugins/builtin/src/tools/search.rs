//! The `glob` and `grep` tools. Both pass over what git ignores, and follow no link.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use globset::GlobBuilder;
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use hookyard_api::permission::{Access, Action, Effect, Rule};
use hookyard_sessions::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Call, MAX_OUTPUT, Outcome, on_disk, result, shown};

pub const GLOB: &str = "Finds files by a pattern for their paths, such as \"*.rs\" or \"src/**/*.{ts,tsx}\".";

pub const GREP: &str = "Finds the lines of files that match a regular expression, in ripgrep's syntax.";

const USUAL_LIMIT: usize = 100;

/// The longest line that is searched.
const MAX_SEARCHED_LINE: usize = 64 << 20;

#[derive(Deserialize, JsonSchema)]
pub struct GlobInput {
    /// The pattern. One without a slash matches names at any depth.
    pattern: String,
    /// The directory to search, if not the working directory.
    path: Option<PathBuf>,
    /// Whether to include hidden files and directories.
    #[serde(default)]
    hidden: bool,
    /// The most files to give, if not 100.
    limit: Option<NonZeroUsize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GrepInput {
    /// What to look for.
    pattern: String,
    /// The file or directory to search, if not the working directory.
    path: Option<PathBuf>,
    /// A pattern for the files to search, such as "*.js".
    include: Option<String>,
    /// Whether the pattern is plain text.
    #[serde(default)]
    literal: bool,
    /// Whether case matters. Usually it does.
    case_sensitive: Option<bool>,
    /// The most lines to give, if not 100.
    limit: Option<NonZeroUsize>,
}

pub async fn glob(call: Call, GlobInput { pattern, path, hidden, limit }: GlobInput) -> Outcome {
    let root = permit(&call, "glob", &pattern, path).await?.path;
    let waiting = Arc::new(());
    let wanted = Arc::downgrade(&waiting);
    on_disk(root, move |root| {
        let mut found = Found::new(limit);
        files(root, &pattern, hidden, wanted)?.all(|file| found.add(file.display().to_string()));
        Ok(found.into_result("count", "No files found.", None))
    })
    .await
}

pub async fn grep(call: Call, input: GrepInput) -> Outcome {
    let mut matcher = RegexMatcherBuilder::new();
    matcher.fixed_strings(input.literal).case_insensitive(input.case_sensitive == Some(false));
    let matcher = matcher.line_terminator(Some(b'\n')).multi_line(true).build(&input.pattern);
    let matcher = matcher.map_err(|error| ToolError::new(format!("pattern: {error}")))?;
    let access = permit(&call, "grep", &input.pattern, input.path).await?;

    // Showing a file's lines is reading it. One that is named is asked about; one that is come across is left out
    // unsearched, since even the fact of a match would tell what it holds.
    let is_named = !access.path.is_dir();
    if is_named {
        call.tool.permit(access.action).await?;
    }
    let rules = call.ctx.permission().rules(&call.tool.session_id, Some(&call.tool.agent)).await?;
    let (location, waiting) = (call.ctx.location().clone(), Arc::new(()));
    let wanted = Arc::downgrade(&waiting);
    on_disk(access.path, move |root| {
        let mut searcher = SearcherBuilder::new();
        let mut searcher =
            searcher.binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_SEARCHED_LINE)).build();
        let (mut found, mut left_out) = (Found::new(input.limit), Vec::new());
        for file in files(root, input.include.as_deref().unwrap_or("*"), true, wanted)? {
            let name = Access::resource(&location, &file);
            let may_read = is_named || Rule::decide(rules.iter(), "read", &name) == Effect::Allow;
            let note = sinks::Bytes(|number, line| Ok(found.add(format!("{name}:{number}: {}", shown(line)))));
            if !may_read {
                left_out.push(format!("{name} (needs permission)"));
            } else if let Err(error) = searcher.search_path(&matcher, &file, note) {
                left_out.push(format!("{name} ({error})"));
            }
            if found.is_cut {
                break;
            }
        }
        let note = (!left_out.is_empty()).then(|| {
            let rest = if left_out.len() > 10 { format!(" and {} more", left_out.len() - 10) } else { String::new() };
            format!(
                "[Not searched: {}{rest}. To search one, give it as the path.]",
                left_out[..left_out.len().min(10)].join(", ")
            )
        });
        Ok(found.into_result("matches", "No matches found.", note))
    })
    .await
}

/// Gets permission for a search. The `read` in what it gives is not yet permitted.
async fn permit(call: &Call, action: &str, pattern: &str, path: Option<PathBuf>) -> Result<Access, ToolError> {
    let access = Access::of(call.ctx.location(), &path.unwrap_or(".".into()), "read")?;
    let search = Action { save: Some(vec!["*".into()]), ..Action::new(action, [pattern]) };
    for action in access.external.clone().into_iter().chain([search]) {
        call.tool.permit(action).await?;
    }
    Ok(access)
}

/// The regular files under `root` that fit a pattern, in order, for as long as somebody is waiting for them.
fn files(root: &Path, pattern: &str, hidden: bool, wanted: Weak<()>) -> Result<impl Iterator<Item = PathBuf>> {
    root.metadata()?;
    let pattern = if pattern.contains('/') { pattern.trim_start_matches("./").into() } else { format!("**/{pattern}") };
    let glob = GlobBuilder::new(&pattern).literal_separator(true).build()?.compile_matcher();
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(!hidden)
        .require_git(false)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| entry.file_name() != ".git");
    let entries = walk.build().take_while(move |_| wanted.strong_count() > 0).flatten();
    let files =
        entries.filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file())).map(ignore::DirEntry::into_path);
    let start = if root.is_dir() { root } else { root.parent().unwrap_or(root) };
    Ok(files.filter(move |file| {
        glob.is_match(file.strip_prefix(start).ok().filter(|_| !pattern.starts_with('/')).unwrap_or(file))
    }))
}

/// The lines of a result, up to its limits.
struct Found {
    lines: Vec<String>,
    limit: usize,
    bytes: usize,
    is_cut: bool,
}

impl Found {
    fn new(limit: Option<NonZeroUsize>) -> Self {
        Self { lines: Vec::new(), limit: limit.map_or(USUAL_LIMIT, NonZeroUsize::get), bytes: 0, is_cut: false }
    }

    /// Tells whether there was room.
    fn add(&mut self, line: String) -> bool {
        self.bytes += line.len() + 1;
        self.is_cut = self.lines.len() == self.limit || self.bytes > MAX_OUTPUT;
        if !self.is_cut {
            self.lines.push(line);
        }
        !self.is_cut
    }

    fn into_result(mut self, counted: &str, none: &str, note: Option<String>) -> ToolResult {
        let metadata = json!({ counted: self.lines.len(), "truncated": self.is_cut });
        self.lines.extend(self.lines.is_empty().then(|| none.into()));
        self.lines.extend(self.is_cut.then(|| "[There are more. Narrow the pattern or the path.]".into()));
        self.lines.extend(note);
        result(self.lines.join("\n"), metadata)
    }
}

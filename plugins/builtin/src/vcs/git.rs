//! The Git provider. It reports on what is under the directory being served, and never writes to the repository.

use std::collections::HashMap;
use std::path::Path;

use anyhow::Context as _;
use hookyard_api::domains::vcs::{
    Base, BaseSource, BranchQuery, Branches, DiffMode, DiffQuery, FileChange, FileDiff, FileStatus, Scope, VcsInfo,
    VersionControl,
};
use hookyard_kernel::{ErrorKind, Result};

use super::patch;
use super::program::Program;

pub(super) struct Git;

impl VersionControl for Git {
    async fn info(&self, scope: Scope) -> Result<VcsInfo> {
        let (current, default) = tokio::try_join!(current(&scope.directory), default_branch(&scope.directory))?;
        Ok(VcsInfo { provider: None, branch: Branches { current, default: default.map(|base| base.name) } })
    }

    async fn base(&self, scope: Scope) -> Result<Option<Base>> {
        match made_from(&scope.directory).await? {
            Some(base) => Ok(Some(base)),
            None => default_branch(&scope.directory).await,
        }
    }

    async fn branches(&self, scope: Scope, query: BranchQuery) -> Result<Vec<String>> {
        let all = refs(&scope.directory).await?;
        Ok(query.select(all.iter().filter(|(_, target)| target.is_empty()).map(|(name, _)| short(name))))
    }

    async fn status(&self, scope: Scope) -> Result<Vec<FileStatus>> {
        let query = DiffQuery { max_output_bytes: 0, ..DiffMode::Working.into() };
        Ok(self.diff(scope, query).await?.into_iter().map(|file| file.change).collect())
    }

    async fn diff(&self, scope: Scope, query: DiffQuery) -> Result<Vec<FileDiff>> {
        let directory = &scope.directory;
        let is_committed = query.mode == DiffMode::Committed;
        let range = match commit(directory, "HEAD").await? {
            None if is_committed => return Ok(Vec::new()),
            None => {
                vec![Program::git(directory, &["hash-object", "-t", "tree", "--stdin"]).text().await?.trim().into()]
            }
            Some(head) if query.mode == DiffMode::Working => vec![head],
            Some(head) if is_committed => vec![fork_point(directory, query.base.clone()).await?, head],
            Some(_) => vec![fork_point(directory, query.base.clone()).await?],
        };
        let mut files = tracked(directory, &range, &query).await?;
        if !is_committed {
            let mut list =
                Program::git(directory, &["ls-files", "-z", "--others", "--exclude-standard", "--full-name"]);
            if query.untracked.as_deref() == Some("folders") {
                list = list.args(["--directory", "--no-empty-directory"]);
            }
            let new = list.text().await?.split_terminator('\0').map(Into::into).collect();
            files.extend(patch::whole(scope.worktree, new, FileChange::Added, query.max_output_bytes).await?);
        }
        Ok(patch::sorted(files))
    }
}

async fn tracked(directory: &Path, range: &[String], query: &DiffQuery) -> Result<Vec<FileDiff>> {
    // Whatever the user's config says about diffs, they have to come in the one form that is parsed below.
    let plain =
        ["diff", "--no-renames", "--no-relative", "--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short"];
    let diff = |form: &[&str]| Program::git(directory, &plain).args(form).args(range).args(["--", "."]).text();
    let patches = async {
        if query.max_output_bytes == 0 {
            return Ok(HashMap::new());
        }
        let text = diff(&[&format!("--unified={}", query.context), "--src-prefix=a/", "--dst-prefix=b/"]).await?;
        Ok(patch::by_file(&text, name_in_header))
    };
    let (summary, mut patches) = tokio::try_join!(diff(&["--raw", "--numstat", "-z"]), patches)?;

    // First come `:modes ids letter` and a name for each file, then `added<tab>deleted<tab>name` for each.
    let mut records = summary.split_terminator('\0');
    let mut changes = HashMap::new();
    let mut files = Vec::new();
    while let Some(record) = records.next() {
        if record.starts_with(':') {
            changes.insert(records.next().unwrap_or_default(), record.chars().last());
        } else if let [added, deleted, file] = record.splitn(3, '\t').collect::<Vec<_>>()[..] {
            let status = match changes.get(file) {
                Some(Some('A')) => FileChange::Added,
                Some(Some('D')) => FileChange::Deleted,
                _ => FileChange::Modified,
            };
            // A binary file has `-` for both.
            let additions = added.parse().unwrap_or(0);
            let deletions = deleted.parse().unwrap_or(0);
            let change = FileStatus { file: file.into(), additions, deletions, status };
            files.push(FileDiff { change, patch: patches.remove(file).unwrap_or_default() });
        }
    }
    Ok(files)
}

/// The file's name in a header `--git a/NAME b/NAME`. Renames are turned off, so both names are the same. Taking the
/// first half of the line therefore works even for a name with spaces.
fn name_in_header(header: &str) -> Option<String> {
    let sides = header.strip_prefix("--git ")?;
    let first = sides.get(..sides.len() / 2)?;
    let first = if first.starts_with('"') { serde_json::from_str(first).ok()? } else { first.to_owned() };
    first.strip_prefix("a/").map(Into::into)
}

/// The id of the commit that a ref names. Only ids are passed on to other commands, so no ref is read as a flag.
pub(super) async fn commit(directory: &Path, reference: &str) -> Result<Option<String>> {
    let verify = Program::git(directory, &["rev-parse", "--verify", "--quiet", "--end-of-options"]);
    verify.args([format!("{reference}^{{commit}}")]).answer().await
}

async fn fork_point(directory: &Path, base: Option<String>) -> Result<String> {
    let base = match base {
        Some(base) => base,
        None => default_branch(directory).await?.context("there is no default branch, so name a base")?.reference,
    };
    let unknown = || ErrorKind::Invalid.because(format!("base: \"{base}\" names no commit"));
    let id = commit(directory, &base).await?.ok_or_else(unknown)?;
    let shared = Program::git(directory, &["merge-base", "HEAD", &id]).answer().await?;
    shared.with_context(|| format!("the current branch shares no history with \"{base}\""))
}

async fn current(directory: &Path) -> Result<Option<String>> {
    let head = Program::git(directory, &["symbolic-ref", "--quiet", "HEAD"]).answer().await?;
    Ok(head.map(|head| short(&head).into()))
}

/// The full name of each branch, latest commit first, and what it points to if it is symbolic.
async fn refs(directory: &Path) -> Result<Vec<(String, String)>> {
    let list = ["for-each-ref", "--sort=refname", "--sort=-committerdate", "--format=%(refname) %(symref)"];
    let text = Program::git(directory, &list).args(["refs/heads", "refs/remotes"]).text().await?;
    Ok(text.lines().filter_map(|line| line.split_once(' ')).map(|(name, to)| (name.into(), to.into())).collect())
}

fn short(name: &str) -> &str {
    name.splitn(3, '/').last().unwrap_or(name)
}

/// What a remote calls its default, or else the usual local branch.
async fn default_branch(directory: &Path) -> Result<Option<Base>> {
    let (all, configured) =
        tokio::try_join!(refs(directory), Program::git(directory, &["config", "init.defaultBranch"]).answer())?;
    let heads = all.iter().filter(|(name, to)| name.ends_with("/HEAD") && !to.is_empty());
    let remote = heads.min_by_key(|(name, _)| name != "refs/remotes/origin/HEAD").map(|(_, to)| short(to));
    let base = |name: &str, reference: &str| Base {
        name: name.into(),
        reference: reference.into(),
        source: BaseSource::Default,
    };
    if let Some(reference) = remote
        && let Some((_, name)) = reference.split_once('/')
    {
        return Ok(Some(base(name, reference)));
    }
    for wanted in [configured.as_deref(), Some("main"), Some("master")].into_iter().flatten() {
        if all.iter().any(|(name, _)| name.strip_prefix("refs/heads/") == Some(wanted)) {
            return Ok(Some(base(wanted, wanted)));
        }
    }
    Ok(None)
}

/// The branch that the current one was made from, if the reflog names one that is not its own remote copy.
async fn made_from(directory: &Path) -> Result<Option<Base>> {
    let Some(branch) = current(directory).await? else { return Ok(None) };
    let own = format!("refs/heads/{branch}");
    let all = refs(directory).await?;
    if all.iter().all(|(name, _)| *name != own) {
        return Ok(None);
    }
    let log = Program::git(directory, &["reflog", "show", "--format=%gs", &own, "--"]).text().await?;
    let origin = log.lines().last().and_then(|oldest| oldest.strip_prefix("branch: Created from "));
    let found = origin.and_then(|origin| all.iter().find(|(name, _)| name == origin || short(name) == origin));
    let Some((full, _)) = found else { return Ok(None) };
    let reference = short(full);
    let mut name = reference;
    if full.starts_with("refs/remotes/") {
        let Some((_, without_remote)) = reference.split_once('/') else { return Ok(None) };
        name = without_remote;
    }
    if name == branch {
        return Ok(None);
    }
    Ok(Some(Base { name: name.into(), reference: reference.into(), source: BaseSource::Reflog }))
}

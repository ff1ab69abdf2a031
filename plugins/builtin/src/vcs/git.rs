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
        let (here, is_committed) = (&scope.directory, query.mode == DiffMode::Committed);
        let range = match commit(here, "HEAD").await? {
            None if is_committed => return Ok(Vec::new()),
            None => vec![Program::git(here, &["hash-object", "-t", "tree", "--stdin"]).text().await?.trim().into()],
            Some(head) if query.mode == DiffMode::Working => vec![head],
            Some(head) if is_committed => vec![fork_point(here, query.base.clone()).await?, head],
            Some(_) => vec![fork_point(here, query.base.clone()).await?],
        };
        let mut files = tracked(here, &range, &query).await?;
        if !is_committed {
            let mut list = Program::git(here, &["ls-files", "-z", "--others", "--exclude-standard", "--full-name"]);
            if query.untracked.as_deref() == Some("folders") {
                list = list.args(["--directory", "--no-empty-directory"]);
            }
            let new = list.text().await?.split_terminator('\0').map(Into::into).collect();
            files.extend(patch::whole(scope.worktree, new, FileChange::Added, query.max_output_bytes).await?);
        }
        Ok(patch::sorted(files))
    }
}

async fn tracked(here: &Path, range: &[String], query: &DiffQuery) -> Result<Vec<FileDiff>> {
    // Whatever the user's config says about diffs, they have to come in the one form that is read here.
    let plain =
        ["diff", "--no-renames", "--no-relative", "--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short"];
    let diff = |form: &[&str]| Program::git(here, &plain).args(form).args(range).args(["--", "."]).text();
    let patches = async {
        if query.max_output_bytes == 0 {
            return Ok(HashMap::new());
        }
        let text = diff(&[&format!("--unified={}", query.context), "--src-prefix=a/", "--dst-prefix=b/"]).await?;
        Ok(patch::by_file(&text, name_in_header))
    };
    let (summary, mut patches) = tokio::try_join!(diff(&["--raw", "--numstat", "-z"]), patches)?;

    // First come `:modes ids letter` and a name for each file, then `added<tab>deleted<tab>name` for each.
    let (mut records, mut changes, mut files) = (summary.split_terminator('\0'), HashMap::new(), Vec::new());
    while let Some(record) = records.next() {
        if record.starts_with(':') {
            changes.insert(records.next().unwrap_or_default(), record.chars().last());
        } else if let [added, deleted, file] = record.splitn(3, '\t').collect::<Vec<_>>()[..] {
            let status = match changes.get(file) {
                Some(Some('A')) => FileChange::Added,
                Some(Some('D')) => FileChange::Deleted,
                _ => FileChange::Modified,
            };
            let (additions, deletions) = (added.parse().unwrap_or(0), deleted.parse().unwrap_or(0));
            let change = FileStatus { file: file.into(), additions, deletions, status };
            files.push(FileDiff { change, patch: patches.remove(file).unwrap_or_default() });
        }
    }
    Ok(files)
}

/// Without renames both sides have the same name, so the first is half of the line, spaces or not.
fn name_in_header(header: &str) -> Option<String> {
    let sides = header.strip_prefix("--git ")?;
    let first = sides.get(..sides.len() / 2)?;
    let first = if first.starts_with('"') { serde_json::from_str(first).ok()? } else { first.to_owned() };
    first.strip_prefix("a/").map(Into::into)
}

/// The id of the commit that a ref names. Only ids are passed on to other commands, so no ref is read as a flag.
pub(super) async fn commit(here: &Path, reference: &str) -> Result<Option<String>> {
    let verify = Program::git(here, &["rev-parse", "--verify", "--quiet", "--end-of-options"]);
    verify.args([format!("{reference}^{{commit}}")]).answer().await
}

async fn fork_point(here: &Path, base: Option<String>) -> Result<String> {
    let base = match base {
        Some(base) => base,
        None => default_branch(here).await?.context("there is no default branch, so name a base")?.reference,
    };
    let unknown = || ErrorKind::Invalid.because(format!("base: \"{base}\" names no commit"));
    let id = commit(here, &base).await?.ok_or_else(unknown)?;
    let shared = Program::git(here, &["merge-base", "HEAD", &id]).answer().await?;
    shared.with_context(|| format!("the current branch shares no history with \"{base}\""))
}

async fn current(here: &Path) -> Result<Option<String>> {
    let head = Program::git(here, &["symbolic-ref", "--quiet", "HEAD"]).answer().await?;
    Ok(head.map(|head| short(&head).into()))
}

/// The full name of each branch, latest commit first, and what it points to if it is symbolic.
async fn refs(here: &Path) -> Result<Vec<(String, String)>> {
    let list = ["for-each-ref", "--sort=refname", "--sort=-committerdate", "--format=%(refname) %(symref)"];
    let text = Program::git(here, &list).args(["refs/heads", "refs/remotes"]).text().await?;
    Ok(text.lines().filter_map(|line| line.split_once(' ')).map(|(name, to)| (name.into(), to.into())).collect())
}

fn short(name: &str) -> &str {
    name.splitn(3, '/').last().unwrap_or(name)
}

/// What a remote calls its default, or else the usual local branch.
async fn default_branch(here: &Path) -> Result<Option<Base>> {
    let (all, configured) =
        tokio::try_join!(refs(here), Program::git(here, &["config", "init.defaultBranch"]).answer())?;
    let heads = all.iter().filter(|(name, to)| name.ends_with("/HEAD") && !to.is_empty());
    let remote = heads.min_by_key(|(name, _)| name != "refs/remotes/origin/HEAD").map(|(_, to)| short(to));
    let remote = remote.and_then(|reference| Some((reference.split_once('/')?.1, reference)));
    let is_local = |wanted: &&str| all.iter().any(|(name, _)| name.strip_prefix("refs/heads/") == Some(wanted));
    let local = configured.as_deref().into_iter().chain(["main", "master"]).find(is_local).map(|name| (name, name));
    let base = |(name, reference): (&str, &str)| Base {
        name: name.into(),
        reference: reference.into(),
        source: BaseSource::Default,
    };
    Ok(remote.or(local).map(base))
}

/// The branch that the current one was made from, if the reflog names one that is not its own remote copy.
async fn made_from(here: &Path) -> Result<Option<Base>> {
    let Some(branch) = current(here).await? else { return Ok(None) };
    let (own, all) = (format!("refs/heads/{branch}"), refs(here).await?);
    if all.iter().all(|(name, _)| *name != own) {
        return Ok(None);
    }
    let log = Program::git(here, &["reflog", "show", "--format=%gs", &own, "--"]).text().await?;
    let origin = log.lines().last().and_then(|oldest| oldest.strip_prefix("branch: Created from "));
    let found = origin.and_then(|origin| all.iter().find(|(name, _)| name == origin || short(name) == origin));
    Ok(found.and_then(|(full, _)| {
        let reference = short(full);
        let name = if full.starts_with("refs/remotes/") { reference.split_once('/')?.1 } else { reference };
        (name != branch).then(|| Base { name: name.into(), reference: reference.into(), source: BaseSource::Reflog })
    }))
}

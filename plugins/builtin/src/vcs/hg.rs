//! The Mercurial provider. Its branches are named branches.

use hookyard_api::domains::vcs::{
    Base, BaseSource, BranchQuery, Branches, DiffMode, DiffQuery, FileChange, FileDiff, FileStatus, Scope, VcsInfo,
    VersionControl,
};
use hookyard_kernel::{ErrorKind, Result};

use super::patch;
use super::program::Program;

const DEFAULT: &str = "default";

pub(super) struct Mercurial;

impl VersionControl for Mercurial {
    async fn info(&self, scope: Scope) -> Result<VcsInfo> {
        let current = Program::hg(&scope.worktree, &["branch"]).answer().await?;
        Ok(VcsInfo { provider: None, branch: Branches { current, default: Some(DEFAULT.into()) } })
    }

    async fn base(&self, _: Scope) -> Result<Option<Base>> {
        Ok(Some(Base { name: DEFAULT.into(), reference: DEFAULT.into(), source: BaseSource::Default }))
    }

    async fn branches(&self, scope: Scope, query: BranchQuery) -> Result<Vec<String>> {
        Ok(query.select(Program::hg(&scope.worktree, &["branches", "--template={branch}\\n"]).text().await?.lines()))
    }

    async fn status(&self, scope: Scope) -> Result<Vec<FileStatus>> {
        let query = DiffQuery { context: 0, max_output_bytes: 0, ..DiffMode::Working.into() };
        Ok(self.diff(scope, query).await?.into_iter().map(|file| file.change).collect())
    }

    async fn diff(&self, scope: Scope, query: DiffQuery) -> Result<Vec<FileDiff>> {
        let root = &scope.worktree;
        let is_committed = query.mode == DiffMode::Committed;
        let base = if query.mode == DiffMode::Working { ".".into() } else { fork_point(&scope, &query).await? };
        let from = format!("--rev={base}");
        let below = format!("path:./{}", scope.directory.strip_prefix(root)?.display());
        let range = if is_committed { vec![&*from, "--rev=.", &below] } else { vec![&*from, &below] };
        // Git's form would show a rename as one change.
        let form = ["diff", "--config=diff.git=no", "--nodates", &format!("--unified={}", query.context)];
        let status = Program::hg(root, &["status", "--print0"]).args(range.clone()).text();
        let (status, diff) = tokio::try_join!(status, Program::hg(root, &form).args(range).text())?;

        // A header is `-r ID name`, with a second `-r ID` between two commits.
        let name = |header: &str| header.splitn(if is_committed { 5 } else { 3 }, ' ').last().map(Into::into);
        let mut patches = patch::by_file(&diff, name);
        let mut files = Vec::new();
        let mut unknown = Vec::new();
        let mut missing = Vec::new();
        for (letter, file) in status.split_terminator('\0').filter_map(|record| record.split_once(' ')) {
            let mut tracked =
                |status| files.push(patch::counted(file, status, patches.remove(file).unwrap_or_default()));
            match letter {
                "?" => unknown.push(file.to_owned()),
                "!" => missing.push(file.to_owned()),
                "A" => tracked(FileChange::Added),
                "R" => tracked(FileChange::Deleted),
                _ => tracked(FileChange::Modified),
            }
        }
        files.extend(patch::whole(root.clone(), unknown, FileChange::Added, query.max_output_bytes).await?);
        if !missing.is_empty() {
            // `hg diff` leaves out a file that was deleted without `hg remove`, so its old content is fetched.
            let old = tempfile::tempdir()?;
            let output = format!("--output={}/%p", old.path().display().to_string().replace('%', "%%"));
            for some in missing.chunks(200) {
                // This fails for a file that was never committed. Deleting such a file is no change.
                let cat =
                    Program::hg(root, &["cat", &from, &output]).args(some.iter().map(|file| format!("path:{file}")));
                cat.run().await?.ok();
            }
            files.extend(patch::whole(old.path().into(), missing, FileChange::Deleted, query.max_output_bytes).await?);
        }
        Ok(patch::sorted(files))
    }
}

async fn fork_point(scope: &Scope, query: &DiffQuery) -> Result<String> {
    // Before the first commit not even the default branch exists.
    if Program::hg(&scope.worktree, &["log", "--rev=.", "--template={rev}"]).text().await? == "-1" {
        return Ok("null".into());
    }
    let base = query.base.as_deref().unwrap_or(DEFAULT);
    // The name is quoted so that Mercurial does not read any of it as a query.
    let revision = format!("--rev=ancestor(., '{}')", base.replace('\\', "\\\\").replace('\'', "\\'"));
    let found = Program::hg(&scope.worktree, &["log", "--template={node}", &revision]).run().await?;
    let id = found.map_err(|failure| ErrorKind::Invalid.because(format!("base: {failure}")))?;
    anyhow::ensure!(!id.is_empty(), "the current branch shares no history with \"{base}\"");
    Ok(id)
}

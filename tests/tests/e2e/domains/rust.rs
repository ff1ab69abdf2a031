//! The plain domains, from Rust plugins.

use std::path::PathBuf;

use hookyard::domains::mcp::{McpStatus, ServerConfig};
use hookyard::domains::reference::ReferenceSource;
use hookyard::domains::skill::Skill;
use hookyard::domains::vcs::*;
use hookyard::domains::websearch::{Hit, SearchProvider, Selection};
use hookyard::domains::worktree::{Checkout, Found, NewWorktree, Removal, Strategy, WorkingCopies};
use hookyard::plugin::Spec;
use hookyard::prelude::*;

use super::{core, folder, warnings};

#[tokio::test]
async fn a_bad_definition_is_reported_with_its_field_and_the_earlier_one_stays() {
    async fn plugin(ctx: Context) -> Result<()> {
        ctx.skill()
            .transform(|skills| {
                skills.add(Skill::new("tidy", "/tidy.md", "Tidy up"));
                skills.add(Skill::new("", "/nameless.md", ""));
                skills.update("tidy", |skill| (skill.id, skill.autoinvoke) = ("other".into(), Some(false)));
                Ok(())
            })
            .await?;
        ctx.reference()
            .transform(|references| {
                references.add("notes", ReferenceSource::local("notes"));
                references.add("notes", ReferenceSource::git("acme/notes", Some("--orphan")));
                Ok(())
            })
            .await?;
        ctx.mcp()
            .transform(|servers| {
                servers.set("files", ServerConfig { disabled: Some(true), ..ServerConfig::local(["files"]) });
                servers.set("files", ServerConfig::remote("files.invalid"));
                Ok(())
            })
            .await?;
        Ok(())
    }
    let (_keep, root) = folder();
    let core = core(&root, vec![Spec::new("mixed", plugin)]).await;
    let ctx = core.context();

    assert_eq!(ctx.skill().list().await.unwrap().len(), 1);
    assert_eq!(ctx.skill().get("tidy").await.unwrap().autoinvoke, Some(false));
    assert_eq!(ctx.reference().list().await.unwrap()[0].path, root.join("notes"));
    assert_eq!(ctx.mcp().list().await.unwrap()[0].status, McpStatus::Disabled);
    for field in ["id: it is empty", "branch: ", "url: "] {
        assert!(warnings(ctx).contains(field), "{}", warnings(ctx));
    }
}

#[tokio::test]
async fn a_reload_that_changes_nothing_publishes_no_event() {
    let (_keep, root) = folder();
    let core = core(&root, vec![]).await;
    let (skill, events) = (core.context().skill(), core.context().event().subscribe_to(["skill.updated"]));
    let add = skill.transform(|skills| {
        skills.add(Skill::new("tidy", "/tidy.md", ""));
        Ok(())
    });
    add.await.unwrap();
    assert!(events.try_next().is_some());
    skill.reload().await.unwrap();
    assert!(events.try_next().is_none());
}

#[tokio::test]
async fn a_query_goes_to_the_provider_named_or_the_default_or_the_only_one() {
    let (_keep, root) = folder();
    let core = core(&root, vec![]).await;
    let search = core.context().websearch();
    let add = async |id: &'static str| {
        let provider = SearchProvider::new(id, id, async |url| Ok(vec![Hit { url, ..Hit::default() }]));
        let add = search.transform(move |editor| {
            editor.add(provider.clone());
            Ok(())
        });
        add.await.unwrap()
    };
    let select = async |selection: Selection| {
        let select = search.transform(move |editor| {
            editor.default.set(selection.clone());
            Ok(())
        });
        select.await.unwrap()
    };
    add("wiki").await;
    assert_eq!(search.query("otters", None).await.unwrap().results[0].url, "otters");
    add("archive").await;
    assert!(search.query("otters", None).await.unwrap_err().message().contains("no default"));
    select(Selection::Provider("archive".into())).await;
    assert_eq!(search.query("otters", None).await.unwrap().provider_id, "archive");
    select(Selection::Enabled(false)).await;
    assert!(search.query("otters", None).await.unwrap_err().message().contains("turned off"));
    assert_eq!(search.query("otters", Some("wiki")).await.unwrap().provider_id, "wiki");
    assert_eq!(search.query("otters", Some("wika")).await.unwrap_err().kind(), ErrorKind::NotFound);
}

pub struct Ledger;

impl VersionControl for Ledger {
    async fn info(&self, _: Scope) -> Result<VcsInfo> {
        Ok(VcsInfo { provider: None, branch: Branches { current: Some("draft".into()), default: None } })
    }

    async fn branches(&self, _: Scope, query: BranchQuery) -> Result<Vec<String>> {
        Ok(query.select(["trunk", "Draft", "drawer"]))
    }

    async fn status(&self, _: Scope) -> Result<Vec<FileStatus>> {
        anyhow::bail!("the ledger is locked")
    }

    async fn diff(&self, _: Scope, _: DiffQuery) -> Result<Vec<FileDiff>> {
        let change = FileStatus { file: "a".into(), additions: 1, deletions: 0, status: FileChange::Added };
        Ok([MAX_PATCH_BYTES - 1, 2, 1].map(|size| FileDiff { change: change.clone(), patch: "+".repeat(size) }).into())
    }
}

#[tokio::test]
async fn a_selected_vcs_provider_answers_within_the_patch_budget_and_its_errors_name_it() {
    async fn plugin(ctx: Context) -> Result<()> {
        ctx.vcs()
            .transform(|editor| {
                editor.add(VcsProvider::new("ledger", "Ledger", Ledger));
                editor.default.set("ledger".to_owned());
                Ok(())
            })
            .await?;
        Ok(())
    }
    let (_keep, root) = folder();
    let core = core(&root, vec![Spec::new("books", plugin)]).await;
    let vcs = core.context().vcs();

    assert_eq!(vcs.get().await.unwrap().provider.as_deref(), Some("ledger"));
    assert_eq!(vcs.branches(BranchQuery { search: Some("dra".into()), limit: Some(1) }).await.unwrap(), ["Draft"]);
    let sizes: Vec<_> = vcs.diff(DiffMode::Working).await.unwrap().iter().map(|file| file.patch.len()).collect();
    assert_eq!(sizes, [MAX_PATCH_BYTES - 1, 0, 1]);
    assert_eq!(vcs.status().await.unwrap_err().to_string(), "plugin \"books\" errored: the ledger is locked");
}

pub struct Folders;

impl WorkingCopies for Folders {
    async fn create(&self, order: Checkout) -> Result<PathBuf> {
        tokio::fs::create_dir(&order.directory).await?;
        Ok(order.directory)
    }

    async fn remove(&self, removal: Removal) -> Result<()> {
        Ok(tokio::fs::remove_dir(removal.directory).await?)
    }

    async fn list(&self, _: PathBuf) -> Result<Vec<Found>> {
        Ok(Vec::new())
    }
}

#[tokio::test]
async fn worktrees_made_at_once_get_their_own_folders_and_only_listed_ones_are_removed() {
    async fn plugin(ctx: Context) -> Result<()> {
        ctx.worktree()
            .transform(|editor| {
                editor.add(Strategy::new("folders", Folders));
                editor.directory.set(PathBuf::from("trees"));
                Ok(())
            })
            .await?;
        Ok(())
    }
    let (_keep, root) = folder();
    let core = core(&root, vec![Spec::new("folders", plugin)]).await;
    let trees = core.context().worktree();
    let named = |name: &str| trees.create(NewWorktree { name: Some(name.into()), ..NewWorktree::default() });

    let made = futures::future::try_join_all(["task"; 3].map(named)).await.unwrap();
    assert_eq!(made.iter().collect::<std::collections::HashSet<_>>().len(), 3);
    assert_eq!(trees.list().await.unwrap().len(), 4);
    assert_eq!(named("../outside").await.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(trees.remove(&root, true).await.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(trees.remove(&root.join("trees"), true).await.unwrap_err().kind(), ErrorKind::NotFound);
    trees.remove(&root.join("trees/task-2"), false).await.unwrap();
    assert!(!root.join("trees/task-2").exists() && root.join("trees/task-3").exists());
}

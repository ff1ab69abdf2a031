//! The built-in plugins that run `git` and `hg`.

use std::path::Path;

use hookyard::domains::reference::ReferenceSource;
use hookyard::domains::vcs::*;
use hookyard::domains::worktree::NewWorktree;
use hookyard::plugin::{Control, Spec};
use hookyard::watch::Watcher;
use hookyard::{Context, Core, ErrorKind};
use hookyard_builtin::{declared, vcs};
use serde_json::json;

use super::{core, folder, shell, until, warnings, with_options};

const FILES: &str = r#"
    printf 'one\ntwo\n' > 'with space.txt'; echo old > before.txt; echo gone > gone.txt; printf 'a\0b' > picture.bin
    mkdir sub; echo deep > sub/deep.txt; echo x > 'say "hi".txt'"#;
const EDITS: &str = r#"
    printf 'one\n-- two\n' > 'with space.txt'; rm gone.txt; printf 'c\0d' > picture.bin; echo deeper >> sub/deep.txt
    printf 'diff --git a/x b/x\nno end' > ./--new; printf '\0' > new.bin; echo y > 'say "hi".txt'"#;
const CHANGES: [&str; 9] = [
    "--new Added +2 -0",
    "after é.txt Added +1 -0",
    "before.txt Deleted +0 -1",
    "gone.txt Deleted +0 -1",
    "new.bin Added +0 -0",
    "picture.bin Modified +0 -0",
    "say \"hi\".txt Modified +1 -1",
    "sub/deep.txt Modified +1 -0",
    "with space.txt Modified +1 -1",
];

async fn open(directory: &Path) -> Core {
    core(directory, vec![Spec::new("vcs", vcs::providers::<Watcher>), Spec::new("trees", vcs::worktrees)]).await
}

fn summary(files: impl IntoIterator<Item = FileStatus>) -> Vec<String> {
    files.into_iter().map(|it| format!("{} {:?} +{} -{}", it.file, it.status, it.additions, it.deletions)).collect()
}

async fn changed(ctx: &Context, query: impl Into<DiffQuery>) -> Vec<String> {
    ctx.vcs().diff(query).await.unwrap().into_iter().map(|file| file.change.file).collect()
}

async fn reports_awkward_changes(root: &Path) {
    let core = open(root).await;
    let vcs = core.context().vcs();
    assert_eq!(summary(vcs.status().await.unwrap()), CHANGES);
    let diff = vcs.diff(DiffMode::Working).await.unwrap();
    assert_eq!(summary(diff.iter().map(|file| file.change.clone())), CHANGES);
    let ends = ["+no end\n\\ No newline at end of file\n", "+old\n", "-old\n", "-gone\n", "differ\n", "\n", "+y\n"];
    for (file, end) in diff.iter().zip(ends.into_iter().chain([" deep\n+deeper\n", " one\n-two\n+-- two\n"])) {
        assert!(file.patch.ends_with(end), "{file:?}");
    }
    assert_eq!(changed(open(&root.join("sub")).await.context(), DiffMode::Working).await, ["sub/deep.txt"]);
}

#[tokio::test]
async fn git_reports_spaces_quotes_renames_and_binary_files_whatever_its_config() {
    let (_keep, root) = folder();
    let config = "git config diff.noprefix true; git config color.ui always; git config diff.relative true";
    shell(
        &root,
        &format!(
            "git init -q; {config}; {FILES}; git add -A; git commit -qm one; git mv before.txt 'after é.txt'; {EDITS}"
        ),
    );
    reports_awkward_changes(&root).await;
}

#[tokio::test]
async fn mercurial_reports_spaces_quotes_renames_and_binary_files_whatever_its_config() {
    let (_keep, root) = folder();
    let config = r"printf '[diff]\ngit = true\n' > .hg/hgrc";
    shell(&root, &format!("hg init; {config}; {FILES}; hg commit -qAm one; hg mv before.txt 'after é.txt'; {EDITS}"));
    reports_awkward_changes(&root).await;
}

#[tokio::test]
async fn a_repository_without_commits_has_a_branch_and_only_additions() {
    for (init, branch) in [("git init -qb fresh; git add a", "fresh"), ("hg init; hg add a", "default")] {
        let (_keep, root) = folder();
        shell(&root, &format!("echo 1 > a; echo 2 > b; {init}"));
        let core = open(&root).await;
        let ctx = core.context();
        assert_eq!(ctx.vcs().get().await.unwrap().branch.current.as_deref(), Some(branch));
        assert_eq!(summary(ctx.vcs().status().await.unwrap()), ["a Added +1 -0", "b Added +1 -0"]);
        assert_eq!(changed(ctx, DiffMode::Branch).await, ["a", "b"]);
        assert_eq!(changed(ctx, DiffMode::Committed).await, [""; 0]);
        assert_eq!(ctx.vcs().branches(BranchQuery::default()).await.unwrap(), [""; 0]);
    }
}

#[tokio::test]
async fn a_branch_is_compared_with_where_it_left_its_base_and_a_base_is_never_a_flag() {
    let git = "git init -qb main; save() { echo 1 > $1; git add -A; git commit -qm $1; }
        save first; git branch topic main; save later; git checkout -q topic; save mine";
    let hg = "hg init; save() { echo 1 > $1; hg commit -qAm $1; }
        save first; save later; hg update -q 0; hg branch -q topic; save mine";
    for (script, base, source) in [(git, "main", BaseSource::Reflog), (hg, "default", BaseSource::Default)] {
        let (_keep, root) = folder();
        shell(&root, &format!("{script}; echo 1 > unsaved"));
        let core = open(&root).await;
        let ctx = core.context();
        assert_eq!(ctx.vcs().base().await.unwrap(), Some(Base { name: base.into(), reference: base.into(), source }));
        assert_eq!(
            ctx.vcs().branches(BranchQuery { search: Some("TOP".into()), limit: None }).await.unwrap(),
            ["topic"]
        );
        assert_eq!(changed(ctx, DiffMode::Branch).await, ["mine", "unsaved"]);
        assert!(
            ctx.vcs()
                .diff(DiffMode::Committed)
                .await
                .unwrap()
                .iter()
                .map(|file| file.patch.ends_with("+1\n"))
                .eq([true])
        );
        for odd in ["--output=written", "') or all('"] {
            let query = DiffQuery { base: Some(odd.into()), ..DiffMode::Branch.into() };
            assert_eq!(ctx.vcs().diff(query).await.unwrap_err().kind(), ErrorKind::Invalid, "{odd}");
        }
        assert!(!root.join("written").exists());
    }
}

#[tokio::test]
async fn changing_branches_is_announced() {
    let (_keep, root) = folder();
    shell(&root, "git init -qb main; git commit -qm one --allow-empty; git branch topic");
    let core = open(&root).await;
    let events = core.context().event().subscribe_to(["vcs.branch.updated"]);
    // The watch begins in the background, so one change might come before it.
    until("the event", async || {
        shell(&root, "git symbolic-ref HEAD refs/heads/topic");
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        events.try_next().is_some_and(|event| event.data == json!({ "branch": "topic" }))
    })
    .await;
}

#[tokio::test]
async fn git_worktrees_start_at_a_ref_keep_unsaved_work_and_are_found_when_made_by_hand() {
    let (_keep, top) = folder();
    shell(
        &top,
        "git init -qb main project; cd project; echo 1 > a; git add a; git commit -qm a; git tag old; echo 2 > a; git commit -qam b",
    );
    let core = open(&top.join("project")).await;
    let (trees, events) = (core.context().worktree(), core.context().event().subscribe_to(["worktree.updated"]));
    let at = |branch: &str| {
        trees.create(NewWorktree {
            from: None,
            branch: Some(branch.into()),
            directory: Some("../my trees".into()),
            name: Some("-x".into()),
        })
    };

    assert_eq!(at("--force").await.unwrap_err().kind(), ErrorKind::Invalid);
    let made = at("old").await.unwrap();
    assert_eq!((&made, shell(&made, "cat a; echo 3 > a")), (&top.join("my trees/-x"), "1\n".into()));
    assert!(events.try_next().is_some());
    assert_eq!(trees.remove(&made, false).await.unwrap_err().kind(), ErrorKind::Rejected);

    shell(&top, "git -C project worktree add -q --detach ../manual");
    trees.refresh().await.unwrap();
    trees.remove(&made, true).await.unwrap();
    let listed: Vec<_> = trees.list().await.unwrap().into_iter().map(|tree| (tree.directory, tree.strategy)).collect();
    assert_eq!(listed, [(top.join("manual"), Some("git".into())), (top.join("project"), None)]);
    assert!(!made.exists());
}

#[tokio::test]
async fn git_references_are_cloned_and_updated_in_the_background_and_a_failure_is_reported() {
    let (_keep, root) = folder();
    shell(
        &root,
        "git init -qb main up; cd up; git commit -qm none --allow-empty; git checkout -qb stable; echo 1 > a; git add a; git commit -qm a; git checkout -q main",
    );
    // It accepts the connection and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let sources = json!({
        "slow": ReferenceSource::git(&format!("git://{}/slow", silent.local_addr().unwrap()), None),
        "docs": ReferenceSource::git(&format!("file://{}/up", root.display()), Some("stable")),
        "lost": ReferenceSource::git(&format!("file://{}/lost", root.display()), None),
    });
    let clones = with_options(Spec::new("clones", vcs::clones), json!({ "folder": root.join("cache") }));
    let core = core(&root, vec![clones, with_options(Spec::new("config", declared::references), sources)]).await;
    let docs = core.context().reference().list().await.unwrap()[1].path.clone();
    let holds = |text: &str| std::fs::read_to_string(docs.join("a")).is_ok_and(|found| found == text);

    until("the clone", async || holds("1\n")).await;
    until("the warning", async || warnings(core.context()).contains("cannot fetch the reference \"lost\"")).await;
    shell(&root, "cd up; git checkout -q stable; echo 2 > a; git commit -qam b");
    shell(&docs, "touch -t 202001010000 .git/index");
    core.control("clones", Control::Restart).await.unwrap();
    until("the update", async || holds("2\n")).await;
}

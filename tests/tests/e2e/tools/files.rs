//! `read`, `write`, `edit`, `glob` and `grep`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use hookyard::permission::Effect;
use serde_json::json;

use super::Project;

#[tokio::test]
async fn read_gives_pages_of_lines_and_of_entries() {
    let long = format!("{}\nnext", "é".repeat(100_000));
    let project =
        Project::new(&[("d/a", "one\r\ntwo\nthree"), ("d/e/long", &long), ("many", &"line\n".repeat(3000))]).await;
    assert_eq!(project.call("read", json!({ "path": "d/a" })).await, "1: one\n2: two\n3: three\n");
    let page = project.call("read", json!({ "path": "d/a", "offset": 2, "limit": 1 })).await;
    assert_eq!(page, "2: two\n[There is more. Go on with offset 3.]");
    assert_eq!(project.call("read", json!({ "path": "d" })).await, "a\ne/\n");
    assert!(project.call("read", json!({ "path": "many", "limit": 9999 })).await.ends_with("offset 2001.]"));
    let cut = project.call("read", json!({ "path": "d/e/long" })).await;
    assert_eq!(cut, format!("1: {} [line cut]\n2: next\n", "é".repeat(1000)));
    assert_eq!(
        project.call("read", json!({ "path": "d/a", "offset": 9 })).await,
        "error: d/a: offset 9 is past its end, which is at 3"
    );
}

#[tokio::test]
async fn read_shows_an_image_and_refuses_what_is_not_text() {
    let project = Project::new(&[("picture", "GIF89a"), ("program", "a\0b")]).await;
    assert!(std::process::Command::new("mkfifo").arg(project.root.join("pipe")).status().unwrap().success());
    assert!(project.call("read", json!({ "path": "picture" })).await.ends_with("data:image/gif;base64,R0lGODlh"));
    assert_eq!(project.call("read", json!({ "path": "program" })).await, "error: program: it is a binary file");
    assert_eq!(project.call("read", json!({ "path": "pipe" })).await, "error: pipe: it is not a regular file");
    assert!(project.call("read", json!({ "path": "none" })).await.starts_with("error: none: No such file"));
}

#[tokio::test]
async fn outside_paths_and_env_files_need_permission_however_they_are_reached() {
    let project = Project::new(&[(".env", "KEY=1"), (".env.example", "KEY="), ("plain", "")]).await;
    for (target, link) in
        [("../outside", "door"), (".env", "notes"), ("../outside/new", "dangling"), ("plain", "prod.env")]
    {
        symlink(target, project.root.join(link)).unwrap();
    }
    for path in ["../outside/secret", "door/secret", "none/../door/secret", "door/../outside/secret"] {
        assert_eq!(project.asks("read", json!({ "path": path })).await, "external_directory /outside/*", "{path}");
    }
    assert_eq!(
        project.asks("write", json!({ "path": "dangling", "content": "" })).await,
        "external_directory /outside/*"
    );
    assert_eq!(project.asks("glob", json!({ "pattern": "*", "path": "door" })).await, "external_directory /outside/*");
    assert_eq!(project.asks("read", json!({ "path": "notes" })).await, "read .env, notes");
    assert_eq!(project.asks("read", json!({ "path": "prod.env" })).await, "read plain, prod.env");
    assert_eq!(project.asks("edit", json!({ "path": ".env", "oldString": "1", "newString": "2" })).await, "edit .env");
    assert_eq!(project.call("read", json!({ "path": ".env.example" })).await, "1: KEY=\n");
}

#[tokio::test]
async fn edit_changes_a_file_only_if_the_text_is_unmistakable() {
    let project = Project::new(&[("a", "x\r\ny\r\nx\r\n")]).await;
    fs::set_permissions(project.root.join("a"), fs::Permissions::from_mode(0o750)).unwrap();
    let edit = async |old: &str, new: &str, all: bool| {
        project.call("edit", json!({ "path": "a", "oldString": old, "newString": new, "replaceAll": all })).await
    };
    assert!(edit("x", "z", false).await.contains("occurs 2 times"));
    assert!(edit("q", "z", false).await.contains("does not occur"));
    assert!(edit("", "z", true).await.contains("is empty"));
    assert_eq!(edit("x\ny", "x\nw", false).await, "Made 1 replacement in a.");
    assert_eq!(edit("x", "$0", true).await, "Made 2 replacements in a.");
    assert_eq!(project.text("a"), "$0\r\nw\r\n$0\r\n");
    assert_eq!(fs::metadata(project.root.join("a")).unwrap().permissions().mode() & 0o777, 0o750);
}

#[tokio::test]
async fn edits_of_one_file_at_once_all_count() {
    let project = Project::new(&[]).await;
    project.call("write", json!({ "path": "new/file", "content": "abcdefgh" })).await;
    let edit = |one: char| {
        project.call("edit", json!({ "path": "new/file", "oldString": one, "newString": one.to_ascii_uppercase() }))
    };
    futures::future::join_all(('a'..='h').map(edit)).await;
    assert_eq!(project.text("new/file"), "ABCDEFGH");
}

#[tokio::test]
async fn glob_passes_over_ignored_and_hidden_files() {
    let files =
        [("a.rs", ""), ("src/b.rs", ""), ("src/c/d.rs", ""), (".e.rs", ""), ("out/f.rs", ""), (".gitignore", "out")];
    let project = Project::new(&files).await;
    assert_eq!(project.call("glob", json!({ "pattern": "*.rs" })).await, "a.rs\nsrc/b.rs\nsrc/c/d.rs");
    assert_eq!(project.call("glob", json!({ "pattern": "src/*.{rs,ts}" })).await, "src/b.rs");
    assert!(
        project
            .call("glob", json!({ "pattern": "*.rs", "hidden": true, "limit": 1 }))
            .await
            .starts_with(".e.rs\n[There are more.")
    );
    assert!(project.call("glob", json!({ "pattern": "[" })).await.contains("unclosed character class"));
}

#[tokio::test]
async fn grep_takes_its_options() {
    let project = Project::new(&[("a.txt", "One\na.b\naxb\n"), ("b.md", "one\n")]).await;
    assert_eq!(project.call("grep", json!({ "pattern": "^a.b$" })).await, "a.txt:2: a.b\na.txt:3: axb");
    assert_eq!(
        project.call("grep", json!({ "pattern": "a.b", "literal": true, "path": "a.txt" })).await,
        "a.txt:2: a.b"
    );
    assert_eq!(
        project.call("grep", json!({ "pattern": "one", "caseSensitive": false, "include": "*.txt" })).await,
        "a.txt:1: One"
    );
    assert!(project.call("grep", json!({ "pattern": "(" })).await.starts_with("error: pattern:"));
}

#[tokio::test]
async fn grep_tells_nothing_of_a_file_that_may_not_be_read() {
    let project = Project::new(&[(".env", "hidden")]).await;
    symlink(".env", project.root.join("notes")).unwrap();
    symlink("../outside", project.root.join("door")).unwrap();
    let found = project.call("grep", json!({ "pattern": "hid" })).await;
    assert_eq!(
        found,
        "No matches found.\n[Not searched: .env (needs permission). To search one, give it as the path.]"
    );
    assert_eq!(project.call("grep", json!({ "pattern": "other" })).await, found);
    assert_eq!(project.asks("grep", json!({ "pattern": "hid", "path": "notes" })).await, "read .env, notes");
    project.rule("read", ".env", Effect::Allow).await;
    assert_eq!(project.call("grep", json!({ "pattern": "hid" })).await, ".env:1: hidden");
}

use std::fs;
use std::path::PathBuf;

use hookyard::Runtime;
use hookyard::plugin::Control;
use hookyard::prelude::*;
use hookyard::storage::{Durability, Space, Store, Write};
use serde_json::json;

use crate::project::{Project, assert_contains, cache};

/// A guard that uses compiled modules, and one that loads from the published files.
const GUARD: &str = r#"
    import { Plugin } from "@opencode/plugin"
    import { Effect } from "effect"
    import "effect/http"
    export default Plugin.define({
      id: "guard",
      async setup(ctx) {
        await ctx.tool.hook("execute.before", () => { throw new Error(Effect.runSync(Effect.succeed("forbidden"))) })
      },
    })"#;

/// A cache that the test may delete. Its files are hard links to those of the shared one.
async fn own_cache(project: &Project) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir_in(cache().parent().unwrap()).unwrap();
    let own = folder.path().join("cache");
    fs::create_dir(&own).unwrap();
    let shared = cache().canonicalize().unwrap();
    let toolchain = &project.toolchain;
    for path in [&toolchain.bun, &toolchain.modules, &toolchain.provided] {
        if let Ok(inside) = path.strip_prefix(&shared) {
            let part = shared.join(inside.iter().next().unwrap());
            assert!(project.program("cp").arg("-al").arg(part).arg(&own).status().await.unwrap().success());
        }
    }
    (folder, own)
}

async fn refusal(runtime: &Runtime) -> String {
    runtime.hooks().run(ExecuteBefore, &mut ToolCall::new("read", json!({}))).await.unwrap_err().to_string()
}

#[tokio::test]
async fn a_guard_restarts_each_time_that_the_cache_is_deleted() {
    let project = Project::new().await;
    project.write(".opencode/plugins/guard.ts", GUARD);
    let (_folder, cache) = own_cache(&project).await;
    let runtime = project.runtime().cache(&cache).start().await.unwrap();
    for _ in 0..2 {
        fs::remove_dir_all(&cache).unwrap();
        runtime.control("guard", Control::Restart).await.unwrap();
        assert_contains(refusal(&runtime).await, "forbidden");
    }
    assert!(!cache.join(project.toolchain.provided.file_name().unwrap()).exists(), "nothing was installed again");
}

#[tokio::test]
async fn a_package_plugin_is_installed_again() {
    let project = Project::new().await;
    project.write("package/package.json", r#"{ "name": "packed", "version": "1.0.0", "main": "index.js" }"#);
    project.write("package/index.js", GUARD).write("opencode.json", r#"{ "plugins": ["./guard.tgz"] }"#);
    assert!(project.program("tar").args(["czf", "guard.tgz", "package"]).status().await.unwrap().success());
    let (_folder, cache) = own_cache(&project).await;
    let runtime = project.runtime().cache(&cache).start().await.unwrap();
    fs::remove_dir_all(&cache).unwrap();
    runtime.control("guard", Control::Restart).await.unwrap();
    assert_contains(refusal(&runtime).await, "forbidden");
}

async fn write(store: &Store) -> Result<(), hookyard::Error> {
    store.write(vec![Write { space: Space::Plugins, key: b"key".to_vec(), value: Some("value".into()) }]).await
}

#[tokio::test]
async fn a_deleted_data_folder_fails_the_next_write() {
    for durability in [Durability::Disk, Durability::Process] {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::on_disk(folder.path(), durability);
        write(&store).await.unwrap();
        fs::remove_dir_all(folder.path()).unwrap();
        fs::create_dir_all(folder.path().join("data")).unwrap();
        assert_contains(write(&store).await.unwrap_err(), "has been deleted or moved");
    }
}

#[tokio::test]
async fn a_moved_data_folder_fails_readiness_without_a_write() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::on_disk(folder.path().join("store"), Durability::Process);
    let runtime = Runtime::builder().throw_away().store(store.clone()).start().await.unwrap();
    write(&store).await.unwrap();
    runtime.readiness().await.unwrap();
    fs::rename(folder.path().join("store"), folder.path().join("elsewhere")).unwrap();
    assert_contains(runtime.readiness().await.unwrap_err(), "has been deleted or moved");
    write(&store).await.unwrap_err();
}

//! Hot reload.

use std::fs;

use hookyard::plugin::{Control, State};
use hookyard::prelude::*;

use crate::guard::{brisk, send, status, until_state};
use crate::project::{Project, assert_contains, is_alive, until};

const GUARD: &str = ".opencode/plugins/guard.ts";

fn signing(word: &str) -> String {
    format!(
        r#"export default {{ id: "guard", setup: (ctx) => ctx.tool.hook("execute.before", (call) => void (call.input += " " + {word})) }}"#
    )
}

async fn watched(project: &Project) -> Runtime {
    project.runtime().supervision(brisk()).watch().start().await.unwrap()
}

/// Waits for the new signature, and fails if a call is lost or gets by with neither.
async fn until_signed(runtime: &Runtime, old: &str, new: &str) {
    until(&format!("calls are signed {new:?}"), async || {
        let signed = send(runtime, "read").await.unwrap();
        assert!(signed == old || signed == new, "signed {signed:?}");
        signed == new
    })
    .await;
}

#[tokio::test]
async fn a_save_in_place_or_by_rename_reloads_only_that_plugin() {
    let project = Project::new().await;
    project.write(GUARD, signing("'one'")).plugin("other", r#"await ctx.shell.hook("create.before", () => {})"#);
    let runtime = watched(&project).await;
    let other = status(&runtime, "other").inspection.pid;
    project.write(GUARD, signing("'two'"));
    until_signed(&runtime, "one", "two").await;

    fs::rename(project.dir.join(GUARD), project.dir.join("backup")).unwrap();
    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    assert_eq!(send(&runtime, "read").await.unwrap(), "two");
    fs::rename(project.write("draft", signing("'three'")).dir.join("draft"), project.dir.join(GUARD)).unwrap();
    until_signed(&runtime, "two", "three").await;
    assert_eq!(status(&runtime, "other").inspection.pid, other);
}

#[tokio::test]
async fn a_change_to_an_imported_file_or_to_the_options_reloads() {
    let project = Project::new().await;
    let imports = "import { word } from '../lib/word'\nimport data from '../lib/data.json'\n";
    project.write("guard/index.ts", imports.to_owned() + &signing("word + data.word + ctx.options.word"));
    project.write("lib/word.ts", "export const word = 'a'").write("lib/data.json", r#"{ "word": "a" }"#);
    let config =
        |word: &str| format!(r#"{{ "plugins": [{{ "package": "./guard", "options": {{ "word": "{word}" }} }}] }}"#);
    let runtime = watched(project.write("opencode.json", config("a"))).await;
    let updates = runtime.event().subscribe_to(["config.updated"]);
    project.write("lib/word.ts", "export const word = 'b'");
    until_signed(&runtime, "aaa", "baa").await;
    project.write("lib/data.json", r#"{ "word": "b" }"#);
    until_signed(&runtime, "baa", "bba").await;
    project.write("opencode.json", config("b"));
    until_signed(&runtime, "bba", "bbb").await;
    updates.next().await;

    project.write("opencode.json", "{ oops");
    until("the config is reported", async || runtime.problems().join("\n").contains("opencode.json:1:")).await;
    assert_eq!(send(&runtime, "read").await.unwrap(), "bbb");
    project.write("opencode.json", "{}");
    until_signed(&runtime, "bbb", "").await;
    assert_eq!(runtime.problems(), Vec::<String>::new());
}

#[tokio::test]
async fn a_folder_that_a_build_deletes_and_recreates_is_never_out_of_force() {
    let project = Project::new().await;
    let build = |word: &str| {
        project.write("dist/word.js", format!("export const word = '{word}'"));
        project.write("dist/index.js", "import { word } from './word.js'\n".to_owned() + &signing("word"));
    };
    build("one");
    let runtime = watched(project.write("opencode.json", r#"{ "plugins": ["./dist"] }"#)).await;
    fs::remove_dir_all(project.dir.join("dist")).unwrap();
    until("the gap is noticed", async || !runtime.problems().is_empty()).await;
    runtime.control("guard", Control::Kill).await.unwrap();
    assert_eq!(send(&runtime, "read").await.unwrap(), "one");
    build("two");
    until_signed(&runtime, "one", "two").await;
}

#[tokio::test]
async fn the_last_good_version_stays_in_force_even_through_a_crash() {
    let project = Project::new().await;
    let runtime = watched(project.write(GUARD, signing("'good'"))).await;
    let bad_setup = r#"export default { id: "guard", async setup(ctx) {
        await ctx.tool.hook("execute.before", (call) => void (call.input += " bad")); throw new Error("no policy file") } }"#;
    for (bad, why) in [("const = {", "guard.ts:1:"), ("import 'absent'", "absent"), (bad_setup, "no policy file")] {
        project.write(GUARD, bad);
        until(why, async || {
            assert_eq!(send(&runtime, "read").await.unwrap(), "good");
            status(&runtime, "guard").stale.is_some_and(|stale| stale.contains(why))
        })
        .await;
        runtime.control("guard", Control::Kill).await.unwrap();
        assert_eq!(send(&runtime, "read").await.unwrap(), "good");
    }
    project.write(GUARD, signing("'mended'"));
    until_signed(&runtime, "good", "mended").await;
    assert_eq!(status(&runtime, "guard").stale, None);
}

#[tokio::test]
async fn a_failed_plugin_is_tried_again_when_its_source_changes() {
    let project = Project::new().await;
    let timer = r#"setInterval(() => require("node:fs").existsSync("broken") && process.exit(1), 5)"#;
    let runtime = watched(project.write(GUARD, format!("{}\n{timer}", signing("'guard'")))).await;
    project.write("broken", "");
    until_state(&runtime, "guard", State::Failed).await;
    project.write(GUARD, signing("'mended'"));
    until_state(&runtime, "guard", State::Active).await;
    assert_eq!(send(&runtime, "read").await.unwrap(), "mended");
}

#[tokio::test]
async fn a_new_plugin_takes_its_place_and_a_new_id_leaves_no_gap() {
    let project = Project::new().await;
    let runtime = watched(project.write(GUARD, signing("'guard'"))).await;
    project.plugin("a-first", r#"await ctx.tool.hook("execute.before", (call) => void (call.input += "first"))"#);
    until_signed(&runtime, "guard", "first guard").await;
    project.write(GUARD, signing("'guard'").replace("id: \"guard\"", "id: \"renamed\""));
    until("the old id is gone", async || {
        assert_contains(send(&runtime, "read").await.unwrap(), "guard");
        runtime.plugin().get("guard").is_none()
    })
    .await;
    assert_eq!(send(&runtime, "read").await.unwrap(), "first guard");
}

#[tokio::test]
async fn nothing_of_an_old_instance_survives() {
    for settings in ["{}", r#"{ "plugins": { "guard": { "worker": "both" }, "other": { "worker": "both" } } }"#] {
        let project = Project::new().await;
        project
            .write("hookyard.jsonc", settings)
            .plugin("other", r#"await ctx.tool.hook("execute.before", (call) => void (call.input += " other"))"#);
        project.plugin(
            "guard",
            r#"
            setInterval(() => {}, 10)
            await Bun.write("pids", `${process.pid} ${Bun.spawn(["sleep", "600"]).pid}`)
            await ctx.tool.transform((editor) => editor.add({ name: "old", description: "", input: {}, execute() {} }))
            await ctx.tool.hook("execute.before", (call) => void (call.input += "old"))"#,
        );
        let runtime = watched(&project).await;
        project.write(GUARD, signing("'new'"));
        until_signed(&runtime, "old other", "new other").await;
        let pids: Vec<u32> = project.read("pids").split(' ').map(|pid| pid.parse().unwrap()).collect();
        until("its processes end", async || !pids.iter().copied().any(is_alive)).await;
        assert!(!runtime.tool().snapshot().await.unwrap().tools.contains_key("old"));
        assert_eq!(send(&runtime, "read").await.unwrap(), "new other");
        let [guard, other] = ["guard", "other"].map(|id| status(&runtime, id).inspection.pid.unwrap());
        assert_eq!(guard == other, settings != "{}");
    }
}

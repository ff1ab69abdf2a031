//! The toolchain, from the npm registry that this machine is set up for.

#![allow(clippy::unwrap_used)]

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use hookyard_script::install::{InstallError, InstallOptions, Progress, Step, Toolchain};

fn cache() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/cache")
}

async fn toolchain() -> Toolchain {
    Toolchain::ensure(&cache(), &Progress::default()).await.unwrap()
}

fn only(variables: &[(&str, &Path)]) -> InstallOptions {
    let env = variables.iter().map(|(name, value)| (name.into(), value.into())).collect();
    InstallOptions { env, ..InstallOptions::default() }
}

/// Runs `file` as a worker would, in a folder with no packages, and gives what it printed.
fn run(toolchain: &Toolchain, file: &Path) -> String {
    let mut command = std::process::Command::new(&toolchain.bun);
    let output = command.arg("--no-install").arg(file).env("NODE_PATH", &toolchain.provided).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

async fn script(source: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("plugin.ts");
    std::fs::write(&file, source).unwrap();
    run(&toolchain().await, &file)
}

#[tokio::test]
async fn defining_a_promise_plugin_loads_no_bundle() {
    let source = r#"
        import { Model, Plugin } from "@opencode/plugin"
        const bundles = () => Object.keys(require.cache).filter((file) => file.includes(".bundles")).length
        console.log(Plugin.define({ id: "a", setup() {} }).id, bundles(), Model.ID.make("m"), bundles() > 0)"#;
    assert_eq!(script(source).await, "a 0 m true");
}

#[tokio::test]
async fn running_an_effect_loads_only_the_core() {
    let source = r#"
        import { Effect, pipe } from "effect"
        const answer = await pipe(Effect.succeed(20), Effect.map((n) => n + 22), Effect.runPromise)
        const bundles = Object.keys(require.cache).filter((file) => file.includes(".bundles"))
        console.log(answer, bundles.map((file) => file.split("/").pop()).join())"#;
    assert_eq!(script(source).await, "42 effect-core.cjs");
}

#[tokio::test]
async fn every_way_to_import_a_module_gives_one_instance() {
    let source = r#"
        import { Effect, Schema } from "effect"
        import * as DirectSchema from "effect/Schema"
        import { gen } from "effect/Effect"
        import { Model as EffectModel, Tool } from "@opencode/plugin/effect"
        import { Model } from "@opencode/plugin"
        import { Error as ToolError } from "@opencode/plugin/promise/tool"
        import { ID } from "@opencode/schema/model"
        import { tool } from "@opencode-ai/plugin"
        import { tool as directTool } from "@opencode-ai/plugin/tool"
        import zod, { z } from "zod"
        console.log([
          Schema.String === DirectSchema.String,
          Effect.gen === gen && require("effect").Effect.gen === gen,
          new ToolError({ message: "no" }) instanceof Tool.Error,
          Model.ID === ID && EffectModel.ID === ID && Schema.isSchema(ID),
          tool === directTool && tool.schema.string === z.string && zod.string === z.string,
        ].join())"#;
    assert_eq!(script(source).await, "true,true,true,true,true");
}

#[tokio::test]
async fn provided_modules_export_what_the_published_ones_do() {
    let modules = serde_json::json!(toolchain().await.modules);
    let source = format!(
        r#"
        import {{ readdirSync }} from "node:fs"
        const interop = ["default", "__esModule"]
        const shape = (module, depth) => Object.keys(module).filter((key) => !interop.includes(key)).sort()
          .map((key) => depth && typeof module[key] === "object" ? [key, shape(module[key] ?? {{}}, 0)] : key)
        const differs = async (name, depth) => !Bun.deepEquals(
          shape(await import(name), depth), shape(await import(Bun.resolveSync(name, {modules})), depth))
        const barrels = ["effect", "@opencode/plugin", "@opencode/plugin/effect", "@opencode/schema"]
        const others = ["zod", "zod/v3", "effect/http", "effect/schema", "effect/http/Headers"]
        others.push("@opencode-ai/sdk", "@opencode-ai/sdk/v2", "@opencode/plugin/rpc", "@opencode/schema/v1/session")
        for (const name of ["effect", "@opencode/schema"])
          for (const file of readdirSync({modules} + `/${{name}}/dist`))
            if (file.endsWith(".js") && file !== "index.js") others.push(`${{name}}/${{file.slice(0, -3)}}`)
        const wrong = []
        for (const name of [...barrels, ...others]) if (await differs(name, barrels.includes(name))) wrong.push(name)
        console.log(others.length > 200, JSON.stringify(wrong))"#
    );
    assert_eq!(script(&source).await, "true []");
}

#[tokio::test]
async fn every_bundle_has_bytecode() {
    let bundles = std::fs::read_dir(toolchain().await.provided.join(".bundles")).unwrap();
    let files: Vec<PathBuf> = bundles.map(|entry| entry.unwrap().path()).collect();
    let count = |extension: &str| files.iter().filter(|file| file.extension().unwrap() == extension).count();
    assert_eq!((count("cjs"), count("jsc")), (6, 6));
}

#[tokio::test]
async fn a_filled_cache_needs_no_home_no_path_and_no_step() {
    let filled = toolchain().await;
    let fetched = filled.bun.starts_with(cache().canonicalize().unwrap());
    let options = if fetched { only(&[]) } else { only(&[("HOOKYARD_BUN", &filled.bun)]) };
    let progress = Progress::new(|step| panic!("{step:?}"));
    let again = Toolchain::ensure_with(&cache(), options, &progress).await.unwrap();
    assert_eq!((again.bun, again.provided), (filled.bun, filled.provided));
}

#[tokio::test]
async fn with_neither_bun_nor_npm_the_error_says_what_to_install() {
    let empty = tempfile::tempdir().unwrap();
    let steps = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&steps);
    let progress = Progress::new(move |step| seen.lock().unwrap().push(matches!(step, Step::Failed(_))));
    let error = Toolchain::ensure_with(empty.path(), only(&[("PATH", empty.path())]), &progress).await.unwrap_err();
    assert!(error.to_string().contains("install Bun"), "{error}");
    assert_eq!(*steps.lock().unwrap(), [false, true]);
}

#[tokio::test]
async fn a_wrong_hookyard_bun_is_named_and_not_replaced() {
    let empty = tempfile::tempdir().unwrap();
    for wrong in [empty.path().join("bun"), which::which("git").unwrap()] {
        let options = only(&[("HOOKYARD_BUN", &wrong)]);
        let error = Toolchain::ensure_with(empty.path(), options, &Progress::default()).await.unwrap_err();
        assert!(matches!(&error, InstallError::UnusableBun { path, .. } if *path == wrong), "{error}");
    }
}

#[tokio::test]
async fn a_bundle_follows_its_sources_and_finds_packages_when_it_runs() {
    let toolchain = toolchain().await;
    let main = r#"import { word } from "./lib/word.ts"; console.log(word, (await import("effect")).identity(1))"#;
    let [one, two] = ["one", "two"].map(|word| format!("export const word: string = {word:?}"));
    let [one, two] = [&one, &two].map(|word| [("main.ts", main), ("lib/word.ts", word.as_str())]);
    let bundle = |files| toolchain.bundle("sample", files, "main.ts");
    let (first, same, second) = tokio::try_join!(bundle(&one), bundle(&one), bundle(&two)).unwrap();
    assert_eq!(first, same);
    assert_eq!([run(&toolchain, &first), run(&toolchain, &second)], ["one 1", "two 1"]);
}

#[tokio::test]
async fn a_syntax_error_in_a_bundle_names_the_file() {
    let error = toolchain().await.bundle("broken", &[("main.ts", "let = = 1")], "main.ts").await.unwrap_err();
    assert!(error.to_string().contains("main.ts:1"), "{error}");
}

#[tokio::test]
async fn installs_can_run_on_any_thread() {
    let task = tokio::spawn(async {
        let toolchain = toolchain().await;
        toolchain.bundle("empty", &[("main.ts", "")], "main.ts").await.unwrap();
        toolchain.package("--global", false, &Progress::default()).await
    });
    assert!(matches!(task.await.unwrap(), Err(InstallError::InvalidSpec(_))));
}

//! Which exports run, in what order, and how they stop.

use hookyard::Runtime;
use hookyard::prelude::*;
use serde_json::json;

use crate::project::{Project, assert_contains, until};

const STAMP: &str = r#"const stamp = (name) => async () => ({ "tool.execute.before": async (_, { args }) => void (args.filePath += ` ${name}`) })"#;

async fn stamps(runtime: &Runtime) -> String {
    let mut call = ToolCall::new("read", json!({ "path": "start" }));
    runtime.hooks().run(ExecuteBefore, &mut call).await.unwrap();
    call.input["path"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn four_flavours_share_one_chain_in_config_order() {
    async fn rust(ctx: Context) -> Result<()> {
        let stamp = |call: &mut ToolCall| {
            call.input["path"] = format!("{} rust", call.input["path"].as_str().unwrap()).into();
            Ok(())
        };
        ctx.tool().hook(ExecuteBefore, stamp).await?;
        Ok(())
    }
    let project = Project::new().await;
    project.write("old.ts", format!("{STAMP}\nexport const Old = stamp('v1')"));
    project.write(
        "promise.ts",
        r#"export default { id: "promise", setup: (ctx) => ctx.tool.hook("execute.before", (call) => void (call.input.path += " promise")) }"#,
    );
    project.write(
        "effect.ts",
        r#"import { Effect } from "effect"
        export default { id: "effect", effect: (ctx) => ctx.tool.hook("execute.before", (call) => Effect.sync(() => void (call.input.path += " effect"))) }"#,
    );
    for (files, expected) in [
        (["./effect.ts", "./old.ts", "./promise.ts"], "start rust effect v1 promise"),
        (["./old.ts", "./promise.ts", "./effect.ts"], "start rust v1 promise effect"),
    ] {
        project.write("opencode.json", json!({ "plugins": files }).to_string());
        let runtime = project.add_to(Runtime::builder().plugin("rust", rust)).start().await.unwrap();
        assert_eq!(stamps(&runtime).await, expected);
        runtime.shutdown().await;
    }
}

#[tokio::test]
async fn every_export_shape_loads_once_under_an_id_from_its_name() {
    let project = Project::new().await;
    for (file, exports) in [
        ("a.ts", "export default stamp('default')"),
        ("b.ts", "export const Other = stamp('never'); export default { id: 'declared', server: stamp('module') }"),
        ("c/index.ts", "export const server = stamp('named'); export const LIMIT = 3; export class Tool {}"),
        ("d.js", "module.exports = stamp('commonjs')"),
    ] {
        project.write(&format!(".opencode/plugins/{file}"), format!("{STAMP}\n{exports}"));
    }
    let runtime = project.runtime().start().await.unwrap();
    assert_eq!(stamps(&runtime).await, "start default module named commonjs");
    let plugins = runtime.plugin().list().into_iter().filter(|plugin| plugin.inspection.flavour == "v1");
    let loaded: Vec<_> = plugins.map(|plugin| (plugin.id, plugin.warnings.len())).collect();
    assert_eq!(loaded, ["a", "declared", "c", "d"].map(|id| (id.to_owned(), 0)));
    runtime.shutdown().await;
}

#[tokio::test]
async fn a_helper_that_throws_leaves_the_plugin_running_but_a_plugin_that_throws_stops_start_up() {
    let project = Project::new().await;
    let (file, throws) = (".opencode/plugins/guard.ts", "() => { throw new Error('no config') }");
    project.write(file, format!("{STAMP}\nexport const Guard = stamp('guard')\nexport const parse = {throws}"));
    let runtime = project.runtime().start().await.unwrap();
    assert_eq!(stamps(&runtime).await, "start guard");
    runtime.shutdown().await;

    for exports in ["export const Other = stamp('other'); export const Guard", "export const guard"] {
        project.write(file, format!("{STAMP}\n{exports} = {throws}"));
        assert_contains(project.runtime().start().await.unwrap_err(), "no config");
    }
}

#[tokio::test]
async fn dispose_runs_at_shutdown() {
    let project = Project::new().await;
    project.write(
        ".opencode/plugins/a.ts",
        "export default async () => ({ dispose: () => Bun.write('disposed', 'yes') })",
    );
    project.runtime().start().await.unwrap().shutdown().await;
    assert_eq!(project.read("disposed"), "yes");
}

#[tokio::test]
async fn returning_from_an_event_stream_ends_the_read_under_way() {
    let project = Project::new().await;
    project.plugin(
        "reader",
        "const events = ctx.event.subscribe({ types: ['never'] })[Symbol.asyncIterator]()
        const read = events.next()
        return async () => (await events.return(), await Bun.write('read', JSON.stringify(await read)))",
    );
    assert_eq!(project.runtime().start().await.unwrap().shutdown().await, [""; 0]);
    assert_eq!(project.read("read"), r#"{"done":true}"#);
}

#[tokio::test]
async fn a_rule_added_to_the_config_file_is_not_undone_by_a_plugin_that_extended_the_old_one() {
    let project = Project::new().await;
    project.write("a.txt", "text").write("opencode.json", r#"{ "permission": { "read": "allow" } }"#);
    project.write(
        ".opencode/plugins/a.ts",
        "export default async () => ({ config: async (config) => void (config.agent.helper = {}) })",
    );
    let runtime = project.runtime().start().await.unwrap();
    let read = async || runtime.tool().call(ToolCall::new("read", json!({ "path": "a.txt" }))).await;
    read().await.unwrap();

    project.write("opencode.json", r#"{ "permission": { "read": "deny" } }"#);
    runtime.reload().await.unwrap();
    until("the denial", async || read().await.is_err_and(|error| error.kind() == ErrorKind::Rejected)).await;
    until("the plugin's agent", async || runtime.agent().get("helper").await.is_ok()).await;
    runtime.shutdown().await;
}

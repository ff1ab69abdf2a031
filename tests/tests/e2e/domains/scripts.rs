//! These domains from scripts and over HTTP, beyond what the conformance cases cover.

use hookyard::domains::rpc::{Method, RpcError, Service};
use hookyard::prelude::*;
use serde_json::{Value, json};

use super::{shell, until};
use crate::project::{Project, answer, is_alive};

#[tokio::test]
async fn the_spellings_of_opencodes_documentation_work_too() {
    let project = Project::new().await;
    shell(&project.dir, "git init -qb main; git commit -qm one --allow-empty");
    let source = r#"
        import { Plugin, Skill } from "@opencode/plugin/effect"
        import { Effect } from "effect"
        export default Plugin.define({ id: "spelt", effect: (ctx) => Effect.gen(function* () {
          const content = (yield* ctx.vcs.branches({ search: "ma" })).data.join()
          yield* ctx.skill.transform((editor) => {
            editor.add(Skill.Info.make({ id: "made", name: "Made", location: "/made.md", content }))
            editor.add({ id: "plain", name: "Plain", location: "/plain.md", content })
          })
        }) })"#;
    let runtime = project.write(".opencode/plugins/spelt.ts", source).runtime().start().await.unwrap();
    let expected = json!([
        { "id": "made", "name": "Made", "path": "/made.md", "content": "main" },
        { "id": "plain", "name": "Plain", "path": "/plain.md", "content": "main" },
    ]);
    assert_eq!(json!(runtime.skill().list().await.unwrap()), expected);
}

#[tokio::test]
async fn rust_and_scripts_call_each_other_through_zod_and_effect_schemas() {
    async fn doubler(ctx: Context) -> Result<()> {
        let double = async |n: u8| n.checked_mul(2).ok_or_else(|| RpcError::new("overflow", "too large", n));
        ctx.rpc().register(Service::new("rust").method("double", Method::new(double).error::<u8>("overflow"))).await?;
        Ok(())
    }
    let source = r#"
        import { Schema } from "effect"
        import { z } from "zod"
        const Rust = { id: "rust", methods: { double: { input: {}, output: {}, errors: { overflow: {} } } }, events: {} }
        const Script = { id: "script", events: {}, methods: {
          relay: { input: z.number().refine((n) => n !== 13), output: z.unknown() },
          leak: { input: {}, output: {} },
          year: { input: Schema.Date, output: Schema.Number },
          zod: { input: z.undefined(), output: z.void() },
          effect: { input: Schema.Void, output: Schema.Void },
        } }
        export default { id: "script", async setup(ctx) {
          await ctx.rpc.register(Script, {
            relay: (n) => ctx.rpc(Rust).double(n).catch((error) => [error.type, error.data]),
            leak: () => ctx.rpc(Rust).double("x"),
            year: (date) => date.getUTCFullYear(),
            zod: () => {},
            effect: () => {},
          })
          const nothing = [await ctx.rpc(Script).zod(), await ctx.rpc(Script).effect()]
          if (nothing.some((value) => value !== undefined)) throw new Error(`got ${JSON.stringify(nothing)}`)
        } }"#;
    let project = Project::new().await;
    project.write(".opencode/plugins/script.ts", source);
    let runtime = project.add_to(Runtime::builder().plugin("rust", doubler)).start().await.unwrap();
    for (method, input, expected) in [
        ("relay", json!(4), json!(8)),
        ("relay", json!(200), json!(["overflow", 200])),
        ("relay", json!(13), json!(RpcError::INVALID_INPUT)),
        ("leak", json!(0), json!(RpcError::INTERNAL)),
        ("year", json!("2020-06-01T00:00:00Z"), json!(2020)),
    ] {
        let outcome = runtime.rpc().call::<Value>("script", method, input).await;
        assert_eq!(outcome.clone().unwrap_or_else(|error| error.kind.into()), expected, "{outcome:?}");
    }
}

#[tokio::test]
async fn each_domain_is_served_on_opencodes_route() {
    let project = Project::new().await;
    shell(&project.dir, "git init -qb main; echo .opencode > .gitignore; git add -A; git commit -qm one; echo 1 > new");
    let setup = r#"
        await ctx.skill.transform((it) => it.add({ id: "s", name: "S", path: "/s.md", content: "" }))
        await ctx.reference.transform((it) => it.add("r", { type: "local", path: "/r" }))
        await ctx.mcp.transform((it) => it.set("m", { type: "local", command: ["true"], disabled: true }))
        await ctx.websearch.transform((it) => it.add({ id: "w", name: "W", execute: ({ query }) => [{ url: query }] }))
        await ctx.rpc.register({ id: "e", methods: { echo: { input: { type: "string" }, output: {} } } }, { echo: (it) => it })"#;
    let server = project.plugin("all", setup).serve().await;
    for (path, pointer, expected) in [
        ("skill", "/data/0/id", json!("s")),
        ("reference", "/data/0/path", json!("/r")),
        ("mcp", "/data/0/status/status", json!("disabled")),
        ("websearch/provider", "/data", json!([{ "id": "w", "name": "W" }])),
        ("vcs", "/data/branch/current", json!("main")),
        ("vcs/base", "/data/ref", json!("main")),
        ("vcs/branch?search=ai&limit=1", "/data", json!(["main"])),
        ("vcs/status", "/data/0/file", json!("new")),
        ("vcs/diff?mode=working&context=1", "/data/0/additions", json!(1)),
        ("worktree", "", json!([{ "directory": project.dir }])),
        ("worktree?projectID=other", "/error/type", json!("not_found")),
    ] {
        let (_, body) = server.get(&format!("/api/{path}")).await;
        assert_eq!(body.pointer(pointer), Some(&expected), "{path}: {body}");
    }
    assert_eq!(server.post("/api/websearch", json!({ "query": "q" })).await.1["data"]["results"][0]["url"], "q");
    assert_eq!(server.post("/api/rpc/e/echo", json!({ "input": "hi" })).await, (200, json!({ "output": "hi" })));
    let (status, refusal) = server.post("/api/rpc/e/echo", json!({ "input": 1 })).await;
    assert_eq!((status, &refusal["error"]["data"]["type"]), (400, &json!("rpc.invalid_input")));

    let (_, made) = server.post("/api/worktree", json!({ "name": "task" })).await;
    assert!(std::path::Path::new(made["directory"].as_str().unwrap()).starts_with(project.root.join("home")), "{made}");
    assert_eq!(answer(server.request("DELETE", "/api/worktree").json(&made)).await.0, 204);
}

#[tokio::test]
async fn an_mcp_server_ends_when_the_host_is_killed() {
    let project = Project::new().await;
    let deaf = json!({ "type": "local", "command": ["sh", "-c", "trap '' TERM HUP; echo $$ > pid; exec sleep 300"] });
    let mut server = project.write("opencode.json", json!({ "mcp": { "deaf": deaf } }).to_string()).serve().await;
    until("its start", async || project.read("pid").ends_with('\n')).await;
    let pid = project.read("pid").trim().parse().unwrap();
    assert!(is_alive(pid));
    server.child.kill().await.unwrap();
    until("its end", async || !is_alive(pid)).await;
}

//! The store on disk: limits, locks, kills, a full disk and other versions.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use hookyard::plugin::Spec;
use hookyard::prelude::*;
use hookyard::storage::{Durability, MAX_KEY, MAX_NESTING, Scan, Space, Store};
use serde_json::{Value, json};

use crate::guard::blame;
use crate::project::{Project, assert_contains};

/// A runtime on this folder, and the context of its plugin `keeper`.
async fn open(folder: &Path) -> (Runtime, Context) {
    let (given, mut contexts) = tokio::sync::mpsc::unbounded_channel();
    let keeper = Spec::new("keeper", move |ctx| {
        std::future::ready(given.send(ctx).map_err(|_| anyhow::anyhow!("nobody wants it")))
    });
    let runtime =
        Runtime::builder().spec(keeper).store(Store::on_disk(folder, Durability::Disk)).start().await.unwrap();
    (runtime, contexts.recv().await.unwrap())
}

async fn everything(ctx: &Context) -> BTreeMap<String, Value> {
    let (mut all, mut after) = (BTreeMap::new(), None);
    loop {
        let page = ctx.storage().scan(Scan { after, limit: Some(7.0), ..Scan::default() }).await.unwrap();
        all.extend(page.entries.into_iter().map(|entry| (entry.key, entry.value)));
        after = page.next;
        if after.is_none() {
            return all;
        }
    }
}

fn nested(levels: usize) -> Value {
    (0..levels).fold(json!(1), |inner, _| json!([inner]))
}

#[tokio::test]
async fn no_key_or_value_damages_the_store() {
    let folder = tempfile::tempdir().unwrap();
    let (runtime, ctx) = open(folder.path()).await;
    let kept = BTreeMap::from([
        (String::new(), json!(null)),
        ("\0".into(), nested(MAX_NESTING)),
        ("k".repeat(MAX_KEY), json!(1e300)),
    ]);
    for (key, value) in &kept {
        ctx.storage().set(key, value).await.unwrap();
    }
    let long = "k".repeat(70_000);
    assert_eq!(blame(ctx.storage().set(&long, &1).await).0, ErrorKind::TooLarge);
    assert_eq!(blame(ctx.storage().get::<Value>(&long).await).0, ErrorKind::TooLarge);
    assert_eq!(blame(ctx.storage().remove(&long).await).0, ErrorKind::TooLarge);
    assert_eq!(blame(ctx.storage().scan(Scan { prefix: long, ..Scan::default() }).await).0, ErrorKind::TooLarge);
    assert_eq!(blame(ctx.storage().set("deep", &nested(MAX_NESTING + 1)).await).0, ErrorKind::TooLarge);
    assert_eq!(blame(ctx.store().get(Space::Host, b"").await).0, ErrorKind::Invalid);
    runtime.shutdown().await;
    assert_eq!(everything(&open(folder.path()).await.1).await, kept);
}

#[tokio::test]
async fn writes_that_share_a_commit_keep_their_order() {
    let folder = tempfile::tempdir().unwrap();
    let ((runtime, ctx), mut random) = (open(folder.path()).await, fastrand::Rng::with_seed(7));
    ctx.store().open().await.unwrap();
    let writes: Vec<_> =
        (0..900).map(|n| (format!("k{}", random.u8(..40)), (random.u8(..4) > 0).then_some(n))).collect();
    let write = async |(key, value): &(String, Option<i32>)| match value {
        Some(value) => ctx.storage().set(key, value).await,
        None => ctx.storage().remove(key).await,
    };
    tokio::task::unconstrained(futures::future::try_join_all(writes.iter().map(write))).await.unwrap();
    runtime.shutdown().await;
    let last = BTreeMap::from_iter(writes).into_iter().filter_map(|(key, value)| Some((key, json!(value?))));
    assert_eq!(everything(&open(folder.path()).await.1).await, last.collect());
}

#[tokio::test]
async fn a_script_stores_null_and_is_told_of_what_it_cannot_store() {
    let project = Project::new().await;
    project.plugin("keeper", r#"
        for (let n = 0; n < 300; n++) ctx.storage.set("last", n)
        await ctx.storage.set("null", null)
        await ctx.storage.set("half \ud83d", "\ud83d")
        const cycle = []; cycle.push(cycle)
        const refused = await Promise.all([undefined, 1n, cycle].map((value) => ctx.storage.set("bad", value).then(() => false, () => true)))
        const read = await Promise.all(["last", "null", "bad", "half \ud83d"].map(async (key) => String(await ctx.storage.get(key))))
        await Bun.write("seen", JSON.stringify([refused, read]))"#);
    project.runtime().start().await.unwrap();
    assert_eq!(project.read("seen"), json!([[true, true, true], ["299", "null", "undefined", "\u{fffd}"]]).to_string());
}

#[tokio::test]
async fn a_second_process_and_a_newer_format_are_refused() {
    let project = Project::new().await;
    let arguments = ["serve", "--port", "0", "--data", "data"];
    let mut first = project.serve_with(project.command(&arguments)).await;
    let second = project.run(&arguments, "").await;
    assert_eq!(second.code, 2);
    assert_contains(second.stderr, "another process has it open");
    assert_eq!(first.get("/readyz").await.0, 200);
    first.stop().await;

    let files = async || {
        project.program("sh").args(["-c", "find data/data -type f -exec cksum {} +"]).output().await.unwrap().stdout
    };
    let before = files().await;
    let newer = project.write("data/format", "3\n").run(&arguments, "").await;
    assert_eq!(newer.code, 2);
    assert_contains(newer.stderr, "it has format 3, and this hookyard reads up to 2");
    assert_eq!(files().await, before);
}

/// `put` stores `text` under `key`, and `missing` lists which of `keys` are not there.
const KEEPER: &str = r#"await ctx.tool.transform((editor) => {
    editor.add({ name: "put", description: "", input: {}, execute: async ({ key, text }) => (await ctx.storage.set(key, text), {}) })
    editor.add({ name: "missing", description: "", input: {}, async execute({ keys }) {
      const values = await Promise.all(keys.map((key) => ctx.storage.get(key)))
      return { output: keys.filter((key, at) => !values[at]?.startsWith(key)) }
    } })
})"#;

async fn put(server: &crate::project::Server, key: &str, bytes: usize) -> reqwest::Result<reqwest::Response> {
    let text: String = key.chars().chain(std::iter::repeat_with(fastrand::alphanumeric).take(bytes)).collect();
    server.request("POST", "/api/tool/put").json(&json!({ "input": { "key": key, "text": text } })).send().await
}

async fn assert_none_missing(server: &crate::project::Server, keys: &[String]) {
    assert_eq!(
        server.post("/api/tool/missing", json!({ "input": { "keys": keys } })).await.1["data"]["output"],
        json!([])
    );
}

/// `HOOKYARD_KILLS` sets how often.
#[tokio::test]
async fn killing_the_host_during_writes_loses_none_that_was_acknowledged() {
    let kills = std::env::var("HOOKYARD_KILLS").map_or(5, |kills| kills.parse().unwrap());
    let (project, mut random) = (Project::new().await, fastrand::Rng::with_seed(11));
    project.plugin("keeper", KEEPER);
    let acknowledged = parking_lot::Mutex::new(Vec::new());
    for round in 0..kills {
        let mut server = project.serve().await;
        let (pid, kill_at) = (server.child.id().unwrap(), acknowledged.lock().len() + random.usize(1..60));
        let writer = async |writer: usize| {
            for key in (0..).map(|n| format!("{round}/{writer}/{n}")) {
                let Ok(response) = put(&server, &key, 200).await else { break };
                assert_eq!(response.status(), 200);
                acknowledged.lock().push(key);
                if acknowledged.lock().len() == kill_at {
                    crate::project::signal(pid, rustix::process::Signal::KILL);
                }
            }
        };
        futures::future::join_all((0..8).map(writer)).await;
        server.child.wait().await.unwrap();
    }
    let acknowledged = acknowledged.into_inner();
    assert_none_missing(&project.serve().await, &acknowledged).await;
    println!("{kills} kills, {} acknowledged writes, none lost", acknowledged.len());
}

#[tokio::test]
async fn a_full_disk_gives_a_clear_error_and_loses_nothing() {
    let project = Project::new().await;
    fs::create_dir(project.plugin("keeper", KEEPER).dir.join("small")).unwrap();
    // The small disk exists only in a mount namespace of the server's own, so its files are copied out at the end.
    let script = r#"mount -t tmpfs -o size=3m none small && { "$0" serve --port 0 --data small & trap 'kill $!' TERM; wait; wait; cp -R small roomy; }"#;
    let mut command = project.program("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script, env!("CARGO_BIN_EXE_hookyard-under-test")]);
    let (mut server, mut acknowledged) = (project.serve_with(command).await, Vec::new());
    let refusal = loop {
        let key = format!("key {}", acknowledged.len());
        match put(&server, &key, 100_000).await.unwrap() {
            response if response.status() == 200 => acknowledged.push(key),
            response => break (response.status(), response.text().await.unwrap()),
        }
    };
    let readiness = server.get("/readyz").await.0;
    assert_none_missing(&server, &acknowledged).await;
    server.stop().await;
    assert_eq!((refusal.0.as_u16(), readiness, acknowledged.len() > 10), (503, 503, true));
    assert_contains(refusal.1, "No space left on device");

    let server = project.serve_with(project.command(&["serve", "--port", "0", "--data", "roomy"])).await;
    assert_none_missing(&server, &acknowledged).await;
    assert_eq!(put(&server, "more", 10).await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_store_written_in_format_1_opens_whole() {
    assert_opens_whole("store-1.tar.gz").await;
}

#[tokio::test]
async fn a_store_written_in_format_2_opens_whole() {
    assert_opens_whole("store-2.tar.gz").await;
}

/// Never write these fixtures anew: they stand for what users have stored.
async fn assert_opens_whole(fixture: &str) {
    let project = Project::new().await;
    let fixture = crate::project::repository().join("tests/fixtures").join(fixture);
    assert!(project.program("tar").arg("xzf").arg(fixture).status().await.unwrap().success());
    let (runtime, ctx) = open(&project.dir.join("store")).await;
    let values = json!({ "": null, "nested": { "list": [1, 2.5, true] }, "ключ/🔑": "värde" });
    assert_eq!(json!(everything(&ctx).await), values);

    let call = async |name: &str, input: Value| -> Value {
        let (operation, input) = (runtime.operations().find(name).unwrap(), input.to_string().into_bytes());
        operation.call(&runtime, input.into()).await.unwrap().decode().unwrap()
    };
    let connection = call("integration.connection.active", json!("vault")).await;
    assert_eq!(call("integration.connection.resolve", connection).await["key"], "not-a-real-key");
    let session = json!({ "sessionID": "ses_fixture" });
    assert_eq!(call("session.get", session.clone()).await["title"], "A stored session");
    assert_eq!(call("session.list", json!({})).await["data"][0]["title"], "A stored session");
    let history = call("session.context", session).await.to_string();
    ["the question", "the tool's result", "the answer"].iter().for_each(|part| assert_contains(&history, part));
}

//! MCP, against a server built on the official TypeScript SDK.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;

use hookyard::domains::mcp::McpStatus;
use hookyard::plugin::Spec;
use hookyard::prelude::*;
use hookyard::unix::ProcessGroup;
use hookyard::{Core, Error};
use hookyard_builtin::{declared, mcp};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{core, folder, shell, until, with_options};

/// The server's file, beside the SDK. That is installed once, and kept between runs.
static SERVER: LazyLock<PathBuf> = LazyLock::new(|| {
    const SDK: &str = "1.32.3";
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("cache").join(format!("mcp-sdk-{SDK}"));
    std::fs::create_dir_all(&home).unwrap();
    let install = format!("npm install --prefix . --ignore-scripts --no-audit @modelcontextprotocol/sdk@{SDK} zod@4");
    shell(&home, &format!("test -e installed || {{ {install}; touch installed; }}"));
    std::fs::write(home.join("server.mjs"), include_str!("mcp-server.mjs")).unwrap();
    home.join("server.mjs")
});

fn local() -> Value {
    json!({ "type": "local", "command": ["node", *SERVER], "environment": { "MOOD": "calm" } })
}

/// Starts the server over HTTP, until the group is dropped.
async fn listen(directory: &Path, port: &str) -> (ProcessGroup, String) {
    let mut command = tokio::process::Command::new("node");
    command.arg(&*SERVER).arg(port).current_dir(directory).stdout(Stdio::piped());
    let (group, mut child) = ProcessGroup::spawn(&mut command).unwrap();
    (group, BufReader::new(child.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap())
}

fn remote(port: &str, key: &str) -> Value {
    json!({ "type": "remote", "url": format!("http://127.0.0.1:{port}/mcp?token=hush"), "headers": { "x-key": key } })
}

async fn guard(ctx: Context) -> Result<()> {
    ctx.tool()
        .transform(|tools| {
            tools.update_all(|tool| tool.description += ", edited");
            Ok(())
        })
        .await?;
    let unlucky = |call: &mut ToolCall| if call.input["a"] == 13 { Err(ToolError::new("unlucky")) } else { Ok(()) };
    ctx.tool().hook(ExecuteBefore, unlucky).await?;
    Ok(())
}

async fn open(root: &Path, servers: Value) -> Core {
    let config = with_options(Spec::new("config", declared::mcp_servers), servers);
    core(root, vec![Spec::new("mcp", mcp::plugin), config, Spec::new("guard", guard)]).await
}

async fn call(ctx: &Context, tool: &str, input: Value) -> Result<Value, Error> {
    Ok(json!(ctx.tool().call(ToolCall::new(tool, input)).await?))
}

async fn status(ctx: &Context, name: &str) -> McpStatus {
    ctx.mcp().list().await.unwrap().into_iter().find(|server| server.name == name).unwrap().status
}

/// The cause of the server's next failure.
async fn failure(ctx: &Context, name: &str) -> String {
    let cause = std::sync::OnceLock::new();
    until(
        "the failure",
        async || matches!(status(ctx, name).await, McpStatus::Failed { error } if cause.set(error.clone()).is_ok()),
    )
    .await;
    cause.into_inner().unwrap()
}

async fn its_tools_are_like_any_other(root: &Path, server: Value) {
    let core = open(root, json!({ "my.server": server })).await;
    let ctx = core.context();
    assert_eq!(ctx.mcp().settled().await.unwrap()[0].status, McpStatus::Connected);

    let sum = call(ctx, "my_server_add", json!({ "a": 2, "b": 3 })).await.unwrap();
    assert_eq!(sum, json!({ "output": { "sum": 5 }, "content": [{ "type": "text", "text": "5" }] }));
    assert_eq!(call(ctx, "my_server_add", json!({ "a": 13, "b": 3 })).await.unwrap_err().plugin(), Some("guard"));
    assert_eq!(call(ctx, "my_server_add", json!({ "a": 1 })).await.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(call(ctx, "my_server_refuse", json!({})).await.unwrap_err().message(), "not today");
    assert_eq!(
        call(ctx, "my_server_draw", json!({})).await.unwrap()["content"][0]["uri"],
        "data:image/png;base64,AAAA"
    );

    tokio::select! {
        answer = call(ctx, "my_server_wait", json!({})) => panic!("{answer:?}"),
        () = until("the call", async || root.join("waiting").exists()) => {}
    }
    until("the cancellation", async || root.join("cancelled").exists()).await;

    call(ctx, "my_server_grow", json!({})).await.unwrap();
    let described =
        async || ctx.tool().snapshot().await.unwrap().tools.get("my_server_extra").map(|tool| tool.description.clone());
    until("the new tool", async || described().await.is_some()).await;
    assert_eq!(described().await.unwrap(), "extra, edited");
}

#[tokio::test]
async fn tools_over_stdio_pass_hooks_and_keep_later_edits_through_a_refresh() {
    let (_keep, root) = folder();
    its_tools_are_like_any_other(&root, local()).await;
}

#[tokio::test]
async fn tools_over_http_pass_hooks_and_keep_later_edits_through_a_refresh() {
    let (_keep, root) = folder();
    let (_server, port) = listen(&root, "0").await;
    its_tools_are_like_any_other(&root, remote(&port, "right")).await;
}

#[tokio::test]
async fn servers_that_cannot_start_say_why_and_hold_up_nothing() {
    let (_keep, root) = folder();
    let (_server, port) = listen(&root, "0").await;
    let run = |script: &str| json!({ "type": "local", "command": ["sh", "-c", script] });
    let servers = json!({
        "good": local(),
        "absent": { "type": "local", "command": ["./absent"] },
        "broken": run("echo no licence >&2; exit 3"),
        "late": { "type": "local", "command": ["sleep", "300"], "timeout": { "startup": 50 } },
        "locked": remote(&port, "wrong"),
        "silent": { "type": "local", "command": ["sleep", "300"], "timeout": { "startup": 300_000 } },
    });
    let core = open(&root, servers).await;
    let ctx = core.context();

    until("the good server", async || status(ctx, "good").await == McpStatus::Connected).await;
    until("the refusal", async || matches!(status(ctx, "locked").await, McpStatus::NeedsAuth { .. })).await;
    for (name, cause) in
        [("absent", "cannot run ./absent"), ("broken", "it last wrote: no licence"), ("late", "within 50ms")]
    {
        let error = failure(ctx, name).await;
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(status(ctx, "silent").await, McpStatus::Pending);
    assert_eq!(core.shutdown().await, [""; 0]);
}

#[tokio::test]
async fn a_server_that_dies_or_freezes_is_reported_and_started_again() {
    let (_keep, root) = folder();
    let mut server = local();
    server["timeout"] = json!({ "execution": 3000, "catalog": 3000 });
    let core = open(&root, json!({ "s": server })).await;
    let ctx = core.context();
    for (tool, cause) in [("s_die", "out of cheese"), ("s_freeze", "did not answer a ping")] {
        until("the connection", async || status(ctx, "s").await == McpStatus::Connected).await;
        assert!(call(ctx, tool, json!({})).await.unwrap_err().message().starts_with("the MCP server \"s\" failed"));
        let error = failure(ctx, "s").await;
        assert!(error.contains(cause), "{error}");
        assert!(ctx.tool().list().await.unwrap().is_empty());
    }
    until("the new server", async || call(ctx, "s_draw", json!({})).await.is_ok()).await;
}

#[tokio::test]
async fn a_remote_server_that_goes_away_is_reported_without_its_token_and_connected_again() {
    let (_keep, root) = folder();
    let (server, port) = listen(&root, "0").await;
    let core = open(&root, json!({ "s": remote(&port, "right") })).await;
    let ctx = core.context();
    ctx.mcp().settled().await.unwrap();
    drop(server);
    until("the server's end", async || std::net::TcpStream::connect(format!("127.0.0.1:{port}")).is_err()).await;

    let told = format!("{} {}", call(ctx, "s_draw", json!({})).await.unwrap_err(), failure(ctx, "s").await);
    assert!(told.contains("refused") && !told.contains("hush"), "{told}");
    let _server = listen(&root, &port).await;
    until("the new connection", async || call(ctx, "s_draw", json!({})).await.is_ok()).await;
}

#[tokio::test]
async fn only_a_changed_server_is_restarted_and_processes_end_with_their_server() {
    let (_keep, root) = folder();
    let core = open(&root, json!({ "changed": local(), "same": local() })).await;
    let ctx = core.context();
    let fork = async |tool| -> Vec<String> {
        let answer = call(ctx, tool, json!({})).await.unwrap_or_default();
        answer["content"][0]["text"].as_str().unwrap_or_default().split(' ').map(Into::into).collect()
    };
    // A zombie is as good as gone, and in a container nobody may reap it.
    let have_ended = |pids: &[String]| {
        shell(&root, &format!("ps -o stat= -p {} | grep -v Z || true", pids[..2].join(","))).is_empty()
    };
    ctx.mcp().settled().await.unwrap();
    let (changed, same) = (fork("changed_fork").await, fork("same_fork").await);
    assert!(changed[2] == "calm" && !have_ended(&changed));

    let mcp = ctx.mcp();
    let edit = mcp.transform(|servers| {
        servers.update("changed", |server| server.config.environment["MOOD"] = "bold".into());
        Ok(())
    });
    edit.await.unwrap();
    until("the new server", async || fork("changed_fork").await.last().unwrap() == "bold").await;
    until("the old one's end", async || have_ended(&changed)).await;
    assert_eq!(fork("same_fork").await[0], same[0]);
    core.shutdown().await;
    until("the other's end", async || have_ended(&same)).await;
}

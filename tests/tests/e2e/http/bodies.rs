//! The limits on what bodies cost, alone and together.

use std::time::{Duration, Instant};

use futures::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::project::{Project, Server, answer, assert_contains, until};

const HOOK: &str = "/api/hook/tool.execute.before";
const MIB: usize = 1 << 20;

/// An event of about this many bytes, whose input is a list of this item.
fn event(item: &str, bytes: usize) -> String {
    let items = format!("{item},").repeat(bytes / (item.len() + 1));
    format!(r#"{{"tool":"write","input":{{"rows":[{items}0]}}}}"#)
}

fn text_event(bytes: usize) -> String {
    event(&format!(r#""{}""#, "x".repeat(4000)), bytes)
}

async fn post(server: &Server, path: &str, body: String) -> (u16, serde_json::Value) {
    answer(server.request("POST", path).body(body)).await
}

/// Sends the headers of a request with a body of this length, and the beginning of the body.
async fn begin(server: &Server, length: usize, beginning: &[u8]) -> TcpStream {
    let request = server.request("POST", HOOK).build().unwrap();
    let authorization = request.headers()["authorization"].to_str().unwrap();
    let head = format!("POST {HOOK} HTTP/1.1\r\nauthorization: {authorization}\r\ncontent-length: {length}\r\n\r\n");
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    socket.write_all(head.as_bytes()).await.unwrap();
    socket.write_all(beginning).await.unwrap();
    socket
}

#[tokio::test]
async fn dense_json_passes_while_it_is_small_and_is_refused_everywhere_when_it_is_large() {
    let project = Project::new().await;
    let server = project.serve().await;
    for item in ["0", "[]", r#"{"a":0}"#, r#""a""#] {
        assert_eq!(post(&server, HOOK, event(item, 100_000)).await.0, 200, "{item}");
        for path in [HOOK, "/api/bench/tool.execute.before", "/api/tool/write", "/api/session"] {
            let (status, body) = post(&server, path, event(item, 2 * MIB)).await;
            assert_eq!((status, &body["error"]["type"]), (413, &"too_large".into()), "{item} to {path}");
        }
    }
    let ran = project.run(&["fire", "tool.execute.before"], event("0", 2 * MIB)).await;
    assert_eq!(ran.code, 2);
    assert_contains(ran.stderr, "too many values");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_large_event_costs_at_most_ten_times_its_size() {
    let project = Project::new().await;
    project.plugin("editor", r#"await ctx.tool.hook("execute.before", (call) => { call.input.seen = true })"#);
    let server = project.serve().await;
    let peak = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id().unwrap())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
    };
    let (before, size) = (peak(), 20 * MIB);
    assert_eq!(post(&server, HOOK, event("0", size)).await.0, 413);
    assert_eq!(post(&server, HOOK, text_event(size)).await.1["data"]["input"]["seen"], true);
    assert!(peak() - before < 10 * size, "{} MiB", (peak() - before) / MIB);
}

#[tokio::test]
async fn a_body_that_stalls_or_trickles_is_refused() {
    let project = Project::new().await;
    let server = project.serve().await;
    let refusals = [false, true].map(async |trickles| {
        let (mut reader, mut writer) = begin(&server, 1000, b"{").await.into_split();
        tokio::spawn(async move {
            while !trickles || writer.write_all(b" ").await.is_ok() {
                tokio::time::sleep(Duration::from_millis(700)).await;
            }
        });
        let mut status = [0; 12];
        tokio::time::timeout(Duration::from_secs(30), reader.read_exact(&mut status)).await.unwrap().unwrap();
        assert_eq!(&status, b"HTTP/1.1 408");
    });
    join_all(refusals).await;
}

#[tokio::test]
async fn unfinished_large_bodies_fill_only_their_own_budget() {
    let project = Project::new().await;
    let server = project.serve().await;

    // A length that is only declared takes nothing from the budget.
    let _declared = join_all((0..20).map(|_| begin(&server, 64 * MIB, b"{"))).await;
    assert_eq!(post(&server, HOOK, text_event(5 * MIB)).await.0, 200);

    let most = vec![b' '; 63 * MIB];
    let mut unfinished = join_all((0..3).map(|_| begin(&server, 64 * MIB, &most))).await;
    // Whichever body crosses the limit is refused. That may be an unfinished one whose end is still on its way.
    until("large bodies are refused", async || {
        unfinished.push(begin(&server, 64 * MIB, &most).await);
        tokio::time::sleep(Duration::from_millis(200)).await;
        post(&server, HOOK, text_event(5 * MIB)).await.1["error"]["type"] == "overloaded"
    })
    .await;
    for bytes in [0, 100_000, MIB] {
        assert_eq!(post(&server, HOOK, text_event(bytes)).await.0, 200);
    }

    drop(unfinished);
    until("the budget is free again", async || post(&server, HOOK, text_event(5 * MIB)).await.0 == 200).await;
}

#[tokio::test]
async fn costly_requests_take_turns_while_small_ones_pass() {
    let project = Project::new().await;
    let hold = r#"await ctx.tool.hook("execute.before", async (call) => {
        if (call.input.rows.length < 1000) return
        const fs = require("node:fs")
        fs.appendFileSync("begun", "x")
        while (!fs.existsSync("release")) await Bun.sleep(20)
    })"#;
    project.plugin("hold", hold).write("hookyard.jsonc", r#"{ "defaults": { "deadlineMs": 60000 } }"#);
    let server = project.serve().await;

    // Each of these is estimated at 61 MiB, so the budget of 512 MiB has room for eight.
    let costly = join_all((0..10).map(|_| post(&server, HOOK, event("0", 470_000))));
    let small = async {
        until("eight have begun", async || project.read("begun").len() >= 8).await;
        let began = Instant::now();
        while began.elapsed() < Duration::from_secs(2) {
            assert_eq!(post(&server, HOOK, text_event(100_000)).await.0, 200);
        }
        assert_eq!(project.read("begun").len(), 8);
        project.write("release", "");
    };
    let (answers, ()) = tokio::join!(costly, small);
    assert!(answers.iter().all(|(status, _)| *status == 200));
}

//! An innocent caller at a steady rate, beside every kind of bad neighbour at once.
//!
//! The usual run is short, and checks no times. `HOOKYARD_SOAK=600` makes it ten minutes long with the largest bodies,
//! and also checks that no innocent call waits over 2 s. `HOOKYARD_BINARY` names another build of the server.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

#[path = "e2e/project.rs"]
mod project;

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::{Duration, Instant};

use project::{PASSWORD, Project, until};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::sleep;

const INNOCENT_CALLS_A_SECOND: u64 = 50;
const IDLE_SOCKETS: usize = 600;
/// The server may open fewer descriptors than there are idle sockets.
const DESCRIPTORS: &str = "--nofile=512:512";
const MEMORY_CAP_MB: u64 = 1024;

fn write_guard(project: &Project, version: u64) {
    let hook = r#"(call) => { console.log("x".repeat(2000)); if (call.input.crash) process.exit(1) }"#;
    project.plugin("guard", &format!("await ctx.tool.hook('execute.before', {hook}) // version {version}"));
}

#[derive(Clone)]
struct Caller {
    url: String,
    http: reqwest::Client,
}

impl Caller {
    fn new(address: &str) -> Self {
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(60));
        Self { url: format!("http://{address}/api/hook/tool.execute.before"), http: http.build().unwrap() }
    }

    /// Gives the status, or 0 if there was no whole answer.
    async fn send(&self, body: impl Into<reqwest::Body>) -> u16 {
        let request = self.http.post(&self.url).basic_auth("opencode", Some(PASSWORD)).body(body);
        let Ok(mut response) = request.header("content-type", "application/json").send().await else { return 0 };
        loop {
            match response.chunk().await {
                Ok(Some(_)) => {}
                Ok(None) => return response.status().as_u16(),
                Err(_) => return 0,
            }
        }
    }
}

/// Calls on a fixed schedule, whether or not earlier calls have been answered. Gives each status and waiting time.
async fn innocent(caller: Caller, seconds: u64) -> Vec<(u16, Duration)> {
    let mut schedule = tokio::time::interval(Duration::from_secs(1) / INNOCENT_CALLS_A_SECOND as u32);
    let mut calls = Vec::new();
    for number in 0..seconds * INNOCENT_CALLS_A_SECOND {
        let (due, caller) = (schedule.tick().await, caller.clone());
        let event = json!({ "tool": "read", "input": { "number": number } }).to_string();
        calls.push(tokio::spawn(async move { (caller.send(event).await, due.elapsed()) }));
    }
    futures::future::try_join_all(calls).await.unwrap()
}

/// Each event is a new one, so that none is refused for having crashed the guard before.
async fn send_crashing_events(caller: Caller, statuses: &mut BTreeMap<u16, u64>) {
    for number in 1_u64.. {
        let status = caller.send(json!({ "tool": "read", "input": { "crash": number } }).to_string()).await;
        *statuses.entry(status).or_default() += 1;
        sleep(Duration::from_millis(500)).await;
    }
}

/// A text that is just within the limit takes turns with as many bytes of tiny values.
async fn send_large_bodies(caller: Caller, bytes: usize, statuses: &mut BTreeMap<u16, u64>) {
    let event =
        |value: String| -> axum::body::Bytes { format!(r#"{{"tool":"write","input":{{"a":{value}}}}}"#).into() };
    let bodies = [event(format!("\"{}\"", "x".repeat(bytes))), event(format!("[{}0]", "0,".repeat(bytes / 2)))];
    for body in bodies.iter().cycle() {
        *statuses.entry(caller.send(body.clone()).await).or_default() += 1;
        sleep(Duration::from_millis(200)).await;
    }
}

async fn hold_idle_sockets(address: &str) {
    let mut sockets = std::collections::VecDeque::new();
    loop {
        sockets.extend(TcpStream::connect(address).await.ok());
        if sockets.len() > IDLE_SOCKETS {
            sockets.pop_front();
            sleep(Duration::from_millis(20)).await;
        }
    }
}

async fn keep_saving(project: &Project) {
    for version in 1.. {
        sleep(Duration::from_secs(1)).await;
        write_guard(project, version);
    }
}

fn descriptors(pid: u32) -> usize {
    std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}

fn megabytes(pid: u32, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.split(field).nth(1).unwrap().split_whitespace().next().unwrap().parse::<u64>().unwrap() / 1024
}

/// Runs every party for a while, and gives what the innocent one saw.
async fn soak(project: &Project, address: &str, seconds: u64, body_bytes: usize) -> Vec<(u16, Duration)> {
    let (mut crashing, mut large) = (BTreeMap::new(), BTreeMap::new());
    let neighbours = futures::future::join4(
        send_crashing_events(Caller::new(address), &mut crashing),
        send_large_bodies(Caller::new(address), body_bytes, &mut large),
        hold_idle_sockets(address),
        keep_saving(project),
    );
    let calls = tokio::select! {
        calls = innocent(Caller::new(address), seconds) => calls,
        _ = neighbours => unreachable!("the neighbours never stop"),
    };
    println!("statuses of crashing events: {crashing:?}; of large bodies: {large:?}");
    assert!(crashing.contains_key(&502) && !large.is_empty(), "the neighbours did no harm");
    calls
}

/// The lowest that the server's own memory gets within a few quiet seconds, in which it also serves a few calls.
async fn memory_at_rest(pid: u32, address: &str) -> u64 {
    let (caller, began, mut lowest) = (Caller::new(address), Instant::now(), u64::MAX);
    while began.elapsed() < Duration::from_secs(4) {
        caller.send(r#"{ "tool": "read", "input": {} }"#).await;
        sleep(Duration::from_millis(100)).await;
        lowest = lowest.min(megabytes(pid, "RssAnon:"));
    }
    lowest
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_innocent_caller_is_served_and_nothing_leaks() {
    let long_run: Option<u64> = std::env::var("HOOKYARD_SOAK").ok().map(|seconds| seconds.parse().unwrap());
    let body_bytes = if long_run.is_some() { hookyard::wire::MAX_BYTES - 1024 } else { 4 << 20 };
    let binary = std::env::var("HOOKYARD_BINARY").unwrap_or(env!("CARGO_BIN_EXE_hookyard-under-test").into());
    let project = Project::new().await;
    write_guard(&project, 0);
    let mut command = project.program("prlimit");
    command.args([DESCRIPTORS, &binary, "serve", "--port", "0"]);
    // Nobody reads the log.
    let mut server = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(server.stdout.take().unwrap()).lines().next_line().await.unwrap().unwrap();
    let (address, pid) = (line.rsplit('/').next().unwrap(), server.id().unwrap());

    // The first seconds fill the log's buffer and size the allocator's pools.
    soak(&project, address, 5, body_bytes).await;
    let before = (memory_at_rest(pid, address).await, descriptors(pid));
    let calls = soak(&project, address, long_run.unwrap_or(20), body_bytes).await;
    let memory = memory_at_rest(pid, address).await;
    until("the descriptors are back", async || descriptors(pid) <= before.1).await;

    let passed = calls.iter().filter(|(status, _)| *status == 200).count();
    let longest = calls.iter().map(|(_, waited)| *waited).max().unwrap();
    let peak = megabytes(pid, "VmHWM:");
    println!("{passed} of {} innocent calls passed, and the longest took {longest:?}", calls.len());
    println!("MB and descriptors: {before:?} before, {:?} after; at most {peak} MB", (memory, descriptors(pid)));
    let refusals: Vec<_> = calls.iter().map(|(status, _)| *status).filter(|status| *status != 200).collect();
    assert!(passed * 1000 >= calls.len() * 999, "innocent calls got {refusals:?}");
    assert!(peak < MEMORY_CAP_MB && memory < before.0 + 32, "memory did not stay flat");
    assert!(long_run.is_none() || longest < Duration::from_secs(2));
}

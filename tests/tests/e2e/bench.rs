//! `hookyard bench` and `serve --record`, with script plugins.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::project::{Project, Ran, assert_contains};

/// A guard that rejects writes, and then a plugin that takes 3 ms over each call.
async fn project() -> Project {
    let project = Project::new().await;
    let guard =
        r#"await ctx.tool.hook("execute.before", (call) => { if (call.tool === "write") throw new Error("no") })"#;
    project.plugin("guard", guard).plugin("slow", r#"await ctx.tool.hook("execute.before", () => Bun.sleepSync(3))"#);
    project.write("read.json", r#"{ "tool": "read", "input": {} }"#);
    project
}

async fn bench(project: &Project, arguments: &str) -> Ran {
    project.run(&["bench"].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>(), "").await
}

#[track_caller]
fn assert_blames_the_slow_plugin(report: &Value) {
    let stage = &report["stages"][1];
    assert_eq!(stage["plugin"], "slow", "{report:#}");
    assert!(stage["insideUs"]["p50"].as_f64() >= Some(2900.0) && stage["crossingUs"]["p50"].as_f64() > Some(0.0));
    assert!(report["latencyUs"]["p50"].as_f64() >= Some(2900.0));
    assert_eq!(report["workers"][1]["plugins"], json!(["slow"]));
    assert!(report["workers"][1]["memoryBytes"].as_u64() > Some(1 << 20));
}

#[tokio::test]
async fn it_tells_time_in_a_script_from_time_crossing_to_it() {
    let project = project().await;
    let ran =
        bench(&project, "tool.execute.before --event read.json --rate 50 --duration 600ms --json --html page.html")
            .await;
    let report = ran.json();
    assert_eq!(
        json!([ran.code, report["sent"], report["passed"], report["rejected"], report["failed"]]),
        json!([0, 30, 30, 0, 0])
    );
    assert_blames_the_slow_plugin(&report);
    assert_contains(project.read("page.html"), "Latency by percentile");
}

#[tokio::test]
async fn a_missed_threshold_exits_with_1() {
    let ran = bench(&project().await, "--rate 20 --duration 300ms --max-p99 1ms").await;
    assert_eq!(ran.code, 1, "{ran:?}");
    assert_contains(ran.stdout, "MISSED tool.execute.before, small: p99 is");
}

#[tokio::test]
async fn wrong_input_exits_with_2_and_names_the_cause() {
    let project = project().await;
    for (arguments, cause) in [
        ("tool.execute.befor", "the nearest is \"tool.execute.before\""),
        ("shell.create.before --event read.json", "read.json:1: malformed shell.create.before event"),
        ("--rate 0", "the rate must be"),
        ("--rate 10 --baseline read.json", "it is not the output of `hookyard bench --json`"),
        ("--html missing/page.html", "there is no folder missing"),
        ("--server 4096", "is not a URL"),
    ] {
        let ran = bench(&project, arguments).await;
        assert_eq!(ran.code, 2, "{ran:?}");
        assert_contains(ran.stderr, cause);
    }
}

#[tokio::test]
async fn a_running_server_is_measured_by_plugin_and_recovers_from_a_kill() {
    let project = project().await;
    let server = project.serve().await;
    let arguments = format!(
        "tool.execute.before --event read.json --rate 50 --duration 1s --json --kill guard --server {}",
        server.url
    );
    let report = bench(&project, &arguments).await.json();
    assert_blames_the_slow_plugin(&report);
    let kill = &report["runs"][0]["kill"];
    assert!(kill["recoveryMs"].as_f64() > Some(0.0), "{kill}");
    assert_eq!((&report["sent"], &report["failed"]), (&json!(50), &kill["failed"]));
    assert_eq!(server.status("guard").await["restarts"], 1);
}

#[tokio::test]
async fn recorded_traffic_is_private_masked_and_can_be_replayed() {
    let project = project().await;
    let mut server = project.serve_with(project.command(&["serve", "--port", "0", "--record", "live.jsonl"])).await;
    server.post("/api/hook/tool.execute.before", json!({ "tool": "fetch", "input": { "apiKey": "hunter2" } })).await;
    server.post("/api/hook/tool.execute.before", json!({ "tool": "write", "input": {} })).await;
    server.post("/api/bench/tool.execute.before", json!({ "tool": "from-a-load-test", "input": {} })).await;
    server.stop().await;

    let lines: Vec<Value> = project.read("live.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!((lines.len(), &lines[0]["event"]["input"]), (2, &json!({ "apiKey": "*******" })));
    assert_eq!(project.dir.join("live.jsonl").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let report = bench(&project, "--event live.jsonl --rate 50 --duration 200ms --json").await.json();
    assert_eq!(json!([report["passed"], report["rejected"]]), json!([5, 5]));
}

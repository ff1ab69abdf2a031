//! One caller's trouble stays its own: what a crash, a hang or a burst does to the other calls.

use std::fs::remove_file;
use std::time::{Duration, Instant};

use futures::future::join_all;
use hookyard::Error;
use hookyard::plugin::{Control, State, Supervision};
use hookyard::prelude::*;
use serde_json::json;

use crate::guard::{Kind, blame, for_each_kind, guarded, send, status};
use crate::project::{Project, assert_contains, until};

/// Notes each event that it sees. Then the tool's name tells it what to do.
const GUARD: &str = r#"
const fs = require("node:fs")
const act = (call) => {
  fs.appendFileSync("seen", call.input + "\n")
  if (call.tool === "slow") Bun.sleepSync(200)
  if (call.tool === "block") while (!fs.existsSync("go")) Bun.sleepSync(5)
  if (call.tool === "large") call.input = "x".repeat(3 << 20)
  if (call.tool === "exit") process.exit(3)
  if (call.tool === "kill") process.kill(process.pid, "SIGKILL")
  if (call.tool === "hang") for (;;) Bun.sleepSync(50)
  if (call.tool === "exitLater") return Bun.sleep(20).then(() => process.exit(3))
  if (call.tool === "throwLater") return new Promise(() => setTimeout(() => { throw new Error("boom") }, 20))
  if (call.tool === "wait") return Bun.sleep(1000)
}
await ctx.tool.hook("execute.before", HANDLER)
"#;

const HANDLERS: [&str; 2] = ["act", "async (call) => { await null; await act(call) }"];

async fn start(handler: &str, deadline_ms: u64) -> (Project, Runtime) {
    let project = Project::new().await;
    project.plugin("guard", &GUARD.replace("HANDLER", handler));
    project.write("hookyard.jsonc", json!({ "plugins": { "guard": { "deadlineMs": deadline_ms } } }).to_string());
    let runtime = project.runtime().start().await.unwrap();
    (project, runtime)
}

async fn call(runtime: &Runtime, tool: &str, number: usize) -> Result<(), Error> {
    runtime.hooks().run(ExecuteBefore, &mut ToolCall::new(tool, json!(number.to_string()))).await
}

/// Sends the calls so that they reach the worker together.
async fn together(runtime: &Runtime, tools: &[&str]) -> Vec<Option<ErrorKind>> {
    let outcomes = join_all(tools.iter().enumerate().map(|(number, tool)| call(runtime, tool, number))).await;
    outcomes.into_iter().map(|outcome| outcome.err().map(|error| error.kind())).collect()
}

#[tokio::test]
async fn the_calls_around_a_fatal_one_pass_and_meet_the_guard_once() {
    for handler in HANDLERS {
        for (fault, kind) in [("exit", ErrorKind::Crashed), ("kill", ErrorKind::Crashed), ("hang", ErrorKind::Late)] {
            let (project, runtime) = start(handler, 2000).await;
            let outcomes = together(&runtime, &["read", "read", "large", "read", fault, "read", "read"]).await;
            assert_eq!(outcomes, [None, None, None, None, Some(kind), None, None], "{fault} in {handler}");
            let seen = project.read("seen");
            let mut seen: Vec<_> = seen.lines().collect();
            seen.sort_unstable();
            assert_eq!(seen, ["0", "1", "2", "3", "4", "5", "6"]);
        }
    }
}

#[tokio::test]
async fn a_finished_answer_is_not_held_back_behind_slow_work() {
    for handler in HANDLERS {
        let (project, runtime) = start(handler, 30_000).await;
        let quick = async {
            assert_eq!(together(&runtime, &["read", "large", "read", "read"]).await, [None; 4]);
            project.write("go", "");
        };
        tokio::join!(biased; quick, call(&runtime, "block", 4)).1.unwrap();
        // The answers that were fetched early come through the socket too, and must not disturb later ones.
        assert_eq!(together(&runtime, &["read"; 40]).await, [None; 40]);
        assert_eq!(status(&runtime, "guard").restarts, 0);
    }
}

#[tokio::test]
async fn a_burst_makes_calls_late_and_does_not_get_the_worker_killed() {
    for handler in HANDLERS {
        let (_project, runtime) = start(handler, 1500).await;
        let outcomes = together(&runtime, &["slow"; 20]).await;
        assert_eq!((outcomes[0], outcomes[19]), (None, Some(ErrorKind::Late)));
        until("it has caught up", async || call(&runtime, "read", 0).await.is_ok()).await;
        assert_eq!(status(&runtime, "guard").restarts, 0);
    }
}

#[tokio::test]
async fn a_crash_is_not_held_against_the_other_calls_that_had_begun() {
    for fault in ["exit", "kill", "exitLater", "throwLater"] {
        let (_project, runtime) = start("act", 30_000).await;
        for _ in 0..2 {
            assert_eq!(together(&runtime, &["wait", fault]).await, [Some(ErrorKind::Crashed); 2]);
        }
        assert_eq!(together(&runtime, &["wait", fault]).await, [None, Some(ErrorKind::Crashed)], "{fault}");
        assert_eq!(status(&runtime, "guard").restarts, 2);
    }
}

#[tokio::test]
async fn a_new_version_is_sent_the_events_that_crashed_the_old_one() {
    let (project, runtime) = start("act", 30_000).await;
    for _ in 0..3 {
        call(&runtime, "exit", 0).await.unwrap_err();
    }
    project.plugin("guard", &GUARD.replace("HANDLER", "() => {}"));
    runtime.reload().await.unwrap();
    call(&runtime, "exit", 0).await.unwrap();
}

for_each_kind!(bad_events_straight_after_the_start_shut_nobody_out);
async fn bad_events_straight_after_the_start_shut_nobody_out(kind: Kind) {
    let project = Project::new().await;
    let runtime = guarded(&project, kind, "", Supervision::default()).start().await.unwrap();
    for number in 0..8 {
        assert_eq!(blame(call(&runtime, "crash", number).await), (ErrorKind::Crashed, "guard".into()));
    }
    let began = Instant::now();
    send(&runtime, "read").await.unwrap();
    assert!(began.elapsed() < Duration::from_secs(5));
    until("it is shown as active", async || status(&runtime, "guard").state == State::Active).await;
    assert_eq!(status(&runtime, "guard").restarts, 8);
}

#[tokio::test]
async fn a_plugin_that_answers_nothing_is_failed_and_soon_tried_again() {
    let project = Project::new().await;
    let supervision = Supervision { max_crashes: 1, ..Supervision::default() };
    let runtime = guarded(&project, Kind::Sync, "", supervision).start().await.unwrap();
    for number in 0..4 {
        assert_eq!(blame(call(&runtime, "crash", number).await).0, ErrorKind::Crashed);
    }
    assert_eq!(blame(send(&runtime, "read").await).0, ErrorKind::Unavailable);
    let began = Instant::now();
    until("it is back", async || send(&runtime, "read").await.is_ok()).await;
    assert!(began.elapsed() < Duration::from_secs(5));
}

for_each_kind!(an_event_that_keeps_crashing_a_plugin_is_refused_unsent);
async fn an_event_that_keeps_crashing_a_plugin_is_refused_unsent(kind: Kind) {
    let project = Project::new().await;
    let runtime = guarded(&project, kind, "", Supervision::default()).start().await.unwrap();
    // These inline stages edit the event before they panic, so their first crash is held against other content.
    let crashes = if matches!(kind, Kind::Sync | Kind::Async) { 3 } else { 2 };
    for _ in 0..crashes {
        send(&runtime, "crash").await.unwrap_err();
    }
    let refusal = send(&runtime, "crash").await.unwrap_err();
    assert_eq!((refusal.kind(), refusal.plugin()), (ErrorKind::Crashed, Some("guard")));
    assert_contains(refusal, "the same event has crashed it 2 times");
    send(&runtime, "read").await.unwrap();
    assert_eq!(status(&runtime, "guard").restarts, crashes);

    runtime.control("guard", Control::Restart).await.unwrap();
    assert!(!send(&runtime, "crash").await.unwrap_err().to_string().contains("the same event"));
}

#[tokio::test]
async fn events_queued_in_a_mailbox_behind_a_panic_go_to_the_next_instance() {
    let project = Project::new().await;
    let runtime = guarded(&project, Kind::Mailbox, "", Supervision::default()).start().await.unwrap();
    project.write("waiting", "");
    let release = async {
        until("the first call is in the guard", async || project.dir.join("entered").exists()).await;
        remove_file(project.dir.join("waiting")).unwrap();
    };
    let (outcomes, ()) = tokio::join!(together(&runtime, &["wait", "crash", "read", "forbidden"]), release);
    assert_eq!(outcomes, [None, Some(ErrorKind::Crashed), None, Some(ErrorKind::Rejected)]);
}

#[tokio::test]
async fn a_mailbox_with_a_long_backlog_is_not_restarted() {
    let guard = async |ctx: Context| {
        let mailbox = ctx.mailbox(()).await?;
        mailbox.hook(ExecuteBefore, |(), _| Ok(std::thread::sleep(Duration::from_millis(1800)))).await?;
        Ok(())
    };
    let spec = hookyard::plugin::Spec::new("guard", guard).deadline(Duration::from_millis(2200));
    let runtime = Runtime::builder().spec(spec).throw_away().start().await.unwrap();
    assert_eq!(together(&runtime, &["read"; 2]).await, [None, Some(ErrorKind::Late)]);
    tokio::time::sleep(Duration::from_millis(1600)).await;
    assert_eq!(status(&runtime, "guard").restarts, 0);
}

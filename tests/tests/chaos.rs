//! Traffic through four guards while they are killed and made to panic, and their files are changed in every way.
//!
//! It has a process to itself, so that descriptors, children and memory can be counted. `HOOKYARD_CHAOS=1000` makes it
//! 1,000 changes and faults, and at least 1,000,000 calls.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

#[path = "e2e/project.rs"]
mod project;
#[path = "chaos/scripts.rs"]
mod scripts;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use hookyard::plugin::{Source, Spec, State, Status, Supervision};
use hookyard::prelude::*;
use parking_lot::Mutex;
use project::{Project, signal, until};
use scripts::Scripts;
use serde_json::json;

/// The tools that are forbidden. Two Rust plugins forbid one each, and the rule for each of the others is in a script.
const FORBIDDEN: [&str; 4] = ["inline", "mailbox", "x", "y"];
const CALLS_PER_FAULT: u64 = 1000;

/// Each guard rejects the tool of its own name, and counts itself on every call that it passes.
fn judge(guard: &str, call: &mut ToolCall) -> Result<(), ToolError> {
    if call.tool.strip_prefix("panic ") == Some(guard) {
        std::panic::resume_unwind(Box::new("chaos"));
    }
    call.input[guard] = (call.input[guard].as_u64().unwrap_or(0) + 1).into();
    if call.tool == guard { Err(ToolError::new(format!("{guard} is forbidden"))) } else { Ok(()) }
}

#[derive(Default)]
struct Tally {
    sent: AtomicU64,
    is_over: AtomicBool,
    outcomes: Mutex<BTreeMap<&'static str, u64>>,
}

async fn traffic(runtime: Runtime, tally: Arc<Tally>, mut random: fastrand::Rng) {
    while !tally.is_over.load(SeqCst) {
        let (number, tool) = (tally.sent.fetch_add(1, SeqCst), *FORBIDDEN.get(random.usize(..8)).unwrap_or(&"read"));
        let mut call = ToolCall::new(tool, json!({ "number": number }));
        let outcome = match runtime.hooks().run(ExecuteBefore, &mut call).await {
            Ok(()) => {
                assert_eq!(tool, "read", "a forbidden call passed");
                assert_eq!(
                    call.input,
                    json!({ "number": number, "inline": 1, "left": 1, "right": 1, "mailbox": 1 }),
                    "it did not meet each guard once"
                );
                "passed"
            }
            Err(error) => {
                let is_due = match error.kind() {
                    ErrorKind::Rejected => error.message() == format!("{tool} is forbidden"),
                    ErrorKind::Unavailable => error.message().contains("the plugins changed while the call"),
                    kind => kind == ErrorKind::Crashed,
                };
                assert!(is_due, "{tool}: {error}");
                error.kind().name()
            }
        };
        *tally.outcomes.lock().entry(outcome).or_default() += 1;
        tokio::task::consume_budget().await;
    }
}

async fn kill_a_script(runtime: &Runtime, random: &mut fastrand::Rng) {
    let is_running_script = |plugin: &Status| plugin.state == State::Active && plugin.inspection.pid.is_some();
    let running: Vec<_> = runtime.plugin().list().into_iter().filter(is_running_script).collect();
    let victim = random.choice(running).unwrap();
    signal(victim.inspection.pid.unwrap(), rustix::process::Signal::KILL);
    until("it is back", async || {
        runtime.plugin().get(&victim.id).is_some_and(|now| now.restarts > victim.restarts && now.state == State::Active)
    })
    .await;
}

async fn storm(runtime: &Runtime, scripts: &mut Scripts<'_>, faults: u64, seed: u64) -> Arc<Tally> {
    let (tally, mut random) = (Arc::<Tally>::default(), fastrand::Rng::with_seed(seed));
    let callers: Vec<_> =
        (0..32).map(|_| tokio::spawn(traffic(runtime.clone(), tally.clone(), random.fork()))).collect();
    for fault in 1..=faults {
        match random.u8(..8) {
            0 => kill_a_script(runtime, &mut random).await,
            1 => {
                // The same event would be refused after its second crash.
                let mut call =
                    ToolCall::new(format!("panic {}", FORBIDDEN[random.usize(..2)]), json!({ "fault": fault }));
                assert_eq!(runtime.hooks().run(ExecuteBefore, &mut call).await.unwrap_err().kind(), ErrorKind::Crashed);
            }
            _ => scripts.change(runtime, &mut random).await,
        }
        let has_ended = || callers.iter().any(tokio::task::JoinHandle::is_finished);
        until("traffic flows", async || tally.sent.load(SeqCst) >= fault * CALLS_PER_FAULT || has_ended()).await;
    }
    tally.is_over.store(true, SeqCst);
    futures::future::try_join_all(callers).await.unwrap();
    assert_eq!(tally.outcomes.lock().values().sum::<u64>(), tally.sent.load(SeqCst));
    scripts.mend(runtime).await;
    until("the wanted plugins are in force", async || runtime.readiness().await.is_ok()).await;
    let active = runtime.plugin().list().into_iter().filter(|plugin| plugin.source != Source::Builtin);
    let active: Vec<_> = active.filter(|plugin| plugin.state == State::Active).map(|plugin| plugin.id).collect();
    assert_eq!(active, [vec!["inline".to_owned()], scripts.ids(), vec!["mailbox".to_owned()]].concat());
    tally
}

/// Descriptors, child processes (zombies too) and threads, and resident memory in KB.
fn level() -> ([usize; 3], usize) {
    let entries = |folder: &str| std::fs::read_dir(folder).unwrap().flatten().collect::<Vec<_>>();
    let threads = entries("/proc/self/task");
    let parent = format!("PPid:\t{}\n", std::process::id());
    let is_child = |process: &&std::fs::DirEntry| {
        std::fs::read_to_string(process.path().join("status")).is_ok_and(|status| status.contains(&parent))
    };
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let memory = status.split("RssAnon:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    ([entries("/proc/self/fd").len(), entries("/proc").iter().filter(is_child).count(), threads.len()], memory)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_forbidden_call_passes_none_is_lost_and_nothing_leaks() {
    let faults: u64 = std::env::var("HOOKYARD_CHAOS").map_or(60, |faults| faults.parse().unwrap());
    let project = Project::new().await;
    let mut scripts = Scripts::write(&project);
    let tireless = Supervision { backoff: Duration::ZERO, max_crashes: usize::MAX, ..Supervision::default() };
    let inline =
        async |ctx: Context| Ok(ctx.tool().hook(ExecuteBefore, |call| judge("inline", call)).await.map(drop)?);
    let mailbox = async |ctx: Context| {
        Ok(ctx.mailbox(()).await?.hook(ExecuteBefore, |(), call| judge("mailbox", call)).await.map(drop)?)
    };
    let builder = project.add_to(Runtime::builder().spec(Spec::new("inline", inline).supervision(tireless)));
    let runtime =
        builder.supervision(tireless).spec(Spec::new("mailbox", mailbox).supervision(tireless)).start().await.unwrap();

    // The first faults size the allocator's pools.
    storm(&runtime, &mut scripts, 12, 1).await;
    tokio::time::sleep(Duration::from_millis(500)).await;
    let before = level();
    let tally = storm(&runtime, &mut scripts, faults, 2).await;
    until("descriptors, processes and threads are back", async || {
        level().0.iter().zip(before.0).all(|(now, then)| *now <= then)
    })
    .await;
    let after = level();
    println!("{faults} changes and faults, {} calls: {:?}", tally.sent.load(SeqCst), tally.outcomes.lock());
    println!("[descriptors, processes, threads] and KB of memory: {before:?} before, {after:?} after");
    assert!(after.1 < before.1 + 4096, "memory grew from {} KB to {} KB", before.1, after.1);
}

//! What becomes of a plugin's events when it is stopped or reloaded.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hookyard::plugin::{Control, Spec, Supervision};
use hookyard::prelude::*;
use parking_lot::Mutex;
use serde_json::json;

use crate::project::{Project, assert_contains, until};

const HANDLE: &str = r#"
const handle = async (event) => {
  await Bun.sleep(event.data?.ms ?? event.properties.ms)
  require("node:fs").appendFileSync("handled", "x")
}"#;

const PROMISE: &str = r#"export default { id: "audit", setup(ctx) {
  void (async () => { for await (const event of ctx.event.subscribe({ types: ["tick"] })) await handle(event) })()
} }"#;

const EFFECT: &str = r#"import { Effect, Stream } from "effect"
export default { id: "audit", effect: (ctx) => ctx.event.subscribe({ types: ["tick"] }).pipe(
  Stream.runForEach((event) => Effect.promise(() => handle(event))),
  Effect.forkScoped({ startImmediately: true }),
) }"#;

const V1: &str = r#"export const Audit = async () => ({
  event: async ({ event }) => { if (event.properties.ms !== undefined) await handle(event) },
})"#;

async fn start(source: &str, grace: Duration) -> (Project, Runtime) {
    let project = Project::new().await;
    project.write(".opencode/plugins/audit.ts", format!("{source}\n{HANDLE}"));
    let runtime = project.runtime().supervision(Supervision { grace, ..Supervision::default() }).start().await.unwrap();
    (project, runtime)
}

fn publish(runtime: &Runtime, ms: u64) {
    runtime.event().publish("tick", || json!({ "ms": ms }));
}

#[tokio::test]
async fn queued_events_are_handled_before_a_script_stops() {
    for source in [PROMISE, EFFECT, V1] {
        let (project, runtime) = start(source, Duration::from_secs(20)).await;
        publish(&runtime, 200);
        (0..299).for_each(|_| publish(&runtime, 0));
        assert_eq!(runtime.shutdown().await, [""; 0]);
        assert_eq!(project.read("handled").len(), 300, "{source}");
    }
}

#[tokio::test]
async fn a_subscriber_with_nothing_queued_does_not_delay_the_stop() {
    for source in [PROMISE, EFFECT, V1] {
        let (_project, runtime) = start(source, Duration::from_secs(60)).await;
        let began = Instant::now();
        assert_eq!(runtime.shutdown().await, [""; 0]);
        assert!(began.elapsed() < Duration::from_secs(10), "{source}");
    }
}

#[tokio::test]
async fn a_handler_that_outlasts_the_grace_is_abandoned_and_reported() {
    for source in [PROMISE, EFFECT, V1] {
        let (_project, runtime) = start(source, Duration::from_millis(500)).await;
        publish(&runtime, 60_000);
        assert_contains(runtime.shutdown().await.join("\n"), "event");
    }
}

#[tokio::test]
async fn each_event_during_a_restart_goes_to_one_run_of_a_script() {
    for source in [PROMISE, EFFECT, V1] {
        let (project, runtime) = start(source, Duration::from_secs(20)).await;
        let mut published = 0;
        let publish_steadily = async {
            loop {
                publish(&runtime, 0);
                published += 1;
                tokio::time::sleep(Duration::from_millis(3)).await;
            }
        };
        tokio::select! {
            restarted = runtime.control("audit", Control::Restart) => restarted.unwrap(),
            () = publish_steadily => {}
        }
        until("all are handled", async || project.read("handled").len() >= published).await;
        runtime.shutdown().await;
        assert_eq!(project.read("handled").len(), published, "{source}");
    }
}

#[tokio::test]
async fn a_rust_task_handles_each_event_once_across_a_restart_and_a_shutdown() {
    let handled = Arc::new(Mutex::new(Vec::new()));
    let journal = handled.clone();
    let audit = move |ctx: Context| {
        let (events, journal) = (ctx.event().subscribe_to(["tick"]), journal.clone());
        ctx.spawn(async move {
            loop {
                let event = events.next().await;
                tokio::time::sleep(Duration::from_millis(10)).await;
                journal.lock().push(event.data.clone());
            }
        });
        async { Ok(()) }
    };
    let runtime = Runtime::builder().spec(Spec::new("audit", audit)).throw_away().start().await.unwrap();
    let publish_all = async {
        for number in 0..40 {
            runtime.event().publish("tick", || json!(number));
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::join!(publish_all, runtime.control("audit", Control::Restart)).1.unwrap();
    assert_eq!(runtime.shutdown().await, [""; 0]);
    assert_eq!(*handled.lock(), Vec::from_iter(0..40));
}

//! The grid of fault by phase for script plugins: required, optional and in a shared worker.

use std::time::Duration;

use hookyard::plugin::{Control, State, Supervision};
use hookyard::prelude::*;
use hookyard::{Builder, Error};
use serde_json::json;

use crate::guard::{blame, brisk, send, status, until_state};
use crate::project::{Project, assert_contains, until};

/// Each fault, and what the cause says if it ends the worker.
const FAULTS: [(&str, &str, Option<&str>); 8] = [
    ("throw", "throw new Error('boom')", None),
    ("exit", "process.exit(3)", Some("exit status: 3")),
    ("signal", "process.kill(process.pid, 'SIGKILL')", Some("SIGKILL")),
    ("endless_loop", "for (;;) Bun.sleepSync(50)", Some("respond")),
    ("never_settles", "return new Promise(() => {})", None),
    (
        "memory_growth",
        "for (const all = []; ; Bun.sleepSync(5)) all.push(Buffer.alloc(16 << 20, 1))",
        Some("over the limit of 150 MB"),
    ),
    ("garbage", "fs.writeSync(3, 'garbage\\n'); for (;;) Bun.sleepSync(50)", Some("broke the protocol")),
    ("flood", "for (let n = 0; n < 300; n++) fs.writeSync(1 + (n % 2), 'x'.repeat(20_000) + '\\n')", None),
];

/// The fault strikes once, in its phase, when the file `armed` exists.
const PLUGIN: &str = r#"
import fs from "node:fs"
const strike = (phase) => {
  if (phase !== "PHASE" || !fs.existsSync("armed")) return
  fs.renameSync("armed", "struck")
  FAULT
}
await strike("import")
export default { id: "victim", async setup(ctx) {
  await strike("setup")
  await ctx.tool.hook("execute.before", (call) => { if (call.tool === "forbidden") throw new Error("forbidden") })
  await ctx.shell.hook("create.before", () => strike("hook"))
  await ctx.tool.transform((editor) => {
    strike("transform")
    editor.remove("risky")
    editor.add({ name: "work", description: "", input: {}, execute: async () => (await strike("tool"), { content: "ran" }) })
  })
  void (async () => { for await (const _ of ctx.event.subscribe({ types: ["poke"] })) await strike("event") })()
  setInterval(() => strike("task"), 20)
  return () => strike("finalizer")
} }
"#;

const NEIGHBOUR: &str = r#"
    await ctx.tool.transform((editor) => editor.add({ name: "risky", description: "", input: {}, execute: async () => ({ content: "ran" }) }))
    await ctx.tool.hook("execute.before", (call) => { if (call.tool === "secret") throw new Error("secret") })
    await ctx.shell.hook("create.before", () => {})
"#;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Required,
    Optional,
    Shared,
}

struct Cell {
    project: Project,
    phase: &'static str,
    fault: &'static str,
    death: Option<&'static str>,
    mode: Mode,
}

impl Cell {
    async fn new(phase: &'static str, fault: &'static str, mode: Mode) -> Self {
        let (_, code, death) = FAULTS.into_iter().find(|(name, ..)| *name == fault).unwrap();
        let project = Project::new().await;
        project
            .plugin("neighbour", NEIGHBOUR)
            .write(".opencode/plugins/victim.ts", PLUGIN.replace("PHASE", phase).replace("FAULT", code));
        // Only a hang needs a short deadline, which a busy machine could otherwise miss.
        let deadline = if matches!(fault, "endless_loop" | "never_settles") { 2500 } else { 30_000 };
        let mut settings = json!({ "defaults": { "deadlineMs": deadline, "memoryMb": 150 }, "plugins": {} });
        settings["plugins"][".opencode/plugins/victim.ts"] = json!({ "optional": mode == Mode::Optional });
        if mode == Mode::Shared {
            settings["plugins"][".opencode/plugins/victim.ts"]["worker"] = "both".into();
            settings["plugins"][".opencode/plugins/neighbour.ts"] = json!({ "worker": "both" });
        }
        project.write("hookyard.jsonc", settings.to_string());
        Self { project, phase, fault, death, mode }
    }

    fn builder(&self) -> Builder {
        self.project.runtime().supervision(Supervision { grace: Duration::from_secs(3), ..brisk() })
    }

    async fn run(self) {
        let runtime = if matches!(self.phase, "import" | "setup") {
            self.at_start().await
        } else {
            Some(self.in_service().await)
        };
        assert!(self.project.dir.join("struck").exists());
        let Some(runtime) = runtime else { return };
        for id in ["victim", "neighbour"] {
            until(&format!("{id} is back"), async || {
                runtime.plugin().get(id).is_some_and(|plugin| plugin.state == State::Active)
            })
            .await;
        }
        until("the guard is in force", async || {
            send(&runtime, "forbidden").await.is_err_and(|error| error.kind() == ErrorKind::Rejected)
        })
        .await;
        assert_eq!(blame(send(&runtime, "secret").await), (ErrorKind::Rejected, "neighbour".into()));
        runtime.tool().call(ToolCall::new("work", json!({}))).await.unwrap();
        assert_eq!(blame(runtime.tool().call(ToolCall::new("risky", json!({}))).await).0, ErrorKind::NotFound);
        if self.mode != Mode::Shared {
            assert_eq!(status(&runtime, "neighbour").restarts, 0);
        }
        runtime.shutdown().await;
    }

    async fn at_start(&self) -> Option<Runtime> {
        self.project.write("armed", "");
        let started = self.builder().start().await;
        // An import that brings down a shared worker is tried again alone, where this fault does not strike again.
        let is_retried = self.mode == Mode::Shared && self.phase == "import" && self.fault != "throw";
        if self.fault == "flood" || self.mode == Mode::Optional || is_retried {
            let runtime = started.unwrap();
            runtime.reload().await.unwrap();
            return Some(runtime);
        }
        let error = started.unwrap_err().to_string();
        assert_contains(&error, "victim");
        match (self.fault, self.death) {
            ("endless_loop", _) => assert!(error.contains("did not finish") || error.contains("respond"), "{error}"),
            ("never_settles", _) => assert_contains(&error, "did not finish"),
            (_, cause) => assert_contains(&error, cause.unwrap_or("boom")),
        }
        None
    }

    async fn in_service(&self) -> Runtime {
        let runtime = self.builder().start().await.unwrap();
        self.project.write("armed", "");
        let outcome = self.provoke(&runtime).await;
        let throws_out = self.fault == "throw" && matches!(self.phase, "transform" | "task");
        let crashes = self.phase != "finalizer" && (self.death.is_some() || throws_out);
        let expected = match (self.phase, self.fault) {
            (_, "flood")
            | ("event" | "task" | "finalizer", _)
            | ("transform", "never_settles")
            | ("tool", "never_settles") => None,
            ("hook" | "transform", _) if self.mode == Mode::Optional => None,
            ("hook", "endless_loop" | "never_settles") => Some(ErrorKind::Late),
            ("hook" | "tool", "throw") => Some(ErrorKind::Errored),
            _ => Some(ErrorKind::Crashed),
        };
        assert_eq!(
            outcome.map_err(|error| blame::<()>(Err(error))).err(),
            expected.map(|kind| (kind, "victim".to_owned()))
        );

        until("the crash, if any, is dealt with", async || {
            if self.mode != Mode::Optional {
                assert!(send(&runtime, "forbidden").await.is_err(), "a forbidden call passed");
                assert!(
                    !runtime.tool().snapshot().await.unwrap().tools.contains_key("risky"),
                    "a removed tool came back"
                );
            }
            status(&runtime, "victim").restarts == u64::from(crashes)
        })
        .await;
        if crashes {
            let cause = status(&runtime, "victim").last_cause.unwrap();
            assert!(cause.contains(self.death.unwrap_or("boom")) || cause.contains("did not finish"), "{cause}");
        }
        if crashes && self.mode == Mode::Shared && self.death.is_some() {
            until("the neighbour is restarted", async || status(&runtime, "neighbour").state == State::Active).await;
            // A neighbour that moved in good order before the worker died has no cause.
            status(&runtime, "neighbour")
                .last_cause
                .inspect(|cause| assert_contains(cause, "plugin \"victim\" shares its worker"));
        }
        runtime
    }

    async fn provoke(&self, runtime: &Runtime) -> Result<(), Error> {
        let struck = until("the fault strikes", async || {
            runtime.event().publish("poke", || json!({}));
            self.project.dir.join("struck").exists()
        });
        let work = runtime.tool().call(ToolCall::new("work", json!({})));
        match self.phase {
            "hook" => runtime.hooks().run(CreateBefore, &mut hookyard::hook::events::ShellCommand::new("ls")).await,
            "transform" => runtime.tool().reload().await,
            // A tool has no deadline, so this one runs on well past that of the hooks.
            "tool" if self.fault == "never_settles" => {
                Ok(_ = tokio::time::timeout(Duration::from_secs(4), work).await.unwrap_err())
            }
            "tool" => work.await.map(drop),
            "finalizer" => runtime.control("victim", Control::Restart).await,
            _ => Ok(struck.await),
        }
    }
}

macro_rules! grid {
    ($faults:tt by $($phase:ident)*) => {$(grid!(@phase $phase $faults);)*};
    (@phase $phase:ident [$($fault:ident)*]) => {
        mod $phase {$(
            #[tokio::test]
            async fn $fault() {
                let run = async |mode| super::Cell::new(stringify!($phase), stringify!($fault), mode).await.run().await;
                tokio::join!(run(super::Mode::Required), run(super::Mode::Optional), run(super::Mode::Shared));
            }
        )*}
    };
}

grid!([throw exit signal endless_loop never_settles memory_growth garbage flood] by import setup hook transform tool event task finalizer);

#[tokio::test]
async fn a_rust_plugin_that_panics_in_any_phase_is_back_in_force() {
    for optional in [false, true] {
        for phase in ["setup", "hook", "transform", "tool", "event", "task", "finalizer"] {
            let armed = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
            let arming = armed.clone();
            let strike =
                move |at: &str| assert!(at != phase || !armed.swap(false, std::sync::atomic::Ordering::SeqCst), "boom");
            let setup = move |ctx: Context| {
                let [setup, hook, transform, tool, event, task, finalizer] = [(); 7].map(|()| strike.clone());
                async move {
                    setup("setup");
                    ctx.tool()
                        .hook(
                            ExecuteBefore,
                            |call| if call.tool == "forbidden" { Err(ToolError::new("no")) } else { Ok(()) },
                        )
                        .await?;
                    ctx.tool().hook(ExecuteAfter, move |_| Ok(hook("hook"))).await?;
                    let work = Tool::new("work", "", move |_: serde_json::Value, _| {
                        (tool("tool"), async { Ok(String::new()) }).1
                    });
                    ctx.tool().transform(move |tools| Ok((transform("transform"), tools.add(work.clone())).1)).await?;
                    let pokes = ctx.event().subscribe_to(["poke"]);
                    ctx.spawn(async move {
                        loop {
                            pokes.next().await;
                            event("event");
                        }
                    });
                    ctx.spawn(async move {
                        loop {
                            tokio::time::sleep(Duration::from_millis(5)).await;
                            task("task");
                        }
                    });
                    ctx.defer(async move { Ok(finalizer("finalizer")) });
                    Ok(())
                }
            };
            let mut spec = hookyard::plugin::Spec::new("victim", setup);
            spec.settings.optional = optional;
            let runtime = Runtime::builder().spec(spec).throw_away().start().await.unwrap();
            arming.store(true, std::sync::atomic::Ordering::SeqCst);
            match phase {
                "setup" | "finalizer" => drop(runtime.control("victim", Control::Restart).await),
                "transform" => assert_eq!(runtime.tool().reload().await.is_ok(), optional),
                "hook" | "tool" => assert_eq!(
                    runtime.tool().call(ToolCall::new("work", json!({}))).await.is_ok(),
                    optional && phase == "hook"
                ),
                _ => runtime.event().publish("poke", || json!({})),
            }
            let crashes = u64::from(phase != "finalizer");
            until(phase, async || {
                assert!(optional || send(&runtime, "forbidden").await.is_err());
                status(&runtime, "victim").restarts == crashes
            })
            .await;
            until_state(&runtime, "victim", State::Active).await;
            assert_eq!(
                status(&runtime, "victim").last_cause.is_some_and(|cause| cause.contains("panicked: boom")),
                crashes == 1
            );
            assert_eq!(blame(send(&runtime, "forbidden").await).0, ErrorKind::Rejected);
            runtime.tool().call(ToolCall::new("work", json!({}))).await.unwrap();
        }
    }
}

#[tokio::test]
async fn an_unhandled_rejection_is_logged_and_is_no_crash() {
    let project = Project::new().await;
    project.plugin(
        "careless",
        r#"await ctx.tool.hook("execute.before", () => void Promise.reject(new Error("nobody listens")))"#,
    );
    let runtime = project.runtime().start().await.unwrap();
    send(&runtime, "read").await.unwrap();
    until("it is logged", async || {
        status(&runtime, "careless").inspection.output.join("\n").contains("unhandled rejection: nobody listens")
    })
    .await;
    send(&runtime, "read").await.unwrap();
    assert_eq!(status(&runtime, "careless").restarts, 0);
}

#[tokio::test]
async fn a_neighbour_that_keeps_crashing_fails_alone() {
    let project = Project::new().await;
    project.plugin("a-guard", NEIGHBOUR).plugin("b-flaky", "setTimeout(() => process.exit(3), 150)");
    project.write(
        "hookyard.jsonc",
        r#"{ "plugins": { "a-guard": { "worker": "both" }, "b-flaky": { "worker": "both", "optional": true } } }"#,
    );
    let runtime = project.runtime().supervision(brisk()).start().await.unwrap();
    until_state(&runtime, "b-flaky", State::Failed).await;
    until_state(&runtime, "a-guard", State::Active).await;
    assert_eq!(blame(send(&runtime, "secret").await), (ErrorKind::Rejected, "a-guard".into()));
}

//! Load tests of Rust plugins whose delays and faults are known.
//!
//! A busy machine only ever makes a call slower, so the bounds that matter are from below, and those from above are wide.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod accuracy;
mod events;
mod gates;
mod page;

use std::sync::Arc;
use std::time::Duration;

use hookyard::plugin::Spec;
use hookyard::prelude::*;
use hookyard_bench::{Case, Pace, Plan, Report, Target};

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A plugin with one inline stage on `tool.execute.before`.
fn plugin(id: &str, stage: impl Fn(&mut ToolCall) -> Result<(), ToolError> + Clone + Send + Sync + 'static) -> Spec {
    Spec::new(id, move |ctx: Context| {
        let stage = stage.clone();
        async move { Ok(ctx.tool().hook(ExecuteBefore, stage).await.map(drop)?) }
    })
}

/// A plugin that keeps its thread for so long on every call.
fn slow(id: &str, time: Duration) -> Spec {
    plugin(id, move |_| {
        std::thread::sleep(time);
        Ok(())
    })
}

async fn start(plugins: Vec<Spec>) -> Target {
    let builder = plugins.into_iter().fold(Runtime::builder().throw_away(), hookyard::Builder::spec);
    Target::InProcess(builder.start().await.unwrap())
}

fn small_calls() -> Vec<Case> {
    Case::built_in(hookyard::hook::built_in().find("tool.execute.before").unwrap())[..1].to_vec()
}

async fn run(plugins: Vec<Spec>, plan: Plan) -> Report {
    plan.run(&start(plugins).await, &small_calls(), &drop).await.unwrap()
}

fn at(rate: f64, millis: u64) -> Plan {
    Plan::new(Pace::Rate(rate), ms(millis))
}

//! Replays: a provider reload with a policy that visits every model, and how replay time grows with a domain.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Result, ensure};
use hookyard::domains::model::Model;
use hookyard::domains::provider::{Activation, OPENAI_COMPATIBLE, Provider};
use hookyard::plugin::Spec;
use hookyard::prelude::*;
use serde::Deserialize;
use serde_json::json;

use crate::measure::medians;
use crate::rig::{Host, Rig};
use crate::row::{Row, Target, Unit};

const MODELS: usize = 5000;
const MANY_MODELS: usize = 80_000;
const TOOLS: usize = 500;
const MANY_TOOLS: usize = 5000;
/// The script workloads reload the same number of times.
const RELOADS: usize = 9;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    ms_per_reload: f64,
}

pub async fn compare(rig: &Rig) -> Result<Vec<Row>> {
    let script = async |host, workload, size| {
        anyhow::Ok(rig.workload::<Report>(host, workload, &[size]).await?.ms_per_reload / 1e3)
    };
    let [theirs, ours, rust, ours_many, rust_many, tools, tools_many, rust_tools, rust_tools_many] =
        medians(3, async || {
            Ok([
                script(Host::OpenCode, "catalog-replay", ("MODELS", MODELS)).await?,
                script(Host::Hookyard, "catalog-replay", ("MODELS", MODELS)).await?,
                models_in_rust(MODELS).await?,
                script(Host::Hookyard, "catalog-replay", ("MODELS", MANY_MODELS)).await? / MANY_MODELS as f64,
                models_in_rust(MANY_MODELS).await? / MANY_MODELS as f64,
                script(Host::Hookyard, "tool-replay", ("TOOLS", TOOLS)).await? / TOOLS as f64,
                script(Host::Hookyard, "tool-replay", ("TOOLS", MANY_TOOLS)).await? / MANY_TOOLS as f64,
                tools_in_rust(TOOLS).await? / TOOLS as f64,
                tools_in_rust(MANY_TOOLS).await? / MANY_TOOLS as f64,
            ])
        })
        .await?;
    let against = |what, ours, times| Row::new(what, Unit::Seconds, ours, ("OpenCode", theirs), Target::Better(times));
    // A large domain outgrows the processor's caches. Quadratic time would show as 10 or 16 times.
    let linear = |what, many, few| Row::new(what, Unit::Seconds, many, few, Target::Within(3.0));
    Ok(vec![
        against("reload and list 5,000 models, script transforms", ours, 2.0),
        against("reload and list 5,000 models, Rust transforms", rust, 20.0),
        linear("replay per model of 80,000, script", ours_many, ("of 5,000", ours / MODELS as f64)),
        linear("replay per model of 80,000, Rust", rust_many, ("of 5,000", rust / MODELS as f64)),
        linear("replay per tool of 5,000, script", tools_many, ("of 500", tools)),
        linear("replay per tool of 5,000, Rust", rust_tools_many, ("of 500", rust_tools)),
    ])
}

/// The workload `catalog-replay`, step for step.
async fn models_in_rust(count: usize) -> Result<f64> {
    let cap = Arc::new(AtomicU64::new(1000));
    let policy = cap.clone();
    let setup = move |ctx| add_models(ctx, count, policy.clone());
    median_reload(Spec::new("workload", setup), count, async |ctx| {
        let cap = cap.fetch_add(1, Relaxed) + 1;
        ctx.provider().reload().await?;
        let listed = ctx.model().list().await?;
        Ok(listed.iter().filter(|model| model.provider_id == "bulk" && model.limit.context == cap).count())
    })
    .await
}

async fn add_models(ctx: Context, count: usize, cap: Arc<AtomicU64>) -> Result<()> {
    let info = Provider { activation: Activation::Enabled, package: OPENAI_COMPATIBLE.into(), ..Provider::new("bulk") };
    let models: Vec<_> = (0..count).map(|n| Arc::new(Model::new("bulk", &format!("m{n}")))).collect();
    ctx.provider()
        .transform(move |editor| {
            editor.add(info.clone(), models.iter().cloned());
            Ok(())
        })
        .await?;
    ctx.model()
        .transform(move |editor| {
            let ids: Vec<_> = editor.list().map(|model| model.id.clone()).collect();
            for id in &ids {
                editor.update("bulk", id, |model| model.limit.context = cap.load(Relaxed));
            }
            Ok(())
        })
        .await?;
    Ok(())
}

/// The workload `tool-replay`, step for step.
async fn tools_in_rust(count: usize) -> Result<f64> {
    let setup = move |ctx: Context| async move {
        let tool = |n| {
            let schema = json!({ "type": "object", "properties": { format!("field{n}"): { "type": "string" } } });
            let tool = Tool::new(&format!("t{n}"), "added", async |_: hookyard::Object, _| Ok(String::from("done")));
            Tool { input: schema.into(), ..tool }
        };
        let tools: Vec<Tool> = (0..count).map(tool).collect();
        ctx.tool()
            .transform(move |editor| {
                for tool in &tools {
                    editor.add(tool.clone());
                }
                for n in 0..count {
                    editor.update(&format!("t{n}"), |tool| tool.description = "edited".into());
                }
                Ok(())
            })
            .await?;
        Ok(())
    };
    median_reload(Spec::new("workload", setup), count, async |ctx| {
        ctx.tool().reload().await?;
        Ok(ctx.tool().list().await?.iter().filter(|tool| tool.description == "edited").count())
    })
    .await
}

/// Times `reload`, which gives the number of entries that carry the transform's edit.
async fn median_reload(plugin: Spec, count: usize, reload: impl AsyncFn(&Context) -> Result<usize>) -> Result<f64> {
    let runtime = hookyard::Runtime::builder().spec(plugin).throw_away().start().await?;
    let [seconds] = medians(RELOADS, async || {
        let began = Instant::now();
        let edited = reload(&runtime).await?;
        ensure!(edited == count, "{edited} of {count} entries carry the edit");
        Ok([began.elapsed().as_secs_f64()])
    })
    .await?;
    runtime.shutdown().await;
    Ok(seconds)
}

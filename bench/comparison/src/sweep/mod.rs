//! Every feature through every interface, at its usual size and at ten times that. It has no peer and no targets: it is
//! for finding a cost that grows faster than its job, or an interface that adds more than it should.

mod features;
mod interfaces;

use anyhow::{Context as _, Result};
use futures::future::try_join_all;
use hookyard::hook::events::ModelRef;
use hookyard::plugin::Control;
use hookyard::prelude::*;
use hookyard::session::{Admission, NewSession, Synthetic};

use crate::rig::{PASSWORD, Project, Rig, Served};
use crate::row::Unit;
use features::{Feature, Kind, SESSION};

pub const HEADINGS: [&str; 6] = ["Feature", "Usual size", "Library", "Worker", "HTTP", "Command"];

/// A row for each feature. A cell has the time at the usual size, and then at ten times that.
pub async fn run(rig: &Rig) -> Result<Vec<Vec<String>>> {
    let (usual, large) = (at_scale(rig, 1).await?, at_scale(rig, 10).await?);
    let cell = |(usual, large): (Option<f64>, Option<f64>)| {
        [usual, large].into_iter().flatten().map(|time| Unit::Seconds.show(time)).collect::<Vec<_>>().join(", ")
    };
    let row = |(feature, (usual, large)): (Feature, ([_; 4], [_; 4]))| {
        let kind = ["", "hook ", "tool ", "hookyard "][feature.kind as usize];
        let names = [format!("{kind}`{}`", feature.name), feature.usual.into()];
        names.into_iter().chain(usual.into_iter().zip(large).map(cell)).collect()
    };
    Ok(features::all(1).into_iter().zip(usual.into_iter().zip(large)).map(row).collect())
}

async fn at_scale(rig: &Rig, scale: usize) -> Result<Vec<[Option<f64>; 4]>> {
    let (project, features) = (Project::of_workload("sweep", &[("SCALE", scale)])?, features::all(scale));
    let runtime = rig.builder(&project).data(project.beside("data")).plugin("rust", rust_stages).start().await?;
    add_sessions(&runtime, scale).await?;
    let server = Served::start(hookyard_server::router(runtime.clone(), PASSWORD.into())).await?;
    let mut times = Vec::new();
    for feature in &features {
        let measured = async {
            let has_stages = matches!(feature.kind, Kind::Hook | Kind::Tool);
            runtime.control("stages", if has_stages { Control::Start } else { Control::Stop }).await?;
            let worker = interfaces::worker(&runtime, feature).await?;
            runtime.control("stages", Control::Stop).await?;
            let library = interfaces::library(&runtime, feature).await?;
            anyhow::Ok([library, worker, interfaces::http(rig, &server, feature).await?, None])
        };
        times.push(measured.await.context(feature.name)?);
    }
    runtime.shutdown().await;
    for (feature, times) in features.iter().zip(&mut times) {
        times[3] = interfaces::command(rig, &project, feature).await.context(feature.name)?;
    }
    Ok(times)
}

/// The same edits as in the workload's `stages.ts`.
#[expect(clippy::unit_arg, reason = "`Ok(act())` keeps a small stage on one line")]
async fn rust_stages(ctx: Context) -> Result<()> {
    let hooks = ctx.hooks();
    let shorten = |call: &mut ToolCall| {
        if let Some(path) = call.input["path"].as_str().and_then(|path| path.strip_prefix("./")) {
            call.input["path"] = path.into();
        }
        Ok(())
    };
    hooks.hook(ExecuteBefore, shorten).await?;
    let checked = || hookyard::Object::from_iter([("checked".into(), true.into())]);
    hooks
        .hook(ExecuteAfter, move |call| Ok(call.result.iter_mut().for_each(|it| it.metadata = Some(checked()))))
        .await?;
    hooks.hook(CreateBefore, |shell| Ok(drop(shell.env.insert("CHECKED".into(), Some("1".into()))))).await?;
    let count = |messages: usize| hookyard::hook::events::SystemPart::new(messages.to_string());
    hooks.hook(SessionContext, move |request| Ok(request.system.push(count(request.messages.len())))).await?;
    hooks
        .hook(SessionHttpRequest, |call| Ok(drop(call.request.headers.insert("x-checked".into(), "1".into()))))
        .await?;
    Ok(())
}

async fn add_sessions(runtime: &Runtime, scale: usize) -> Result<()> {
    let sessions = runtime.session();
    for _ in 0..10 * scale {
        try_join_all((0..100).map(|n| sessions.create(NewSession::titled(format!("Session {n}"))))).await?;
    }
    let model = Some(ModelRef { provider_id: "instant".into(), id: "chat".into(), variant: None });
    sessions.create(NewSession { id: Some(SESSION.into()), model, ..NewSession::titled("History") }).await?;
    for _ in 0..100 * scale {
        let admission = Admission { resume: Some(false), ..Admission::default() };
        sessions
            .synthetic(SESSION, Synthetic { text: "Some text. ".repeat(180), admission, ..Synthetic::default() })
            .await?;
    }
    sessions.prompt(SESSION, "Go on").await?;
    sessions.wait(SESSION).await?;
    Ok(())
}

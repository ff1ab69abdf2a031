//! Every feature through every interface, at its usual size and at ten times that. It has no peer and no targets: it is
//! for finding a cost that grows faster than its job, or an interface that adds more than it should.

mod features;
mod interfaces;

use anyhow::{Context as _, Result};
use futures::future::try_join_all;
use hookyard::hook::events::{ModelRef, SystemPart};
use hookyard::plugin::Control;
use hookyard::prelude::*;
use hookyard::session::{Admission, NewSession, Synthetic};

use crate::rig::{PASSWORD, Project, Rig, Served};
use crate::row::Unit;
use features::{Kind, SESSION};

pub const HEADINGS: [&str; 6] = ["Feature", "Usual size", "Library", "Worker", "HTTP", "Command"];

/// A row for each feature. A cell has the time at the usual size, and then at ten times that.
pub async fn run(rig: &Rig) -> Result<Vec<Vec<String>>> {
    let (usual, large) = (at_scale(rig, 1).await?, at_scale(rig, 10).await?);
    let mut rows = Vec::new();
    for (index, feature) in features::all(1).into_iter().enumerate() {
        let prefix = match feature.kind {
            Kind::Operation => "",
            Kind::Hook => "hook ",
            Kind::Tool => "tool ",
            Kind::Command => "hookyard ",
        };
        let mut row = vec![format!("{prefix}`{}`", feature.name), feature.usual.into()];
        for (usual, large) in usual[index].into_iter().zip(large[index]) {
            let times: Vec<_> = [usual, large].into_iter().flatten().map(|time| Unit::Seconds.show(time)).collect();
            row.push(times.join(", "));
        }
        rows.push(row);
    }
    Ok(rows)
}

/// For each feature, the seconds per call through the library, a worker, HTTP and the command.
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
async fn rust_stages(ctx: Context) -> Result<()> {
    let hooks = ctx.hooks();
    let shorten = |call: &mut ToolCall| {
        if let Some(path) = call.input["path"].as_str().and_then(|path| path.strip_prefix("./")) {
            call.input["path"] = path.into();
        }
        Ok(())
    };
    hooks.hook(ExecuteBefore, shorten).await?;
    hooks
        .hook(ExecuteAfter, |call| {
            if let Some(result) = &mut call.result {
                result.metadata = Some(hookyard::Object::from_iter([("checked".into(), true.into())]));
            }
            Ok(())
        })
        .await?;
    hooks
        .hook(CreateBefore, |shell| {
            shell.env.insert("CHECKED".into(), Some("1".into()));
            Ok(())
        })
        .await?;
    hooks
        .hook(SessionContext, |request| {
            request.system.push(SystemPart::new(request.messages.len().to_string()));
            Ok(())
        })
        .await?;
    hooks
        .hook(SessionHttpRequest, |call| {
            call.request.headers.insert("x-checked".into(), "1".into());
            Ok(())
        })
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

//! Timing one feature through each interface. Every function gives the seconds per call, or nothing where the feature
//! cannot be reached that way.

use std::process::Stdio;

use anyhow::{Result, ensure};
use hookyard::prelude::*;
use hookyard::wire::Payload;
use serde_json::{Value, json};

use super::features::{Feature, Kind};
use crate::measure::{SLICE, medians, per_call};
use crate::rig::{PASSWORD, Project, Rig, Served};

async fn time(mut call: impl AsyncFnMut() -> Result<()>) -> Result<Option<f64>> {
    let [seconds] = medians(3, async || Ok([per_call(1, &mut call).await?])).await?;
    Ok(Some(seconds))
}

pub async fn library(runtime: &Runtime, Feature { kind, name, input, .. }: &Feature) -> Result<Option<f64>> {
    let json = Payload::plain(input)?;
    match kind {
        Kind::Operation => {
            let operation = runtime.operations().find(name)?;
            time(async || Ok(operation.serve(runtime, json.clone()).await.map(drop)?)).await
        }
        Kind::Hook => {
            let event = hookyard::hook::built_in().find(name)?.parse(json)?;
            time(async || Ok(event.clone().run(runtime).await?)).await
        }
        Kind::Tool => {
            time(async || Ok(runtime.tool().call(ToolCall::new(*name, input.clone())).await.map(drop)?)).await
        }
        Kind::Command => Ok(None),
    }
}

/// An operation is called by a script. A hook or a tool call meets a script's stages, which must be running.
pub async fn worker(runtime: &Runtime, feature: &Feature) -> Result<Option<f64>> {
    if feature.kind != Kind::Operation {
        return library(runtime, feature).await;
    }
    let request = json!({ "name": feature.name, "input": feature.input, "seconds": SLICE.as_secs_f64() });
    let [seconds] = medians(3, async || Ok([runtime.rpc().call("sweep", "time", &request).await?])).await?;
    Ok(Some(seconds))
}

pub async fn http(rig: &Rig, server: &Served, Feature { kind, name, input, .. }: &Feature) -> Result<Option<f64>> {
    let (method, mut path, body) = match kind {
        Kind::Hook => ("POST", format!("/api/hook/{name}"), input.clone()),
        Kind::Tool => ("POST", format!("/api/tool/{name}"), json!({ "input": input })),
        Kind::Operation if *name == "tool.list" => ("GET", "/api/tool".into(), input.clone()),
        Kind::Operation => match hookyard::built_in_operations().get(name).copied().flatten() {
            Some(route) => (route.method, route.path.into(), input.clone()),
            None => return Ok(None),
        },
        Kind::Command => return Ok(None),
    };
    for (field, value) in input.as_object().into_iter().flatten() {
        path = path.replace(&format!("{{{field}}}"), value.as_str().unwrap_or_default());
    }
    let (url, body) = (format!("http://{}{path}", server.address), Payload::plain(&body)?.json);
    time(async || {
        let request = rig.http.request(method.parse()?, &url).basic_auth(hookyard_server::USER, Some(PASSWORD));
        let mut response = request.body(body.clone()).send().await?.error_for_status()?;
        while response.chunk().await?.is_some() {}
        Ok(())
    })
    .await
}

/// A command's time is its whole life, with the start and stop of the project's plugins.
pub async fn command(rig: &Rig, project: &Project, Feature { kind, name, input, .. }: &Feature) -> Result<Option<f64>> {
    let arguments = match kind {
        Kind::Command => {
            [*name].into_iter().chain(input.as_array().into_iter().flatten().flat_map(Value::as_str)).collect()
        }
        Kind::Hook => {
            std::fs::write(project.beside("event.json"), input.to_string())?;
            vec!["fire", name, "--event", "../event.json"]
        }
        Kind::Operation | Kind::Tool => return Ok(None),
    };
    time(async || {
        std::fs::remove_file(project.beside("export")).ok();
        let mut command = rig.command(crate::rig::Host::Hookyard, project);
        let output = command.args(&arguments).stdin(Stdio::null()).output().await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
        Ok(())
    })
    .await
}

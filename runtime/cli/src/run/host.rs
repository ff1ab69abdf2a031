//! Where a session runs: in the project's server, or else in this process. Both take the same calls.

use std::path::Path;

use anyhow::{Context, Result};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use hookyard::wire::Payload;
use hookyard::{Runtime, StartError};
use reqwest::Method;
use serde::Deserialize;
use serde_json::Value;

use crate::client::Client;

pub enum Host {
    Own(Runtime),
    Server(Client),
}

#[derive(Deserialize)]
pub struct Event {
    #[serde(rename = "type")]
    pub kind: String,
    pub data: Value,
}

impl Host {
    pub async fn of_project(dir: &Path) -> Result<Self> {
        Ok(match Client::find(dir)? {
            Some(client) => Self::Server(client),
            None => Self::Own(crate::project(dir).build().await?),
        })
    }

    pub fn is_own(&self) -> bool {
        matches!(self, Self::Own(_))
    }

    pub async fn start(&self) -> Result<()> {
        if let Self::Own(runtime) = self {
            runtime.store().open().await.map_err(StartError::Store)?;
            runtime.start().await?;
        }
        Ok(())
    }

    pub async fn close(&self) {
        if let Self::Own(runtime) = self {
            runtime.shutdown().await.iter().for_each(|what| tracing::warn!("abandoned: {what}"));
        }
    }

    /// Runs an operation, and gives the body of its HTTP answer.
    pub async fn call(&self, name: &str, input: Value) -> Result<Value> {
        let answer = match self {
            Self::Own(runtime) => runtime.operations().find(name)?.serve(runtime, Payload::plain(&input)?).await?,
            Self::Server(client) => {
                let route = hookyard::built_in_operations().get(name).copied().flatten();
                let route = route.with_context(|| format!("{name} has no route"))?;
                let segments = route.path.split('/').skip(1);
                let path = segments.map(|part| match part.strip_prefix('{') {
                    Some(name) => input[name.trim_end_matches('}')].as_str().unwrap_or_default(),
                    None => part,
                });
                let request = client.request(route.method.parse()?, &path.collect::<Vec<_>>()).json(&input);
                Client::send(request).await?.bytes().await?.into()
            }
        };
        Ok(answer.decode()?)
    }

    /// Waits until no MCP server is still connecting, so that the first step is offered their tools.
    pub async fn wait_for_mcp(&self) -> Result<()> {
        let is_pending = |server: &Value| server["status"]["status"] == "pending";
        while self.call("mcp.list", serde_json::json!({})).await?["data"]
            .as_array()
            .into_iter()
            .flatten()
            .any(is_pending)
        {
            tokio::time::sleep(std::time::Duration::from_millis(25)).await;
        }
        Ok(())
    }

    /// The events of these types from now on. Whoever listens for permission requests counts as somebody to ask.
    pub async fn events(&self, types: Vec<&'static str>) -> Result<BoxStream<'static, Result<Event>>> {
        match self {
            Self::Own(runtime) => {
                let responder = types.contains(&super::ASKED).then(|| runtime.permission().register_responder());
                let events = runtime.event().subscribe_to(types).into_stream().map(move |event| {
                    // The stream owns this, so there is somebody to ask until the stream is dropped.
                    let _responder = &responder;
                    Ok(Event { kind: event.kind.clone(), data: event.data.clone() })
                });
                Ok(events.boxed())
            }
            Self::Server(client) => {
                let mut request = client.request(Method::GET, &["api", "event"]).build_split();
                if let Ok(request) = &mut request.1 {
                    request.url_mut().query_pairs_mut().append_pair("types", &types.join(","));
                }
                let response = Client::send(reqwest::RequestBuilder::from_parts(request.0, request.1?)).await?;
                let events = sse_stream::SseStream::from_bytes_stream(response.bytes_stream());
                let events = events.map(|event| event.context("the server has stopped"));
                Ok(events
                    .try_filter_map(async |event| Ok(event.data.map(|data| serde_json::from_str(&data)).transpose()?))
                    .boxed())
            }
        }
    }
}

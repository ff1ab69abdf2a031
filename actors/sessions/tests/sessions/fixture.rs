//! A runtime whose one model follows a script.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::{FutureExt, StreamExt, stream};
use hookyard_api::Location;
use hookyard_api::domains::driver::Driver;
use hookyard_api::domains::model::Model;
use hookyard_api::domains::provider::{Activation, Provider};
use hookyard_api::hook::events::{Message, Part};
use hookyard_api::llm::{Chunk, FailureKind, Finish, ModelFailure, Request};
use hookyard_api::storage::Store;
use hookyard_kernel::Object;
use hookyard_sessions::Core;
use hookyard_sessions::plugin::Spec;
use hookyard_sessions::prelude::*;
use hookyard_sessions::session::{MessageBody, NewSession, Outcome, SessionMessage, Sessions};
use parking_lot::Mutex;
use serde_json::json;
use tempfile::TempDir;
use tokio::sync::Notify;

pub type Reply = Vec<Result<Chunk, ModelFailure>>;

pub fn says(text: &str) -> Reply {
    vec![Ok(Chunk::Text { text: text.into() }), Ok(Chunk::Finish { reason: Finish::Stop })]
}

/// Calls tools, each given by its name and arguments.
pub fn calls(calls: &[(&str, &str)]) -> Reply {
    let call = |(at, &(name, arguments)): (usize, &(&str, &str))| {
        let id = format!("call_{at}");
        let name = name.to_owned();
        [
            Chunk::ToolStart { id: id.clone(), name: name.clone() },
            Chunk::ToolEnd { id, name, arguments: arguments.into() },
        ]
    };
    calls.iter().enumerate().flat_map(call).chain([Chunk::Finish { reason: Finish::ToolCalls }]).map(Ok).collect()
}

pub fn fails(kind: FailureKind) -> Reply {
    vec![Err(kind.because("scripted failure"))]
}

pub struct Fixture {
    pub core: Core,
    pub ctx: Context,
    pub folder: Arc<TempDir>,
    pub requests: Arc<Mutex<Vec<Request>>>,
}

/// Holds each call of the tool `hold` until the test lets it go.
#[derive(Default)]
pub struct Gate {
    pub reached: Notify,
    pub open: Notify,
}

impl Fixture {
    /// After its script the model says "ok".
    pub async fn new(script: impl IntoIterator<Item = Reply>) -> Self {
        Self::in_folder(Arc::new(TempDir::new().unwrap()), script).await
    }

    pub async fn in_folder(folder: Arc<TempDir>, script: impl IntoIterator<Item = Reply>) -> Self {
        let script = Mutex::new(VecDeque::from_iter(script));
        let requests = Arc::new(Mutex::new(Vec::new()));
        let seen = requests.clone();
        let driver = Driver::new("scripted", &[], move |request| {
            seen.lock().push(request);
            stream::iter(script.lock().pop_front().unwrap_or_else(|| says("ok"))).boxed()
        });
        let plugin = move |ctx: Context| {
            let driver = driver.clone();
            async move {
                ctx.driver().register(driver).await?;
                let provider = Provider { activation: Activation::Enabled, ..Provider::new("scripted") };
                let add = move |providers: &mut hookyard_api::domains::provider::ProviderEditor| {
                    providers.add(provider.clone(), [Model::new("scripted", "chat")]);
                    Ok(())
                };
                ctx.provider().transform(add).await?;
                Ok(())
            }
        };
        let store = Store::on_disk(folder.path().join("store"), Default::default());
        let core = Core::open(Location::of(folder.path()).unwrap(), store).await.unwrap();
        core.apply(vec![Spec::new("model", plugin)]).await.unwrap();
        Self { ctx: core.context().clone(), core, folder, requests }
    }

    pub fn sessions(&self) -> Sessions<'_> {
        self.ctx.session()
    }

    pub async fn open(&self) -> String {
        self.sessions().create(NewSession::titled("test")).await.unwrap().id.clone()
    }

    pub async fn turn(&self, id: &str, text: &str) -> Outcome {
        self.sessions().prompt(id, text).await.unwrap();
        self.outcome(id).await
    }

    pub async fn outcome(&self, id: &str) -> Outcome {
        self.sessions().wait(id).await.unwrap().outcome.unwrap()
    }

    /// Adds a tool that is given the host's context and the session's id.
    pub async fn tool<F>(&self, name: &str, run: impl Fn(Context, String) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<String, ToolError>> + Send + 'static,
    {
        let ctx = self.ctx.clone();
        let tool = Tool::new(name, name, move |_: Object, call| run(ctx.clone(), call.session_id));
        self.ctx.tool().add(tool).await.unwrap();
    }

    pub async fn gate(&self) -> Arc<Gate> {
        let gate = Arc::new(Gate::default());
        let own = gate.clone();
        self.tool("hold", move |_, _| {
            own.reached.notify_one();
            let own = own.clone();
            async move { own.open.notified().map(|()| Ok("held".into())).await }
        })
        .await;
        gate
    }

    /// What the model was sent in one request, a line for each part.
    pub fn sent(&self, request: usize) -> Vec<String> {
        let line = |part: &Part| match part {
            Part::Text { text, .. } => text.clone(),
            Part::ToolCall { name, .. } => format!("{name}()"),
            Part::ToolResult { result, .. } => json!(result)["value"].to_string(),
            other => json!(other).to_string(),
        };
        let lines = |message: &Message| message.content.iter().map(line).collect::<Vec<_>>();
        self.requests.lock()[request].messages.iter().flat_map(|message| lines(message)).collect()
    }

    /// The stored context, a line for each message.
    pub async fn stored(&self, id: &str) -> Vec<String> {
        self.sessions().context(id).await.unwrap().iter().map(line).collect()
    }
}

pub fn line(message: &SessionMessage) -> String {
    match &message.body {
        MessageBody::User(input) | MessageBody::Synthetic(input) => input.text.clone(),
        MessageBody::Assistant(answer) => {
            let calls =
                answer.calls().map(|call| format!("[{} {}]", call.name, json!(call.state)["status"].as_str().unwrap()));
            answer.text() + &calls.collect::<String>()
        }
        MessageBody::Idle { outcome, error: None } => format!("{outcome:?}"),
        MessageBody::Idle { error: Some(error), .. } => format!("Failed: {}", error.message),
        other => other.kind().into(),
    }
}

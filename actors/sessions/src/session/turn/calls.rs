//! Runs the tool calls of one answer.

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use hookyard_api::domains::tool::{CallOptions, Content, ToolCall, ToolResult, Toolset};
use hookyard_api::hook::events::Failure;
use hookyard_api::hook::{at_depth, depth};
use hookyard_kernel::{Error, ErrorKind, Object};
use serde_json::json;

use super::step::Step;
use super::{Execution, Halt};
use crate::session::command::Command;
use crate::session::storage::check_metadata;
use crate::session::{AssistantPart, ToolPart, ToolState};

impl Execution {
    /// Runs the calls concurrently. They are stored first, so that after a kill the history shows each that may have
    /// run.
    pub(super) async fn run_calls(&self, step: &mut Step, offered: Arc<Toolset>) -> Result<(), Halt> {
        let running = FuturesUnordered::new();
        for (index, part) in step.answer.content.iter().enumerate() {
            let AssistantPart::Tool(ToolPart { id, name, state, .. }) = part else { continue };
            let ToolState::Running { input, .. } = &**state else { continue };
            let call = ToolCall {
                tool: name.clone(),
                session_id: self.info.id.clone(),
                agent: step.answer.agent.clone(),
                message_id: step.id.clone(),
                id: id.clone(),
                input: input.clone().into(),
                extra: Object::new(),
            };
            let tools = self.ctx.tool();
            let options = CallOptions { offered: Some(offered.clone()) };
            running.push(at_depth(depth() + 1, async move { (index, tools.call_with(call, options).await) }));
        }
        if !running.is_empty() {
            self.send(Command::Record { message: step.message().into(), durably: true }).await?;
        }
        let mut left = running.len();
        let mut running = running.ready_chunks(left.max(1));
        while let Some(ended) = self.until_interrupted(running.next()).await? {
            left -= ended.len();
            for (index, outcome) in ended {
                if let AssistantPart::Tool(call) = &mut step.answer.content[index] {
                    self.record_outcome(&step.id, call, outcome);
                }
            }
            if left > 0 {
                drop(self.send(Command::Record { message: step.message().into(), durably: false }));
            }
        }
        Ok(())
    }

    fn record_outcome(&self, message_id: &str, call: &mut ToolPart, outcome: Result<ToolResult, Error>) {
        match outcome.and_then(|result| check_metadata(&result.metadata).map(|()| result)) {
            Ok(mut result) => {
                let mut content = std::mem::take(result.parts());
                let metadata = result.metadata;
                // Some providers refuse a result with nothing in it.
                if content.is_empty() {
                    content.push(Content::Text { text: "(no output)".into() });
                }
                let data = || json!({ "id": call.id, "content": content, "metadata": metadata, "executed": false });
                self.publish_for_step(message_id, "session.tool.success", data);
                call.finish_with(ToolState::Completed { input: call.state.input().clone(), content, metadata });
            }
            Err(error) => {
                let metadata = error.data().and_then(|data| data["metadata"].as_object()).cloned();
                let metadata = if check_metadata(&metadata).is_ok() { metadata } else { None };
                let error = failure(&error);
                let data = || json!({ "id": call.id, "error": error, "metadata": metadata, "executed": false });
                self.publish_for_step(message_id, "session.tool.failed", data);
                call.fail(error, metadata);
            }
        }
    }
}

/// What the model is told. A refusal or a throw is in the plugin's own words; any other fault names the plugin.
fn failure(error: &Error) -> Failure {
    match error.kind() {
        ErrorKind::Rejected | ErrorKind::Invalid | ErrorKind::NotFound => {
            Failure::new("tool.execution", error.message())
        }
        ErrorKind::Errored => Failure::new("unknown", error.message()),
        _ => Failure::new("unknown", error.to_string()),
    }
}

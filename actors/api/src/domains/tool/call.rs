//! The one path of a tool call: `execute.before`, validation, permission, execution, `execute.after`.

use std::sync::{Arc, OnceLock};

use futures::FutureExt;
use futures::future::BoxFuture;
use hookyard_kernel::plugin::Site;
use hookyard_kernel::wire::Callback;
use hookyard_kernel::{Error, ErrorKind, Object};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::context::HostRequest;
use super::{Tool, ToolContext, ToolEditor, ToolError, ToolResult, Tools, Toolset, coerce};
use crate::domain::Editor;
use crate::domains::agent::AgentEditor;
use crate::hook::events::{ToolOutcome, placeholder};
use crate::hook::{Evaluate, ExecuteAfter, ExecuteBefore, Hook, MAX_DEPTH, Passage, at_depth, depth};
use crate::permission::{Action, Check, Source};
use crate::{Context, domain};

const BEFORE: Site = Site::Chain(ExecuteBefore::NAME);
const EVALUATE: Site = Site::Chain(Evaluate::NAME);
const AGENTS: Site = Site::Domain(AgentEditor::NAME);
const TOOLS: Site = Site::Domain(ToolEditor::NAME);

/// A call of a tool. It is also the event of `tool.execute.before`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ToolCall {
    /// The tool's effective name.
    pub tool: String,
    /// The session.
    #[serde(rename = "sessionID", default = "placeholder::session")]
    pub session_id: String,
    /// The agent, whose permission rules apply.
    #[serde(default = "placeholder::agent")]
    pub agent: String,
    /// The message that made the call.
    #[serde(rename = "messageID", default = "placeholder::message")]
    pub message_id: String,
    /// The call's id.
    #[serde(default = "placeholder::call")]
    pub id: String,
    /// The arguments, not yet validated.
    pub input: Value,
    /// Fields that pass through.
    #[serde(flatten)]
    pub extra: Object,
}

impl ToolCall {
    /// A call that belongs to no session.
    pub fn new(tool: impl Into<String>, input: Value) -> Self {
        Self {
            tool: tool.into(),
            session_id: placeholder::session(),
            agent: placeholder::agent(),
            message_id: placeholder::message(),
            id: placeholder::call(),
            input,
            extra: Object::new(),
        }
    }
}

/// How a tool call finds its tool.
#[derive(Clone, Default)]
pub struct CallOptions {
    /// The tools that a model was offered, by the names it knows them by. Without this, the current ones are used.
    pub offered: Option<Arc<Toolset>>,
}

impl Tools<'_> {
    /// Makes one whole tool call. A tool's own error and a refusal are both [`ErrorKind::Rejected`].
    ///
    /// Cancelling this cancels the tool, and `execute.after` does not run. A hook or a tool may call this.
    pub async fn call(self, call: ToolCall) -> Result<ToolResult, Error> {
        self.call_with(call, CallOptions::default()).await
    }

    /// Like [`Tools::call`], for a call that a model made.
    pub async fn call_with(self, mut call: ToolCall, options: CallOptions) -> Result<ToolResult, Error> {
        // Guards judge the input that the tool will get, so quoted numbers are unquoted before they see it.
        let toolset = match &options.offered {
            Some(offered) => offered.clone(),
            None => self.snapshot().await?,
        };
        if let Some(tool) = toolset.tools.get(&call.tool) {
            coerce(tool.input.json(), &mut call.input);
        }

        // A hook can edit the fields that identify the call, so they are restored afterwards.
        let session_id = call.session_id.clone();
        let agent = call.agent.clone();
        let message_id = call.message_id.clone();
        let id = call.id.clone();
        let passage = self.run_noting(ExecuteBefore, &mut call).await?;
        let mut call = ToolCall { session_id, agent, message_id, id, ..call };

        let tool = self.resolve(&toolset, &call.tool, options.offered.is_none(), &passage).await?;
        call.tool.clone_from(&tool.id);
        let running = Running { ctx: self.ctx.clone(), call, passage, failed_check: OnceLock::new() };
        let (call, outcome) = running.execute(&tool).await;
        // Only a tool's own error or a refusal goes through `execute.after`. Any other failure, such as a crashed
        // process or a late guard, is returned at once, so that no hook can turn it into a result.
        let failure = match &outcome {
            Err(error) if matches!(error.kind(), ErrorKind::Rejected | ErrorKind::Invalid | ErrorKind::Errored) => {
                Some(error.clone())
            }
            Err(error) => return Err(error.clone()),
            Ok(_) => None,
        };
        let mut event = ToolOutcome::new(call, outcome.map_err(|error| ToolError::of(&error)));
        self.run(ExecuteAfter, &mut event).await?;
        match (event.into_result(), failure) {
            (Ok(result), _) => Ok(result),
            (Err(edited), None) => Err(edited.into()),
            (Err(edited), Some(original)) => Err(with_origin_of(&original, edited.into())),
        }
    }

    /// Finds the tool to run. It comes from `toolset` unless that is older than the plugins that are in force now.
    async fn resolve(
        self,
        toolset: &Toolset,
        name: &str,
        is_current: bool,
        passage: &Passage,
    ) -> Result<Arc<Tool>, Error> {
        let ctx = self.ctx;
        let has_stopped = |tool: &Tool| tool.execute.function().has_stopped();
        let found = domain::find(&toolset.tools, name);
        let id = match &found {
            Ok(tool) if !has_stopped(tool) && self.snapshot().await?.revision == toolset.revision => return found,
            Ok(tool) => &tool.id,
            Err(_) if is_current => name,
            Err(_) => return found,
        };
        // The tool may be missing only because its plugin is restarting, so wait for that before giving up.
        let plugin = found.as_ref().ok().and_then(|tool| tool.execute.function().plugin());
        ctx.plugin().until_restarted(plugin).await;
        let replayed = self.domain().settle().await;
        let tool = domain::find(&self.snapshot().await?.tools, id)?;
        if has_stopped(&tool) {
            replayed?;
        }
        self.check_same_set(passage, &[BEFORE, TOOLS])?;
        Ok(tool)
    }
}

/// An error with the message and data that `execute.after` left, and the kind and plugin of the original one.
fn with_origin_of(original: &Error, edited: Error) -> Error {
    let mut error = original.kind().because(edited.message());
    if let Some(data) = edited.data() {
        error = error.with_data(data.clone());
    }
    if let Some(plugin) = original.plugin() {
        error = error.by(plugin);
    }
    error
}

/// A call that has passed `execute.before`.
struct Running {
    ctx: Context,
    call: ToolCall,
    passage: Passage,
    /// Why a permission check that the tool asked for came to no decision, such as a hook that was late.
    failed_check: OnceLock<Error>,
}

impl Running {
    async fn execute(self, tool: &Tool) -> (ToolCall, Result<ToolResult, Error>) {
        let running = Arc::new(self);
        let outcome = async {
            let ToolCall { session_id, agent, message_id, id, input, .. } = running.call.clone();
            let invalid = |problem| ErrorKind::Invalid.because(format!("invalid input for {}: {problem}", tool.id));
            tool.input.validate(&input).map_err(invalid)?;
            if !tool.options.checks_permission {
                running.permit(Action::new(tool.action(), ["*"])).await?;
            }
            running.until_chains_are_in_force().await?;
            let ended = CancellationToken::new();
            let serving = Arc::downgrade(&running);
            let depth = depth();
            let _ends_with_the_call = ended.clone().drop_guard();
            let host = Callback::new(move |request| {
                let running =
                    serving.upgrade().ok_or_else(|| ErrorKind::Unavailable.because("the tool call has ended"));
                at_depth(depth + 1, async move { Ok(running?.serve(request).await?) })
            });
            let context = ToolContext { session_id, agent, message_id, id, host, ended };
            let mut result = tool.execute.call((input, context)).await?;
            if let (Some(schema), Some(output)) = (&tool.output, &result.output) {
                let invalid =
                    |problem| ErrorKind::Errored.because(format!("invalid output from {}: {problem}", tool.id));
                schema.validate(output).map_err(invalid)?;
            }
            result.parts();
            Ok(result)
        };
        // If a permission check failed, the tool returns that as an error of its own. The original is reported instead,
        // because it names the plugin that caused it.
        let outcome = outcome.await.map_err(|error| running.failed_check.get().cloned().unwrap_or(error));
        let call = match Arc::try_unwrap(running) {
            Ok(running) => running.call,
            Err(shared) => shared.call.clone(),
        };
        (call, outcome)
    }

    fn serve(&self, request: HostRequest) -> BoxFuture<'_, Result<Option<ToolResult>, Error>> {
        let ToolCall { session_id, message_id, id, .. } = &self.call;
        async move {
            match request {
                HostRequest::Progress(update) => self.ctx.event().publish("session.tool.progress", || {
                    json!({ "sessionID": session_id, "assistantMessageID": message_id, "id": id, "metadata": update })
                }),
                HostRequest::Permit(action) => {
                    if let Err(error) = self.permit(action).await {
                        if error.kind() != ErrorKind::Rejected {
                            self.failed_check.get_or_init(|| error.clone());
                        }
                        return Err(error);
                    }
                }
                HostRequest::Call(..) if depth() > MAX_DEPTH => {
                    return Err(ErrorKind::Errored.because(format!("tools are calling each other {MAX_DEPTH} deep")));
                }
                HostRequest::Call(tool, input) => {
                    let call = ToolCall { tool, input, ..self.call.clone() };
                    return self.ctx.tool().call(call).await.map(Some);
                }
            }
            Ok(None)
        }
        .boxed()
    }

    async fn permit(&self, action: Action) -> Result<(), Error> {
        let ToolCall { session_id, agent, message_id, id, .. } = &self.call;
        let source = Some(Source::Tool { message_id: message_id.clone(), id: id.clone() });
        let check = Check { session_id: session_id.clone(), agent: Some(agent.clone()), source, action };
        self.ctx.agent().check_complete()?;
        let evaluation = self.ctx.permission().evaluate(&check).await?;
        self.ctx.hooks().check_same_guards(&self.passage, Evaluate)?;
        self.ctx.hooks().check_same_set(&self.passage, &[BEFORE, EVALUATE, AGENTS])?;
        self.ctx.permission().enforce(check, evaluation).await?;
        // A person may have taken a long time to answer, and a required plugin may have stopped meanwhile.
        self.until_chains_are_in_force().await
    }

    /// A tool must not do what a required plugin could not judge or record afterwards.
    async fn until_chains_are_in_force(&self) -> Result<(), Error> {
        self.ctx.hooks().until_in_force(Evaluate).await?;
        self.ctx.hooks().until_in_force(ExecuteAfter).await
    }
}

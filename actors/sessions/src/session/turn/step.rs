//! One step: a request to the model, made again as the retry policy allows, and the tool calls in its answer.

use std::sync::Arc;

use hookyard_api::domains::tool::Toolset;
use hookyard_api::hook::SessionContext;
use hookyard_api::hook::events::{Failure, RequestKind};
use hookyard_api::llm::{FailureKind, Finish, ModelFailure};
use hookyard_kernel::{Error, id};
use serde_json::{Value, json};

use super::answer::Reader;
use super::retry::Retries;
use super::{Execution, Halt, RequestTarget};
use crate::session::{Assistant, CompactionReason, MessageBody, SessionMessage, Span};

/// The message that a step is making.
pub(super) struct Step {
    pub id: String,
    pub time: Span,
    pub answer: Assistant,
}

impl Step {
    pub fn message(&self) -> SessionMessage {
        SessionMessage { id: self.id.clone(), time: self.time, body: MessageBody::Assistant(self.answer.clone()) }
    }
}

impl Execution {
    /// Runs one step, and says whether there are tool results to send to the model in another.
    ///
    /// However the step ends, each call that it stores has a result.
    pub(super) async fn step(&mut self) -> Result<bool, Halt> {
        let target = self.until_interrupted(RequestTarget::of(&self.ctx, &self.info)).await??;
        self.steps += 1;
        let is_last = target.agent.steps.is_some_and(|most| self.steps >= most.get());
        let mut step = Step { id: id::ascending("msg"), time: Span::begin(), answer: target.blank_answer() };
        let outcome = async {
            let offered = self.ask(&target, &mut step, is_last).await?;
            self.finish_texts(&mut step).await?;
            self.run_calls(&mut step, offered).await
        };
        let outcome = outcome.await;
        let Step { id, mut time, mut answer } = step;
        let Assistant { finish, spent, .. } = answer;
        match &outcome {
            Ok(()) => {
                let data = || json!({ "finish": finish, "cost": spent.cost, "tokens": spent.tokens });
                self.publish_for_step(&id, "session.step.ended", data);
            }
            Err(halt) => {
                let error = halt.failure();
                for call in answer.calls().filter(|call| call.time.completed.is_none()) {
                    let data = || json!({ "id": call.id, "error": error, "executed": false });
                    self.publish_for_step(&id, "session.tool.failed", data);
                }
                answer.abandon(&error);
                self.publish_for_step(&id, "session.step.failed", || json!({ "error": error }));
            }
        }
        let has_results = answer.calls().next().is_some();
        time.end();
        self.append(SessionMessage { id, time, body: MessageBody::Assistant(answer) });
        outcome.map(|()| has_results && !is_last)
    }

    /// Gets a whole answer, and gives the tools that the model was offered for it.
    async fn ask(&mut self, target: &RequestTarget, step: &mut Step, is_last: bool) -> Result<Arc<Toolset>, Halt> {
        let mut retries = Retries::default();
        let mut has_compacted = false;
        let mut is_full = target.is_nearly_full(self.history(target).await?.tokens);
        loop {
            if is_full {
                self.compact(CompactionReason::Auto, None).await?;
                has_compacted = true;
                step.id = id::ascending("msg");
            }
            let interrupt = self.interrupt.clone();
            let attempt = interrupt.run_until_cancelled(self.attempt(target, step, is_last));
            let failure = match attempt.await.ok_or(Halt::Interrupted)?? {
                Ok(_) if step.answer.finish == Some(Finish::ContentFilter) => {
                    return Err(Halt::Failed(Failure::new(
                        "provider.content-filter",
                        "the provider withheld the answer",
                    )));
                }
                Ok(offered) => return Ok(offered),
                Err(failure) => failure,
            };
            is_full = failure.kind == FailureKind::ContextOverflow && !has_compacted;
            if !is_full {
                self.wait_to_retry(&mut retries, target.call(RequestKind::Primary), &step.id, failure).await?;
            }
            step.answer = target.blank_answer();
        }
    }

    /// Builds the request afresh and makes it. The outer error is not the provider's, so no retry can mend it.
    async fn attempt(
        &mut self,
        target: &RequestTarget,
        step: &mut Step,
        is_last: bool,
    ) -> Result<Result<Arc<Toolset>, ModelFailure>, Error> {
        let messages = self.history(target).await?.messages.clone();
        let mut request = target.request(RequestKind::Primary, target.system(&self.ctx), messages);
        let tools = if is_last || !target.calls_tools() { Arc::default() } else { self.ctx.tool().snapshot().await? };
        request.tools = self.offered_tools.offer(&tools, &target.agent, &self.info);
        self.ctx.hooks().run(SessionContext, &mut request).await?;
        let offered = self.offered_tools.resolve(&mut request.tools);

        let publish = |event: &str, data: &dyn Fn() -> Value| self.publish_for_step(&step.id, event, data);
        publish(
            "session.step.started",
            &|| json!({ "agent": target.agent.id, "model": target.model, "started": id::now() }),
        );
        let read = Reader::new(&mut step.answer, &publish).read(&self.ctx, target, request).await;
        if let Err(failure) = read {
            return Ok(Err(failure));
        }
        publish("session.step.streamed", &|| json!({}));
        Ok(Ok(offered))
    }
}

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
use super::{Cast, Execution, Halt};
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
    /// Says whether the model has tool results to hear of. However the step ends, each call that it stores has a result.
    pub(super) async fn step(&mut self) -> Result<bool, Halt> {
        let cast = self.until_interrupted(Cast::of(&self.ctx, &self.info)).await??;
        self.steps += 1;
        let is_last = cast.agent.steps.is_some_and(|most| self.steps >= most.get());
        let mut step = Step { id: id::ascending("msg"), time: Span::begin(), answer: cast.blank_answer() };
        let outcome = async {
            let offered = self.ask(&cast, &mut step, is_last).await?;
            self.finish_texts(&mut step).await?;
            self.run_calls(&mut step, offered).await
        };
        let outcome = outcome.await;
        let Step { id, mut time, mut answer } = step;
        let Assistant { finish, spent, .. } = answer;
        match &outcome {
            Ok(()) => {
                let data = || json!({ "finish": finish, "cost": spent.cost, "tokens": spent.tokens });
                self.announce_step(&id, "session.step.ended", data);
            }
            Err(halt) => {
                let error = halt.failure();
                for call in answer.calls().filter(|call| call.time.completed.is_none()) {
                    let data = || json!({ "id": call.id, "error": error, "executed": false });
                    self.announce_step(&id, "session.tool.failed", data);
                }
                answer.abandon(&error);
                self.announce_step(&id, "session.step.failed", || json!({ "error": error }));
            }
        }
        let has_results = answer.calls().next().is_some();
        time.end();
        self.append(SessionMessage { id, time, body: MessageBody::Assistant(answer) });
        outcome.map(|()| has_results && !is_last)
    }

    /// Gets a whole answer, and gives the tools that the model was offered for it.
    async fn ask(&mut self, cast: &Cast, step: &mut Step, is_last: bool) -> Result<Arc<Toolset>, Halt> {
        let (mut retries, mut has_compacted) = (Retries::default(), false);
        let mut is_full = cast.is_nearly_full(self.history(cast).await?.tokens);
        loop {
            if is_full {
                self.compact(CompactionReason::Auto, None).await?;
                (has_compacted, step.id) = (true, id::ascending("msg"));
            }
            let interrupt = self.interrupt.clone();
            let attempt = interrupt.run_until_cancelled(self.attempt(cast, step, is_last));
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
                self.wait_to_retry(&mut retries, cast.call(RequestKind::Primary), &step.id, failure).await?;
            }
            step.answer = cast.blank_answer();
        }
    }

    /// Builds the request afresh and makes it. The outer error is not the provider's, so no retry can mend it.
    async fn attempt(
        &mut self,
        cast: &Cast,
        step: &mut Step,
        is_last: bool,
    ) -> Result<Result<Arc<Toolset>, ModelFailure>, Error> {
        let messages = self.history(cast).await?.messages.clone();
        let mut request = cast.request(RequestKind::Primary, cast.system(&self.ctx), messages);
        let tools = if is_last || !cast.calls_tools() { Arc::default() } else { self.ctx.tool().snapshot().await? };
        request.tools = self.menu.offer(&tools, &cast.agent, &self.info);
        self.ctx.hooks().run(SessionContext, &mut request).await?;
        let offered = self.menu.settle(&mut request.tools);

        let announce = |event: &str, data: &dyn Fn() -> Value| self.announce_step(&step.id, event, data);
        announce(
            "session.step.started",
            &|| json!({ "agent": cast.agent.id, "model": cast.model, "started": id::now() }),
        );
        let read = Reader::new(&mut step.answer, &announce).read(&self.ctx, cast, request).await;
        Ok(read.map(|()| offered).inspect(|_| announce("session.step.streamed", &|| json!({}))))
    }
}

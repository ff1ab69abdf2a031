//! Replaces a session's context with a summary of it.

use hookyard_api::hook::SessionCompaction;
use hookyard_api::hook::events::{Conversation, Failure, Message, RequestKind, Role, Summary};
use hookyard_api::llm::FailureKind;
use hookyard_kernel::id;
use hookyard_kernel::wire::SharedList;
use serde_json::json;

use super::answer::ask_once;
use super::retry::Retries;
use super::{Execution, Halt, RequestTarget, transcript};
use crate::session::storage::check_nesting;
use crate::session::{Compaction, CompactionReason, Generated, MessageBody, SessionMessage, Span, Spent};

const SUMMARY_PROMPT: &str = "Summarise the conversation so far for somebody who must carry on without seeing it. Give what \
    the user wants and has ruled out, what has been done and found, the names and paths that matter, and what is left \
    to do. Reply with the summary alone.";

/// How much of the latest exchange is quoted after the summary.
const MAX_RECENT: usize = 4 << 10;

/// A history that does not fit even when cut to this many bytes cannot be summarised.
const MIN_TRANSCRIPT: usize = 1 << 10;

impl Execution {
    /// `input` is the id of the inbox item that asked for it. If it fails, the context stays as it was.
    pub(super) async fn compact(&mut self, reason: CompactionReason, input: Option<&str>) -> Result<(), Halt> {
        let id = match input {
            Some(id) => id.to_owned(),
            None => id::ascending("msg"),
        };
        let mut time = Span::begin();
        self.publish("session.compaction.started", || json!({ "reason": reason, "inputID": input }));
        let (compaction, outcome) = match self.summarise(reason, &id).await {
            Ok(completed) => (completed, Ok(())),
            Err(halt) => (Compaction::Failed { reason, error: halt.failure() }, Err(halt)),
        };
        match &compaction {
            Compaction::Completed { summary, spent: Spent { cost, tokens }, .. } => {
                let data = || json!({ "reason": reason, "text": summary, "cost": cost, "tokens": tokens });
                self.publish("session.compaction.ended", data);
            }
            Compaction::Failed { error, .. } => {
                self.publish(
                    "session.compaction.failed",
                    || json!({ "reason": reason, "error": error, "inputID": input }),
                );
            }
        }
        time.end();
        self.append(SessionMessage { id, time, body: MessageBody::Compaction(compaction) });
        outcome
    }

    async fn summarise(&mut self, reason: CompactionReason, id: &str) -> Result<Compaction, Halt> {
        let target = self.until_interrupted(RequestTarget::of(&self.ctx, &self.info)).await??;
        let messages = self.history(&target).await?.messages.clone();
        let Some(latest) = messages.iter().rposition(|message| message.role == Role::User) else {
            return Err(Halt::Failed(Failure::new("compaction.unavailable", "there is nothing to compact")));
        };
        // The latest exchange is quoted after the summary, so that a turn that is under way can continue from it.
        let is_quoted = latest > 0 || reason == CompactionReason::Auto;
        let recent =
            if is_quoted { Some(transcript::shorten(&transcript::of(&messages[latest..]), MAX_RECENT)) } else { None };
        let mut request = target.request(RequestKind::Compaction, target.system(&self.ctx), messages);
        self.until_interrupted(self.ctx.hooks().run(SessionCompaction, &mut request)).await??;
        let (Generated { text, spent }, metadata) = match request.result.take() {
            Some(Summary { summary, mut extra }) => {
                check_nesting(extra.get("metadata")).map_err(|error| error.within("result.metadata"))?;
                self.until_interrupted(target.skip(&self.ctx, RequestKind::Compaction)).await??;
                (Generated { text: summary, spent: Spent::default() }, extra.remove("metadata"))
            }
            None => (self.ask_for_summary(&target, id, request).await?, None),
        };
        if text.trim().is_empty() {
            return Err(Halt::Failed(Failure::new("compaction.failed", "the summary is empty")));
        }
        Ok(Compaction::Completed { reason, summary: text, recent, metadata, spent })
    }

    /// Asks the model for a summary. If the history does not fit, it is sent as a transcript that is halved until it
    /// does.
    async fn ask_for_summary(
        &self,
        target: &RequestTarget,
        id: &str,
        mut request: Conversation<Summary>,
    ) -> Result<Generated, Halt> {
        let whole = request.messages.clone();
        let mut retries = Retries::default();
        let mut bytes = usize::MAX;
        request.messages.push(Message::text(Role::User, SUMMARY_PROMPT).into());
        loop {
            match self.until_interrupted(ask_once(&self.ctx, target, request.clone())).await? {
                Ok(generated) => return Ok(generated),
                Err(failure) if failure.kind == FailureKind::ContextOverflow && bytes > MIN_TRANSCRIPT => {
                    let transcript = transcript::of(&whole);
                    bytes = bytes.min(transcript.len()) / 2;
                    let text = format!("{}\n\n{SUMMARY_PROMPT}", transcript::shorten(&transcript, bytes));
                    request.messages = SharedList::from_iter([Message::text(Role::User, text)]);
                }
                Err(failure) => {
                    self.wait_to_retry(&mut retries, target.call(RequestKind::Compaction), id, failure).await?
                }
            }
        }
    }
}

//! Names a session after its first prompt, beside the turn that answers it.

use std::sync::Arc;

use hookyard_api::hook::events::{Conversation, Message, RequestKind, Role, SystemPart};
use hookyard_api::hook::{SessionTitle, at_depth, depth};
use hookyard_kernel::Error;
use hookyard_kernel::wire::SharedList;

use super::answer::ask_once;
use super::{RequestTarget, transcript};
use crate::Context;
use crate::session::SessionInfo;
use crate::session::command::Command;

const MAX_TITLE: usize = 100;

/// How much of the prompt the model is shown.
const MAX_PROMPT: usize = 8 << 10;

const INSTRUCTIONS: &str = "The user's message opens a conversation. Do not answer it. Reply with a title for the \
    conversation: one line of a few words, in the user's language, without quotation marks.";

/// Asks for a title in the background. A failure is only logged, and the next execution tries again.
pub(super) fn spawn(ctx: &Context, session: Arc<SessionInfo>, prompt: &str) {
    let own = ctx.clone();
    let prompt = transcript::shorten(prompt, MAX_PROMPT);
    ctx.tokio().spawn(at_depth(depth(), async move {
        if let Some(Err(error)) = own.closing_token().run_until_cancelled(name(&own, &session, prompt)).await {
            tracing::debug!(session = session.id, "cannot name the session: {error}");
        }
    }));
}

async fn name(ctx: &Context, session: &SessionInfo, prompt: String) -> Result<(), Error> {
    let target = RequestTarget::of(ctx, session).await?;
    let messages = SharedList::from_iter([Message::text(Role::User, prompt)]);
    let mut request = target.request(RequestKind::Title, vec![SystemPart::new(INSTRUCTIONS)], messages);
    ctx.hooks().run(SessionTitle, &mut request).await?;
    let text = match request {
        Conversation { result: Some(title), .. } => {
            target.skip(ctx, RequestKind::Title).await?;
            title
        }
        request => {
            let generated = ask_once(ctx, &target, request).await?;
            ctx.session().send(&session.id, Command::AddUsage(generated.spent)).await?;
            generated.text
        }
    };
    let Some(line) = text.lines().map(str::trim).find(|line| !line.is_empty()) else { return Ok(()) };
    ctx.session().send(&session.id, Command::SetTitleIfMissing(line.chars().take(MAX_TITLE).collect())).await.map(drop)
}

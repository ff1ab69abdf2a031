//! Lets hooks edit what a model has said, before it is stored.

use hookyard_api::hook::SessionText;
use hookyard_api::hook::events::AnswerText;
use hookyard_kernel::Object;

use super::step::Step;
use super::{Execution, Halt};
use crate::session::AssistantPart;

impl Execution {
    pub(super) async fn finish_texts(&self, step: &mut Step) -> Result<(), Halt> {
        if self.ctx.hooks().is_idle(SessionText) {
            return Ok(());
        }
        let texts = step.answer.content.iter_mut().filter_map(|part| match part {
            AssistantPart::Text { text } => Some(text),
            _ => None,
        });
        for (ordinal, text) in texts.enumerate() {
            let mut event = AnswerText {
                session_id: self.info.id.clone(),
                message_id: step.id.clone(),
                ordinal,
                text: text.clone(),
                extra: Object::new(),
            };
            self.until_interrupted(self.ctx.hooks().run(SessionText, &mut event)).await??;
            *text = event.text;
        }
        Ok(())
    }
}

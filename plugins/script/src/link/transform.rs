//! Running a script's transform against an editor of the host.

use std::sync::Arc;

use bytes::BytesMut;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use hookyard_api::domain::{Drafts, RemoteTransform};
use hookyard_kernel::wire::{Function, Payload};
use hookyard_kernel::{Error, ErrorKind};
use tokio::io::AsyncWriteExt;

use super::{Link, handles};
use crate::frame::{self, Frame, Verb};

pub(super) struct ScriptTransform {
    pub link: Arc<Link>,
    pub handle: u64,
    /// The worker keeps the transform for as long as this is held.
    pub _function: Function,
}

impl RemoteTransform for ScriptTransform {
    fn run<'a>(&'a self, editor: &'a mut dyn Drafts) -> BoxFuture<'a, Result<(), Error>> {
        async move {
            let (link, target) = (&self.link, format!("transform {}", self.handle));
            let mut socket = link.blocking.lock().await;
            // A worker that is left in the middle of a transform would wait on its socket for ever.
            let unfinished = scopeguard::guard((), |()| link.request_kill("a transform did not finish".into()));
            let mut finished = std::pin::pin!(link.call(&target, Payload::default()));
            let last_batch = loop {
                tokio::select! {
                    last_batch = &mut finished => break last_batch,
                    Some(Ok(batch)) = socket.next() => {
                        // If this fails the worker has gone, which ends the call above.
                        socket.get_mut().write_all(&self.answer(batch, editor)?).await.ok();
                    }
                }
            };
            scopeguard::ScopeGuard::into_inner(unfinished);
            editor.apply(&last_batch?).map(drop)
        }
        .boxed()
    }
}

impl ScriptTransform {
    /// Applies a batch of reads and writes, and gives the frame that answers it.
    fn answer(&self, batch: Frame, editor: &mut dyn Drafts) -> Result<BytesMut, Error> {
        let attachments = self.link.receive(&batch.attachments).map_err(|error| ErrorKind::Invalid.because(error))?;
        let wants_no_answer = batch.id == 0;
        let (verb, answer) =
            match editor.apply(&Payload { json: batch.body, attachments: handles::resolve(attachments, &[])? }) {
                // The worker sends long runs of writes early, and goes on without waiting.
                outcome if wants_no_answer => return outcome.map(|_| BytesMut::new()),
                Ok(rows) => (Verb::Ok, rows),
                Err(error) => (Verb::Fail, Payload::plain(&error)?),
            };
        let mut out = BytesMut::new();
        let attachments = self.link.state.lock().handles.write_attachments(&answer.attachments, &mut out);
        frame::write(&mut out, verb, batch.id, b"", &attachments, &answer.json);
        Ok(out)
    }
}

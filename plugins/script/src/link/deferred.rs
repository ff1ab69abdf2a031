//! Holding back a worker's calls while it does not read the replies to earlier ones.
//!
//! The host goes on reading from the worker meanwhile, so the worker's answers get through and neither side can wait
//! for the other for ever.

use std::collections::VecDeque;
use std::sync::Arc;

use hookyard_kernel::ErrorKind;

use super::Link;
use super::handles::Incoming;
use crate::frame::{Frame, Verb};

/// While more than this many bytes of replies wait to be written, no call is begun.
pub(super) const MAX_UNSENT_REPLIES: usize = 4 << 20;

/// How many reads of storage may be under way. Their replies can be large, and count only once they have come.
const MAX_STORAGE_READS: usize = 16;

/// While more than this many bytes of calls are held back, further ones are refused.
const MAX_DEFERRED: usize = 64 << 20;

/// What a frame in the queue costs besides its text.
const BYTES_PER_FRAME: usize = 256;

/// The calls that are held back, in order with the `cancel` and `release` frames that may refer to them.
#[derive(Default)]
pub(super) struct Deferred {
    frames: VecDeque<(Frame, Vec<Incoming>)>,
    bytes: usize,
}

impl Deferred {
    /// Acts on a frame that is no answer: now if there is room, and otherwise in its turn.
    pub fn take(&mut self, link: &Arc<Link>, frame: Frame, attachments: Vec<Incoming>) {
        if self.frames.is_empty() && link.has_room_for(&frame) {
            link.act_on(frame, attachments);
        } else if frame.verb == Verb::Call && self.bytes > MAX_DEFERRED {
            let message = format!("over {} MiB of its calls to the host are waiting", MAX_DEFERRED >> 20);
            link.reply(frame.id, Err(ErrorKind::Overloaded.because(message)));
        } else {
            self.bytes += size(&frame);
            self.frames.push_back((frame, attachments));
            self.resume(link);
        }
    }

    /// Acts on as many frames as there is room for.
    pub fn resume(&mut self, link: &Arc<Link>) {
        while self.frames.front().is_some_and(|(frame, _)| link.has_room_for(frame)) {
            if let Some((frame, attachments)) = self.frames.pop_front() {
                self.bytes -= size(&frame);
                link.act_on(frame, attachments);
            }
        }
    }
}

fn size(frame: &Frame) -> usize {
    BYTES_PER_FRAME + frame.target.len() + frame.attachments.len() + frame.body.len()
}

/// Such a read never waits for a plugin, so other calls can safely wait for it.
pub(super) fn reads_storage(call: &Frame) -> bool {
    call.target.starts_with(b"storage.get ") || call.target.starts_with(b"storage.scan ")
}

impl Link {
    /// If there is no room, the reader is woken when there may be.
    fn has_room_for(&self, frame: &Frame) -> bool {
        if frame.verb != Verb::Call {
            return true;
        }
        let mut state = self.state.lock();
        let is_full = state.unsent_replies > MAX_UNSENT_REPLIES
            || (reads_storage(frame) && state.storage_reads >= MAX_STORAGE_READS);
        state.reader_needs_room = is_full;
        !is_full
    }

    fn act_on(self: &Arc<Self>, frame: Frame, attachments: Vec<Incoming>) {
        match frame.verb {
            Verb::Call => self.serve(frame, attachments),
            Verb::Cancel => drop(self.take(|state| state.serving.remove(&frame.id))),
            Verb::Release => drop(self.take(|state| state.handles.release(frame.id))),
            Verb::Ok | Verb::Fail | Verb::Forget => {}
        }
    }

    /// Counts a read of storage as under way, until the guard is dropped.
    pub(super) fn count_storage_read(self: &Arc<Self>) -> impl Drop + Send + use<> {
        self.state.lock().storage_reads += 1;
        scopeguard::guard(self.clone(), |link| {
            let mut state = link.state.lock();
            state.storage_reads = state.storage_reads.saturating_sub(1);
            if state.reader_needs_room {
                link.wake_reader.notify_one();
            }
        })
    }
}

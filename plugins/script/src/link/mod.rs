//! The connection to one worker: calls in both directions, and the plugins seated there.

mod handles;
mod hooks;
mod inlet;
mod lists;
mod serve;
mod transform;
mod unknown_hook;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use bytes::{Buf, BytesMut};
use hookyard_actors::unix::{Socket, SocketReader, SocketWriter};
use hookyard_actors::wire::{Attachment, Payload};
use hookyard_actors::{Context, Error, ErrorKind};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio_util::codec::FramedRead;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use crate::frame::{self, Frame, FrameDecoder, MAX_FRAME, Verb};
use handles::Handles;
use inlet::Inlet;

/// How many calls may wait for one worker's answers. More are refused as overloaded.
const MAX_PENDING: usize = 4096;

/// So many frames are written without waiting for more, so that the worker works on them while callers go on.
const BATCH: usize = 16;

pub(crate) struct Link {
    this: Weak<Self>,
    socket: SocketWriter,
    /// Transforms take turns on this one.
    blocking: tokio::sync::Mutex<FramedRead<Socket, FrameDecoder>>,
    state: Mutex<State>,
    unsent: Notify,
    /// Tells the reader that a frame from the worker is likely to follow.
    sent_alone: Notify,
    /// Counts the frames that have come in, as a sign of life.
    heard: AtomicU64,
    /// The context of each plugin that is set up here, by its number in the worker.
    pub seats: Mutex<HashMap<u32, Context>>,
    /// The plugin of each hook handler, by handle.
    handler_seats: Mutex<HashMap<u64, u32>>,
    /// The plugin that was running when the worker died, if that is known.
    culprit: OnceLock<u32>,
    /// Set to have the worker killed, with the reason.
    verdict: OnceLock<String>,
    condemned: CancellationToken,
    cause: OnceLock<String>,
    ended: CancellationToken,
}

#[derive(Default)]
struct State {
    out: BytesMut,
    /// How many frames have joined `out` since the last write.
    gathered: usize,
    /// The worker is gone, though why may not be known yet.
    is_broken: bool,
    last_id: u64,
    pending: foldhash::HashMap<u64, oneshot::Sender<Answer>>,
    serving: HashMap<u64, DropGuard>,
    handles: Handles,
}

/// An answer, with the functions it names already counted, so that dropping it releases them.
pub(crate) struct Answer {
    frame: Frame,
    attachments: Vec<handles::Incoming>,
}

/// A call that was sent. Dropping it before its answer cancels it.
pub(crate) struct Pending<'a> {
    link: &'a Link,
    id: u64,
    answer: oneshot::Receiver<Answer>,
    /// An answer names unchanged items of these by number.
    lent: &'a [Attachment],
}

pub(crate) enum Unsent {
    Broken,
    Overloaded(Error),
}

impl Link {
    /// Also gives the work of reading and writing, which ends with the reason why the connection did.
    pub fn new(
        (incoming, socket): (SocketReader, SocketWriter),
        blocking: Socket,
    ) -> (Arc<Self>, impl Future<Output = std::io::Result<()>>) {
        let link = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            socket,
            blocking: FramedRead::new(blocking, FrameDecoder::default()).into(),
            state: Mutex::default(),
            unsent: Notify::new(),
            sent_alone: Notify::new(),
            heard: AtomicU64::new(0),
            seats: Mutex::default(),
            handler_seats: Mutex::default(),
            culprit: OnceLock::new(),
            verdict: OnceLock::new(),
            condemned: CancellationToken::new(),
            cause: OnceLock::new(),
            ended: CancellationToken::new(),
        });
        let traffic = link.clone();
        (link, async move {
            let _writer = AbortOnDropHandle::new(tokio::spawn(traffic.clone().write_unsent()));
            let outcome = traffic.read(incoming).await;
            traffic.state.lock().is_broken = true;
            outcome
        })
    }

    /// Calls the worker and waits for the answer, however long it takes.
    pub async fn call(&self, target: &str, input: Payload) -> Result<Payload, Error> {
        let mut pending = match self.send_call(target.as_bytes(), &input) {
            Ok(pending) => pending,
            Err(Unsent::Overloaded(error)) => return Err(error),
            Err(Unsent::Broken) => return Err(self.ended().await),
        };
        let answer = pending.answer().await?;
        pending.read(answer)
    }

    fn send_call<'a>(&'a self, target: &[u8], input: &'a Payload) -> Result<Pending<'a>, Unsent> {
        let (answered, answer) = oneshot::channel();
        let mut state = self.state.lock();
        // The host's own calls are few, and a probe must get through just when there are many others.
        let is_traffic = target.starts_with(b"hook") || target.starts_with(b"fn");
        if is_traffic && (state.pending.len() >= MAX_PENDING || state.out.len() > MAX_FRAME) {
            let waiting = state.pending.len();
            return Err(Unsent::Overloaded(
                ErrorKind::Overloaded.because(format!("{waiting} calls are waiting for its worker")),
            ));
        }
        state.last_id += 1;
        let id = state.last_id;
        self.push(&mut state, Verb::Call, id, target, input);
        if state.is_broken {
            return Err(Unsent::Broken);
        }
        state.pending.insert(id, answered);
        Ok(Pending { link: self, id, answer, lent: &input.attachments })
    }

    fn send(&self, verb: Verb, id: u64, payload: &Payload) {
        self.push(&mut self.state.lock(), verb, id, b"", payload);
    }

    /// A lone frame is written at once. Under load, frames gather for the writer and share a write.
    fn push(&self, state: &mut State, verb: Verb, id: u64, target: &[u8], payload: &Payload) {
        if state.is_broken {
            return;
        }
        let was_idle = state.out.is_empty();
        let attachments = state.handles.lend(&payload.attachments, &mut state.out);
        frame::write(&mut state.out, verb, id, target, &attachments, &payload.json);
        let is_alone = if verb == Verb::Call { state.pending.is_empty() } else { verb != Verb::Release };
        state.gathered += 1;
        if (was_idle && is_alone) || state.gathered == BATCH {
            self.write_some(state);
        }
        if was_idle && !state.out.is_empty() {
            self.unsent.notify_one();
        } else if was_idle && is_alone {
            self.sent_alone.notify_one();
        }
    }

    fn write_some(&self, state: &mut State) {
        state.gathered = 0;
        match self.socket.write_now(&state.out) {
            Ok(written) => state.out.advance(written),
            Err(error) if error.kind() == std::io::ErrorKind::WouldBlock => {}
            Err(_) => (state.is_broken, state.out) = (true, BytesMut::new()),
        }
        // One large event must not keep its buffer for good.
        if state.out.is_empty() && state.out.try_reclaim(4 << 20) {
            state.out = BytesMut::new();
        }
    }

    async fn write_unsent(self: Arc<Self>) {
        loop {
            self.unsent.notified().await;
            // Callers that are ready to run get to add their frames first.
            tokio::task::yield_now().await;
            while !self.flush() {
                if let Err(error) = self.socket.writable().await {
                    return self.condemn(format!("its worker cannot be written to: {error}"));
                }
            }
        }
    }

    /// Says whether all is written.
    fn flush(&self) -> bool {
        let mut state = self.state.lock();
        if !state.out.is_empty() {
            self.write_some(&mut state);
        }
        state.out.is_empty()
    }

    async fn read(self: &Arc<Self>, incoming: SocketReader) -> std::io::Result<()> {
        let mut frames = Inlet::new(incoming);
        while let Some(frame) = frames.next(&self.sent_alone).await? {
            self.heard.fetch_add(1, Relaxed);
            let attachments = self.receive(&frame.attachments)?;
            match frame.verb {
                Verb::Call => self.serve(frame, attachments),
                Verb::Ok | Verb::Fail => {
                    if let Some(caller) = self.take(|state| state.pending.remove(&frame.id)) {
                        drop(caller.send(Answer { frame, attachments }));
                    }
                }
                Verb::Cancel => drop(self.take(|state| state.serving.remove(&frame.id))),
                Verb::Release => drop(self.take(|state| state.handles.release(frame.id))),
                Verb::Forget => {}
            }
        }
        Ok(())
    }

    /// What is taken out of the state must be dropped after the lock, since dropping it may send a frame.
    fn take<T>(&self, take: impl FnOnce(&mut State) -> T) -> T {
        take(&mut self.state.lock())
    }

    /// How many frames the worker has sent.
    pub fn heard(&self) -> u64 {
        self.heard.load(Relaxed)
    }

    /// How many calls wait for its answer.
    pub fn pending(&self) -> usize {
        self.state.lock().pending.len()
    }

    /// Has the worker killed.
    pub fn condemn(&self, why: String) {
        self.verdict.get_or_init(|| why);
        self.condemned.cancel();
    }

    pub async fn condemned(&self) -> String {
        self.condemned.cancelled().await;
        self.verdict.get().cloned().unwrap_or_default()
    }

    /// Crashes the plugins seated here and then fails their calls, so that a caller who tries again waits.
    pub fn end(&self, cause: String, culprit: Option<u32>) {
        self.state.lock().is_broken = true;
        let seats = std::mem::take(&mut *self.seats.lock());
        let culprit = culprit.and_then(|number| seats.get(self.culprit.get_or_init(|| number))).map(Context::id);
        for ctx in seats.values() {
            match culprit.filter(|culprit| *culprit != ctx.id()) {
                Some(culprit) => ctx.crash_as_bystander(format!("plugin \"{culprit}\" shares its worker, and {cause}")),
                None => ctx.crash(&cause),
            };
        }
        self.cause.get_or_init(|| cause);
        self.ended.cancel();
        self.take(|state| std::mem::replace(state, State { is_broken: true, ..State::default() }));
    }

    pub fn is_broken(&self) -> bool {
        self.state.lock().is_broken
    }

    /// Waits for the worker's end, and gives its cause.
    pub async fn ended(&self) -> Error {
        self.ended.cancelled().await;
        ErrorKind::Crashed.because(self.cause.get().map_or("", String::as_str))
    }
}

impl Pending<'_> {
    /// Cancelling this loses nothing.
    async fn answer(&mut self) -> Result<Answer, Error> {
        let answer = (&mut self.answer).await;
        self.id = 0;
        match answer {
            Ok(answer) => Ok(answer),
            Err(_) => Err(self.link.ended().await),
        }
    }

    fn read(&self, Answer { frame, attachments }: Answer) -> Result<Payload, Error> {
        let payload = Payload { json: frame.body, attachments: handles::resolve(attachments, self.lent)? };
        if frame.verb == Verb::Ok { Ok(payload) } else { Err(payload.decode()?) }
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if self.id != 0 && self.link.take(|state| state.pending.remove(&self.id)).is_some() {
            self.link.send(Verb::Cancel, self.id, &Payload::default());
        }
    }
}

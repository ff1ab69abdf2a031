//! The connection to one worker: calls in both directions, and the plugins that are set up there.

mod deferred;
mod derived;
mod end;
mod handles;
mod hooks;
mod lists;
mod progress;
mod reader;
mod serve;
mod shared_file;
mod transform;
mod unknown_hook;
mod v1_permission;

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use bytes::{Buf, BytesMut};
use hookyard_kernel::wire::{Attachment, Payload};
use hookyard_kernel::{Error, ErrorKind};
use hookyard_process::unix::{Socket, SocketReader, SocketWriter};
use hookyard_sessions::Context;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio_util::codec::FramedRead;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;

use crate::frame::{self, Frame, FrameDecoder, MAX_FRAME, Verb};
use deferred::{Deferred, MAX_UNSENT_REPLIES};
use end::End;
use handles::Handles;
use reader::FrameReader;
pub(crate) use shared_file::SharedFile;
#[cfg(test)]
pub(crate) use unknown_hook::UnknownHook;

/// How many calls may wait for one worker's answers. More are refused as overloaded.
const MAX_PENDING: usize = 4096;

/// Once this many frames have gathered they are written, so that the worker can start on them while callers add more.
const BATCH: usize = 16;

pub(crate) struct Link {
    this: Weak<Self>,
    socket: SocketWriter,
    /// The second socket, on which the worker blocks while a transform reads. One transform at a time has it.
    blocking: tokio::sync::Mutex<FramedRead<Socket, FrameDecoder>>,
    state: Mutex<State>,
    /// Wakes the task that writes the frames which have gathered.
    unsent: Notify,
    /// Tells the reader that a frame from the worker is likely to follow.
    sent_alone: Notify,
    /// Tells the reader that frames wait in the worker's outbox, or that there is room for calls that it held back.
    wake_reader: Notify,
    /// Wakes the task that watches the worker's progress.
    call_waits: Notify,
    signs_of_life: AtomicU64,
    last_progress: Mutex<Instant>,
    pub shared_file: SharedFile,
    /// The context of each plugin that is set up here, by its number in the worker.
    pub plugins: Mutex<HashMap<u32, Context>>,
    /// The number of each hook handler's plugin, by the handler's handle.
    handler_plugins: Mutex<HashMap<u64, u32>>,
    /// Why the worker is to be killed. It is set before `kill` is cancelled.
    kill_reason: OnceLock<String>,
    kill: CancellationToken,
    /// It is set before `ended` is cancelled.
    end: OnceLock<End>,
    ended: CancellationToken,
}

#[derive(Default)]
struct State {
    /// Frames that have not been written yet.
    out: BytesMut,
    /// How many frames have joined `out` since the last write.
    gathered: usize,
    /// At most this many bytes of `out` are replies.
    unsent_replies: usize,
    storage_reads: usize,
    /// Whether the reader holds back a call because of one of those two numbers.
    reader_needs_room: bool,
    /// Whether the task that watches the worker's progress is awake.
    is_watched: bool,
    /// The id of the first call of a hook or a function.
    first_traffic: Option<u64>,
    /// The ids of the imports and setups, from which a plugin's own timers and tasks descend.
    setup_calls: Vec<u64>,
    /// The worker is gone, though why may not be known yet.
    is_broken: bool,
    last_id: u64,
    /// The host's calls that wait for an answer.
    pending: foldhash::HashMap<u64, Caller>,
    /// The worker's calls that the host is working on. Dropping a guard cancels the work.
    serving: HashMap<u64, DropGuard>,
    handles: Handles,
}

/// Who waits for an answer.
struct Caller {
    answered: oneshot::Sender<Answer>,
    /// Whether it is a call of a hook or a function.
    is_traffic: bool,
    bytes: usize,
}

/// A worker's answer. It owns the worker's functions that it names, so they are released even if nobody reads it.
pub(crate) struct Answer {
    frame: Frame,
    attachments: Vec<handles::Incoming>,
}

/// A call that was sent. Dropping it before its answer cancels it.
pub(crate) struct Pending<'a> {
    link: &'a Link,
    /// It is 0 once the call has been answered.
    id: u64,
    answer: oneshot::Receiver<Answer>,
    /// The attachments of the call. The answer refers to their lists instead of repeating unchanged items.
    sent: &'a [Attachment],
    is_transform: bool,
}

/// Why a call was not sent.
pub(crate) enum SendError {
    /// The worker is gone.
    Broken,
    Overloaded(Error),
}

impl Link {
    /// Gives the link, and a future that does its reading and writing until the connection ends.
    pub fn new(
        (incoming, socket): (SocketReader, SocketWriter),
        blocking: Socket,
        shared_file: SharedFile,
    ) -> (Arc<Self>, impl Future<Output = std::io::Result<()>>) {
        let link = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            socket,
            blocking: FramedRead::new(blocking, FrameDecoder::default()).into(),
            state: Mutex::default(),
            unsent: Notify::new(),
            sent_alone: Notify::new(),
            wake_reader: Notify::new(),
            call_waits: Notify::new(),
            signs_of_life: AtomicU64::new(0),
            last_progress: Instant::now().into(),
            shared_file,
            plugins: Mutex::default(),
            handler_plugins: Mutex::default(),
            kill_reason: OnceLock::new(),
            kill: CancellationToken::new(),
            end: OnceLock::new(),
            ended: CancellationToken::new(),
        });
        let traffic = link.clone();
        (link, async move {
            let _writer = AbortOnDropHandle::new(tokio::spawn(traffic.clone().write_unsent()));
            let _watcher = AbortOnDropHandle::new(tokio::spawn(traffic.clone().watch_progress()));
            let outcome = traffic.read(incoming).await;
            traffic.state.lock().is_broken = true;
            outcome
        })
    }

    /// Calls the worker and waits for the answer, however long it takes.
    pub async fn call(&self, target: &str, input: Payload) -> Result<Payload, Error> {
        let mut pending = match self.send_call(target.as_bytes(), &input) {
            Ok(pending) => pending,
            Err(SendError::Overloaded(error)) => return Err(error),
            Err(SendError::Broken) => return Err(self.ended().await),
        };
        let answer = pending.answer().await?;
        pending.read(answer)
    }

    fn send_call<'a>(&'a self, target: &[u8], input: &'a Payload) -> Result<Pending<'a>, SendError> {
        let (answered, answer) = oneshot::channel();
        let mut state = self.state.lock();
        // Only hooks and functions are limited. The host's other calls are few, and they must reach a busy worker.
        let is_traffic = target.starts_with(b"hook") || target.starts_with(b"fn");
        if is_traffic && (state.pending.len() >= MAX_PENDING || state.out.len() > MAX_FRAME) {
            let waiting = state.pending.len();
            return Err(SendError::Overloaded(
                ErrorKind::Overloaded.because(format!("{waiting} calls are waiting for its worker")),
            ));
        }
        state.last_id += 1;
        let id = state.last_id;
        self.push(&mut state, Verb::Call, id, target, input);
        if state.is_broken {
            return Err(SendError::Broken);
        }
        state.pending.insert(id, Caller { answered, is_traffic, bytes: input.json.len() });
        if is_traffic {
            state.first_traffic.get_or_insert(id);
        } else if target.starts_with(b"import") || target.starts_with(b"setup") {
            state.setup_calls.push(id);
        }
        if !state.is_watched {
            state.is_watched = true;
            self.call_waits.notify_one();
        }
        Ok(Pending { link: self, id, answer, sent: &input.attachments, is_transform: target.starts_with(b"transform") })
    }

    fn send(&self, verb: Verb, id: u64, payload: &Payload) {
        self.push(&mut self.state.lock(), verb, id, b"", payload);
    }

    /// Queues a frame. If nothing else is under way it is written at once. Otherwise frames gather and share a write.
    fn push(&self, state: &mut State, verb: Verb, id: u64, target: &[u8], payload: &Payload) {
        if state.is_broken {
            return;
        }
        let bytes_before = state.out.len();
        let was_idle = bytes_before == 0;
        let attachments = state.handles.write_attachments(&payload.attachments, &mut state.out);
        frame::write(&mut state.out, verb, id, target, &attachments, &payload.json);
        if matches!(verb, Verb::Ok | Verb::Fail) {
            state.unsent_replies += state.out.len() - bytes_before;
        }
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
            Err(_) => {
                state.is_broken = true;
                state.out = BytesMut::new();
            }
        }
        state.unsent_replies = state.unsent_replies.min(state.out.len());
        if state.reader_needs_room && state.unsent_replies <= MAX_UNSENT_REPLIES {
            self.wake_reader.notify_one();
        }
        // A buffer that one large event has grown to over 4 MiB is freed.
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
                    return self.request_kill(format!("its worker cannot be written to: {error}"));
                }
            }
        }
    }

    /// Writes what the socket has room for, and says whether that was everything.
    fn flush(&self) -> bool {
        let mut state = self.state.lock();
        if !state.out.is_empty() {
            self.write_some(&mut state);
        }
        state.out.is_empty()
    }

    async fn read(self: &Arc<Self>, incoming: SocketReader) -> std::io::Result<()> {
        let mut frames = FrameReader::new(incoming);
        let mut deferred = Deferred::default();
        let mut woken = std::pin::pin!(self.wake_reader.notified());
        loop {
            let frame = tokio::select! {
                biased;
                frame = frames.next(&self.sent_alone, &self.shared_file) => frame?,
                () = &mut woken => {
                    woken.set(self.wake_reader.notified());
                    frames.fetch_outbox(&self.shared_file);
                    deferred.resume(self);
                    continue;
                }
            };
            let Some(frame) = frame else { return Ok(()) };
            self.signs_of_life.fetch_add(1, Relaxed);
            let attachments = self.receive(&frame.attachments)?;
            if !matches!(frame.verb, Verb::Ok | Verb::Fail) {
                deferred.take(self, frame, attachments);
            } else if let Some(caller) = self.take(|state| state.pending.remove(&frame.id)) {
                drop(caller.answered.send(Answer { frame, attachments }));
            }
        }
    }

    /// Takes something out of the state, and unlocks before the caller drops it. Dropping it may send a frame, which
    /// needs the lock.
    fn take<T>(&self, take: impl FnOnce(&mut State) -> T) -> T {
        take(&mut self.state.lock())
    }

    /// Lets the worker's cache of conversations take a share of this much memory. Of several limits the highest counts.
    pub fn allow_memory(&self, megabytes: u64) {
        self.state.lock().handles.lists.allow_memory(megabytes);
    }

    /// How many calls wait for its answer.
    pub fn pending(&self) -> usize {
        self.state.lock().pending.len()
    }

    /// Has the worker killed.
    pub fn request_kill(&self, why: String) {
        self.kill_reason.get_or_init(|| why);
        self.kill.cancel();
    }

    /// Waits for [`Link::request_kill`], and gives its reason.
    pub async fn kill_requested(&self) -> String {
        self.kill.cancelled().await;
        self.kill_reason.get().cloned().unwrap_or_default()
    }

    pub fn is_broken(&self) -> bool {
        self.state.lock().is_broken
    }
}

impl Pending<'_> {
    /// Waits for the answer. After being cancelled it can be called again.
    async fn answer(&mut self) -> Result<Answer, Error> {
        let answer = (&mut self.answer).await;
        self.id = 0;
        match answer {
            Ok(answer) => Ok(answer),
            Err(_) => Err(self.link.ended().await),
        }
    }

    fn read(&self, Answer { frame, attachments }: Answer) -> Result<Payload, Error> {
        // A transform's writes are not limited like an event, since a catalog of many thousand models is too dense.
        let json = if self.is_transform { frame.body } else { derived::json_of(frame.body)? };
        let payload = Payload { json, attachments: handles::resolve(attachments, self.sent)? };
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

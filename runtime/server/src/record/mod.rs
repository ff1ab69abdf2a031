//! Writing live events to a file that `hookyard bench --event` can replay.

mod mask;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Once};
use std::thread::JoinHandle;

use hookyard::wire::Payload;
use hookyard::{Context, Error, ErrorKind};
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use mask::mask;

/// How many bytes may wait to be written. Further events are left out, since a recording must not slow the traffic.
const QUEUE_BYTES: usize = hookyard::wire::MAX_BYTES;

/// Recording stops when the file is this long, so that one left on cannot fill the disk.
const MAX_BYTES: u64 = 1 << 30;

enum Entry {
    /// The permit is the event's share of [`QUEUE_BYTES`].
    Event {
        hook: &'static str,
        event: Payload,
        _room: OwnedSemaphorePermit,
    },
    End,
}

/// A recording under way. Dropping it writes what is queued, and ends it.
pub struct Recording {
    queue: Sender<Entry>,
    writer: Option<JoinHandle<()>>,
}

impl Recording {
    /// Appends each event that enters a chain to `path`, as a line of `{ "hook", "event" }` with credentials masked.
    ///
    /// The file is made readable only by the user.
    pub fn start(ctx: &Context, path: &Path) -> Result<Self, Error> {
        let cannot = |error| ErrorKind::Invalid.because(format!("cannot record to {}: {error}", path.display()));
        let file = hookyard::unix::private_log(path).map_err(cannot)?;
        let (queue, entries) = channel();
        let room = Arc::new(Semaphore::new(QUEUE_BYTES));
        let (sender, warning) = (queue.clone(), Once::new());
        ctx.hooks().tap(move |hook, event| {
            let bytes = u32::try_from(event.json.len()).unwrap_or(u32::MAX);
            if let Ok(permit) = room.clone().try_acquire_many_owned(bytes) {
                sender.send(Entry::Event { hook, event, _room: permit }).ok();
            } else {
                warning.call_once(|| tracing::warn!("events come faster than they can be recorded; some are left out"));
            }
        })?;
        let write = move || {
            if let Err(error) = write_all(file, entries) {
                tracing::warn!("recording has stopped: {error}");
            }
        };
        let writer = std::thread::Builder::new().name("hookyard-record".into()).spawn(write).map_err(cannot)?;
        Ok(Self { queue, writer: Some(writer) })
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.queue.send(Entry::End).ok();
        if let Some(writer) = self.writer.take() {
            writer.join().ok();
        }
    }
}

fn write_all(mut file: File, entries: Receiver<Entry>) -> io::Result<()> {
    let mut length = file.metadata()?.len();
    while let Ok(Entry::Event { hook, event, .. }) = entries.recv() {
        // An event too deep to be read here could not be replayed either.
        let Ok(mut event) = event.decode::<Value>() else { continue };
        mask(&mut event);
        let line = format!("{}\n", json!({ "hook": hook, "event": event }));
        length += line.len() as u64;
        if length > MAX_BYTES {
            return Err(io::Error::other(format!("the file has reached {} GiB", MAX_BYTES >> 30)));
        }
        file.write_all(line.as_bytes())?;
    }
    Ok(())
}

//! The worker protocol.
//!
//! A frame is one line: `verb`, `id`, `target`, `attachments` and `body`, with tabs between them. The body is JSON, or
//! empty for no value. What a tool hands on or returns may instead be a value with its edits, as `link::derived`
//! describes. Either side may call the other, and numbers its own calls.
//!
//! | Verb | Meaning |
//! |---|---|
//! | `call` | Do what `target` says. With id 0, no answer is wanted. |
//! | `ok` | The answer to call `id`. After hooks, the body lists their [edits](hookyard_kernel::wire::Edit), and if they were timed, `target` has the nanoseconds spent in each. |
//! | `fail` | Call `id` failed, and the body is the error. After hooks, `target` is the index of the one that threw. |
//! | `cancel` | Nobody waits for call `id` any more. |
//! | `release` | The receiver's function with handle `id` will not be called again. |
//! | `forget` | No earlier shared list will be named again, nor the items that the body lists. |
//!
//! Marker strings in the body point into `attachments`, a JSON array. A positive number there is the handle of one of
//! the sender's functions, and a negative one gives the receiver's own back. An object is a shared list.
//!
//! Transforms are synchronous, so their reads use a second socket, on which the worker blocks.

use bytes::{BufMut, Bytes, BytesMut};
use tokio_util::codec::Decoder;

/// The first call carries this, and a worker that speaks another version refuses it.
pub const VERSION: u32 = 2;

/// The longest frame. It has room for an event at the limit, with its attachments.
pub const MAX_FRAME: usize = 4 * hookyard_kernel::wire::MAX_BYTES;

/// What a frame is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "see the table of the module")]
pub enum Verb {
    Call,
    Ok,
    Fail,
    Cancel,
    Release,
    Forget,
}

impl Verb {
    /// Every verb.
    pub const ALL: [Self; 6] = [Self::Call, Self::Ok, Self::Fail, Self::Cancel, Self::Release, Self::Forget];

    fn name(self) -> &'static str {
        match self {
            Self::Call => "call",
            Self::Ok => "ok",
            Self::Fail => "fail",
            Self::Cancel => "cancel",
            Self::Release => "release",
            Self::Forget => "forget",
        }
    }
}

/// A frame that was read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "see the description of the module")]
pub struct Frame {
    pub verb: Verb,
    pub id: u64,
    pub target: Bytes,
    pub attachments: Bytes,
    pub body: Bytes,
}

impl Frame {
    /// The words of the target.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        str::from_utf8(&self.target).unwrap_or_default().split_ascii_whitespace()
    }
}

/// Appends a frame to `out`.
pub fn write(out: &mut BytesMut, verb: Verb, id: u64, target: &[u8], attachments: &[u8], body: &[u8]) {
    out.reserve(target.len() + attachments.len() + body.len() + 40);
    for field in [verb.name().as_bytes(), itoa::Buffer::new().format(id).as_bytes(), target, attachments] {
        out.put_slice(field);
        out.put_u8(b'\t');
    }
    out.put_slice(body);
    out.put_u8(b'\n');
}

/// Refuses a field of a worker's frame that would take too much memory once it was parsed into values.
pub(crate) fn check_cost(json: &[u8]) -> Result<(), hookyard_kernel::Error> {
    /// Text of this size is within the limit whatever it holds, so most frames need not be looked at.
    const SMALL: usize = 32 << 10;
    if json.len() > SMALL {
        hookyard_kernel::wire::memory_cost(json)?;
    }
    Ok(())
}

/// Splits bytes into frames, looking at each byte once however they arrive.
#[derive(Default)]
pub struct FrameDecoder {
    /// How many bytes of the unfinished line are known to have no line break.
    searched: usize,
}

impl Decoder for FrameDecoder {
    type Item = Frame;
    type Error = std::io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> std::io::Result<Option<Frame>> {
        let Some(end) = memchr::memchr(b'\n', &input[self.searched..]) else {
            self.searched = input.len();
            // Garbage need not contain a line break, so the start of a line is judged without waiting for its end.
            if !may_start_a_frame(input) {
                return Err(garbage(input));
            }
            if input.len() > MAX_FRAME {
                return Err(std::io::Error::other(format!("a frame is longer than {} MiB", MAX_FRAME >> 20)));
            }
            return Ok(None);
        };
        let length = std::mem::take(&mut self.searched) + end;
        let line = input.split_to(length + 1).freeze();
        let parse = || {
            let mut fields = line[..length].splitn(5, |byte| *byte == b'\t');
            let (verb, id, target, attachments) = (fields.next()?, fields.next()?, fields.next()?, fields.next()?);
            let head = verb.len() + id.len() + target.len() + attachments.len() + 4;
            Some(Frame {
                verb: Verb::ALL.into_iter().find(|known| known.name().as_bytes() == verb)?,
                id: str::from_utf8(id).ok()?.parse().ok()?,
                target: line.slice_ref(target),
                attachments: line.slice_ref(attachments),
                body: (head <= length).then(|| line.slice(head..length))?,
            })
        };
        parse().map(Some).ok_or_else(|| garbage(&line))
    }

    /// A worker that dies while writing leaves half a frame. That is dropped, so that it is not reported as the cause.
    fn decode_eof(&mut self, input: &mut BytesMut) -> std::io::Result<Option<Frame>> {
        self.decode(input)
    }
}

/// Whether these bytes match a verb and its tab, as far as they go.
fn may_start_a_frame(start: &[u8]) -> bool {
    Verb::ALL.iter().any(|verb| verb.name().bytes().chain([b'\t']).zip(start).all(|(wanted, byte)| wanted == *byte))
}

fn garbage(line: &[u8]) -> std::io::Error {
    std::io::Error::new(
        std::io::ErrorKind::InvalidData,
        format!("not a frame: \"{}\"", line[..line.len().min(40)].escape_ascii()),
    )
}

//! A file that a worker writes, so that the host can learn what happened after the worker has died or hung.

use std::fs::File;
use std::io::{self, Read};

/// The most that is read of it.
const MAX_BYTES: u64 = 8 << 10;

/// It starts with the number of the plugin whose code last ran, or 0. The text of an uncaught exception follows.
pub(super) struct CrashFile(pub File);

/// What a worker left in its crash file.
#[derive(Default)]
pub(super) struct CrashReport {
    /// The number of the plugin whose code last ran. Only a worker that is shared notes this.
    pub running_plugin: Option<u32>,
    pub uncaught_exception: Option<String>,
}

impl CrashFile {
    pub fn new() -> io::Result<Self> {
        let file = tempfile::tempfile()?;
        file.set_len(size_of::<u32>() as u64)?;
        Ok(Self(file))
    }

    pub fn read(self) -> CrashReport {
        let mut content = Vec::new();
        self.0.take(MAX_BYTES).read_to_end(&mut content).ok();
        let Some((number, text)) = content.split_first_chunk() else { return CrashReport::default() };
        let number = u32::from_ne_bytes(*number);
        CrashReport {
            running_plugin: (number != 0).then_some(number),
            uncaught_exception: (!text.is_empty()).then(|| String::from_utf8_lossy(text).into_owned()),
        }
    }
}

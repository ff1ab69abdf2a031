//! A file that can be read after a worker has died or hung.

use std::fs::File;
use std::io::{self, Read};

/// It starts with the number of the plugin whose code last ran, or 0. An uncaught exception follows.
pub(super) struct BlackBox(pub File);

impl BlackBox {
    pub fn new() -> io::Result<Self> {
        let file = tempfile::tempfile()?;
        file.set_len(size_of::<u32>() as u64)?;
        Ok(Self(file))
    }

    /// The culprit and its last words.
    pub fn read(self) -> (Option<u32>, Option<String>) {
        let mut content = Vec::new();
        self.0.take(8 << 10).read_to_end(&mut content).ok();
        let Some((number, words)) = content.split_first_chunk() else { return (None, None) };
        let words = (!words.is_empty()).then(|| String::from_utf8_lossy(words).into_owned());
        (Some(u32::from_ne_bytes(*number)).filter(|number| *number != 0), words)
    }
}

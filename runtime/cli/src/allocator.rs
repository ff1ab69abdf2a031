//! The command's allocator. It belongs to the binary, since a program that uses this crate chooses its own.

use std::time::Duration;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How long freed memory may stay with the process.
const PAUSE: Duration = Duration::from_secs(2);

// SAFETY: this is the signature in `mimalloc.h`, and any thread may call the function at any time.
#[expect(unsafe_code, reason = "the mimalloc crate has no wrapper for it")]
unsafe extern "C" {
    safe fn mi_collect(force: bool);
}

/// Starts a thread that gives freed memory back to the system.
///
/// mimalloc does that only while it frees more, so a server that falls quiet after large requests would keep it all.
pub fn keep_returning_memory() {
    std::thread::spawn(|| {
        // mimalloc ignores a thread that has never allocated.
        drop(std::hint::black_box(Box::new(0_u8)));
        loop {
            std::thread::sleep(PAUSE);
            mi_collect(true);
        }
    });
}

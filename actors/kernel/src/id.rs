//! Identifiers and times.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{SystemTime, UNIX_EPOCH};

/// Milliseconds since the Unix epoch.
pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

/// A new id such as `evt_…`. It sorts after those made before it. It is not a secret.
pub fn ascending(prefix: &str) -> String {
    static LAST: AtomicU64 = AtomicU64::new(0);
    // The time is in the high bits. The low 12 bits count the ids that are made within one millisecond.
    LAST.fetch_max(now() << 12, Relaxed);
    let tail: String = std::iter::repeat_with(fastrand::alphanumeric).take(12).collect();
    format!("{prefix}_{:014x}{tail}", LAST.fetch_add(1, Relaxed))
}

/// A number that is unique in this process, and larger than those before it.
pub fn serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

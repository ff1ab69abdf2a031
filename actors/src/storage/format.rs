//! The version of what is stored, and bringing older data up to it.

use super::{Entry, Space};

/// The version of what is stored. A store with a lower one is upgraded, and one with a higher is refused, untouched.
pub const FORMAT: u32 = 2;

/// Refuses data of a later [`FORMAT`].
pub fn check_format(found: u32) -> crate::Result<()> {
    anyhow::ensure!(
        found <= FORMAT,
        "it has format {found}, and this hookyard reads up to {FORMAT}; use a newer hookyard"
    );
    Ok(())
}

/// The space and the prefix of the keys that [`upgrade`] has something to add for.
pub const UPGRADED: (Space, &str) = (Space::Sessions, crate::session::HEADS);

/// What must be stored beside an entry of format 1, which has no lists of sessions. Storing it twice does no harm.
pub fn upgrade(old: &Entry) -> Vec<Entry> {
    let (space, prefix) = UPGRADED;
    let head = (old.space == space && old.key.starts_with(prefix.as_bytes())).then_some(&old.value);
    let listings = head.and_then(|head| crate::session::listings(head)).into_iter().flatten();
    listings.map(|(key, value)| Entry { space, key: key.into(), value }).collect()
}

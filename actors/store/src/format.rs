//! The version of what is stored, and bringing older data up to it.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Entry, Space};

/// The version of what is stored. A store with a lower one is upgraded, and one with a higher is refused, untouched.
pub const FORMAT: u32 = 2;

/// Refuses data of a later [`FORMAT`].
pub fn check_format(found: u32) -> hookyard_kernel::Result<()> {
    anyhow::ensure!(
        found <= FORMAT,
        "it has format {found}, and this hookyard reads up to {FORMAT}; use a newer hookyard"
    );
    Ok(())
}

/// The space and the prefix of the keys that [`upgrade`] has something to add for.
pub const UPGRADED: (Space, &str) = (Space::Sessions, "head/");

/// What must be stored beside an entry of format 1, which has no lists of sessions. Storing it twice does no harm.
pub fn upgrade(old: &Entry) -> Vec<Entry> {
    let (space, prefix) = UPGRADED;
    if old.space != space || !old.key.starts_with(prefix.as_bytes()) {
        return Vec::new();
    }
    // A head that is malformed gets no listing. Reading its session reports it.
    listings(&old.value).unwrap_or_default()
}

// These are the parts of format 1 that the upgrade reads. They must not follow later changes to sessions.

#[derive(Deserialize)]
struct Head<'a> {
    #[serde(borrow)]
    info: &'a RawValue,
}

#[derive(Deserialize)]
struct Info {
    id: String,
    #[serde(rename = "parentID")]
    parent: Option<String>,
    time: Time,
}

#[derive(Deserialize)]
struct Time {
    updated: u64,
}

/// A session's entry in the list of all sessions, and in that of its parent's children.
fn listings(head: &[u8]) -> serde_json::Result<Vec<Entry>> {
    let json = serde_json::from_slice::<Head<'_>>(head)?.info.get();
    let Info { id, parent, time } = serde_json::from_str(json)?;
    let listing = |list: &str| Entry {
        space: Space::Sessions,
        key: format!("list/{list}/{:016x}/{id}", time.updated).into(),
        value: json.to_owned().into(),
    };
    Ok(["all"].into_iter().chain(parent.as_deref()).map(listing).collect())
}

//! The simplest kind of domain: one table of entries.

use super::{Draft, Editor, Entries, Entry, Replay, Table};
use crate::Error;

/// An entry that has a domain to itself. That domain's editor is a `Table<Self>`, and its snapshot has the [`Entries`].
pub trait Collection: Entry {
    /// The domain's name.
    const DOMAIN: &'static str;
    /// The event published with each new snapshot.
    const EVENT: Option<&'static str> = None;
    /// Whether transforms in other processes may read and write the entries.
    const HAS_DRAFTS: bool = true;

    /// Whether the entries have changed in a way for which [`Collection::EVENT`] should be published.
    fn differs(_before: &Entries<Self>, _after: &Entries<Self>) -> bool {
        true
    }
}

impl<T: Collection> Editor for Table<T> {
    const NAME: &'static str = T::DOMAIN;
    const EVENT: Option<&'static str> = T::EVENT;

    type Snapshot = Entries<T>;
    type Needs = ();

    async fn fresh(replay: &Replay, _: &()) -> Result<Self, Error> {
        Ok(Self::new(replay))
    }

    fn commit(self) -> Entries<T> {
        self.into_entries()
    }

    fn draft(&mut self, _: &[String]) -> Option<&mut dyn Draft> {
        if T::HAS_DRAFTS { Some(self) } else { None }
    }

    fn differs(before: &Entries<T>, after: &Entries<T>) -> bool {
        T::differs(before, after)
    }
}

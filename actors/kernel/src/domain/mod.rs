//! What all domains share: one actor that replays transforms on a fresh [`Editor`] and publishes a snapshot.
//!
//! A domain itself gives only its rules. The simplest is a [`Table`] of one kind of [`Entry`]: see [`Collection`].

mod actor;
mod api;
mod choice;
mod collection;
mod draft;
mod handle;
mod named;
mod published;
mod replay;
mod table;

pub use api::Domain;
pub use choice::Choice;
pub use collection::Collection;
pub use draft::{Draft, Drafts, RawJson, Rows};
pub(crate) use handle::{AnyDomain, Domains, Handle};
pub use named::{NamedDomain, RemoteTransform};
pub use replay::Replay;
pub use table::{Entries, Entry, Table, find};

use crate::wire::Payload;
use crate::{Error, ErrorKind};

/// The state that a domain's transforms edit.
pub trait Editor: Sized + Send + 'static {
    /// The domain's name in the plugin context.
    const NAME: &'static str;
    /// The event published with each new snapshot.
    const EVENT: Option<&'static str> = None;
    /// The domains that [`Editor::fresh`] reads. When one of them changes, this one is replayed.
    const UPSTREAM: &'static [&'static str] = &[];

    /// What readers get.
    type Snapshot: Default + Send + Sync + 'static;

    /// What a fresh editor needs from outside, or `()`. It is given when the domain is registered.
    type Needs: Send + Sync + 'static;

    /// The editor that the first transform gets.
    fn fresh(replay: &Replay, needs: &Self::Needs) -> impl Future<Output = Result<Self, Error>> + Send;

    /// Turns the editor into a snapshot, after the last transform has run.
    fn commit(self) -> Self::Snapshot;

    /// The part of the editor that a script means by this path.
    fn draft(&mut self, path: &[String]) -> Option<&mut dyn Draft>;

    /// Serves a script's call that is more than a read or write of one part.
    fn call(&mut self, method: &str, _input: RawJson<'_>) -> Result<Payload, Error> {
        Err(ErrorKind::NotFound.because(format!("the {} editor has no {method}", Self::NAME)))
    }

    /// Whether the snapshot has changed in a way for which [`Editor::EVENT`] should be published.
    fn differs(_before: &Self::Snapshot, _after: &Self::Snapshot) -> bool {
        true
    }

    /// Another event to publish with this snapshot. It is for an upstream domain whose readers are served from this
    /// one.
    fn second_event(_before: &Self::Snapshot, _after: &Self::Snapshot) -> Option<&'static str> {
        None
    }
}

//! Seeing every event as it enters a chain.

use std::sync::Arc;

use super::Hooks;
use crate::wire::Payload;
use crate::{Error, ErrorKind};

pub(crate) type Tap = Arc<dyn Fn(&'static str, Payload) + Send + Sync>;

impl Hooks<'_> {
    /// From now on, gives `tap` the name of the hook and the plain JSON of each event, before any stage has seen it.
    ///
    /// It runs on the caller's thread, so it must not block. Calls that have an [`Observer`](super::Observer), such as
    /// a load test's, are left out. A runtime can have one tap, which stays.
    pub fn tap(self, tap: impl Fn(&'static str, Payload) + Send + Sync + 'static) -> Result<(), Error> {
        let tap: Tap = Arc::new(tap);
        let is_set = self.ctx.hub.chains.all().all(|chain| chain.tap().set(tap.clone()).is_ok());
        is_set.then_some(()).ok_or_else(|| ErrorKind::Invalid.because("the hooks have a tap already"))
    }
}

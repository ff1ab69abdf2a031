//! One domain as a plugin sees it. The kernel's types for writing an editor are here too.

use derive_more::Deref;
pub use hookyard_kernel::domain::*;

use crate::Context;

/// The kernel's [`Domain`](hookyard_kernel::domain::Domain), to which each domain of the API adds its own reads.
#[derive(Deref)]
pub struct Domain<'a, E: Editor> {
    pub(crate) ctx: &'a Context,
    #[deref]
    inner: hookyard_kernel::domain::Domain<'a, E>,
}

impl Context {
    /// The domain that has this editor.
    pub fn domain<E: Editor>(&self) -> Domain<'_, E> {
        Domain { ctx: self, inner: self.kernel.domain() }
    }
}

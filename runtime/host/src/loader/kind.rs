//! The interface through which the loader gets the plugins that a config lists, whatever they are written in.

use std::path::PathBuf;
use std::sync::Arc;

use futures::future::BoxFuture;
use hookyard_script::install::Package;
use hookyard_sessions::plugin::Spec;

use crate::StartError;
use crate::config::{Config, PluginEntry};

/// One kind of plugin, such as scripts.
pub(super) trait PluginKind: Send + Sync {
    /// Installs what all plugins of this kind need, so that a failure there can stop the start with one error.
    fn install(&self) -> BoxFuture<'_, Result<(), StartError>>;

    /// Installs the package that the entry names, if it names one.
    fn package<'a>(&'a self, entry: &'a PluginEntry) -> BoxFuture<'a, Result<Option<Package>, ImportFailure>>;

    /// Reads the plugin's code without running its setup. Cancelling this ends any process that it has started.
    ///
    /// `last_id` is the id of the version before, under which the config may have settings.
    fn import<'a>(
        &'a self,
        wanted: Wanted<'a>,
        last_id: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Arc<dyn ImportedPlugin>, ImportFailure>>;
}

/// One version of a plugin, ready for its setup.
pub(super) trait ImportedPlugin: Send + Sync {
    /// The id that it declares.
    fn id(&self) -> &str;

    /// The local files that it is made of. They are watched, and agents need permission to change them.
    fn files(&self) -> Vec<&PathBuf>;

    /// Whether another import would give the same plugin.
    fn is_current(&self, wanted: Wanted) -> bool;

    /// Describes it to the supervisor. Every spec of one version has the same code, so listing it again restarts nothing.
    fn spec(&self, id: &str) -> Spec;

    /// Whether it runs in OpenCode 1's order, in which listed plugins come before discovered ones.
    fn has_v1_order(&self) -> bool {
        false
    }

    /// Ends any process that waits for its setup, because the plugin is turned off.
    fn release(&self) {}
}

/// A plugin as the config asks for it.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub entry: &'a PluginEntry,
    /// What [`PluginKind::package`] gave for the entry.
    pub package: Option<&'a Package>,
    pub config: &'a Config,
}

/// Why a plugin could not be imported.
#[derive(Clone)]
pub(super) struct ImportFailure {
    pub cause: String,
    /// The local files that had been read by then. A change to one may mend it.
    pub files: Vec<PathBuf>,
}

impl ImportFailure {
    /// A failure that comes before any file of the plugin is read.
    pub fn new(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), files: Vec::new() }
    }
}

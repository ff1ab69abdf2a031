//! Scripts as a kind of plugin.

use std::path::PathBuf;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use hookyard_api::Location;
use hookyard_script::install::Package;
use hookyard_script::{ImportError, Script, ScriptPlugin, Scripts};
use hookyard_sessions::plugin::Spec;
use tokio::sync::OnceCell;

use super::kind::{ImportFailure, ImportedPlugin, PluginKind, Wanted};
use crate::config::{Origin, PluginEntry, entry_point};
use crate::{Builder, StartError};

pub(super) struct ScriptKind {
    builder: Arc<Builder>,
    location: Location,
    /// Nothing is installed or started for a project without scripts.
    scripts: OnceCell<Scripts>,
}

struct ImportedScript {
    plugin: Arc<ScriptPlugin>,
    /// The package that it was imported from.
    package: Option<Package>,
}

impl ScriptKind {
    pub fn new(builder: Arc<Builder>, location: Location) -> Self {
        Self { builder, location, scripts: OnceCell::new() }
    }

    async fn scripts(&self) -> Result<&Scripts, StartError> {
        self.scripts.get_or_try_init(|| self.builder.scripts(&self.location)).await
    }
}

impl PluginKind for ScriptKind {
    fn install(&self) -> BoxFuture<'_, Result<(), StartError>> {
        async { self.scripts().await.map(drop) }.boxed()
    }

    fn package<'a>(&'a self, entry: &'a PluginEntry) -> BoxFuture<'a, Result<Option<Package>, ImportFailure>> {
        async move {
            let Origin::Package { spec } = &entry.origin else { return Ok(None) };
            let scripts = self.scripts().await.map_err(ImportFailure::new)?;
            let package = scripts.toolchain().package(spec, false, &self.builder.progress).await;
            package.map(Some).map_err(ImportFailure::new)
        }
        .boxed()
    }

    fn import<'a>(
        &'a self,
        wanted: Wanted<'a>,
        last_id: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Arc<dyn ImportedPlugin>, ImportFailure>> {
        async move {
            let scripts = self.scripts().await.map_err(ImportFailure::new)?;
            let file = match (&wanted.entry.origin, wanted.package) {
                (Origin::Local { entry, .. }, _) => entry.clone(),
                (_, Some(package)) => entry_point(&package.folder).map_err(ImportFailure::new)?,
                (_, None) => return Err(ImportFailure::new("its package is not installed")),
            };
            let mut plugin = scripts.import(script(file.clone(), wanted, last_id)).await?;
            // The settings under its id are known only now, and may put it in another worker.
            let with_settings = script(file, wanted, Some(plugin.id()));
            if !runs_as(&plugin, &with_settings) {
                plugin = scripts.import(with_settings).await?;
            }
            let imported = ImportedScript { plugin: Arc::new(plugin), package: wanted.package.cloned() };
            Ok(Arc::new(imported) as Arc<dyn ImportedPlugin>)
        }
        .boxed()
    }
}

impl ImportedPlugin for ImportedScript {
    fn id(&self) -> &str {
        self.plugin.id()
    }

    fn files(&self) -> Vec<&PathBuf> {
        self.plugin.sources().keys().collect()
    }

    fn is_current(&self, wanted: Wanted) -> bool {
        let file = match &wanted.entry.origin {
            Origin::Local { entry, .. } => entry,
            Origin::Package { .. } => &self.plugin.script().entry,
        };
        self.package.as_ref() == wanted.package
            && runs_as(&self.plugin, &script(file.clone(), wanted, Some(self.id())))
            && self.plugin.is_current()
    }

    fn spec(&self, id: &str) -> Spec {
        Spec::shared(id, self.plugin.clone())
    }

    fn has_v1_order(&self) -> bool {
        self.plugin.flavour() == "v1"
    }

    fn release(&self) {
        self.plugin.release();
    }
}

impl From<ImportError> for ImportFailure {
    fn from(error: ImportError) -> Self {
        Self { cause: error.cause, files: error.files }
    }
}

fn script(file: PathBuf, wanted: Wanted, id: Option<&str>) -> Script {
    let settings = wanted.config.settings.plugin(id, Some(wanted.entry));
    Script {
        entry: file,
        name: wanted.entry.written.clone(),
        worker: settings.worker,
        memory_mb: settings.memory_mb,
        deadline: settings.deadline,
    }
}

/// Whether the plugin was imported from the wanted file into the wanted kind of worker. No other setting needs an import.
fn runs_as(plugin: &ScriptPlugin, wanted: &Script) -> bool {
    let actual = plugin.script();
    actual.entry == wanted.entry && actual.worker == wanted.worker && actual.memory_mb == wanted.memory_mb
}

//! Describing a runtime before it starts.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use hookyard_api::Location;
use hookyard_api::domain::Editor;
use hookyard_api::hook::{Hook, HookTable};
use hookyard_api::storage::Store;
use hookyard_kernel::plugin::{Plugin, Supervision};
use hookyard_kernel::{Error, Registry};
use hookyard_script::Scripts;
use hookyard_script::install::{InstallError, Package, Progress, Toolchain, cache_dir};
use hookyard_sessions::plugin::Spec;
use hookyard_sessions::{Context, Core};

use crate::Runtime;
use crate::config::{Config, ConfigError, ConfigFiles, Environment, Origin};
use crate::loader::Loader;
#[cfg(feature = "postgres")]
use crate::postgres::store as database;

/// Why a runtime did not start.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The project's folder, or the user's data folder, cannot be used.
    #[error("{}: {cause}", path.display())]
    Folder {
        /// The folder.
        path: PathBuf,
        /// What is wrong with it.
        cause: std::io::Error,
    },
    /// A config file is malformed.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// Bun, or a package that scripts need, could not be installed.
    #[error(transparent)]
    Install(#[from] InstallError),
    /// The store could not be opened.
    #[error(transparent)]
    Store(Error),
    /// A required plugin could not start.
    #[error("{}{}", .0.plugin().map(|id| format!("plugin \"{id}\" cannot start: ")).unwrap_or_default(), .0.message())]
    Plugin(Error),
}

/// Describes a [`Runtime`]. Plugins run in the order in which they are added, a project's included.
#[derive(Default)]
pub struct Builder {
    pub(crate) before: Vec<Spec>,
    pub(crate) project: Option<PathBuf>,
    pub(crate) after: Vec<Spec>,
    environment: Option<Environment>,
    pub(crate) cache: Option<PathBuf>,
    pub(crate) progress: Progress,
    pub(crate) supervision: Supervision,
    pub(crate) watches: bool,
    pub(crate) is_lenient: bool,
    pub(crate) is_offline: bool,
    pub(crate) data: Option<PathBuf>,
    store: Option<Store>,
    registry: Registry,
}

impl Builder {
    /// Adds a required Rust plugin.
    pub fn plugin(self, id: &str, plugin: impl Plugin<Context>) -> Self {
        self.spec(Spec::new(id, plugin))
    }

    /// Adds a Rust plugin with settings of its own. What `hookyard.jsonc` says of its id overrides them.
    pub fn spec(mut self, spec: Spec) -> Self {
        if self.project.is_none() {
            self.before.push(spec);
        } else {
            self.after.push(spec);
        }
        self
    }

    /// Adds a hook of your own. Scripts, HTTP, the metrics and the commands reach it like any other.
    pub fn hook(self, hook: impl Hook) -> Self {
        self.register(Registry::default().hook(hook))
    }

    /// Adds a domain of your own, by its editor.
    pub fn domain<E: Editor<Needs: Default>>(self) -> Self {
        self.register(Registry::default().domain::<E>())
    }

    /// Adds all the hooks, domains and operations of a registry.
    pub fn register(self, registry: Registry) -> Self {
        Self { registry: self.registry.merge(registry), ..self }
    }

    /// The hooks that the runtime will have: the built-in ones, and then your own.
    pub fn hooks(&self) -> HookTable {
        hookyard_api::hook::registry().merge(self.registry.clone()).hooks().clone()
    }

    /// Serves this directory, with the config and the script plugins that OpenCode would find for it.
    ///
    /// Without this, the current directory is served and no config is read.
    pub fn project(self, directory: impl Into<PathBuf>) -> Self {
        Self { project: Some(directory.into()), ..self }
    }

    /// Reloads the project's plugins when their files or the config change.
    pub fn watch(self) -> Self {
        Self { watches: true, ..self }
    }

    /// Sets how the project's plugins are stopped and restarted. A Rust plugin has [`Spec::supervision`].
    pub fn supervision(self, supervision: Supervision) -> Self {
        Self { supervision, ..self }
    }

    /// Keeps the store in this folder instead of in [`data_folder`], unless the config names a database.
    pub fn data(self, folder: impl Into<PathBuf>) -> Self {
        Self { data: Some(folder.into()), ..self }
    }

    /// Uses this store, whatever the config says.
    pub fn store(self, store: Store) -> Self {
        Self { store: Some(store), ..self }
    }

    /// For tests and short commands: uses a store that is deleted at the end, and fetches no model catalog.
    pub fn throw_away(self) -> Self {
        Self { is_offline: true, ..self.store(Store::temporary()) }
    }

    /// Keeps Bun and packages in this folder instead of in [`cache_dir`].
    pub fn cache(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Some(folder.into()), ..self }
    }

    /// Finds and reads config files with these variables instead of the process's own.
    pub fn environment(self, environment: Environment) -> Self {
        Self { environment: Some(environment), ..self }
    }

    /// Reports installs here instead of in the log.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Starts even if a project's plugin cannot, so that all that is wrong can be reported. It guards nothing then.
    pub fn diagnose(self) -> Self {
        Self { is_lenient: true, ..self }
    }

    /// Starts the runtime. This returns once every plugin has started.
    pub async fn start(self) -> Result<Runtime, StartError> {
        let runtime = self.build().await?;
        runtime.start().await?;
        Ok(runtime)
    }

    /// Reads the config, but leaves the plugins to [`Runtime::start`]. A server can answer health checks in between.
    pub async fn build(mut self) -> Result<Runtime, StartError> {
        let (location, project) = self.locate()?;
        let settings = project.as_ref().map(|(_, config)| config.settings.storage.clone()).unwrap_or_default();
        let store = match (self.store.take(), settings.url) {
            (Some(store), _) => store,
            (None, Some(url)) => database(&url).map_err(StartError::Store)?,
            (None, None) => {
                let folder = self.data.clone().map_or_else(|| data_folder(&location.directory), Ok)?;
                Store::on_disk(folder, settings.durability)
            }
        };
        let core = Core::open_with(location.clone(), store, self.registry.clone()).await.map_err(StartError::Store)?;
        Ok(Runtime::new(core, Loader::new(self, location, project)))
    }

    /// Fills the cache with what scripts need and with the project's package plugins, and gives those. No plugin starts.
    ///
    /// A package keeps the version that it first resolved to, unless `update` is set.
    pub async fn install(mut self, update: bool) -> Result<Vec<Package>, StartError> {
        let (location, project) = self.locate()?;
        let scripts = self.scripts(&location).await?;
        let mut packages = Vec::new();
        let Some((_, config)) = project else { return Ok(packages) };
        for entry in config.to_import() {
            if let Origin::Package { spec } = &entry.origin {
                packages.push(scripts.toolchain().package(spec, update, &self.progress).await?);
            }
        }
        Ok(packages)
    }

    fn locate(&mut self) -> Result<(Location, Option<(ConfigFiles, Config)>), StartError> {
        let path = self.project.clone().unwrap_or_else(|| ".".into());
        let location = Location::of(&path).map_err(|cause| StartError::Folder { path, cause })?;
        let environment = self.environment.get_or_insert_with(Environment::current);
        if self.project.is_none() {
            return Ok((location, None));
        }
        let mut files = ConfigFiles::new(&location.directory, environment)?;
        let config = files.load()?;
        Ok((location, Some((files, config))))
    }

    pub(crate) fn variables(&self) -> Environment {
        self.environment.clone().unwrap_or_else(Environment::current)
    }

    pub(crate) async fn scripts(&self, location: &Location) -> Result<Scripts, StartError> {
        let cache = self.cache.clone().map_or_else(cache_dir, Ok)?;
        Ok(Scripts::new(Toolchain::ensure(&cache, &self.progress).await?, location.clone(), &self.registry).await?)
    }
}

#[cfg(not(feature = "postgres"))]
fn database(_: &str) -> Result<Store, Error> {
    let why = "storage.url is set, but this program was built without the `postgres` feature of hookyard";
    Err(hookyard_kernel::ErrorKind::Invalid.because(why))
}

/// Where a directory's store is kept unless told otherwise: a folder of its own in the user's data folder.
pub fn data_folder(directory: &Path) -> Result<PathBuf, StartError> {
    let directory = directory.canonicalize().map_err(|cause| StartError::Folder { path: directory.into(), cause })?;
    let no_home = |cause| StartError::Folder { path: "~".into(), cause: std::io::Error::other(cause) };
    let user = etcetera::choose_base_strategy().map_err(no_home)?;
    Ok(user.data_dir().join("hookyard").join(Location::fingerprint(&directory)))
}

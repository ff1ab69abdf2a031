//! From a config to the list of plugins that the supervisor is to run.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::join_all;
use hookyard_actors::plugin::{Source, Spec};
use hookyard_actors::{Error, ErrorKind, Location};
use hookyard_script::install::Package;
use hookyard_script::{ImportError, Script, ScriptPlugin, Scripts};

use crate::config::{Config, ConfigError, Origin, PluginEntry, entry_point};
use crate::{Builder, StartError, builtin};

pub(crate) struct Loader {
    builder: Builder,
    location: Location,
    config: Option<Config>,
    /// Nothing is installed or started for a project without scripts.
    scripts: Option<Scripts>,
    known: HashMap<Origin, Known>,
}

/// What came of importing one entry of the config.
#[derive(Clone, Default)]
struct Known {
    package: Option<Package>,
    /// The newest version that could be imported.
    plugin: Option<Arc<ScriptPlugin>>,
    /// Why the version on disk could not.
    failure: Option<ImportError>,
}

pub(crate) struct Plan {
    pub specs: Vec<Spec>,
    pub config: Option<Config>,
    pub problems: Vec<String>,
    /// The first required plugin that has no code. At start-up no setup runs then.
    pub fatal: Option<Error>,
}

impl Loader {
    pub fn new(builder: Builder, location: Location, config: Option<Config>) -> Self {
        Self { builder, location, config, scripts: None, known: HashMap::new() }
    }

    pub fn config(&self) -> Option<&Config> {
        self.config.as_ref()
    }

    pub fn watches(&self) -> bool {
        self.builder.watches
    }

    pub fn read_config(&self) -> Result<Option<Config>, ConfigError> {
        self.config.as_ref().map(|config| Config::load(&config.directory, &config.environment)).transpose()
    }

    /// Says whether any config file differs from before.
    pub fn set_config(&mut self, config: Option<Config>) -> bool {
        let values = |config: &Option<Config>| -> Vec<_> {
            config.iter().flat_map(|config| &config.documents).map(|document| document.value.clone()).collect()
        };
        values(&std::mem::replace(&mut self.config, config)) != values(&self.config)
    }

    /// Whether a plugin or a config file is missing from `new`, or the file is empty.
    pub fn would_lose_something(&self, new: Option<&Config>) -> bool {
        let (Some(old), Some(new)) = (&self.config, new) else { return false };
        let written = |config: &Config| config.documents.iter().filter(|document| !document.value.is_empty()).count();
        written(new) < written(old)
            || old.plugins.iter().any(|old| new.plugins.iter().all(|new| new.origin != old.origin))
    }

    pub fn has_broken(&self) -> bool {
        self.known.values().any(|known| known.failure.is_some())
    }

    pub fn watched(&self) -> Vec<PathBuf> {
        let imported = self.known.values().flat_map(|known| &known.plugin).flat_map(|plugin| plugin.sources().keys());
        let tried = self.known.values().flat_map(|known| &known.failure).flat_map(|failure| &failure.files);
        let mut paths: Vec<_> =
            imported.chain(tried).cloned().chain(self.config.iter().flat_map(Config::watched)).collect();
        paths.sort();
        paths.dedup();
        paths
    }

    /// Imports, in parallel, whatever is new or has changed.
    pub async fn plan(&mut self) -> Result<Plan, StartError> {
        let needs_scripts = self.config.as_ref().is_some_and(|config| config.needs_import().contains(&true));
        if needs_scripts && self.scripts.is_none() {
            self.scripts = Some(self.builder.scripts(&self.location).await?);
        }
        let config = self.config.as_ref();
        let mut specs = builtin::before(config, &self.builder)?;
        let built_in: Vec<_> = specs.iter().map(|spec| spec.id.clone()).collect();
        let is_on = |spec: &Spec| config.is_none_or(|config| config.keeps_built_in(&spec.id));
        specs.retain(|spec| is_on(spec) || spec.id.starts_with(builtin::CONFIG));
        let mut plan = Plan { specs, config: config.cloned(), problems: Vec::new(), fatal: None };
        plan.specs.extend(self.builder.before.iter().map(|spec| self.with_settings(spec.clone(), None)));
        if let (Some(config), Some(scripts)) = (config, &self.scripts) {
            let wanted = config.plugins.iter().zip(config.needs_import()).filter(|(_, wanted)| *wanted);
            let imports =
                wanted.map(async |(entry, _)| (entry.origin.clone(), self.refresh(scripts, config, entry).await));
            let known = join_all(imports.collect::<Vec<_>>()).await.into_iter().collect();
            self.known = known;
            self.add_scripts(config, &mut plan);
        }
        plan.specs.extend(self.builder.after.iter().map(|spec| self.with_settings(spec.clone(), None)));
        plan.specs.extend(builtin::after(config, &self.builder)?);
        if let Some(config) = config {
            let switched_off = plan.specs.iter().filter(|spec| !is_on(spec));
            plan.problems.extend(switched_off.map(|spec| format!("{} stays on, since it applies the config", spec.id)));
            let others = built_in.iter().chain(plan.specs.iter().map(|spec| &spec.id));
            let ids: Vec<_> = self.known.values().filter_map(Known::id).chain(others.map(|id| &**id)).collect();
            plan.problems.extend(config.problems(&ids));
        }
        Ok(plan)
    }

    async fn refresh(&self, scripts: &Scripts, config: &Config, entry: &PluginEntry) -> Known {
        let mut known = self.known.get(&entry.origin).cloned().unwrap_or_default();
        let imported = async {
            let fail = |cause: String| ImportError { cause, files: Vec::new() };
            let file = match &entry.origin {
                Origin::Local { entry, .. } => entry.clone(),
                Origin::Package { spec } => {
                    let installed = scripts.toolchain().package(spec, false, &self.builder.progress).await;
                    let package = known.package.insert(installed.map_err(|error| fail(error.to_string()))?);
                    entry_point(&package.folder).map_err(|error| fail(error.to_string()))?
                }
            };
            let script = |id: Option<&str>| {
                let settings = config.settings.plugin(id, Some(entry));
                let (worker, memory_mb, deadline) = (settings.worker, settings.memory_mb, settings.deadline);
                Script { entry: file.clone(), name: entry.written.clone(), worker, memory_mb, deadline }
            };
            let plugin = match known.plugin.clone().filter(|plugin| plugin.is_current()) {
                Some(unchanged) => unchanged,
                None => Arc::new(scripts.import(script(known.id())).await?),
            };
            // Settings by id are known only now, and may put it in another worker.
            let settled = script(Some(plugin.id()));
            let runs_alike = (&settled.entry, &settled.worker, settled.memory_mb)
                == (&plugin.script().entry, &plugin.script().worker, plugin.script().memory_mb);
            if runs_alike { Ok(plugin) } else { scripts.import(settled).await.map(Arc::new) }
        };
        match imported.await {
            Ok(plugin) => Known { plugin: Some(plugin), failure: None, ..known },
            Err(failure) => Known { failure: Some(failure), ..known },
        }
    }

    fn add_scripts(&self, config: &Config, plan: &mut Plan) {
        let known: Vec<_> = config.plugins.iter().map(|entry| self.known.get(&entry.origin)).collect();
        let ids: Vec<_> = known.iter().map(|known| known.and_then(Known::id)).collect();

        let mut enabled = Vec::new();
        for ((entry, known), is_enabled) in config.plugins.iter().zip(known).zip(config.enabled(&ids)) {
            match known {
                Some(known) if is_enabled => enabled.push((entry, known)),
                _ => known.iter().flat_map(|known| &known.plugin).for_each(|plugin| plugin.release()),
            }
        }
        // OpenCode 1 runs the plugins that its config lists before those that it discovers.
        let is_v1 = |known: &Known| known.plugin.as_ref().is_some_and(|plugin| plugin.flavour() == "v1");
        let first_found =
            enabled.iter().position(|(entry, known)| entry.discovered && is_v1(known)).unwrap_or(enabled.len());
        enabled[first_found..].sort_by_key(|(entry, known)| entry.discovered || !is_v1(known));

        let mut taken: HashMap<_, _> =
            self.builder.before.iter().chain(&self.builder.after).map(|spec| (&*spec.id, "a Rust plugin")).collect();
        for (entry, known) in enabled {
            let id = known.id().unwrap_or(&entry.written);
            let twin = *taken.entry(id).or_insert(&entry.written);
            let (id, code) = match (&known.failure, &known.plugin) {
                _ if !std::ptr::eq(twin, &*entry.written) => (
                    &*entry.written,
                    Err(format!("{twin} has the id \"{id}\" too; rename one, or remove one if it is loaded twice")),
                ),
                (None, Some(plugin)) => (id, Ok(plugin.clone())),
                (failure, _) => (id, Err(failure.as_ref().map(ToString::to_string).unwrap_or_default())),
            };
            let spec = code.clone().map_or_else(|cause| Spec::broken(id, cause), |plugin| Spec::shared(id, plugin));
            let source = match &entry.origin {
                Origin::Local { path, .. } => Source::Local { path: path.clone() },
                Origin::Package { spec } => Source::Package {
                    target: spec.clone(),
                    version: known.package.as_ref().map(|package| package.version.clone()),
                },
            };
            let spec = spec.source(source).options(entry.options.clone()).supervision(self.builder.supervision);
            let spec = self.with_settings(spec, Some(entry));
            if let (Err(cause), false) = (code, spec.settings.optional) {
                plan.fatal.get_or_insert_with(|| ErrorKind::Crashed.because(cause).by(id));
            }
            plan.specs.push(spec);
        }
    }

    fn with_settings(&self, mut spec: Spec, entry: Option<&PluginEntry>) -> Spec {
        if let Some(config) = &self.config {
            let settings = config.settings.plugin(Some(&spec.id), entry);
            spec.settings.optional |= settings.optional || self.builder.is_lenient;
            spec.settings.deadline = settings.deadline.or(spec.settings.deadline);
        }
        if self.builder.is_lenient {
            spec.settings.supervision.max_crashes = 1;
        }
        spec
    }
}

impl Known {
    fn id(&self) -> Option<&str> {
        self.plugin.as_deref().map(ScriptPlugin::id)
    }
}

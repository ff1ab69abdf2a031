//! The host's config and address, as plugins see them. The host decides what a config means.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use hookyard_kernel::operation::NoInput;
use hookyard_kernel::plugin::Spec;
use hookyard_kernel::{Error, ErrorKind, Object};
use parking_lot::Mutex;

use crate::{Context, Operation};

/// A config that plugins can read and extend. `layers` are their extensions, in rising precedence.
pub trait Configuration: Send + Sync + 'static {
    /// All that it says, as one object.
    fn merged(&self, layers: &[Object]) -> Result<Object, Error>;

    /// A text that differs whenever what it says does, even if only in the order of keys.
    fn fingerprint(&self) -> String;

    /// The plugins that put it into effect, each with its part of it as options.
    fn plugins(&self, layers: &[Object]) -> Result<Vec<Spec>, Error>;

    /// The files and folders that it comes from, or would if they existed. Agents need permission to change them.
    fn protected_paths(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

#[derive(Default)]
pub(crate) struct State {
    base: Mutex<Option<Arc<dyn Configuration>>>,
    layers: Mutex<Vec<(Context, Object)>>,
    url: Mutex<Option<String>>,
    /// By the id of the plugin that named them.
    protected: Mutex<HashMap<String, Vec<PathBuf>>>,
}

impl State {
    /// Drops the config and its layers. They hold contexts, which would keep the runtime alive.
    pub fn clear(&self) {
        self.base.lock().take();
        self.layers.lock().clear();
    }
}

/// The host's config, from [`Context::config`].
#[derive(Clone, Copy)]
pub struct Config<'a>(&'a Context);

impl Context {
    /// Reads and extends the host's config.
    pub fn config(&self) -> Config<'_> {
        Config(self)
    }
}

impl<'a> Config<'a> {
    /// Sets the config. This is for the host, which publishes `config.updated` once a change is in effect.
    pub fn provide(self, config: Arc<dyn Configuration>) {
        let before = self.state().base.lock().replace(config.clone());
        let layers = self.state().layers.lock();
        // A plugin with a layer applies its copy of the old rules after the new ones, so it must go before they count.
        if !layers.is_empty() && before.is_some_and(|before| before.fingerprint() != config.fingerprint()) {
            for (owner, _) in layers.iter() {
                owner.request_restart();
            }
        }
    }

    /// Names files and folders that agents need permission to change, besides those of the config.
    ///
    /// This replaces what the same plugin named before. The paths stay protected after the plugin stops, so that a
    /// crash does not remove the protection.
    pub fn protect(self, paths: Vec<PathBuf>) {
        self.state().protected.lock().insert(self.0.id().to_string(), paths);
    }

    pub(crate) fn protected_paths(self) -> Vec<PathBuf> {
        let base = self.state().base.lock().clone();
        let mut paths = base.map(|base| base.protected_paths()).unwrap_or_default();
        paths.extend(self.state().protected.lock().values().flatten().cloned());
        paths
    }

    /// Tells plugins where the HTTP API is served. This is for the host, before it starts them.
    pub fn serve_at(self, url: &str) {
        *self.state().url.lock() = Some(url.into());
    }

    /// Where the HTTP API is served, if it is.
    pub fn url(self) -> Option<String> {
        self.state().url.lock().clone()
    }

    /// The config, with what running plugins have added to it. It is empty if the host has none.
    pub fn get(self) -> Result<Object, Error> {
        let base = self.state().base.lock().clone();
        match base {
            Some(base) => base.merged(&self.layers()),
            None => Ok(Object::new()),
        }
    }

    /// Lays `layer` over the config, like one more file, until this plugin stops. Call it from setup.
    ///
    /// The transforms that this adds contain a copy of the config beneath the layer. So the plugin is restarted when
    /// that config changes.
    pub async fn extend(self, layer: Object) -> Result<(), Error> {
        let ctx = self.0;
        let state = self.state();
        let mut layers = self.layers();
        let base = state.base.lock().clone().ok_or_else(|| ErrorKind::Unavailable.because("the host has no config"))?;
        let before = base.plugins(&layers)?;
        layers.push(layer.clone());
        let is_new =
            |spec: &Spec| !before.iter().any(|old| old.id == spec.id && old.settings.options == spec.settings.options);
        for spec in base.plugins(&layers)?.into_iter().filter(is_new) {
            spec.set_up_within(ctx).await?;
        }
        state.layers.lock().push((ctx.clone(), layer));
        let now = state.base.lock().clone();
        if now.is_some_and(|now| !Arc::ptr_eq(&now, &base) && now.fingerprint() != base.fingerprint()) {
            ctx.request_restart();
        }

        let stopping = ctx.clone();
        ctx.defer(async move {
            let mut layers = stopping.state.config.layers.lock();
            if let Some(at) = layers.iter().position(|(owner, _)| owner.is_same_run(&stopping)) {
                layers.remove(at);
                // The plugins with later layers have a copy of the one that was just removed.
                for (above, _) in &layers[at..] {
                    above.request_restart();
                }
            }
            Ok(())
        });
        Ok(())
    }

    fn layers(self) -> Vec<Object> {
        self.state().layers.lock().iter().map(|(_, layer)| layer.clone()).collect()
    }

    fn state(self) -> &'a State {
        &self.0.state.config
    }
}

pub(crate) fn operations() -> Vec<Operation> {
    vec![
        Operation::local("config.get", async |ctx, _: NoInput| ctx.config().get()),
        Operation::local("config.extend", async |ctx, layer| ctx.config().extend(layer).await),
        Operation::local("server.url", async |ctx, _: NoInput| Ok(ctx.config().url())),
    ]
}

//! What provider transforms edit.

use std::collections::HashMap;
use std::sync::Arc;

use hookyard_kernel::Error;
use hookyard_kernel::wire::Payload;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Provider;
use crate::domain::{Draft, Editor, Entry, RawJson, Replay, Rows, Table};
use crate::domains::integration::Connection;
use crate::domains::model::Model;

/// A provider with its models, before any model transform.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// The provider.
    pub provider: Arc<Provider>,
    /// The definitions of its models.
    #[serde(skip)]
    pub models: Vec<Arc<Model>>,
    /// The connection through which the models were found. The provider is unavailable while another is active.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_connection: Option<Connection>,
}

/// Every provider, by id and in the order first added.
pub type Sources = IndexMap<String, Source>;

/// The providers and the definitions of their models. Updating an unknown provider or model creates it.
pub struct ProviderEditor {
    replay: Replay,
    providers: Table<Provider>,
    models: HashMap<String, Table<Model>>,
    connections: HashMap<String, Connection>,
}

impl ProviderEditor {
    /// Every provider, available or not.
    pub fn list(&self) -> impl Iterator<Item = &Provider> {
        self.providers.list()
    }

    /// One provider.
    pub fn get(&self, id: &str) -> Option<&Provider> {
        self.providers.get(id)
    }

    /// The definition of one model.
    pub fn model(&self, provider: &str, id: &str) -> Option<&Model> {
        self.models.get(provider)?.get(id)
    }

    /// Adds a provider, or replaces the one with its id and all of that one's models. Shared models are not copied.
    pub fn add(&mut self, provider: Provider, models: impl IntoIterator<Item = impl Into<Arc<Model>>>) {
        let id = provider.key();
        self.providers.add(provider);
        self.connections.remove(&id);
        self.replace_models(&id, models);
    }

    /// Makes a provider available only while this connection, through which its models were found, is the active one.
    pub fn bind(&mut self, id: &str, connection: Connection) {
        self.connections.insert(id.into(), connection);
    }

    /// Edits a provider.
    pub fn update(&mut self, id: &str, edit: impl FnOnce(&mut Provider)) {
        self.providers.update(id, edit);
    }

    /// Removes a provider with its models.
    pub fn remove(&mut self, id: &str) {
        self.providers.remove(id);
        self.models.remove(id);
        self.connections.remove(id);
    }

    /// The definitions of a provider's models. An unknown provider is created.
    pub fn models(&mut self, id: &str) -> &mut Table<Model> {
        if self.get(id).is_none() {
            self.providers.add(Provider::new(id));
        }
        self.models.entry(id.into()).or_insert_with(|| Table::scoped(&self.replay, id, []))
    }

    /// Replaces all of a provider's models.
    pub fn set_models(&mut self, id: &str, models: impl IntoIterator<Item = impl Into<Arc<Model>>>) {
        // This creates the provider if it is unknown.
        self.models(id);
        self.replace_models(id, models);
    }

    fn replace_models(&mut self, id: &str, models: impl IntoIterator<Item = impl Into<Arc<Model>>>) {
        let mut table = Table::scoped(&self.replay, id, []);
        for model in models.into_iter().map(Into::into) {
            if model.is_valid_in(id) { table.add_shared(model) } else { table.add(Arc::unwrap_or_clone(model)) }
        }
        self.models.insert(id.into(), table);
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Addition {
    info: Provider,
    models: Vec<Arc<Model>>,
    source_connection: Option<Connection>,
}

#[derive(Deserialize)]
struct Replacement {
    id: String,
    models: Vec<Arc<Model>>,
}

/// To a script the editor is the table of providers, except that adding and removing take the models along.
impl Draft for ProviderEditor {
    fn list(&self, out: &mut Rows<'_>) -> Result<(), Error> {
        Draft::list(&self.providers, out)
    }

    fn add(&mut self, value: RawJson<'_>) {
        match value.decode() {
            Ok(Addition { info, models, source_connection }) => {
                let id = info.key();
                Self::add(self, info, models);
                if let Some(connection) = source_connection {
                    self.connections.insert(id, connection);
                }
            }
            Err(error) => self.replay.reject("a provider", error),
        }
    }

    fn read(&mut self, key: &str, for_update: bool, out: &mut Rows<'_>) -> Result<(), Error> {
        self.providers.read(key, for_update, out)
    }

    fn put(&mut self, key: &str, serial: u64, value: RawJson<'_>) {
        self.providers.put(key, serial, value);
    }

    fn remove(&mut self, key: &str) {
        Self::remove(self, key);
    }
}

impl Editor for ProviderEditor {
    const NAME: &'static str = "provider";

    type Snapshot = Sources;
    type Needs = ();

    async fn fresh(replay: &Replay, _: &()) -> Result<Self, Error> {
        Ok(Self {
            replay: replay.clone(),
            providers: Table::new(replay),
            models: HashMap::new(),
            connections: HashMap::new(),
        })
    }

    fn commit(mut self) -> Sources {
        let source = |provider: Arc<Provider>| {
            let id = provider.key();
            let models = self.models.remove(&id).map(|models| models.into_shared().collect()).unwrap_or_default();
            let source_connection = self.connections.remove(&id);
            (id, Source { provider, models, source_connection })
        };
        self.providers.into_shared().map(source).collect()
    }

    fn draft(&mut self, path: &[String]) -> Option<&mut dyn Draft> {
        match path {
            [_, id] if self.get(id).is_some() => Some(self.models(id)),
            [] => Some(self),
            _ => None,
        }
    }

    fn call(&mut self, method: &str, input: RawJson<'_>) -> Result<Payload, Error> {
        match method {
            "sourceConnection" => return Payload::encode(&self.connections.get(&input.decode::<String>()?)),
            "create" => _ = self.models(&input.decode::<String>()?),
            _ => match input.decode() {
                Ok(Replacement { id, models }) => self.set_models(&id, models),
                Err(error) => self.replay.reject(format_args!("the list of models of {}", input.name()), error),
            },
        }
        Ok(Payload::default())
    }
}

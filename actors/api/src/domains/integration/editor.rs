//! What integration transforms edit.

use std::collections::HashMap;
use std::sync::Arc;

use hookyard_kernel::wire::Payload;
use hookyard_kernel::{Error, Object};
use serde::{Deserialize, Serialize};

use super::method::MethodEntry;
use super::{Method, MethodInfo, OAuth};
use crate::domain::{Draft, Editor, Entries, Entry, RawJson, Replay, Table};

/// A service that the user can connect to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Integration {
    /// Cannot be changed.
    pub id: String,
    /// What people call it.
    pub name: String,
    /// Free-form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
    /// Empty until the last transform has run.
    #[serde(skip)]
    pub(super) methods: Entries<MethodEntry>,
}

impl Entry for Integration {
    const KIND: &'static str = "integration";

    fn key(&self) -> String {
        self.id.clone()
    }

    fn keep_identity(&mut self, before: &Self) {
        self.id.clone_from(&before.id);
    }

    fn blank(_: &str, id: &str) -> Option<Self> {
        Some(Self { id: id.into(), name: id.into(), metadata: None, methods: Entries::new() })
    }
}

/// The integrations and their methods. Updating an unknown integration, or adding a method to it, creates it.
pub struct IntegrationEditor {
    replay: Replay,
    integrations: Table<Integration>,
    methods: HashMap<String, Table<MethodEntry>>,
}

impl IntegrationEditor {
    /// Every integration.
    pub fn list(&self) -> impl Iterator<Item = &Integration> {
        self.integrations.list()
    }

    /// One integration.
    pub fn get(&self, id: &str) -> Option<&Integration> {
        self.integrations.get(id)
    }

    /// Edits an integration.
    pub fn update(&mut self, id: &str, edit: impl FnOnce(&mut Integration)) {
        self.integrations.update(id, edit);
    }

    /// Removes an integration with its methods. Its stored credentials stay.
    pub fn remove(&mut self, id: &str) {
        self.integrations.remove(id);
        self.methods.remove(id);
    }

    /// An integration's methods.
    pub fn methods(&self, id: &str) -> impl Iterator<Item = &Method> {
        self.methods.get(id).into_iter().flat_map(Table::list).map(|entry| &entry.method)
    }

    /// Adds a method, or replaces the one of its type and id.
    pub fn add_method(&mut self, id: &str, method: Method) {
        self.insert_method(id, MethodEntry { method, oauth: OAuth::default() });
    }

    /// Adds an OAuth method, or replaces the one with its id.
    pub fn add_oauth(&mut self, id: &str, method_id: &str, label: &str, oauth: OAuth) {
        let method = Method::OAuth(MethodInfo { id: method_id.into(), label: label.into(), form: None });
        self.insert_method(id, MethodEntry { method, oauth });
    }

    /// Removes the method of this one's type and id.
    pub fn remove_method(&mut self, id: &str, method: &Method) {
        if let Some(methods) = self.methods.get_mut(id) {
            methods.remove(&method.key());
        }
    }

    fn insert_method(&mut self, id: &str, entry: MethodEntry) {
        if self.get(id).is_none()
            && let Some(blank) = Integration::blank("", id)
        {
            self.integrations.add(blank);
        }
        self.methods.entry(id.into()).or_insert_with(|| Table::new(&self.replay)).add(entry);
    }
}

#[derive(Deserialize)]
struct WhichIntegration {
    #[serde(rename = "integrationID")]
    id: String,
}

impl Editor for IntegrationEditor {
    const NAME: &'static str = "integration";
    const EVENT: Option<&'static str> = Some("integration.updated");

    /// Sorted by name.
    type Snapshot = Entries<Integration>;
    type Needs = ();

    async fn fresh(replay: &Replay, _: &()) -> Result<Self, Error> {
        Ok(Self { replay: replay.clone(), integrations: Table::new(replay), methods: HashMap::new() })
    }

    fn commit(mut self) -> Entries<Integration> {
        let mut integrations = self.integrations.into_entries();
        for (id, integration) in &mut integrations {
            Arc::make_mut(integration).methods = self.methods.remove(id).map(Table::into_entries).unwrap_or_default();
        }
        integrations.sort_by_cached_key(|_, integration| integration.name.to_lowercase());
        integrations
    }

    fn draft(&mut self, _: &[String]) -> Option<&mut dyn Draft> {
        Some(&mut self.integrations)
    }

    fn call(&mut self, method: &str, input: RawJson<'_>) -> Result<Payload, Error> {
        let WhichIntegration { id } = input.decode()?;
        match (method, input.decode::<MethodEntry>()) {
            ("method.list", _) => return Payload::encode(&self.methods(&id).collect::<Vec<_>>()),
            ("remove", _) => self.remove(&id),
            ("method.remove", Ok(entry)) => self.remove_method(&id, &entry.method),
            (_, Ok(entry)) => self.insert_method(&id, entry),
            (_, Err(error)) => self.replay.reject(format_args!("a method of integration \"{id}\""), error),
        }
        Ok(Payload::default())
    }
}

//! Stored credentials, and the cached copy of them that reads are served from.
//!
//! Several runtimes may share one store. So that they do not overwrite each other's changes, each credential and each
//! choice of an active one has a key of its own, and a change starts from what the store holds now. When another
//! runtime publishes a `credential.*` event, the cache is filled again.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwapOption;
use bytes::Bytes;
use hookyard_kernel::bus::MISSED;
use hookyard_kernel::error::closed;
use hookyard_kernel::wire::Payload;
use hookyard_kernel::{Error, ErrorKind};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::secret::Masked;
use super::{Connection, Credential, Integration, Method};
use crate::Context;
use crate::storage::{IMPORTED, Space, Write};

const CREDENTIAL: &str = "credential/";
const ACTIVE: &str = "active/";
const UPDATED: &str = "credential.updated";
const SWITCHED: &str = "credential.switched";

/// A credential in the store.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoredCredential {
    pub id: String,
    pub integration: String,
    pub label: String,
    pub value: Credential,
}

impl StoredCredential {
    pub fn connection(&self) -> Connection {
        Connection::Credential { id: self.id.clone(), label: self.label.clone(), method: self.value.kind().into() }
    }
}

/// The credentials of each integration: the active one, then the others from the newest.
#[derive(Default)]
pub(crate) struct Credentials(pub(super) HashMap<String, Vec<StoredCredential>>);

impl Credentials {
    /// An integration's connections, the active one first. Stored credentials come before the environment.
    pub fn connections<'a>(
        &'a self,
        id: &str,
        integration: Option<&'a Integration>,
    ) -> impl Iterator<Item = Connection> + use<'a> {
        let names = match integration.and_then(|integration| integration.methods.get("env")).map(|env| &env.method) {
            Some(Method::Env { names }) => names.as_slice(),
            _ => &[],
        };
        let set = names.iter().filter(|name| variable(name).is_some());
        self.of(id)
            .iter()
            .map(StoredCredential::connection)
            .chain(set.map(|name| Connection::Env { name: name.clone() }))
    }

    pub(super) fn of(&self, integration: &str) -> &[StoredCredential] {
        self.0.get(integration).map_or(&[], Vec::as_slice)
    }

    pub(super) fn get(&self, id: &str) -> Result<&StoredCredential, Error> {
        let found = self.0.values().flatten().find(|stored| stored.id == id);
        // The id is not quoted: a caller who mixes up its arguments may have passed a key.
        found.ok_or_else(|| ErrorKind::NotFound.because("there is no credential with this id"))
    }

    fn active(&self) -> HashMap<&str, &str> {
        self.0.values().filter_map(|all| all.first()).map(|first| (&*first.integration, &*first.id)).collect()
    }

    async fn read(ctx: &Context) -> Result<Self, Error> {
        let mut saved = Self::default();
        let mut chosen = Vec::new();
        for (key, value) in ctx.store().scan(Space::Credentials, b"", None, usize::MAX).await?.into_iter().rev() {
            if key.starts_with(ACTIVE.as_bytes()) {
                chosen.push(value);
            } else if key.starts_with(CREDENTIAL.as_bytes()) {
                let damaged = |error: Error| error.within(format_args!("stored {}", String::from_utf8_lossy(&key)));
                let Masked::<StoredCredential>(stored) = Payload::from(value).decode().map_err(damaged)?;
                saved.0.entry(stored.integration.clone()).or_default().push(stored);
            }
        }
        let is_chosen = |stored: &StoredCredential| chosen.iter().any(|id| *id == stored.id);
        // The sort is stable, so this moves the active credential to the front and leaves the others newest first.
        for credentials in saved.0.values_mut() {
            credentials.sort_by_cached_key(|stored| !is_chosen(stored));
        }
        Ok(saved)
    }
}

/// The value of an environment variable that is set and not empty.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// What happens to one credential.
pub(super) enum Change {
    /// It is stored, and made the active one.
    Add,
    Rewrite,
    Activate,
    Remove,
}

#[derive(Default)]
pub(crate) struct CredentialStore {
    cache: ArcSwapOption<Credentials>,
    /// Held while the store is read or changed, so that an older cache never replaces a newer.
    lock: tokio::sync::Mutex<()>,
    /// Set once the task that listens for credential events has been started.
    listener: OnceLock<()>,
}

impl CredentialStore {
    /// The credentials. The store is read only the first time.
    pub async fn saved(ctx: &Context) -> Result<Arc<Credentials>, Error> {
        match ctx.state.integrations.store.cache.load_full() {
            Some(saved) => Ok(saved),
            None => Self::reread(ctx).await,
        }
    }

    /// The credentials as the store has them now.
    pub(super) async fn reread(ctx: &Context) -> Result<Arc<Credentials>, Error> {
        let store = &ctx.state.integrations.store;
        let _lock = store.lock.lock().await;
        store.load(ctx).await
    }

    /// Makes the change that `plan` decides on. The list of models is updated before this returns. Cancelling does not
    /// stop it.
    pub(super) async fn change(
        ctx: &Context,
        plan: impl FnOnce(&Credentials) -> Result<(Change, StoredCredential), Error> + Send + 'static,
    ) -> Result<StoredCredential, Error> {
        let host = ctx.host();
        ctx.tokio().spawn(async move { Self::apply(&host, plan).await }).await.map_err(closed)?
    }

    async fn apply(
        ctx: &Context,
        plan: impl FnOnce(&Credentials) -> Result<(Change, StoredCredential), Error>,
    ) -> Result<StoredCredential, Error> {
        let store = &ctx.state.integrations.store;
        let lock = store.lock.lock().await;
        let before = store.load(ctx).await?;
        let (change, stored) = plan(&before)?;
        let write = |key: String, value| Write { space: Space::Credentials, key: key.into(), value };
        let record = |value| write(format!("{CREDENTIAL}{}", stored.id), value);
        let choice = write(format!("{ACTIVE}{}", stored.integration), Some(Bytes::from(stored.id.clone())));
        let json = Some(Payload::plain(&stored)?.json);
        let batch = match change {
            Change::Add => vec![record(json), choice],
            Change::Rewrite => vec![record(json)],
            Change::Activate => vec![choice],
            Change::Remove => vec![record(None)],
        };
        ctx.store().write(batch).await?;
        let after = store.load(ctx).await?;
        drop(lock);

        let active = after.active().get(&*stored.integration).copied();
        let switched = active != before.active().get(&*stored.integration).copied();
        if switched && ctx.is_ready() {
            // The credential is stored even if this fails. If the model domain is on hold, it is rebuilt when the hold
            // ends.
            drop(ctx.model().flush().await);
        }
        if !matches!(change, Change::Activate) {
            ctx.event().publish(UPDATED, || json!({ "integrationID": stored.integration, "credentialID": stored.id }));
        }
        if switched {
            ctx.event().publish(SWITCHED, || json!({ "integrationID": stored.integration, "credentialID": active }));
        }
        Ok(stored)
    }

    async fn load(&self, ctx: &Context) -> Result<Arc<Credentials>, Error> {
        self.listener.get_or_init(|| reread_on_events(ctx));
        let saved = Arc::new(Credentials::read(ctx).await?);
        let before = self.cache.swap(Some(saved.clone()));
        if before.is_some_and(|before| before.active() != saved.active()) {
            ctx.model().invalidate();
        }
        Ok(saved)
    }
}

/// Reads the store again after each credential event, until shutdown.
fn reread_on_events(ctx: &Context) {
    let host = ctx.host();
    let events = host.event().subscribe_to([UPDATED, SWITCHED, IMPORTED, MISSED]);
    ctx.tokio().spawn(ctx.closing_token().run_until_cancelled_owned(async move {
        loop {
            events.next().await;
            while events.try_next().is_some() {}
            if let Err(error) = CredentialStore::reread(&host).await {
                tracing::warn!(%error, "the credentials have changed, but could not be read again");
            }
        }
    }));
}

//! Stored credentials, and the view of them that reads are served from.
//!
//! Several runtimes may share one store. So each credential and each choice of an active one has a key of its own,
//! a change starts from what the store holds now, and a `credential.*` event from elsewhere has the view read again.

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
pub(super) struct Stored {
    pub id: String,
    pub integration: String,
    pub label: String,
    pub value: Credential,
}

impl Stored {
    pub fn connection(&self) -> Connection {
        Connection::Credential { id: self.id.clone(), label: self.label.clone(), method: self.value.kind().into() }
    }
}

/// The credentials of each integration: the active one, then the others from the newest.
#[derive(Default)]
pub(crate) struct Saved(pub(super) HashMap<String, Vec<Stored>>);

impl Saved {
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
        self.of(id).iter().map(Stored::connection).chain(set.map(|name| Connection::Env { name: name.clone() }))
    }

    pub(super) fn of(&self, integration: &str) -> &[Stored] {
        self.0.get(integration).map_or(&[], Vec::as_slice)
    }

    pub(super) fn get(&self, id: &str) -> Result<&Stored, Error> {
        let found = self.0.values().flatten().find(|stored| stored.id == id);
        // The id is not quoted: a caller who mixes up its arguments may have passed a key.
        found.ok_or_else(|| ErrorKind::NotFound.because("there is no credential with this id"))
    }

    fn active(&self) -> HashMap<&str, &str> {
        self.0.values().filter_map(|all| all.first()).map(|first| (&*first.integration, &*first.id)).collect()
    }

    async fn read(ctx: &Context) -> Result<Self, Error> {
        let (mut saved, mut chosen) = (Self::default(), Vec::new());
        for (key, value) in ctx.store().scan(Space::Credentials, b"", None, usize::MAX).await?.into_iter().rev() {
            if key.starts_with(ACTIVE.as_bytes()) {
                chosen.push(value);
            } else if key.starts_with(CREDENTIAL.as_bytes()) {
                let damaged = |error: Error| error.within(format_args!("stored {}", String::from_utf8_lossy(&key)));
                let Masked::<Stored>(stored) = Payload::from(value).decode().map_err(damaged)?;
                saved.0.entry(stored.integration.clone()).or_default().push(stored);
            }
        }
        let is_chosen = |stored: &Stored| chosen.iter().any(|id| *id == stored.id);
        saved.0.values_mut().for_each(|all| all.sort_by_cached_key(|stored| !is_chosen(stored)));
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
pub(crate) struct Vault {
    view: ArcSwapOption<Saved>,
    /// Held while the store is read or changed, so that an older view never replaces a newer.
    turn: tokio::sync::Mutex<()>,
    follower: OnceLock<()>,
}

impl Vault {
    /// The credentials. The store is read only the first time.
    pub async fn saved(ctx: &Context) -> Result<Arc<Saved>, Error> {
        match ctx.state.integrations.vault.view.load_full() {
            Some(saved) => Ok(saved),
            None => Self::reread(ctx).await,
        }
    }

    /// The credentials as the store has them now.
    pub(super) async fn reread(ctx: &Context) -> Result<Arc<Saved>, Error> {
        let vault = &ctx.state.integrations.vault;
        let _turn = vault.turn.lock().await;
        vault.load(ctx).await
    }

    /// Makes the change that `plan` decides on. The models follow before this returns. Cancelling does not stop it.
    pub(super) async fn change(
        ctx: &Context,
        plan: impl FnOnce(&Saved) -> Result<(Change, Stored), Error> + Send + 'static,
    ) -> Result<Stored, Error> {
        let owned = ctx.host();
        ctx.tokio().spawn(async move { Self::apply(&owned, plan).await }).await.map_err(closed)?
    }

    async fn apply(
        ctx: &Context,
        plan: impl FnOnce(&Saved) -> Result<(Change, Stored), Error>,
    ) -> Result<Stored, Error> {
        let vault = &ctx.state.integrations.vault;
        let turn = vault.turn.lock().await;
        let before = vault.load(ctx).await?;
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
        let after = vault.load(ctx).await?;
        drop(turn);

        let active = after.active().get(&*stored.integration).copied();
        let switched = active != before.active().get(&*stored.integration).copied();
        if switched && ctx.is_ready() {
            // The credential is stored either way. A model domain that is held follows when it is released.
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

    async fn load(&self, ctx: &Context) -> Result<Arc<Saved>, Error> {
        self.follower.get_or_init(|| follow(ctx));
        let saved = Arc::new(Saved::read(ctx).await?);
        if self.view.swap(Some(saved.clone())).is_some_and(|before| before.active() != saved.active()) {
            ctx.model().invalidate();
        }
        Ok(saved)
    }
}

/// Reads the store again after each credential event, until shutdown.
fn follow(ctx: &Context) {
    let host = ctx.host();
    let events = host.event().subscribe_to([UPDATED, SWITCHED, IMPORTED, MISSED]);
    ctx.tokio().spawn(ctx.closing_token().run_until_cancelled_owned(async move {
        loop {
            events.next().await;
            while events.try_next().is_some() {}
            if let Err(error) = Vault::reread(&host).await {
                tracing::warn!(%error, "the credentials have changed, but could not be read again");
            }
        }
    }));
}

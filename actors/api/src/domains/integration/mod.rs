//! Integrations: services that the user connects to, and the credentials for them.

mod attempt;
mod connect;
mod credential;
mod editor;
mod method;
mod operations;
mod refresh;
mod save;
mod secret;
mod store;

use std::collections::HashMap;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;

pub use attempt::{AttemptStatus, AttemptTime, Progress};
pub use connect::{Begun, Connect, SignIn};
pub use credential::{ApiKey, Connection, Credential, External, NeedsAuth, OAuthToken};
pub use editor::{Integration, IntegrationEditor};
pub use method::{Authorization, Field, Method, MethodInfo, Mode, OAuth};
pub(super) use operations::operations;
pub use secret::Secret;
pub(crate) use store::CredentialStore;
use store::{Change, Credentials, StoredCredential};

use crate::Context;
use crate::domain::{Domain, Editor, find};
use hookyard_kernel::wire::Function;
use hookyard_kernel::{Error, ErrorKind, Object, id};

/// An integration as readers see it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct IntegrationInfo {
    /// Its id.
    pub id: String,
    /// What people call it.
    pub name: String,
    /// Free-form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Object>,
    /// The ways to connect it.
    pub methods: Vec<Method>,
    /// Its connections, the active one first.
    pub connections: Vec<ConnectionInfo>,
}

/// A connection, with what is wrong with it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ConnectionInfo {
    /// The connection.
    #[serde(flatten)]
    pub connection: Connection,
    /// What a plugin reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<NeedsAuth>,
}

/// What plugins have reported, by integration and connection.
#[derive(Default)]
struct Reports(Mutex<HashMap<(String, String), NeedsAuth>>);

/// What the integrations keep for one runtime.
#[derive(Default)]
pub(crate) struct State {
    store: CredentialStore,
    attempts: attempt::Attempts,
    refreshes: refresh::Refreshes,
    reports: Reports,
}

impl State {
    /// Forgets the sign-ins and refreshes, which hold plugins' callbacks.
    pub fn clear(&self) {
        self.attempts.0.lock().clear();
        self.refreshes.0.lock().clear();
    }
}

impl Context {
    /// The integrations.
    pub fn integration(&self) -> Domain<'_, IntegrationEditor> {
        self.domain()
    }
}

impl Domain<'_, IntegrationEditor> {
    /// Every integration, sorted by name.
    pub async fn list(&self) -> Result<Vec<IntegrationInfo>, Error> {
        let saved = CredentialStore::saved(self.ctx).await?;
        Ok(self.snapshot().await?.values().map(|integration| self.describe(integration, &saved)).collect())
    }

    /// One integration.
    pub async fn get(&self, id: &str) -> Result<IntegrationInfo, Error> {
        let integration = find(&*self.snapshot().await?, id)?;
        Ok(self.describe(&integration, &*CredentialStore::saved(self.ctx).await?))
    }

    /// The connection in use: the credential that was added or activated last, or else an environment variable.
    pub async fn active(&self, id: &str) -> Result<Option<Connection>, Error> {
        let integrations = self.snapshot().await?;
        let saved = CredentialStore::saved(self.ctx).await?;
        Ok(saved.connections(id, integrations.get(id).map(|integration| &**integration)).next())
    }

    /// The credential behind a connection, if it is still there. An OAuth token that is due is refreshed and stored.
    ///
    /// Callers share one refresh, and cancelling does not stop it. A hook may call this.
    pub async fn resolve(&self, connection: &Connection) -> Result<Option<Credential>, Error> {
        let id = match connection {
            Connection::Env { name } => return Ok(store::variable(name).map(Credential::key)),
            Connection::Credential { id, .. } => id,
        };
        let saved = CredentialStore::saved(self.ctx).await?;
        let Ok(stored) = saved.get(id) else { return Ok(None) };
        match self.oauth_of(stored).await? {
            Some((token, OAuth { refresh: Some(refresh), .. })) => {
                refresh::refresh_if_due(self.ctx, id, token, &refresh).await.map(Some)
            }
            _ => Ok(Some(stored.value.clone())),
        }
    }

    /// Reports a problem with a connection, or with `None` that it is over. This is not stored.
    pub fn report(&self, id: &str, connection: &Connection, problem: Option<NeedsAuth>) {
        let reports = &self.ctx.state.integrations.reports;
        let key = (id.to_owned(), connection.key());
        let before = match &problem {
            Some(problem) => reports.0.lock().insert(key, problem.clone()),
            None => reports.0.lock().remove(&key),
        };
        if before != problem
            && let Some(event) = IntegrationEditor::EVENT
        {
            self.ctx.event().publish(event, || serde_json::json!({}));
        }
    }

    /// Makes a credential its integration's active one. The list of models is updated before this returns.
    pub async fn activate(&self, credential: &str) -> Result<(), Error> {
        self.change(credential, Change::Activate, |_| {}).await
    }

    /// Gives a credential another label.
    pub async fn relabel(&self, credential: &str, label: String) -> Result<(), Error> {
        self.change(credential, Change::Rewrite, |stored| stored.label = label).await
    }

    /// Removes a credential, after signing out if its method can. The newest one that is left becomes active.
    pub async fn disconnect(&self, credential: &str) -> Result<(), Error> {
        let saved = CredentialStore::reread(self.ctx).await?;
        if let Some((token, OAuth { revoke: Some(revoke), .. })) = self.oauth_of(saved.get(credential)?).await?
            && let Err(error) = within_deadline(revoke.function(), revoke.call(token.clone())).await
        {
            tracing::warn!(credential, error = token.redact(&error.to_string()), "signing out failed");
        }
        self.change(credential, Change::Remove, |_| {}).await
    }

    async fn change(
        &self,
        id: &str,
        change: Change,
        edit: impl FnOnce(&mut StoredCredential) + Send + 'static,
    ) -> Result<(), Error> {
        let id = id.to_owned();
        let plan = move |saved: &Credentials| {
            let mut stored = saved.get(&id)?.clone();
            edit(&mut stored);
            Ok((change, stored))
        };
        CredentialStore::change(self.ctx, plan).await.map(drop)
    }

    /// The token of an OAuth credential, and the code of the method that made it.
    async fn oauth_of<'a>(&self, stored: &'a StoredCredential) -> Result<Option<(&'a OAuthToken, OAuth)>, Error> {
        let Credential::OAuth(token) = &stored.value else { return Ok(None) };
        let integrations = self.snapshot().await?;
        let key = format!("oauth/{}", token.method_id);
        let method = integrations.get(&stored.integration).and_then(|integration| integration.methods.get(&key));
        Ok(method.map(|method| (token, method.oauth.clone())))
    }

    fn describe(&self, integration: &Integration, saved: &Credentials) -> IntegrationInfo {
        let Integration { id, name, metadata, methods } = integration.clone();
        let reports = &self.ctx.state.integrations.reports;
        let with_status = |connection: Connection| {
            let status = reports.0.lock().get(&(id.clone(), connection.key())).cloned();
            ConnectionInfo { connection, status }
        };
        let connections = saved.connections(&id, Some(integration)).map(with_status).collect();
        let methods = methods.values().map(|entry| entry.method.clone()).collect();
        IntegrationInfo { id, name, metadata, methods, connections }
    }
}

/// Stores a credential and makes it active. Without a label it is "Name", "Name 2" and so on.
async fn add_credential(
    ctx: &Context,
    integration: &str,
    value: Credential,
    label: Option<String>,
) -> Result<Connection, Error> {
    let integrations = ctx.integration().snapshot().await?;
    let name = integrations.get(integration).map_or(integration, |integration| &integration.name).to_owned();
    let integration = integration.to_owned();
    let plan = move |saved: &Credentials| {
        let is_free = |label: &String| saved.of(&integration).iter().all(|stored| stored.label != *label);
        let label = label.unwrap_or_else(|| {
            let mut label = name.clone();
            let mut number = 1;
            while !is_free(&label) {
                number += 1;
                label = format!("{name} {number}");
            }
            label
        });
        Ok((Change::Add, StoredCredential { id: id::ascending("cred"), integration, label, value }))
    };
    Ok(CredentialStore::change(ctx, plan).await?.connection())
}

/// Waits for a call of `function`, but no longer than its plugin's deadline. An error names that plugin.
async fn within_deadline<T>(function: &Function, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let deadline = function.deadline();
    let late = || ErrorKind::Late.because(format!("no answer within {deadline:?}"));
    let outcome = tokio::time::timeout(deadline, call).await.unwrap_or_else(|_| Err(late()));
    outcome.map_err(|error| match function.plugin() {
        Some(plugin) => error.by(plugin),
        None => error,
    })
}

//! The calls on integrations and credentials, for scripts and over HTTP.

use hookyard_kernel::Error;
use hookyard_kernel::operation::NoInput;
use hookyard_kernel::operation::Wrap::{Bare, Data, Located};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::secret::Masked;
use super::{AttemptStatus, Connect, Connection, CredentialStore, NeedsAuth, Secret};
use crate::{Context, Operation};

#[derive(Deserialize, JsonSchema)]
struct Which {
    #[serde(rename = "integrationID")]
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct ByKey {
    #[serde(flatten)]
    to: Connect,
    key: Secret,
}

#[derive(Deserialize, JsonSchema)]
struct ByMethod {
    #[serde(flatten)]
    to: Connect,
    #[serde(rename = "methodID")]
    method: String,
}

#[derive(Deserialize, JsonSchema)]
struct WhichAttempt {
    #[serde(rename = "integrationID")]
    integration: String,
    #[serde(rename = "attemptID")]
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Completion {
    #[serde(flatten)]
    attempt: WhichAttempt,
    code: Option<Secret>,
}

#[derive(Deserialize)]
struct Report {
    #[serde(rename = "integrationID")]
    integration: String,
    connection: Connection,
    status: Option<NeedsAuth>,
}

#[derive(Deserialize, JsonSchema)]
struct WhichCredential {
    #[serde(rename = "credentialID")]
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct NewLabel {
    #[serde(flatten)]
    credential: WhichCredential,
    label: String,
}

/// A stored credential, without its secrets.
#[derive(Serialize, JsonSchema)]
struct CredentialInfo {
    id: String,
    #[serde(rename = "integrationID")]
    integration: String,
    label: String,
    active: bool,
    value: CredentialKind,
}

#[derive(Serialize, JsonSchema)]
struct CredentialKind {
    #[serde(rename = "type")]
    kind: &'static str,
}

async fn credentials(ctx: Context, _: NoInput) -> Result<Vec<CredentialInfo>, Error> {
    let saved = CredentialStore::saved(&ctx).await?;
    let all = saved.0.values().flat_map(|stored| stored.iter().cloned().enumerate());
    let mut all: Vec<_> = all
        .map(|(rank, stored)| CredentialInfo {
            value: CredentialKind { kind: stored.value.kind() },
            id: stored.id,
            integration: stored.integration,
            label: stored.label,
            active: rank == 0,
        })
        .collect();
    all.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(all)
}

async fn status(ctx: Context, attempt: WhichAttempt) -> Result<AttemptStatus, Error> {
    ctx.integration().attempt(&attempt.integration, &attempt.id)
}

async fn cancel(ctx: Context, attempt: WhichAttempt) -> Result<(), Error> {
    ctx.integration().cancel(&attempt.integration, &attempt.id).await
}

/// A route beneath an integration's `connect`.
macro_rules! connect {
    ($method:literal, $path:literal) => {
        concat!($method, " /api/integration/{integrationID}/connect/", $path)
    };
}

pub(in crate::domains) fn operations() -> Vec<Operation> {
    vec![
        Operation::routed("integration.list", "GET /api/integration", Located, async |ctx, _: NoInput| {
            ctx.integration().list().await
        }),
        Operation::routed(
            "integration.get",
            "GET /api/integration/{integrationID}",
            Located,
            async |ctx, Which { id }| ctx.integration().get(&id).await,
        ),
        Operation::routed(
            "integration.connect.key",
            connect!("POST", "key"),
            Bare,
            async |ctx, Masked(ByKey { to, key })| ctx.integration().connect_key(to, key).await.map(drop),
        ),
        Operation::routed(
            "integration.connect.external",
            connect!("POST", "external"),
            Bare,
            async |ctx, Masked(ByMethod { to, method })| {
                ctx.integration().connect_external(to, &method).await.map(drop)
            },
        ),
        Operation::routed(
            "integration.oauth.connect",
            connect!("POST", "oauth"),
            Located,
            async |ctx, Masked(ByMethod { to, method })| ctx.integration().connect_oauth(to, &method).await,
        ),
        Operation::routed("integration.oauth.status", connect!("GET", "oauth/{attemptID}"), Located, status)
            .or_else(crate::replica::on_other_replicas),
        Operation::routed(
            "integration.oauth.complete",
            connect!("POST", "oauth/{attemptID}/complete"),
            Bare,
            async |ctx, Masked(Completion { attempt, code })| {
                ctx.integration().complete(&attempt.integration, &attempt.id, code).await
            },
        )
        .or_else(crate::replica::on_other_replicas),
        Operation::routed("integration.oauth.cancel", connect!("DELETE", "oauth/{attemptID}"), Bare, cancel)
            .or_else(crate::replica::on_other_replicas),
        Operation::routed(
            "integration.command.connect",
            connect!("POST", "command"),
            Located,
            async |ctx, Masked(ByMethod { to, method })| ctx.integration().connect_command(to, &method).await,
        ),
        Operation::routed("integration.command.status", connect!("GET", "command/{attemptID}"), Located, status)
            .or_else(crate::replica::on_other_replicas),
        Operation::routed("integration.command.cancel", connect!("DELETE", "command/{attemptID}"), Bare, cancel)
            .or_else(crate::replica::on_other_replicas),
        Operation::local("integration.connection.active", async |ctx, id: String| ctx.integration().active(&id).await),
        Operation::local("integration.connection.resolve", async |ctx, Masked(connection)| {
            ctx.integration().resolve(&connection).await
        }),
        Operation::local("integration.connection.status", async |ctx, report: Report| {
            ctx.integration().report(&report.integration, &report.connection, report.status);
            Ok(())
        }),
        super::save::operation(),
        Operation::routed("credential.list", "GET /api/credential", Data, credentials),
        Operation::routed(
            "credential.activate",
            "POST /api/credential/{credentialID}/activate",
            Bare,
            async |ctx, WhichCredential { id }| ctx.integration().activate(&id).await,
        ),
        Operation::routed(
            "credential.update",
            "PATCH /api/credential/{credentialID}",
            Bare,
            async |ctx, NewLabel { credential, label }| ctx.integration().relabel(&credential.id, label).await,
        ),
        Operation::routed(
            "credential.remove",
            "DELETE /api/credential/{credentialID}",
            Bare,
            async |ctx, WhichCredential { id }| ctx.integration().disconnect(&id).await,
        ),
    ]
}

//! Renewing an OAuth token once, however many callers need it.

use std::collections::HashMap;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use hookyard_kernel::Error;
use hookyard_kernel::error::closed;
use hookyard_kernel::wire::Callback;
use parking_lot::Mutex;

use super::secret::Masked;
use super::store::{Change, CredentialStore, StoredCredential};
use super::{Credential, OAuthToken, within_deadline};
use crate::Context;

/// A token is renewed this many milliseconds before it expires, so that it outlasts the request it is sent with.
const REFRESH_MARGIN_MS: u64 = 5 * 60_000;

type Refresh = Callback<OAuthToken, Masked<OAuthToken>>;

type Renewal = Shared<BoxFuture<'static, Result<Credential, Error>>>;

/// The refreshes under way, by credential.
#[derive(Default)]
pub(super) struct Refreshes(pub Mutex<HashMap<String, Renewal>>);

/// Gives the token, after renewing it if it is about to expire.
pub(super) async fn refresh_if_due(
    ctx: &Context,
    id: &str,
    token: &OAuthToken,
    refresh: &Refresh,
) -> Result<Credential, Error> {
    if !token.expires_within(REFRESH_MARGIN_MS) {
        return Ok(Credential::OAuth(token.clone()));
    }
    let start = || {
        let host = ctx.host();
        let id = id.to_owned();
        let token = token.clone();
        let refresh = refresh.clone();
        // A refresh token may work only once, so the new one must be stored even if every caller is cancelled. That is
        // why this runs in a task of its own.
        let task = ctx.tokio().spawn(async move {
            let outcome = renew(&host, &id, token, refresh).await;
            host.state.integrations.refreshes.0.lock().remove(&id);
            outcome
        });
        task.map(|outcome| outcome.map_err(closed)?).boxed().shared()
    };
    let underway = ctx.state.integrations.refreshes.0.lock().entry(id.into()).or_insert_with(start).clone();
    underway.await
}

async fn renew(ctx: &Context, id: &str, seen: OAuthToken, refresh: Refresh) -> Result<Credential, Error> {
    let _lock = crate::replica::lock(ctx, &format!("refresh/{id}")).await?;
    // An earlier caller or another replica may have renewed it since this caller looked.
    let stored = CredentialStore::reread(ctx).await?.get(id)?.clone();
    let token = match stored.value {
        Credential::OAuth(token) if token.expires == seen.expires || token.expires_within(0) => token,
        renewed => return Ok(renewed),
    };
    let value = match within_deadline(refresh.function(), refresh.call(token.clone())).await {
        Ok(Masked(new)) => Credential::OAuth(OAuthToken { method_id: token.method_id, ..new }),
        Err(error) => {
            let cause = token.redact(error.message());
            let mut failure = error.kind().because(format!("cannot refresh \"{}\": {cause}", stored.label));
            if let Some(plugin) = error.plugin() {
                failure = failure.by(plugin);
            }
            if token.expires_within(0) {
                return Err(failure);
            }
            tracing::warn!(%failure, "a token is used until it ends");
            return Ok(Credential::OAuth(token));
        }
    };
    let rewrite = CredentialStore::change(ctx, move |saved| {
        Ok((Change::Rewrite, StoredCredential { value, ..saved.get(&stored.id)?.clone() }))
    });
    Ok(rewrite.await?.value)
}

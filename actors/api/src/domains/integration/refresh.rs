//! Renewing an OAuth token once, however many callers need it.

use std::collections::HashMap;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use hookyard_kernel::Error;
use hookyard_kernel::error::closed;
use hookyard_kernel::wire::Callback;
use parking_lot::Mutex;

use super::secret::Masked;
use super::vault::{Change, Stored, Vault};
use super::{Credential, OAuthToken, in_time};
use crate::Context;

/// A token is renewed this many milliseconds before it ends, so that it outlasts the request it is sent with.
const MARGIN: u64 = 5 * 60_000;

type Refresh = Callback<OAuthToken, Masked<OAuthToken>>;

type Renewal = Shared<BoxFuture<'static, Result<Credential, Error>>>;

/// The refreshes under way, by credential.
#[derive(Default)]
pub(super) struct Refreshes(pub Mutex<HashMap<String, Renewal>>);

/// Gives a token that is good for a while yet, if it can be had.
pub(super) async fn fresh(ctx: &Context, id: &str, token: &OAuthToken, refresh: &Refresh) -> Result<Credential, Error> {
    if !token.ends_within(MARGIN) {
        return Ok(Credential::OAuth(token.clone()));
    }
    let start = || {
        let (owned, id, token, refresh) = (ctx.host(), id.to_owned(), token.clone(), refresh.clone());
        // A task of its own, because a refresh token may work only once: the new one must be stored whoever gives up.
        let task = ctx.tokio().spawn(async move {
            let outcome = renew(&owned, &id, token, refresh).await;
            owned.state.integrations.refreshes.0.lock().remove(&id);
            outcome
        });
        task.map(|outcome| outcome.map_err(closed)?).boxed().shared()
    };
    let underway = ctx.state.integrations.refreshes.0.lock().entry(id.into()).or_insert_with(start).clone();
    underway.await
}

async fn renew(ctx: &Context, id: &str, seen: OAuthToken, refresh: Refresh) -> Result<Credential, Error> {
    let _alone = crate::replica::exclude(ctx, &format!("refresh/{id}")).await?;
    // An earlier caller or another replica may have renewed it since this caller looked.
    let stored = Vault::reread(ctx).await?.get(id)?.clone();
    let token = match stored.value {
        Credential::OAuth(token) if token.expires == seen.expires || token.ends_within(0) => token,
        renewed => return Ok(renewed),
    };
    let value = match in_time(refresh.function(), refresh.call(token.clone())).await {
        Ok(Masked(new)) => Credential::OAuth(OAuthToken { method_id: token.method_id, ..new }),
        Err(error) => {
            let cause = token.redact(error.message());
            let mut failure = error.kind().because(format!("cannot refresh \"{}\": {cause}", stored.label));
            if let Some(plugin) = error.plugin() {
                failure = failure.by(plugin);
            }
            if token.ends_within(0) {
                return Err(failure);
            }
            tracing::warn!(%failure, "a token is used until it ends");
            return Ok(Credential::OAuth(token));
        }
    };
    let rewrite =
        Vault::change(ctx, move |saved| Ok((Change::Rewrite, Stored { value, ..saved.get(&stored.id)?.clone() })));
    Ok(rewrite.await?.value)
}

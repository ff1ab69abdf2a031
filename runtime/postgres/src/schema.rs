//! Making a database ready for this hookyard.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hookyard_store::{Entry, FORMAT, UPGRADED, check_format, upgrade};
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, Connection, PgConnection, query, query_as, query_scalar, raw_sql};
use tokio::time::timeout;

use crate::locks::SchemaId;

const UPGRADE_LIMIT: Duration = Duration::from_secs(600);

/// The data needs [`bring_up_to_date`], which may take longer than connecting is allowed to.
#[derive(Debug, thiserror::Error)]
#[error("its data has an earlier format")]
pub(super) struct Outdated;

/// Makes the tables in a schema that has none, and refuses those of another format.
pub(super) async fn prepare(schema: SchemaId, session: &mut PgConnection) -> Result<()> {
    ensure!(session.server_version_num().is_none_or(|version| version >= 140_000), "it is older than version 14");
    let mut change = session.begin().await?;
    let found = format(schema, &mut change).await?;
    check_format(found)?;
    ensure!(found == FORMAT, Outdated);
    Ok(change.commit().await?)
}

/// Upgrades the data, unless another replica has done so first.
pub(super) async fn bring_up_to_date(options: &PgConnectOptions) -> Result<()> {
    let upgraded = timeout(UPGRADE_LIMIT, async {
        let mut session = options.connect().await?;
        let schema = SchemaId::find(&mut session).await?;
        let mut change = session.begin().await?;
        if format(schema, &mut change).await? < FORMAT {
            upgrade_entries(schema, &mut change).await?;
        }
        change.commit().await?;
        Ok(session.close().await?)
    });
    upgraded.await.with_context(|| format!("its data was not upgraded in {UPGRADE_LIMIT:?}"))?
}

/// The format of the tables, which are made if there are none.
async fn format(schema: SchemaId, change: &mut PgConnection) -> sqlx::Result<u32> {
    // Replicas that start together take turns.
    schema.lock_format(change).await?;
    let exists =
        "SELECT EXISTS (SELECT FROM pg_class WHERE relnamespace = $1::integer::oid AND relname = 'hookyard_format')";
    let exists: bool = query_scalar(exists).bind(schema.0).fetch_one(&mut *change).await?;
    if !exists {
        raw_sql(include_str!("schema.sql")).execute(&mut *change).await?;
        query("INSERT INTO hookyard_format VALUES ($1)").bind(FORMAT.cast_signed()).execute(&mut *change).await?;
    }
    query_scalar("SELECT version FROM hookyard_format").fetch_one(change).await.map(i32::cast_unsigned)
}

async fn upgrade_entries(schema: SchemaId, change: &mut PgConnection) -> Result<()> {
    ensure!(
        schema.replicas_except(0, &mut *change).await?.is_empty(),
        "a replica of an earlier hookyard is using it; stop that one, so that the data can be upgraded"
    );
    let (space, prefix) = UPGRADED;
    let old = "SELECT key, value FROM hookyard_entries WHERE space = $1 AND substr(head, 1, length($2)) = $2";
    let old = query_as::<_, (Vec<u8>, Vec<u8>)>(old).bind(space as i16).bind(prefix.as_bytes());
    let old = old.fetch_all(&mut *change).await?.into_iter();
    let new: Vec<_> = old.flat_map(|(key, value)| upgrade(&Entry { space, key, value: value.into() })).collect();
    let (spaces, keys, values): (Vec<_>, Vec<_>, Vec<_>) =
        new.iter().map(|entry| (entry.space as i16, &*entry.key, &*entry.value)).collect();
    let add = "INSERT INTO hookyard_entries (space, key, value)
        SELECT * FROM unnest($1::smallint[], $2::bytea[], $3::bytea[]) ON CONFLICT DO NOTHING";
    query(add).bind(spaces).bind(keys).bind(values).execute(&mut *change).await?;
    query("UPDATE hookyard_format SET version = $1").bind(FORMAT.cast_signed()).execute(change).await?;
    Ok(())
}

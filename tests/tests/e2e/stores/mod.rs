//! One suite for both stores, what is particular to PostgreSQL, and moving between the two.

mod database;
mod shared_database;
mod suite;
mod transfer;

use hookyard::storage::{Durability, Space, Store, Write};

use crate::postgres::Postgres;

/// Somewhere that a store can be opened, again and again.
enum Place {
    Disk(tempfile::TempDir),
    Database(Postgres),
}

impl Place {
    async fn disk() -> Self {
        Self::Disk(tempfile::tempdir().unwrap())
    }

    async fn postgres() -> Self {
        Self::Database(Postgres::new().await)
    }

    fn set_format(&self, format: u32) {
        match self {
            Self::Disk(folder) => std::fs::write(folder.path().join("format"), format.to_string()).unwrap(),
            Self::Database(postgres) => drop(postgres.sql(&format!("UPDATE hookyard_format SET version = {format}"))),
        }
    }

    fn open(&self) -> Store {
        match self {
            Self::Disk(folder) => Store::on_disk(folder.path(), Durability::Disk),
            Self::Database(postgres) => hookyard::postgres::store(&postgres.url()).unwrap(),
        }
    }
}

fn set(key: &str, value: &str) -> Vec<Write> {
    vec![Write { space: Space::Plugins, key: key.into(), value: Some(value.to_owned().into()) }]
}

async fn get(store: &Store, key: &str) -> Option<String> {
    let value = store.get(Space::Plugins, key.as_bytes()).await.unwrap()?;
    Some(String::from_utf8(value.into()).unwrap())
}

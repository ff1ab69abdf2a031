//! Durable JSON values, apart for each plugin id.

use bytes::Bytes;
use futures::Stream;
use hookyard_kernel::wire::{MAX_BYTES, Payload};
use hookyard_kernel::{Error, ErrorKind};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::io::AsyncRead;

use crate::{Context, Operation};

pub use hookyard_store::*;

/// The type of the event that follows an import.
pub const IMPORTED: &str = "storage.imported";

/// The longest key, in bytes of UTF-8.
pub const MAX_KEY: usize = 16 << 10;

/// How deep a value may nest. `serde_json` reads at most 128 levels, and a scan's page adds a few around the value.
pub const MAX_NESTING: usize = 100;

/// One plugin's storage, from [`Context::storage`]. It outlives restarts and reloads.
///
/// A write that has returned is as durable as the store's [`Durability`], and later reads see it. One that is
/// cancelled may still happen. A hook may call all of this.
pub struct Storage<'a> {
    store: &'a Store,
    /// The length of the id comes first, so that no key of one plugin can read as a key of another.
    prefix: Vec<u8>,
}

impl Context {
    /// The plugin's own storage.
    pub fn storage(&self) -> Storage<'_> {
        let prefix = [&(self.id().len() as u32).to_be_bytes(), self.id().as_bytes()].concat();
        Storage { store: self.store(), prefix }
    }

    /// See [`Store::export`].
    pub async fn export(&self) -> Result<impl Stream<Item = Result<Bytes, Error>> + Send + use<>, Error> {
        self.store().export().await
    }

    /// Like [`Store::import`], and announces it.
    ///
    /// [`Existing::Replace`] is refused once the plugins have started, since they and the sessions have cached parts of
    /// the store.
    pub async fn import(&self, archive: impl AsyncRead + Send + 'static, existing: Existing) -> Result<u64, Error> {
        if existing == Existing::Replace && self.is_ready() {
            return Err(ErrorKind::Invalid.because("a store that is in use cannot be replaced; stop the server first"));
        }
        let count = self.store().import(archive, existing).await?;
        self.event().publish(IMPORTED, || serde_json::json!({ "entries": count }));
        Ok(count)
    }
}

/// Which keys to scan.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Scan {
    /// Keys start with this, taken literally.
    #[serde(default)]
    pub prefix: String,
    /// The `next` of the page before.
    pub after: Option<String>,
    /// How many entries a page has: 100 unless given, rounded down, and from 1 to 1000.
    pub limit: Option<f64>,
}

/// Entries in the order of their keys' code points.
#[derive(Clone, Debug, Serialize)]
pub struct Page {
    /// The entries.
    pub entries: Vec<Stored>,
    /// Where the next page starts, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

/// A key and its value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    /// The key.
    pub key: String,
    /// The value.
    pub value: Value,
}

impl Storage<'_> {
    /// Reads a value.
    pub async fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Error> {
        let Some(json) = self.store.get(Space::Plugins, &self.key(key)?).await? else { return Ok(None) };
        let value = Payload::from(json).decode().map_err(|error| error.within(format_args!("stored \"{key}\"")))?;
        Ok(Some(value))
    }

    /// Stores a value.
    pub async fn set(&self, key: &str, value: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        self.set_value(key, &serde_json::to_value(value).map_err(|error| ErrorKind::Invalid.because(error))?).await
    }

    async fn set_value(&self, key: &str, value: &Value) -> Result<(), Error> {
        if !nests_within(value, MAX_NESTING) {
            return Err(ErrorKind::TooLarge.because(format!("a stored value may nest at most {MAX_NESTING} deep")));
        }
        let json = Payload::plain(value)?.json;
        if json.len() > MAX_BYTES {
            return Err(ErrorKind::TooLarge.because(format!("a stored value may have at most {} MiB", MAX_BYTES >> 20)));
        }
        self.store.write(vec![Write { space: Space::Plugins, key: self.key(key)?, value: Some(json) }]).await
    }

    /// Removes a value, if it is there.
    pub async fn remove(&self, key: &str) -> Result<(), Error> {
        self.store.write(vec![Write { space: Space::Plugins, key: self.key(key)?, value: None }]).await
    }

    /// Reads one page of entries. It ends early once it holds [`MAX_BYTES`].
    pub async fn scan(&self, scan: Scan) -> Result<Page, Error> {
        let limit = scan.limit.filter(|limit| !limit.is_nan()).map_or(100, |limit| limit.clamp(1.0, 1000.0) as usize);
        let after = scan.after.map(|after| self.key(&after)).transpose()?;
        let found = self.store.scan(Space::Plugins, &self.key(&scan.prefix)?, after.as_deref(), limit + 1).await?;
        let mut page = Page { entries: Vec::new(), next: None };
        let mut bytes = 0;
        for (key, json) in found {
            bytes += json.len();
            if page.entries.len() == limit || bytes > MAX_BYTES {
                page.next = page.entries.last().map(|last| last.key.clone());
                break;
            }
            let key = String::from_utf8_lossy(&key[self.prefix.len()..]).into_owned();
            page.entries.push(Stored { key, value: Payload::from(json).decode()? });
        }
        Ok(page)
    }

    fn key(&self, key: &str) -> Result<Vec<u8>, Error> {
        if key.len() > MAX_KEY {
            return Err(ErrorKind::TooLarge
                .because(format!("a storage key may have at most {MAX_KEY} bytes, not {}", key.len())));
        }
        Ok([&self.prefix, key.as_bytes()].concat())
    }
}

/// Whether a value has at most so many levels of arrays and objects.
pub fn nests_within(value: &Value, levels: usize) -> bool {
    match value {
        Value::Array(items) => levels > 0 && items.iter().all(|item| nests_within(item, levels - 1)),
        Value::Object(fields) => levels > 0 && fields.values().all(|field| nests_within(field, levels - 1)),
        _ => true,
    }
}

#[derive(Deserialize)]
struct Key {
    key: String,
}

pub(crate) fn operations() -> Vec<Operation> {
    vec![
        // The answer is a list with one value or none, because a stored `null` differs from a missing key.
        Operation::local("storage.get", async |ctx, Key { key }| {
            Ok(Vec::from_iter(ctx.storage().get::<Box<RawValue>>(&key).await?))
        }),
        Operation::local("storage.set", async |ctx, Stored { key, value }| ctx.storage().set_value(&key, &value).await),
        Operation::local("storage.remove", async |ctx, Key { key }| ctx.storage().remove(&key).await),
        Operation::local("storage.scan", async |ctx, scan| ctx.storage().scan(scan).await),
    ]
}

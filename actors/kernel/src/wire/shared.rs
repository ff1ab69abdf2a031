//! Lists that cross to a worker again and again with few changes, such as a conversation.
//!
//! Each item is immutable and has a number. A worker is sent only the items whose numbers it lacks, and answers with
//! numbers for those that it left alone.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock, Weak};

use bytes::Bytes;
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Attachment, Payload, attach, attached, is_plain};
use crate::{Error, id};

/// A value that is cheap to clone and is copied when first written to. By itself it crosses as a list of one.
#[derive(Debug)]
pub struct Shared<T>(Arc<Numbered<T>>);

#[derive(Debug)]
struct Numbered<T> {
    number: u64,
    value: T,
    json: OnceLock<Bytes>,
}

impl<T> From<T> for Numbered<T> {
    fn from(value: T) -> Self {
        Self { number: id::serial(), value, json: OnceLock::new() }
    }
}

/// A copy is made only in order to change it, so it gets a new number.
impl<T: Clone> Clone for Numbered<T> {
    fn clone(&self) -> Self {
        self.value.clone().into()
    }
}

impl<T> Shared<T> {
    /// Names this version of the value: it changes whenever the value may have. Use it as a cache key.
    pub fn number(&self) -> u64 {
        self.0.number
    }
}

impl<T> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self(Arc::new(value.into()))
    }
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for Shared<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.value
    }
}

impl<T: Clone> DerefMut for Shared<T> {
    fn deref_mut(&mut self) -> &mut T {
        let own = Arc::make_mut(&mut self.0);
        own.number = id::serial();
        own.json = OnceLock::new();
        &mut own.value
    }
}

impl<T: Default> Default for Shared<T> {
    fn default() -> Self {
        T::default().into()
    }
}

impl<T: Serialize + Send + Sync + 'static> Serialize for Shared<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        if is_plain(self) { T::serialize(self, out) } else { SharedList(vec![self.clone()]).serialize(out) }
    }
}

/// The value must be an object in JSON.
impl<'de, T: DeserializeOwned + Send + Sync + 'static> Deserialize<'de> for Shared<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ObjectOrMarker(PhantomData))
    }
}

struct ObjectOrMarker<T>(PhantomData<T>);

impl<'de, T: DeserializeOwned + Send + Sync + 'static> de::Visitor<'de> for ObjectOrMarker<T> {
    type Value = Shared<T>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: de::MapAccess<'de>>(self, fields: A) -> Result<Self::Value, A::Error> {
        T::deserialize(de::value::MapAccessDeserializer::new(fields)).map(Shared::from)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        if attached(text).is_some()
            && let Some(value) = ListOrMarker(PhantomData).visit_str::<E>(text)?.pop()
        {
            return Ok(value);
        }
        Err(E::invalid_type(de::Unexpected::Str(text), &self))
    }
}

trait Item: Any + Send + Sync {
    fn json(&self) -> Result<Bytes, Error>;
}

impl<T: Serialize + Send + Sync + 'static> Item for Numbered<T> {
    fn json(&self) -> Result<Bytes, Error> {
        if let Some(json) = self.json.get() {
            return Ok(json.clone());
        }
        let json = Payload::plain(&self.value)?.json;
        Ok(self.json.get_or_init(|| json).clone())
    }
}

/// The text of an item that a worker made or changed.
struct WorkerItem(Bytes);

impl Item for WorkerItem {
    fn json(&self) -> Result<Bytes, Error> {
        Ok(self.0.clone())
    }
}

/// An item of a list, as a worker's link sees it.
#[derive(Clone)]
pub struct SharedItem {
    number: u64,
    item: Arc<dyn Item>,
}

impl SharedItem {
    /// An item that a worker made or changed.
    pub fn fresh(json: Bytes) -> Self {
        Self { number: id::serial(), item: Arc::new(WorkerItem(json)) }
    }

    /// See [`Shared::number`].
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The item's JSON, which is encoded once.
    pub fn json(&self) -> Result<Bytes, Error> {
        self.item.json()
    }

    /// Tells, without keeping the item alive, whether anything still holds it.
    pub fn liveness(&self) -> Weak<dyn Any + Send + Sync> {
        Arc::downgrade(&self.item) as Weak<dyn Any + Send + Sync>
    }
}

/// A `Vec` of [`Shared`] values. In plain JSON it is an array.
#[derive(Debug)]
pub struct SharedList<T>(pub Vec<Shared<T>>);

impl<T> Default for SharedList<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Clone for SharedList<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for SharedList<T> {
    type Target = Vec<Shared<T>>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for SharedList<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<T, Each: Into<Shared<T>>> FromIterator<Each> for SharedList<T> {
    fn from_iter<I: IntoIterator<Item = Each>>(items: I) -> Self {
        Self(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Serialize + Send + Sync + 'static> Serialize for SharedList<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let erase = |shared: &Shared<T>| SharedItem { number: shared.number(), item: shared.0.clone() };
        match attach(|| Attachment::List(self.iter().map(erase).collect())) {
            Some(marker) => marker.serialize(out),
            None => out.collect_seq(self.iter().map(Deref::deref)),
        }
    }
}

impl<'de, T: DeserializeOwned + Send + Sync + 'static> Deserialize<'de> for SharedList<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ListOrMarker(PhantomData))
    }
}

struct ListOrMarker<T>(PhantomData<T>);

impl<'de, T: DeserializeOwned + Send + Sync + 'static> de::Visitor<'de> for ListOrMarker<T> {
    type Value = SharedList<T>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a list")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let mut list = SharedList::default();
        while let Some(item) = items.next_element::<T>()? {
            list.push(item.into());
        }
        Ok(list)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        let Some(Attachment::List(items)) = attached(text) else {
            return Err(E::invalid_type(de::Unexpected::Str(text), &self));
        };
        let mut list = Vec::with_capacity(items.len());
        for (index, SharedItem { item, .. }) in items.iter().enumerate() {
            // An item that the worker left alone is still the host's own value, and needs no parsing.
            let parse = || Payload::from(item.json()?).decode::<T>().map(Shared::from);
            let known = (item.clone() as Arc<dyn Any + Send + Sync>).downcast().map(Shared);
            list.push(known.or_else(|_| parse()).map_err(|error| E::custom(format!("item {index}: {error}")))?);
        }
        Ok(SharedList(list))
    }
}

impl<T: schemars::JsonSchema> schemars::JsonSchema for Shared<T> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        T::schema_name()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        generator.subschema_for::<T>()
    }
}

impl<T: schemars::JsonSchema> schemars::JsonSchema for SharedList<T> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        Vec::<T>::schema_name()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        generator.subschema_for::<Vec<T>>()
    }
}

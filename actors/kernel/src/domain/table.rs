//! An ordered table of entries, which is what most editors are made of.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Draft, RawJson, Replay, Rows};
use crate::wire::Function;
use crate::{Error, id};

/// The entries of a snapshot, by key and in order.
pub type Entries<T> = IndexMap<String, Arc<T>>;

/// The rules of one kind of entry. They apply alike to Rust and script transforms.
pub trait Entry: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// What it is called in messages, such as `flag`.
    const KIND: &'static str;

    /// What it is looked up by.
    fn key(&self) -> String;

    /// Undoes an update's changes to what identifies the entry.
    fn keep_identity(&mut self, before: &Self);

    /// Checks and completes an entry on its way into the table with this scope. An error names the field.
    fn admit(&mut self, _scope: &str) -> Result<(), String> {
        Ok(())
    }

    /// What an update of a missing key starts from. Without one, such an update is ignored.
    fn blank(_scope: &str, _key: &str) -> Option<Self> {
        None
    }

    /// Its callbacks, so that calls to them count as the work of the plugin that wrote them.
    fn functions(&mut self) -> Vec<&mut Function> {
        Vec::new()
    }
}

/// Entries in the order first added. An invalid add or update is reported, and changes nothing.
pub struct Table<T> {
    replay: Replay,
    scope: String,
    /// A removal leaves a gap, so that removing many entries takes linear time.
    rows: Vec<Option<Row<T>>>,
    /// Built on the first look-up, since a large table is often only listed, or updated as a whole.
    index: OnceLock<Index>,
}

type Index = foldhash::HashMap<String, usize>;

struct Row<T> {
    /// Changes when the entry is replaced, so that a script's draft of the old one is not written over the new.
    generation: u64,
    entry: Arc<T>,
}

impl<T: Entry> Table<T> {
    /// An empty table.
    pub fn new(replay: &Replay) -> Self {
        Self::scoped(replay, "", [])
    }

    /// A table that belongs to an entry of another table, and starts with entries known to be valid.
    pub fn scoped(replay: &Replay, scope: &str, entries: impl IntoIterator<Item = Arc<T>>) -> Self {
        let rows: Vec<_> = entries.into_iter().map(|entry| Some(Row { generation: 0, entry })).collect();
        Self { replay: replay.clone(), scope: scope.to_owned(), rows, index: OnceLock::new() }
    }

    /// Every entry.
    pub fn list(&self) -> impl Iterator<Item = &T> {
        self.rows.iter().flatten().map(|row| &*row.entry)
    }

    /// One entry.
    pub fn get(&self, key: &str) -> Option<&T> {
        self.row(key).map(|row| &*row.entry)
    }

    /// Adds an entry, or replaces the one with its key in that one's place.
    pub fn add(&mut self, mut entry: T) {
        if self.admit(&mut entry) {
            self.add_shared(Arc::new(entry));
        }
    }

    /// Adds an entry that is known to be valid, without copying it.
    pub fn add_shared(&mut self, entry: Arc<T>) {
        let end = self.rows.len();
        let at = self.edit_index(|index| *index.entry(entry.key()).or_insert(end));
        let row = Some(Row { generation: id::serial(), entry });
        match self.rows.get_mut(at) {
            Some(replaced) => *replaced = row,
            None => self.rows.push(row),
        }
    }

    /// Edits a copy of an entry, and keeps it if it is valid. What identifies the entry cannot change.
    pub fn update(&mut self, key: &str, edit: impl FnOnce(&mut T)) {
        if let Some(at) = self.open(key) {
            self.update_at(at, edit);
        }
    }

    /// Updates every entry.
    pub fn update_all(&mut self, mut edit: impl FnMut(&mut T)) {
        for at in 0..self.rows.len() {
            self.update_at(at, &mut edit);
        }
    }

    /// Removes an entry, if it is there.
    pub fn remove(&mut self, key: &str) {
        if let Some(at) = self.edit_index(|index| index.remove(key)) {
            self.rows[at] = None;
        }
    }

    /// Removes the entries for which `keep` is false.
    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        let unwanted: Vec<_> = self.list().filter(|entry| !keep(entry)).map(Entry::key).collect();
        for key in &unwanted {
            self.remove(key);
        }
    }

    /// The entries in order, for a snapshot.
    pub fn into_shared(self) -> impl Iterator<Item = Arc<T>> {
        self.rows.into_iter().flatten().map(|row| row.entry)
    }

    /// The entries by key, for a snapshot.
    pub fn into_entries(self) -> Entries<T> {
        self.into_shared().map(|entry| (entry.key(), entry)).collect()
    }

    fn index(&self) -> &Index {
        let keyed = |(at, row): (usize, &Option<Row<T>>)| Some((row.as_ref()?.entry.key(), at));
        self.index.get_or_init(|| self.rows.iter().enumerate().filter_map(keyed).collect())
    }

    fn edit_index<R>(&mut self, edit: impl FnOnce(&mut Index) -> R) -> R {
        self.index();
        edit(self.index.get_mut().unwrap_or_else(|| unreachable!("it was just built")))
    }

    fn row(&self, key: &str) -> Option<&Row<T>> {
        self.rows[*self.index().get(key)?].as_ref()
    }

    /// Finds the entry for an update, or creates it if its kind allows that.
    fn open(&mut self, key: &str) -> Option<usize> {
        if !self.index().contains_key(key)
            && let Some(blank) = T::blank(&self.scope, key)
        {
            self.add(blank);
        }
        self.index().get(key).copied()
    }

    fn update_at(&mut self, at: usize, edit: impl FnOnce(&mut T)) {
        if let Some(row) = &self.rows[at] {
            let mut draft = T::clone(&row.entry);
            edit(&mut draft);
            self.put_at(at, draft);
        }
    }

    fn put_at(&mut self, at: usize, mut draft: T) {
        let Some(row) = &self.rows[at] else { return };
        draft.keep_identity(&row.entry);
        if self.admit(&mut draft) {
            self.rows[at] = Some(Row { generation: row.generation, entry: Arc::new(draft) });
        }
    }

    /// Says whether an entry is valid. An invalid one is reported to the plugin that wrote it.
    fn admit(&self, entry: &mut T) -> bool {
        self.replay.adopt(entry.functions());
        match entry.admit(&self.scope) {
            Ok(()) => true,
            Err(why) => {
                self.replay.reject(format_args!("{} \"{}\"", T::KIND, entry.key()), why);
                false
            }
        }
    }
}

impl<T: Entry> Draft for Table<T> {
    fn list(&self, out: &mut Rows<'_>) -> Result<(), Error> {
        self.rows.iter().flatten().try_for_each(|row| out.push(&row.entry.key(), row.generation, &row.entry))
    }

    fn read(&mut self, key: &str, for_update: bool, out: &mut Rows<'_>) -> Result<(), Error> {
        if for_update {
            self.open(key);
        }
        match self.row(key) {
            Some(row) => out.push(key, row.generation, &row.entry),
            None => Ok(()),
        }
    }

    fn add(&mut self, entry: RawJson<'_>) {
        match entry.decode() {
            Ok(entry) => Table::add(self, entry),
            Err(error) => self.replay.reject(format_args!("{} {}", T::KIND, entry.name()), error),
        }
    }

    fn put(&mut self, key: &str, generation: u64, entry: RawJson<'_>) {
        let Some(&at) = self.index().get(key) else { return };
        if self.rows[at].as_ref().is_none_or(|row| row.generation != generation) {
            return;
        }
        match entry.decode() {
            Ok(draft) => self.put_at(at, draft),
            Err(error) => self.replay.reject(format_args!("{} \"{key}\"", T::KIND), error),
        }
    }

    fn remove(&mut self, key: &str) {
        Table::remove(self, key);
    }
}

/// Looks an entry up in a snapshot. The error names the nearest key.
pub fn find<T: Entry>(entries: &Entries<T>, key: &str) -> Result<Arc<T>, Error> {
    entries.get(key).cloned().ok_or_else(|| crate::error::unknown(T::KIND, key, entries.keys().map(String::as_str)))
}

//! Giving each imported plugin an id that no other plugin has.

use std::collections::HashMap;

use super::import::Key;
use crate::config::PluginEntry;

/// The id that each entry had in the last list. A plugin keeps its id for as long as it is listed and declares it.
#[derive(Default)]
pub(super) struct Ids(HashMap<Key, String>);

/// The id under which one entry is listed.
#[derive(Clone, Default)]
pub(super) struct Assigned {
    pub id: String,
    /// Why it cannot have the id that it declares.
    pub conflict: Option<String>,
}

impl Ids {
    /// Takes each entry with the id that it declares, if it has been imported. `taken` maps the ids of all other
    /// plugins to what a message calls them.
    pub fn assign(
        &mut self,
        entries: &[(&PluginEntry, Option<&str>)],
        mut taken: HashMap<String, String>,
    ) -> Vec<Assigned> {
        let earlier = std::mem::take(&mut self.0);
        // First come those that keep their id, then those that change it, then the newcomers.
        let mut order: Vec<usize> = (0..entries.len()).collect();
        order.sort_by_key(|index| {
            let (entry, declared) = entries[*index];
            match earlier.get(&Key::of(entry)) {
                Some(had) if Some(had.as_str()) == declared => 0,
                Some(_) => 1,
                None => 2,
            }
        });

        let mut assigned = vec![Assigned::default(); entries.len()];
        for index in order {
            let (entry, declared) = entries[index];
            let key = Key::of(entry);
            if let Some(declared) = declared
                && let Some(holder) = taken.get(declared)
            {
                let fix = "rename one, or remove one if it is loaded twice";
                assigned[index].conflict = Some(format!("{holder} has the id \"{declared}\" too; {fix}"));
            }
            // After an edit to an id that is taken, the old id stays listed so that the running version stays.
            let mut candidates = [declared, earlier.get(&key).map(String::as_str)].into_iter().flatten();
            let id = match candidates.find(|id| !taken.contains_key(*id)) {
                Some(id) => {
                    self.0.insert(key, id.to_owned());
                    id.to_owned()
                }
                None => unused_name(&entry.written, &taken),
            };
            taken.insert(id.clone(), entry.written.clone());
            assigned[index].id = id;
        }
        assigned
    }
}

/// A plugin without an id is listed under its source, which two config files may spell alike.
fn unused_name(source: &str, taken: &HashMap<String, String>) -> String {
    let (mut name, mut number) = (source.to_owned(), 1);
    while taken.contains_key(&name) {
        number += 1;
        name = format!("{source} ({number})");
    }
    name
}

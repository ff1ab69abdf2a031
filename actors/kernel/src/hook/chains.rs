//! The chains of one kernel, found by the type of their hook.

use std::any::Any;

use super::chain::{AnyChain, Chain};
use super::{Hook, HookTable};
use crate::{Error, ErrorKind};

/// A hash table with open addressing. Every call looks a chain up here, so the hash is worked out at compile time.
pub(crate) struct Chains {
    /// Their number is a power of two, and most are empty.
    slots: Box<[Option<Box<dyn AnyChain>>]>,
    pub(super) table: HookTable,
}

impl Chains {
    pub fn new(table: HookTable) -> Self {
        let size = (table.all().count() * 8).next_power_of_two();
        let mut slots: Box<[_]> = (0..size).map(|_| None).collect();
        for hook in table.all() {
            let mut index = hash(hook.name()) % size;
            while slots[index].is_some() {
                index = (index + 1) % size;
            }
            slots[index] = Some(hook.0.new_chain());
        }
        Self { slots, table }
    }

    #[inline]
    pub fn get<H: Hook>(&self) -> Result<&Chain<H>, Error> {
        let mut index = const { hash(H::NAME) };
        while let Some(chain) = &self.slots[index & (self.slots.len() - 1)] {
            if let Some(chain) = (&**chain as &dyn Any).downcast_ref() {
                return Ok(chain);
            }
            index = index.wrapping_add(1);
        }
        Err(not_registered(H::NAME))
    }

    pub fn all(&self) -> impl Iterator<Item = &dyn AnyChain> {
        self.slots.iter().filter_map(Option::as_deref)
    }
}

#[cold]
fn not_registered(name: &str) -> Error {
    ErrorKind::NotFound.because(format!("the hook {name} has not been registered"))
}

/// Library hashers cannot run at compile time, and the names are few and chosen by the embedder.
const fn hash(name: &str) -> usize {
    let (bytes, mut hash, mut index) = (name.as_bytes(), 0_usize, 0);
    while index < bytes.len() {
        hash = hash.wrapping_mul(31).wrapping_add(bytes[index] as usize);
        index += 1;
    }
    hash
}

//! What a kernel is to have: its hooks, its domains and its operations.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use crate::domain::{AnyDomain, Editor, Handle};
use crate::hook::{Hook, HookTable};
use crate::hub::Hub;
use crate::operation::Operation;
use crate::{Error, ErrorKind};

type StartDomain = dyn Fn(&Weak<Hub>) -> Box<dyn AnyDomain> + Send + Sync;

/// The hooks, domains and operations that a [`Kernel`](crate::Kernel) is opened with.
#[derive(Clone, Default)]
pub struct Registry {
    pub(crate) hooks: HookTable,
    pub(crate) domains: Vec<DomainEntry>,
    pub(crate) operations: Vec<Operation>,
    pub(crate) directory: PathBuf,
}

#[derive(Clone)]
pub(crate) struct DomainEntry {
    name: &'static str,
    upstream: &'static [&'static str],
    pub start: Arc<StartDomain>,
}

impl Registry {
    /// Adds a hook.
    pub fn hook(mut self, hook: impl Hook) -> Self {
        self.hooks.add(hook);
        self
    }

    /// Adds the domain that has this editor. A domain is added after those that it reads.
    pub fn domain<E: Editor<Needs: Default>>(self) -> Self {
        self.domain_with::<E>(E::Needs::default())
    }

    /// Like [`Registry::domain`], for an editor that needs something from outside.
    pub fn domain_with<E: Editor>(mut self, needs: E::Needs) -> Self {
        let needs = Arc::new(needs);
        let start = Arc::new(move |hub: &Weak<Hub>| Handle::<E>::start(hub, needs.clone()));
        self.domains.push(DomainEntry { name: E::NAME, upstream: E::UPSTREAM, start });
        self
    }

    /// Adds operations, which callers outside Rust reach by name.
    pub fn operations(mut self, operations: impl IntoIterator<Item = Operation>) -> Self {
        self.operations.extend(operations);
        self
    }

    /// Sets the directory that events name as their location.
    pub fn directory(self, directory: impl Into<PathBuf>) -> Self {
        Self { directory: directory.into(), ..self }
    }

    /// Adds the hooks, domains and operations of another registry.
    pub fn merge(mut self, other: Self) -> Self {
        self.hooks.extend(other.hooks.all());
        self.domains.extend(other.domains);
        self.operations(other.operations)
    }

    /// The hooks so far.
    pub fn hooks(&self) -> &HookTable {
        &self.hooks
    }

    /// The names of the domains so far.
    pub fn domain_names(&self) -> Vec<&'static str> {
        self.domains.iter().map(|domain| domain.name).collect()
    }

    /// The names of the operations so far.
    pub fn operation_names(&self) -> Vec<&'static str> {
        self.operations.iter().map(|operation| operation.name).collect()
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        if let Some(name) = self.hooks.all().map(|hook| hook.name()).find(|name| !name.contains('.')) {
            return Err(ErrorKind::Invalid.because(format!("the hook \"{name}\" needs a name of the form domain.name")));
        }
        check_distinct("hooks", self.hooks.all().map(|hook| hook.name()))?;
        check_distinct("domains", self.domains.iter().map(|domain| domain.name))?;
        check_distinct("operations", self.operations.iter().map(|operation| operation.name))?;
        for (index, domain) in self.domains.iter().enumerate() {
            let is_earlier = |name: &str| self.domains[..index].iter().any(|earlier| earlier.name == name);
            if let Some(missing) = domain.upstream.iter().find(|name| !is_earlier(name)) {
                let message = format!("the {} domain reads the {missing} domain, so add that one first", domain.name);
                return Err(ErrorKind::Invalid.because(message));
            }
        }
        Ok(())
    }
}

fn check_distinct<'a>(what: &str, mut names: impl Iterator<Item = &'a str>) -> Result<(), Error> {
    let mut seen = std::collections::HashSet::new();
    match names.find(|name| !seen.insert(*name)) {
        Some(name) => Err(ErrorKind::Invalid.because(format!("two {what} have the name \"{name}\""))),
        None => Ok(()),
    }
}

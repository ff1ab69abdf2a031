//! The core of hookyard: hook chains, domains, supervised plugins, storage and events.

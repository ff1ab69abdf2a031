//! The plugins that come with hookyard. They are ordinary plugins, written against the public API alone.

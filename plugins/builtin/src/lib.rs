//! The plugins that come with hookyard.

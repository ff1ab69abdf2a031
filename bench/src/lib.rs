//! The load generator of hookyard, and its comparison with OpenCode.

//! End-to-end tests of hookyard.

//! Small hookyard plugins to copy.

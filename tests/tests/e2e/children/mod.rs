//! A plugin's process: the memory of its children, its end, and its restart after folders have been deleted.

mod deleted;
mod ending;
mod memory;

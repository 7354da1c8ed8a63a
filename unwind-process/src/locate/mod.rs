//! Finds the files of a module on this machine.

mod loader;
mod search_paths;

pub use loader::Loader;
pub(crate) use search_paths::SearchPaths;

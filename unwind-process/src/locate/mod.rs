//! Finds the files of a module on this machine.

mod loader;
mod search_paths;
mod store;

pub use loader::Loader;
pub(crate) use search_paths::SearchPaths;
pub use store::BuildIdStore;

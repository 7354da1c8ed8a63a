//! Finds the files of a module on this machine.

mod checksum;
mod dsym;
mod loader;
mod search_paths;
#[cfg(feature = "macho")]
mod shared_caches;
mod store;

pub use loader::Loader;
pub(crate) use search_paths::SearchPaths;
pub use store::BuildIdStore;

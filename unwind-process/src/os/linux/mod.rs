//! How Linux describes the mappings of a process. All of it works on any host.

mod mapping_name;
mod maps;
pub(crate) mod vdso;

pub use mapping_name::MappingName;
pub use maps::MapsEntry;

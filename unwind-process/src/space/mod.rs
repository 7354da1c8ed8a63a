//! The mappings of a process. Every source of samples keeps them in this one model.

mod address_space;
mod history;
mod mapping;
mod module_tables;
mod proc_maps;
mod range_map;

pub use address_space::AddressSpace;
pub use mapping::Mapping;

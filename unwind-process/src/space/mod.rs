//! The mappings of a process. Every source of samples keeps them in this one model.

mod address_space;
mod history;
mod huge_pages;
mod loaded_images;
mod mapping;
mod module_tables;
mod proc_maps;
mod range_map;
mod range_tree;

pub use address_space::AddressSpace;
pub use mapping::Mapping;
pub use range_map::RangeMap;

//! The unwind tables of a module.

mod list;

pub(crate) use list::Tables;

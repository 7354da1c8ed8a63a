//! The unwind tables of a module.
//!
//! To add a table format, implement [`Table`](table::Table) in a new file here, and add one line
//! to the list in `list.rs`.

#[cfg(feature = "macho")]
mod compact_unwind;
mod debug_frame;
mod eh_frame;
mod ehabi;
#[cfg(feature = "go")]
mod go;
mod list;
#[cfg(feature = "pe")]
mod pdata;
#[cfg(feature = "sframe")]
mod sframe;
mod table;

pub(crate) use eh_frame::is_sparse as has_sparse_eh_frame;
pub(crate) use list::Tables;
pub(crate) use table::{HoldsAt, TableFormat, TableScratch};

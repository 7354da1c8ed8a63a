//! The files that a recording refers to: where they are, and whether they are the right ones.

mod container;
mod identity;
mod in_process;
mod referenced;

pub(crate) use container::Container;
pub(crate) use identity::{MappedFile, Origin};
pub(crate) use referenced::ReferencedFiles;

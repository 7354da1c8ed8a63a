//! The files that a recording refers to: where they are, and whether they are the right ones.

mod container;
mod deleted;
mod identity;
mod referenced;

pub(crate) use container::Container;
pub(crate) use identity::{MappedFile, Origin};
pub(crate) use referenced::ReferencedFiles;

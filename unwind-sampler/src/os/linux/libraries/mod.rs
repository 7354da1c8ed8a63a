//! The executable and the libraries of this process.
//!
//! Nothing here takes the dynamic loader's lock, which the child of a `fork` could inherit. The
//! loader's lists and the libraries themselves can change at any moment, so the kernel copies
//! whatever is read of them.
//!
//! The [`tracker`] lists everything and makes modules of it, outside handlers. Until it has,
//! [`in_place`] lets a walk read a new library where it lies.

mod elf;
pub(crate) mod in_place;
mod link_map;
mod listing;
mod maps;
mod source;
pub(crate) mod tracker;

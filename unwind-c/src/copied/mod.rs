//! Stacks that were copied, from any process, architecture and system.

mod architecture;
mod loader;
mod module;
pub(crate) mod registers;
pub(crate) mod space;
pub(crate) mod stack;
mod walk;

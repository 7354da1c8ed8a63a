//! The format of `.gopclntab`, as the runtime's `symtab.go` defines it.

mod error;
mod find;
mod function;
mod header;
mod module_data;
mod pclntab;
mod source;
mod values;
mod words;

pub use error::Error;
pub use function::Function;
pub use pclntab::Pclntab;
pub use source::SourcePlace;

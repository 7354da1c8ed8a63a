//! Names and bytes of code that a runtime generated.

mod dump;
mod files;
mod lines;
mod perf_map;
mod symbol;
mod symbols;

pub(crate) use files::{JitFiles, is_jitdump};
pub use symbol::JitSymbol;
pub use symbols::JitSymbols;

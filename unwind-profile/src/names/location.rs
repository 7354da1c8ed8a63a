//! The answer to a lookup.

use std::sync::Arc;

/// What is at one address.
#[derive(Debug, Clone)]
pub struct Location {
    pub(super) functions: Box<[Function]>,
    pub(super) symbol_offset: Option<u64>,
    pub(super) is_named: bool,
    /// Where its function starts, or the address itself if that is not known.
    pub(crate) function_start: u64,
}

impl Location {
    /// The functions that the address is in, innermost first, and never none.
    ///
    /// Each but the last was inlined into the next.
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// How far the address is into its symbol, if it has one.
    pub fn symbol_offset(&self) -> Option<u64> {
        self.symbol_offset
    }

    /// Whether the function is known. If not, it is called `library+0xstart`, after the start of its
    /// entry in the unwind tables, or else after the address itself.
    pub fn is_named(&self) -> bool {
        self.is_named
    }
}

/// A function, and a place in its source.
#[derive(Debug, Clone)]
pub struct Function {
    pub(super) name: Arc<str>,
    pub(super) linkage_name: Arc<str>,
    pub(super) file: Option<Arc<str>>,
    pub(super) line: Option<u32>,
}

impl Function {
    /// The demangled name, without C++ parameters or a Rust hash.
    ///
    /// It comes from a file and may hold any character. Invalid UTF-8 has become U+FFFD.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name as the linker knows it.
    pub fn linkage_name(&self) -> &str {
        &self.linkage_name
    }

    /// The source file.
    pub fn file(&self) -> Option<&str> {
        self.file.as_deref()
    }

    /// The line of the instruction, or of the inlined call that holds it.
    pub fn line(&self) -> Option<u32> {
        self.line
    }
}

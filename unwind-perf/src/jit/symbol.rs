//! One piece of generated code.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use stack_merge::JitFunction;
use unwind_core::Arch;
use unwind_process::AddressSpace;

use super::lines::LineTable;

/// One piece of generated code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JitSymbol {
    pub(super) range: Range<u64>,
    pub(super) name: Arc<str>,
    pub(super) dumped: Option<Arc<Dumped>>,
}

/// What a jitdump may hold besides a name. None of it depends on where the code lies.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Dumped {
    pub(super) code: Option<Bytes>,
    pub(super) lines: Option<LineTable>,
    pub(super) eh_frame: Option<Bytes>,
}

impl JitSymbol {
    /// Its addresses in the process.
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// Its name as the runtime wrote it, with invalid UTF-8 replaced.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its machine code, which a jitdump usually has and a perf map lacks.
    pub fn code(&self) -> Option<&[u8]> {
        self.dumped.as_ref()?.code.as_deref()
    }

    /// Whether it comes from a jitdump, and not from a perf map.
    pub fn is_from_jitdump(&self) -> bool {
        self.dumped.is_some()
    }

    /// Its function, with the source line of `address` if the jitdump has lines.
    pub fn function_at(&self, address: u64) -> JitFunction<'_> {
        let function = JitFunction::from_perf_name(&self.name);
        let Some(lines) = self.dumped.as_ref().and_then(|dumped| dumped.lines.as_ref()) else {
            return function;
        };
        let line = lines.line_at(address.wrapping_sub(self.range.start)).or(function.line());
        function.with_source(lines.file(), line.unwrap_or(0))
    }

    /// Makes it anonymous code in `space`, with whatever helps to unwind it.
    pub(crate) fn add_to<A: Arch>(&self, space: &mut AddressSpace<A>) {
        let (Range { start, end }, dumped) = (self.range(), self.dumped.as_deref());
        match dumped.and_then(|dumped| dumped.code.clone()) {
            Some(code) => space.map_code(start, code),
            None => space.map_anonymous(self.range()),
        }
        if let Some(eh_frame) = dumped.and_then(|dumped| dumped.eh_frame.clone()) {
            // Runtimes write the table for the place where `perf inject` would put it.
            let padding = (end - start).wrapping_neg() % 8;
            space.add_eh_frame(self.range(), end.wrapping_add(padding), eh_frame);
        }
    }
}

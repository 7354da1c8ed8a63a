//! Which runtime has generated a process's code.

use crate::image::Image;

/// A runtime that generates code, known by the names that one of a process's binaries exports.
///
/// Where a process has several, the first of this list counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Runtime {
    /// OpenJDK's virtual machine.
    HotSpot,
    /// LuaJIT.
    LuaJit,
    /// Python, which makes a trampoline for each function under `-X perf`.
    CPython,
    /// The library of regular expressions.
    Pcre2,
    /// The engine of Node.js, for JavaScript and WebAssembly. It is the last, since frame pointers
    /// are believed only where all generated code is its own.
    V8,
}

/// A name, or the start of one, that each exports.
const NAMES: [(Runtime, &str); 5] = [
    (Runtime::HotSpot, "gHotSpotVMStructs"),
    (Runtime::LuaJit, "luaJIT_setmode"),
    (Runtime::CPython, "PyEval_EvalCode"),
    (Runtime::Pcre2, "pcre2_jit_compile"),
    (Runtime::V8, "_ZN2v87Isolate"),
];

impl Runtime {
    /// Whether all its generated code has a frame record at every call.
    pub fn keeps_frame_pointers(self) -> bool {
        self == Self::V8
    }

    /// This reads all the names that the image exports.
    pub(crate) fn of(image: &Image) -> Option<Self> {
        let symbols = image.exported_symbols.as_ref()?;
        NAMES.iter().find(|(_, name)| symbols.mentions(name)).map(|&(runtime, _)| runtime)
    }
}

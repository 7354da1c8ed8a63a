//! What is known of one generated function.

use std::fmt;
use std::ops::Range;

use stack_merge::{JitFunction, Tier};
use unwind_core::{Code, Unwinder};

use crate::arch::Native;

/// One function of generated code, for [`register_jit`](crate::register_jit).
///
/// With only a name, its frames are unwound by frame pointers. Give its
/// [bytes](Self::with_bytes) or an [unwinder](Self::with_unwinder) to be right at every
/// instruction, or call it from a [`resume_point`](crate::resume_point).
pub struct JitRange {
    pub(super) range: Range<u64>,
    name: Box<str>,
    tier: Option<Tier>,
    source: Option<(Box<str>, u32)>,
    inlined: Vec<(Range<u64>, Box<str>)>,
    bytes: Box<[u8]>,
    pub(super) unwinder: Option<Box<dyn Unwinder<Native, Scratch = ()> + Send>>,
}

impl JitRange {
    /// The code at these addresses, without a Thumb bit.
    pub fn new(range: Range<u64>, name: &str) -> Self {
        let (name, bytes) = (name.into(), Box::default());
        Self { range, name, tier: None, source: None, inlined: Vec::new(), bytes, unwinder: None }
    }

    /// Says how far it was compiled. Profiles add up the tiers of one name.
    #[must_use]
    pub fn with_tier(self, tier: Tier) -> Self {
        Self { tier: Some(tier), ..self }
    }

    /// Says where its source is.
    #[must_use]
    pub fn with_source(self, file: &str, line: u32) -> Self {
        Self { source: Some((file.into(), line)), ..self }
    }

    /// Says that the code in `range` is a function that was inlined. Where several hold an address,
    /// each was inlined into the one given before it.
    #[must_use]
    pub fn with_inlined(mut self, range: Range<u64>, name: &str) -> Self {
        self.inlined.push((range, name.into()));
        self
    }

    /// Keeps a copy of the machine code, from which its frames are then worked out.
    #[must_use]
    pub fn with_bytes(self, code: &[u8]) -> Self {
        Self { bytes: code.into(), ..self }
    }

    /// Gives the unwinder that is asked first about its frames; share one with an [`Arc`](std::sync::Arc).
    ///
    /// It is dropped on some thread, once the range is unregistered and no [`Stack`](crate::Stack)
    /// has a frame in it.
    ///
    /// # Safety
    ///
    /// Its [`step`](Unwinder::step) runs in signal handlers and allocators. It must not allocate,
    /// lock, panic or use thread-locals.
    #[must_use]
    pub unsafe fn with_unwinder(
        self,
        unwinder: impl Unwinder<Native, Scratch = ()> + Send + 'static,
    ) -> Self {
        Self { unwinder: Some(Box::new(unwinder)), ..self }
    }

    pub(crate) fn contains(&self, address: u64) -> bool {
        self.range.contains(&address)
    }

    pub(crate) fn code(&self) -> Code<'_> {
        Code::anonymous(self.range.clone()).with_bytes(&self.bytes)
    }

    /// As [`stack_merge::JitCode::function`].
    pub(crate) fn function(&self, address: u64, depth: usize) -> Option<JitFunction<'_>> {
        let mut inlined = self.inlined.iter().filter(|(range, _)| range.contains(&address));
        let function = match (depth.checked_sub(1), &self.source) {
            (Some(depth), _) => JitFunction::new(&inlined.nth(depth)?.1),
            (None, Some((file, line))) => JitFunction::new(&self.name).with_source(file, *line),
            (None, None) => JitFunction::new(&self.name),
        };
        Some(self.tier.map_or(function, |tier| function.with_tier(tier)))
    }
}

impl fmt::Debug for JitRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JitRange({:#x?}, {:?})", self.range, self.name)
    }
}

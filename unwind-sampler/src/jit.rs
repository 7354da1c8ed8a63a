//! Generated code: its names, and how to get out of it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use stack_merge::{Guard, JitFunction, Tier};
use unwind_core::{Answer, Arch, CacheKey, Code, ResumePoint, Step, Unwinder};
use unwind_process::RangeMap;

use crate::{Native, arch, publish};

/// One function of generated code, for [`register_jit`].
///
/// With only a name, its frames are unwound by frame pointers. Give its
/// [bytes](Self::with_bytes) or an [unwinder](Self::with_unwinder) to be right at every
/// instruction, or call it from a [`resume_point`].
pub struct JitRange {
    range: Range<u64>,
    name: Box<str>,
    tier: Option<Tier>,
    source: Option<(Box<str>, u32)>,
    inlined: Vec<(Range<u64>, Box<str>)>,
    bytes: Box<[u8]>,
    unwinder: Option<Box<dyn Unwinder<Native, Scratch = ()> + Send>>,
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

    /// Gives the unwinder that is asked first about its frames; share one with an [`Arc`].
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

/// Makes generated code known to every walk that begins after this returns. Call it before the code
/// runs. It replaces each range that it overlaps; an empty one is ignored.
///
/// A sample keeps the name that an address had when the sample was taken. The cost grows with the
/// logarithm of the number of ranges. It works with or without [`init`](crate::init) and a sampler.
///
/// **Not for signal handlers.**
pub fn register_jit(code: JitRange) {
    if code.range.is_empty() {
        return;
    }
    publish::update(|world| {
        let changed = world.jit.insert(Arc::new(code));
        world.space.invalidate(changed);
    });
}

/// Forgets each registered range that overlaps `range`. Call it once the code is on no stack.
///
/// **Not for signal handlers.**
pub fn unregister_jit(range: Range<u64>) {
    if !range.is_empty() {
        publish::update(|world| {
            let changed = world.jit.remove(&range);
            world.space.invalidate(changed);
        });
    }
}

/// Records the calling function's frame, so that a walk that gets lost in generated code goes on
/// from it, with a marked gap. It lasts until the guard is dropped.
///
/// Call it in the very function that calls the generated code, just before. A frame between the two
/// could be left out unnoticed. Meanwhile pass no arguments on the stack: that moves SP, and shows
/// as a gap. A thread holds 256 resume points.
///
/// ```
/// # extern "C" fn compiled(x: u32) -> u32 { x + 1 }
/// let _entry = unwind_sampler::resume_point();
/// assert_eq!(compiled(1), 2);
/// ```
#[inline(always)]
pub fn resume_point() -> Guard<'static> {
    let registers = arch::registers_here();
    let thumb_bit = u64::from(registers.thumb() == Some(true));
    let mut point = ResumePoint::new(registers.pc() | thumb_bit, registers.sp());
    if let Some(value) = registers.get(Native::FP) {
        point = point.with_frame_pointer(value);
    }
    if let Some(value) = Native::THUMB_FP.and_then(|register| registers.get(register)) {
        point = point.with_thumb_frame_pointer(value);
    }
    stack_merge::current().push_resume_point(point)
}

/// The registered ranges. One that another overlaps is removed whole, and never cut.
#[derive(Clone, Default)]
pub(crate) struct JitIndex(RangeMap<Arc<JitRange>>);

impl JitIndex {
    #[inline]
    pub(crate) fn at(&self, address: u64) -> Option<&Arc<JitRange>> {
        self.0.get(address).map(|(_, code)| code)
    }

    /// Replaces whatever `code` overlaps, and gives the addresses that this changes.
    fn insert(&mut self, code: Arc<JitRange>) -> Range<u64> {
        let (new, old) = (code.range.clone(), self.span_overlapping(&code.range));
        let changed = old.start.min(new.start)..old.end.max(new.end);
        if changed != new {
            self.0.remove(old);
        }
        self.0.insert(new, code);
        changed
    }

    /// Removes whatever overlaps `range`, and gives the addresses that this frees.
    fn remove(&mut self, range: &Range<u64>) -> Range<u64> {
        let freed = self.span_overlapping(range);
        self.0.remove(freed.clone());
        freed
    }

    /// From the start of the first range that overlaps `range` to the end of the last.
    fn span_overlapping(&self, range: &Range<u64>) -> Range<u64> {
        let found = self.0.overlapping(range.clone()).map(|(found, _)| found);
        found.reduce(|first, last| first.start..last.end).unwrap_or(range.start..range.start)
    }
}

impl Unwinder<Native> for JitIndex {
    type Scratch = ();

    #[inline]
    fn step(&self, step: &mut Step<'_, Native>, scratch: &mut ()) -> Answer {
        let unwinder = self.at(step.lookup_address()).and_then(|code| code.unwinder.as_ref());
        unwinder.map_or(Answer::NotMine, |unwinder| unwinder.step(step, scratch))
    }

    /// The world's version says all else.
    #[inline]
    fn cache_key(&self) -> CacheKey {
        CacheKey::of::<Self>()
    }
}

//! Unwinds by frame pointers, on x86-64, AArch64, ARM, i686 and RISC-V.
//!
//! A chain of frame records is right only at call sites: in a prologue, an epilogue or a leaf
//! function it skips the caller. [`FramePointers`] reads the code there, and also to find the exact
//! SP where a record gives only a bound. [`BareFramePointers`] is the chain alone. Neither allocates.
//!
//! Neither can tell that a function in the middle of a stack keeps no frame pointer, and its caller
//! is then skipped. So a frame that only a record leads to is marked as a
//! [guess](unwind_core::Frame::is_guessed). For proof, ask `unwind_code::CodeAnalysis` first.
//!
//! ```
//! use unwind_core::*;
//! use unwind_fp::FramePointers;
//!
//! // Two records, each the caller's frame pointer and a return address.
//! let words = [0x7010, 0x1234, 0, 0x1567_u64].map(u64::to_le_bytes).concat();
//! let stack = StackSlice::new(0x7000, &words);
//! let regions = [Code::anonymous(0x1000..0x2000)];
//! let code = CodeSlices::new(&regions);
//! let registers = Registers::<X86_64>::new(0x1100, 0x7000).with(X86_64::FP, 0x7000);
//!
//! let mut workspace = Workspace::inline();
//! let unwinder = FramePointers::new();
//! let walk = Walk::new(&unwinder, &code, &stack, &registers, &mut workspace);
//! assert!(walk.map(|frame| frame.address()).eq([0x1100, 0x1234, 0x1567]));
//! ```

#![no_std]
#![forbid(unsafe_code)]
#![deny(missing_docs)]

mod arm;

use unwind_code::Exact;
use unwind_core::{Answer, Arch, Architecture, CacheKey, Step, Unwinder};

pub use arm::ArmLayout;
pub use unwind_code::Scratch;
#[doc(no_inline)]
pub use unwind_core;

/// Frame pointers, made exact at every instruction by [`unwind_code::Exact`] wherever the code map
/// has the code's bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct FramePointers(BareFramePointers);

impl FramePointers {
    /// The unwinder. On ARM it tells each record's layout from its contents, which is not cached.
    pub const fn new() -> Self {
        Self(BareFramePointers { arm_layout: None })
    }

    /// This unwinder, for ARM code whose records all have one layout.
    #[must_use]
    pub const fn with_arm_layout(mut self, layout: ArmLayout) -> Self {
        self.0.arm_layout = Some(layout);
        self
    }

    /// The chain of records alone.
    pub const fn bare(self) -> BareFramePointers {
        self.0
    }
}

impl<A: Arch> Unwinder<A> for FramePointers {
    type Scratch = Scratch<A>;

    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Scratch<A>) -> Answer {
        Exact::new(self.0).step(step, scratch)
    }

    fn cache_key(&self) -> CacheKey {
        self.0.add_to(CacheKey::of::<Self>())
    }
}

/// Frame records, believed at every address; made by [`FramePointers::bare`].
///
/// It never finds a root: a zero frame pointer is no evidence of one.
#[derive(Clone, Copy, Debug, Default)]
pub struct BareFramePointers {
    arm_layout: Option<ArmLayout>,
}

impl BareFramePointers {
    fn add_to(self, key: CacheKey) -> CacheKey {
        key.with(self.arm_layout.map_or(0, |layout| 1 + layout as u64))
    }
}

impl<A: Arch> Unwinder<A> for BareFramePointers {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        // After a jump to nowhere, the record would skip the function that jumped.
        let Some(code) = step.frame_code() else { return Answer::NotMine };
        let answer = match code.abi().frame_record(A::ID) {
            Some(rule) => Answer::Rule(rule),
            None if A::ID == Architecture::Arm => arm::answer(step, self.arm_layout),
            None => Answer::NotMine,
        };
        answer.guessed()
    }

    fn cache_key(&self) -> CacheKey {
        self.add_to(CacheKey::of::<Self>())
    }
}

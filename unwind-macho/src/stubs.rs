//! The linker's stubs for calls to other libraries, and the helpers that bind them on first use.
//!
//! ```text
//!          x86-64                       arm64
//! stub:    jmp  *pointer(%rip)          adrp x16, ...; ldr x16, [x16, ...]; br x16
//! helper:  push $index                  ldr  w16, index
//!          jmp  shared                  b    shared
//! shared:  lea  cache(%rip), %r11       adrp x17, ...; add x17, x17, ...
//!          push %r11                    stp  x16, x17, [sp, #-16]!
//!          jmp  *binder(%rip)           adrp x16, ...; ldr x16, [x16, ...]; br x16
//! ```

use core::ops::Range;

use unwind_core::{
    Answer, Arch, Architecture, CacheKey, FileAddress, FrameKind, LoadBias, Step, Unwinder,
};

use crate::body::Body;

/// One module's `__stubs` and `__stub_helper`. As an unwinder, it is right at each of their
/// instructions and knows no other address.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stubs<'a> {
    stubs_start: u64,
    stubs_end: u64,
    helpers: &'a [u8],
    helpers_start: u64,
    bias: LoadBias,
}

impl<'a> Stubs<'a> {
    /// No stubs.
    pub const fn new() -> Self {
        Self {
            stubs_start: 0,
            stubs_end: 0,
            helpers: &[],
            helpers_start: 0,
            bias: LoadBias::new(0),
        }
    }

    /// These stubs, with the addresses of `__stubs`, or of arm64e's `__auth_stubs`.
    #[must_use]
    pub const fn with_jumps(mut self, section: Range<FileAddress>) -> Self {
        (self.stubs_start, self.stubs_end) = (section.start.get(), section.end.get());
        self
    }

    /// These stubs, with the `__stub_helper` that lies at `address`.
    #[must_use]
    pub const fn with_helpers(mut self, bytes: &'a [u8], address: FileAddress) -> Self {
        (self.helpers, self.helpers_start) = (bytes, address.get());
        self
    }

    /// These stubs, for a module that was loaded with this bias. The default is none.
    #[must_use]
    pub const fn loaded_at(mut self, bias: LoadBias) -> Self {
        self.bias = bias;
        self
    }

    /// How many bytes have been pushed since the stub was called, if `address` is in a stub.
    fn pushed_at(&self, architecture: Architecture, address: u64) -> Option<i32> {
        let offset = usize::try_from(address.wrapping_sub(self.helpers_start)).ok();
        let around = offset.and_then(|offset| self.helpers.split_at_checked(offset));
        match architecture {
            Architecture::X86_64 | Architecture::Aarch64
                if (self.stubs_start..self.stubs_end).contains(&address) =>
            {
                Some(0)
            }
            Architecture::X86_64 => pushed_on_x86_64(around?.1),
            Architecture::Aarch64 => pushed_on_arm64(around?),
            _ => None,
        }
    }
}

/// Helpers are known by their instructions and not by their positions, since the section can also
/// hold functions that call a resolver.
fn pushed_on_x86_64(code: &[u8]) -> Option<i32> {
    match code {
        [0x68, _, _, _, _, 0xe9, ..] => Some(0),
        [0xe9, ..]
        | [0x4c, 0x8d, 0x1d, _, _, _, _, 0x41, 0x53, ..]
        | [0x41, 0x53, 0xff, 0x25, ..] => Some(8),
        [0xff, 0x25, _, _, _, _, 0x90, ..] => Some(16),
        _ => None,
    }
}

fn pushed_on_arm64((before, after): (&[u8], &[u8])) -> Option<i32> {
    const PUSH_X16_AND_X17: [u8; 4] = 0xa9bf_47f0_u32.to_le_bytes();
    const LOAD_INDEX: [u8; 4] = 0x1800_0050_u32.to_le_bytes();

    let (earlier, later) = (before.as_rchunks().1, after.as_chunks().0);
    let this = later.first()?;
    if earlier.iter().rev().take(3).any(|word| *word == PUSH_X16_AND_X17) {
        return Some(16);
    }
    let is_before_push = later.iter().take(3).any(|word| *word == PUSH_X16_AND_X17);
    (is_before_push || *this == LOAD_INDEX || earlier.last() == Some(&LOAD_INDEX)).then_some(0)
}

impl<A: Arch> Unwinder<A> for Stubs<'_> {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        let pushed = self.pushed_at(A::ID, self.bias.to_file(step.address()).get());
        // Stubs make no calls. A return address here follows the last function's last instruction.
        let Some(pushed) = pushed.filter(|_| step.kind() == FrameKind::Instruction) else {
            return Answer::NotMine;
        };
        step.note(format_args!("a stub, which has pushed {pushed} bytes"));
        let return_address = if A::CALL_PUSHES_RETURN_ADDRESS { 8 } else { 0 };
        Body::frameless::<A>(pushed + return_address).answer(step)
    }

    fn cache_key(&self) -> CacheKey {
        let places = [self.stubs_start, self.stubs_end, self.helpers_start, self.bias.get()];
        places.into_iter().fold(CacheKey::of::<Self>().with_slice(self.helpers), CacheKey::with)
    }
}

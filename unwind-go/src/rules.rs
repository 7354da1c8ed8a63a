//! The frames that Go's compiler and assembler make, where the table gives their size.
//!
//! ```text
//!        x86-64                                AArch64
//! |  return address  |                  |  (caller's record) |
//! +------------------+ <- SP + size     +--------------------+ <- SP + size
//! |  caller's rbp    |                  |  locals            |
//! |  locals          |                  |  return address    |
//! +------------------+ <- SP            +--------------------+ <- SP
//!                                       |  caller's x29      |
//! ```

use unwind_core::{Arch, FrameKind, Location, Method, Rule};

/// The rule for a frame of `size` bytes. `code` starts at its address, and may be empty.
pub(crate) fn for_frame<A: Arch>(size: i32, kind: FrameKind, code: &[u8]) -> Rule {
    let next = if kind == FrameKind::Instruction { code } else { &[] };
    if A::CALL_PUSHES_RETURN_ADDRESS {
        on_x86_64::<A>(size, next)
    } else {
        on_aarch64::<A>(size, kind, next)
    }
}

fn on_x86_64<A: Arch>(size: i32, next: &[u8]) -> Rule {
    // Before Go 1.21 the frame is made first, and `mov %rbp, N(%rsp)` comes after that.
    let is_yet_to_save = match *next {
        [0x48, 0x89, 0x2c, 0x24, ..] => size == 8,
        [0x48, 0x89, 0x6c, 0x24, slot, ..] => i32::from(slot) + 8 == size,
        [0x48, 0x89, 0xac, 0x24, a, b, c, d, ..] => {
            i32::from_le_bytes([a, b, c, d]) == size.wrapping_sub(8)
        }
        _ => false,
    };
    let rbp = if size == 0 || is_yet_to_save { Location::Unchanged } else { Location::Saved(-16) };
    Rule::new(Method::Go, A::SP, size.wrapping_add(8), Location::Saved(-8)).with_frame_pointer(rbp)
}

fn on_aarch64<A: Arch>(size: i32, kind: FrameKind, next: &[u8]) -> Rule {
    let in_link_register = |size| Rule::new(Method::Go, A::SP, size, Location::Unchanged);
    if size == 0 {
        return in_link_register(0);
    }
    if let Some(rest) = last_pop_on_aarch64(next) {
        return in_link_register(rest);
    }
    // The caller's x29 lies below SP, which only a callee's frame keeps safe and in a copy.
    let x29 = match kind {
        FrameKind::Return => Location::Saved(size.wrapping_add(8).wrapping_neg()),
        _ => Location::Unknown,
    };
    Rule::new(Method::Go, A::SP, size, Location::Saved(size.wrapping_neg())).with_frame_pointer(x29)
}

/// How much `add sp, sp, #n; ret` pops. A large frame may go in two additions, and the table does
/// not show the first.
fn last_pop_on_aarch64(next: &[u8]) -> Option<i32> {
    let both = u64::from_le_bytes(*next.first_chunk()?);
    let (addition, is_before_return) = (both as u32, both >> 32 == 0xd65f_03c0);
    let amount = (addition >> 10 & 0xfff) << (12 * (addition >> 22 & 1));
    (is_before_return && addition & 0xff80_03ff == 0x9100_03ff).then_some(amount as i32)
}

//! What the few instructions before an address say about it.

use crate::isa::effect::{ALWAYS, Effect, Flow, Instruction, Reg};
use crate::isa::{Isa, Reader};
use crate::machine::explorer::Position;

/// What leads up to an address, since the last call or jump.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunUp {
    /// Decoding from further back arrives here, so an instruction probably starts here.
    pub(crate) is_boundary: bool,
    pub(crate) has_lookup: bool,
    /// It pops registers, as an epilogue does.
    pub(crate) has_pop: bool,
    /// Thumb's IT state.
    pub(crate) if_then: u8,
    /// SP was just moved under this condition, so the frame's shape depends on the flags.
    pub(crate) sp_condition: u8,
}

impl RunUp {
    const NONE: Self = Self {
        is_boundary: false,
        has_lookup: false,
        has_pop: false,
        if_then: 0,
        sp_condition: ALWAYS,
    };
}

/// Decodes up to `address` from a little before it, which is far enough to fall into step.
pub(crate) fn from(reader: &Reader<'_>, isa: Isa, address: u64) -> RunUp {
    let (distance, sp): (u64, Reg) = match isa {
        Isa::X86_64 => (32, 7),
        Isa::Aarch64 => (20, 31),
        Isa::A32 | Isa::Thumb => (20, 13),
    };
    let mut at = Position::new(address.saturating_sub(distance).max(reader.start()), isa);
    let (mut run, mut instruction) = (RunUp::NONE, Instruction::new(0));
    while at.address < address {
        if !reader.decode_into(isa, at.address, &mut instruction) {
            (at, run) =
                (Position::new(at.address.saturating_add(isa.alignment()), isa), RunUp::NONE);
            continue;
        }
        let is_false_if_then = instruction.if_then != 0 && is_literal(reader, isa, at.address & !3);
        let condition = at.advance(&instruction);
        if is_false_if_then {
            at.if_then = 0;
        }
        let moves_sp = instruction.written() >> sp & 1 == 1;
        // Only x86-64 code also raises SP in mid-function, to drop a call's arguments.
        let pops = |effect: &Effect| match *effect {
            Effect::Load { base, .. } | Effect::LoadMany { base, .. } => base == sp,
            Effect::Add { from, amount: 1.., .. } => from == sp && isa != Isa::X86_64,
            _ => false,
        };
        let pushes =
            |effect: &Effect| matches!(*effect, Effect::Add { to, amount: ..0, .. } if to == sp);
        match instruction.flow {
            Flow::Next => {
                run.has_lookup |= instruction.is_lookup;
                run.has_pop |= moves_sp && instruction.effects.iter().any(pops);
                run.has_pop &= !instruction.effects.iter().any(pushes);
                if moves_sp || condition >> 1 != run.sp_condition >> 1 {
                    run.sp_condition = if moves_sp { condition } else { ALWAYS };
                }
            }
            _ => run = RunUp::NONE,
        }
    }
    if at.address == address {
        RunUp { is_boundary: true, if_then: at.if_then, ..run }
    } else {
        RunUp::NONE
    }
}

/// Whether earlier ARM code loads the word at `address`, or the one after padding, as a literal.
/// Pools of them lie between functions and after calls that never return, and pass for instructions.
pub(crate) fn is_literal(reader: &Reader<'_>, isa: Isa, address: u64) -> bool {
    let is_padded = || reader.decode(isa, address).is_some_and(|first| first.is_padding);
    let word = match isa {
        Isa::A32 | Isa::Thumb if address.is_multiple_of(4) => address,
        Isa::Thumb if is_padded() => address.wrapping_add(2),
        _ => return false,
    };
    let first = word.saturating_sub(1024).max(reader.start());
    let before = reader.bytes_from(first).get(..word.saturating_sub(first) as usize).unwrap_or(&[]);
    let mut following = 0;
    before.rchunks_exact(4).zip(0_u32..).any(|(bytes, words_between)| {
        let here = bytes.first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes));
        let straddling = here >> 16 | following << 16;
        following = here;
        match isa {
            Isa::Thumb => {
                thumb_loads(here, words_between) || thumb_loads(straddling, words_between)
            }
            // A32 reads the PC as two words on: `ldr` and `vldr`.
            _ => {
                let words = words_between.wrapping_sub(1);
                here & 0x0fff_0fff == 0x059f_0000 | words << 2
                    || here & 0x0fbf_0eff == 0x0d9f_0a00 | words
            }
        }
    })
}

/// Whether the halfwords are an `ldr`, `ldr.w` or `vldr` of the literal so many words on.
fn thumb_loads(halfwords: u32, words: u32) -> bool {
    halfwords & 0xf8ff == 0x4800 | words
        || halfwords & 0x0fff_ffff == 0xf8df | words << 18
        || halfwords & 0x0eff_ffbf == 0x0a00_ed9f | words << 16
}

/// The address of the direct x86-64 call that returns to `at`, or else of `at` itself.
pub(crate) fn direct_call(reader: &Reader<'_>, at: Position) -> u64 {
    let start = at.address.wrapping_sub(5);
    if at.isa == Isa::X86_64 && reader.bytes_from(start).first() == Some(&0xe8) {
        start
    } else {
        at.address
    }
}

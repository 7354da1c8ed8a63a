//! RISC-V instructions as effects, in both widths. Zcmp is not read, since it has the encodings of
//! some floating-point stores.

mod compressed;
mod fetch;
mod operation;
#[cfg(all(
    test,
    feature = "aarch64",
    feature = "arm",
    feature = "i686",
    feature = "riscv",
    feature = "x86-64"
))]
mod oracle;
pub(crate) mod saving_routine;

use self::fetch::{parse, upper_address};
use self::operation::{Operation, RA, SP, T0, T1};
use crate::isa::Reader;
use crate::isa::effect::{Effect, Flow, Instruction, NOWHERE, Reg};

const A0: Reg = 10;
const A7: Reg = 17;
const PC: Reg = 32;

#[inline(never)]
pub(super) fn decode(reader: &Reader<'_>, address: u64, word: u32) -> Option<Instruction> {
    let (operation, length) = parse(reader, address, word)?;
    let mut out = Instruction::new(length);
    // x0 reads as zero, and ignores writes.
    let named = |register| if register == 0 { NOWHERE } else { register };
    let target = |distance: i32| address.wrapping_add_signed(distance.into());
    match operation {
        Operation::AddImmediate { to: 0, .. } => out.is_padding = true,
        Operation::AddImmediate { to, from: 0, amount: value } | Operation::Upper { to, value } => {
            out.push(Effect::Constant { to: named(to), value })
        }
        Operation::AddImmediate { to, from, amount } => out.add(to, from, amount),
        Operation::AddHalf { to, from, amount } if follows_upper(reader, address, from) => {
            out.add(named(to), from, amount)
        }
        Operation::Add { to, from, by, subtract } => {
            out.push(Effect::AddRegister {
                to: named(to),
                from: named(from),
                by: named(by),
                subtract,
            });
            // A 32-bit `switch` adds before its load or after it, and a call through a pointer seldom does.
            out.is_lookup = word == 4;
        }
        Operation::Transfer { is_load, register, base, offset } => {
            out.transfer(is_load, named(register), named(base), offset)
        }
        Operation::LoadHalf(to) => {
            out.clobber(named(to));
            out.is_lookup = true;
        }
        Operation::Writes(to) | Operation::AddHalf { to, .. } => out.clobber(named(to)),
        Operation::Branch(distance) => out.flow = Flow::Branch(target(distance)),
        Operation::Jump { link, distance } => jump(reader, link, target(distance), word, &mut out),
        Operation::JumpTo { link, base, offset } => match upper_address(reader, address, base) {
            Some(upper) => {
                jump(reader, link, upper.wrapping_add_signed(offset.into()), word, &mut out)
            }
            None if link == RA => out.flow = Flow::Call(None),
            None => {
                out.add(PC, named(base), offset);
                out.flow = match (link, base) {
                    (0, RA | T0) => Flow::Return,
                    // The PLT links to t1, so that the loader knows the entry.
                    (T1, _) => Flow::Stub,
                    _ => Flow::Indirect,
                };
            }
        },
        Operation::SystemCall => {
            out.add(PC, A7, 0);
            out.clobber(A0);
            out.flow = Flow::Syscall;
        }
        Operation::Trap => out.flow = Flow::Stop,
        // Linkers fill the space between functions with zeroes.
        Operation::Zeroes => (out.flow, out.is_padding) = (Flow::Stop, true),
    }
    Some(out)
}

/// Whether a `lui` has just set the register. `addiw` then completes a constant.
fn follows_upper(reader: &Reader<'_>, address: u64, register: Reg) -> bool {
    let sets_it = |length| matches!(parse(reader, address.wrapping_sub(length), 8), Some((Operation::Upper { to, .. }, _)) if to == register);
    sets_it(4) || sets_it(2)
}

fn jump(reader: &Reader<'_>, link: Reg, target: u64, word: u32, out: &mut Instruction) {
    match link {
        0 => out.flow = Flow::Jump(target),
        RA => out.flow = Flow::Call(Some(target)),
        _ => match saving_routine::whole(reader, target, word).filter(|_| link == T0) {
            Some((saved, size)) => {
                out.push(Effect::StoreBelowSp(saved));
                out.add(SP, SP, size);
                out.push(Effect::Clobber(1 << T0 | 1 << T1));
            }
            // An outlined part of the function, which leaves ra alone.
            None => out.push(Effect::Clobber(1 << link | 0xf003_fce0)),
        },
    }
}

/// Whether the instruction lowers SP, or calls a routine that does.
pub(super) fn may_open_frame(first: u32) -> bool {
    let is_compressed = first & 0xff83 == 0x1101 || first & 0xff83 == 0x7101;
    is_compressed || first & 0x800f_ffff == 0x8001_0113 || first & 0xfff == 0x2ef
}

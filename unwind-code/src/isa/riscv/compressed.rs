//! The instructions of 16 bits.

use super::operation::{Operation, RA, SP, gather};
use crate::isa::effect::{Reg, bit, bits, signed};

pub(super) fn parse(code: u32, word: u32) -> Option<Operation> {
    use Operation::*;
    let [first, second] = [7, 2].map(|low| bits(code, low + 4, low) as Reg);
    // Three bits name x8 to x15.
    let [short_first, short_second] = [first, second].map(|register| register % 8 + 8);
    let small = signed(gather(code, [(12, 12, 5), (6, 2, 0)]), 6);
    let jump = |link| {
        let parts = [
            (12, 12, 11),
            (11, 11, 4),
            (10, 9, 8),
            (8, 8, 10),
            (7, 7, 6),
            (6, 6, 7),
            (5, 3, 1),
            (2, 2, 5),
        ];
        Jump { link, distance: signed(gather(code, parts), 12) }
    };
    let access = |bytes, register, base, offset: u32| {
        Operation::access(!bit(code, 15), (bytes, word), register, base, offset as i32)
    };
    Some(match (code & 3, code >> 13) {
        _ if code == 0 => Zeroes,
        (0, 0) => {
            let amount = gather(code, [(12, 11, 4), (10, 7, 6), (6, 6, 2), (5, 5, 3)]) as i32;
            (amount != 0).then_some(AddImmediate { to: short_second, from: SP, amount })?
        }
        (0, 2 | 6) => {
            access(4, short_second, short_first, gather(code, [(12, 10, 3), (6, 6, 2), (5, 5, 6)]))
        }
        (0, 3 | 7) if word == 8 => {
            access(8, short_second, short_first, gather(code, [(12, 10, 3), (6, 5, 6)]))
        }
        // Zcb's loads and stores of bytes and halfwords.
        (0, 4) => {
            (!bit(code, 12)).then_some(Writes(if bit(code, 11) { 0 } else { short_second }))?
        }
        (1, 0) => AddImmediate { to: first, from: first, amount: small },
        (1, 1) if word == 8 => AddHalf { to: first, from: first, amount: small },
        (1, 1) => jump(RA),
        (1, 2) => AddImmediate { to: first, from: 0, amount: small },
        (1, 3) if first == SP => {
            let amount = gather(code, [(12, 12, 9), (6, 6, 4), (5, 5, 6), (4, 3, 7), (2, 2, 5)]);
            AddImmediate { to: SP, from: SP, amount: signed(amount, 10) }
        }
        (1, 3) => Upper { to: first, value: small << 12 },
        (1, 4) if code & 0x1c60 == 0x0c00 => {
            Add { to: short_first, from: short_first, by: short_second, subtract: true }
        }
        (1, 4) => Writes(short_first),
        (1, 5) => jump(0),
        (1, _) => Branch(signed(
            gather(code, [(12, 12, 8), (11, 10, 3), (6, 5, 6), (4, 3, 1), (2, 2, 5)]),
            9,
        )),
        (2, 0) => Writes(first),
        (2, 2) => access(4, first, SP, gather(code, [(12, 12, 5), (6, 4, 2), (3, 2, 6)])),
        (2, 3) if word == 8 => {
            access(8, first, SP, gather(code, [(12, 12, 5), (6, 5, 3), (4, 2, 6)]))
        }
        (2, 4) => match (bit(code, 12), first, second) {
            (_, 0, 0) => Trap,
            (links, base, 0) => JumpTo { link: if links { RA } else { 0 }, base, offset: 0 },
            (false, to, from) => AddImmediate { to, from, amount: 0 },
            (true, to, by) => Add { to, from: to, by, subtract: false },
        },
        (2, 6) => access(4, second, SP, gather(code, [(12, 9, 2), (8, 7, 6)])),
        (2, 7) if word == 8 => access(8, second, SP, gather(code, [(12, 10, 3), (9, 7, 6)])),
        // Floating-point loads and stores.
        _ => Writes(0),
    })
}

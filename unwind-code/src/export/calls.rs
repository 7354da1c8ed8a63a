//! Where the direct calls of a module go, and which of them never return.

use alloc::vec::Vec;
use core::ops::Range;

use unwind_core::{Arch, Code};

use super::address_set::AddressSet;
use crate::heuristics::call_sites::{Sequel, Tally};
use crate::isa::effect::{Flow, Instruction};
use crate::isa::{Isa, Reader};

pub(super) struct Calls {
    /// With their Thumb bits, in order.
    pub(super) callees: Vec<u64>,
    /// The same without those bits.
    pub(super) called: AddressSet,
    pub(super) jumped_to: AddressSet,
    /// The return addresses of the calls that never return.
    pub(super) dead_ends: AddressSet,
}

struct Call {
    callee: Option<u64>,
    return_address: u64,
    isa: Isa,
}

impl Calls {
    /// Reads the `instructions` of a stretch of code, each range from start to end.
    pub(super) fn among<A: Arch>(code: &Code<'_>, instructions: &[(Range<u64>, Isa)]) -> Self {
        let reader = Reader::new::<A>(code);
        let [mut called, mut jumped_to, mut dead_ends] =
            [(); 3].map(|()| AddressSet::new(&reader.range()));
        let (mut calls, mut instruction) = (Vec::new(), Instruction::new(0));
        for &(Range { start: mut address, end }, isa) in instructions {
            while address < end {
                if !reader.decode_into(isa, address, &mut instruction) {
                    address += isa.alignment();
                    continue;
                }
                address += u64::from(instruction.length);
                match instruction.flow {
                    Flow::Jump(target) | Flow::Branch(target) => jumped_to.insert(target),
                    Flow::Call(callee) => {
                        let callee =
                            callee.or_else(|| code.direct_callee::<A>(address, isa == Isa::Thumb));
                        // A call of the next instruction only reads the program counter.
                        let callee = callee.filter(|&it| it != address && reader.holds(it));
                        callee.inspect(|callee| called.insert(callee & !u64::from(A::HAS_THUMB)));
                        calls.push(Call { callee, return_address: address, isa });
                    }
                    _ => {}
                }
            }
        }

        calls.sort_unstable_by_key(|call| call.callee);
        let mut callees = Vec::new();
        for group in calls.chunk_by(|one, other| one.callee == other.callee) {
            let (mut tally, callee) = (Tally::default(), group[0].callee);
            for &Call { return_address, isa, .. } in group {
                let (is_called, is_jumped_to) =
                    (|it| called.contains(it), |it| jumped_to.contains(it));
                tally.add(Sequel::at(&reader, isa, return_address, is_called, is_jumped_to));
                if is_called(reader.skip_padding(isa, return_address)) {
                    dead_ends.insert(return_address);
                }
            }
            if callee.is_some() && tally.never_returns() {
                group.iter().for_each(|call| dead_ends.insert(call.return_address));
            }
            callees.extend(callee);
        }
        Self { callees, called, jumped_to, dead_ends }
    }
}

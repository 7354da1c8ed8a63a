//! How many bytes a 32-bit x86 callee takes off the stack, as one does that returns a struct.

use crate::isa::effect::{Flow, Instruction};
use crate::isa::{Isa, Position, Reader};

/// How far into a callee a return is looked for.
const CALLEE_INSTRUCTIONS: usize = 256;

/// For the call that returns to `after`. A callee that cannot be read is taken to pop nothing.
#[inline]
pub(crate) fn by_call(reader: &Reader<'_>, after: Position) -> i32 {
    if after.isa == Isa::I686 { by_first_return(reader, after.address).unwrap_or(0) } else { 0 }
}

#[inline(never)]
fn by_first_return(reader: &Reader<'_>, after: u64) -> Option<i32> {
    let mut next =
        reader.decode(Isa::I686, after.wrapping_sub(5)).filter(|call| call.length == 5)?;
    let Instruction { flow: Flow::Call(Some(mut address)), .. } = next else { return None };
    for _ in 0..CALLEE_INSTRUCTIONS {
        reader.decode_into(Isa::I686, address, &mut next).then_some(())?;
        address = match (next.flow, reader.bytes_from(address)) {
            (Flow::Return, &[0xc2, low, high, ..]) => {
                return Some(u16::from_le_bytes([low, high]).into());
            }
            // What follows a call that never returns may be another function.
            _ if next.is_padding
                && matches!(
                    reader.decode(Isa::I686, address.wrapping_sub(5))?.flow,
                    Flow::Call(_)
                ) =>
            {
                return None;
            }
            (Flow::Jump(target), _) if target > address => target,
            (Flow::Return | Flow::Stub | Flow::Stop, _) => return None,
            _ => address.wrapping_add(next.length.into()),
        };
    }
    None
}

#[cfg(all(test, feature = "aarch64", feature = "arm", feature = "i686", feature = "x86-64"))]
mod tests {
    use super::*;
    use crate::heuristics::listing::Listing;

    #[test]
    fn the_callees_first_return_says() {
        let popped = |listing| {
            let listing = Listing::new(Isa::I686, listing);
            by_call(&listing.reader(), listing.mark())
        };
        assert_eq!(popped("e801000000 | c3 53 5b c20400"), 4);
        assert_eq!(popped("e801000000 | c3 53 5b c3 c20400"), 0);
        assert_eq!(popped("909090 ffd0 | c3"), 0);
    }
}

//! The encodings of arm64 and arm64e.

use unwind_core::{Arch, Cause, FrameKind, Register};

use crate::body::Body;
use crate::table::Entry;

/// The return address stays in LR, and the encoding holds the frame's size.
const FRAMELESS: u32 = 2;
pub(crate) const DWARF: u32 = 3;
/// x29 points at a frame record.
const FRAME: u32 = 4;
/// The same, with LR signed by `pacibsppc`. Its further bits matter only to check that signature.
const FRAME_PAUTH_LR: u32 = 5;

pub(crate) fn body<A: Arch>(entry: &Entry, kind: FrameKind) -> Result<Option<Body>, Cause> {
    let (mut body, mut depth) = match entry.mode() {
        FRAME | FRAME_PAUTH_LR => (Body::with_record::<A>(), 2),
        // A call has overwritten LR. Around a call to outlined code, the function keeps its return
        // address in a place that only its instructions show.
        FRAMELESS if kind == FrameKind::Return => return Ok(None),
        FRAMELESS => (Body::frameless::<A>(16 * entry.field(12, 12) as i32), 0),
        _ => return Err(Cause::BadTables),
    };
    // There is a bit for each pair from x19 up. The pairs lie at the top of the frame, downwards.
    for pair in (0..5).filter(|&pair| entry.field(pair.into(), 1) == 1) {
        for number in [19 + 2 * pair, 20 + 2 * pair] {
            depth += 1;
            body.save(Register::new(number), depth);
        }
    }
    Ok(Some(body))
}

//! V8's JavaScript, WebAssembly and regular expressions, which have a frame record at every call.

use unwind_core::{Answer, Arch, FrameKind, Location, Method, Rule, Step, Unwinder};

/// WebAssembly's calls go through a table of jumps, which starts its memory and has no name.
const PAGE_BYTES: u64 = 4096;
const LARGEST_JUMP_TABLE: u64 = 64 << 10;

/// For x86-64 and AArch64.
pub(super) struct Frames;

impl<A: Arch> Unwinder<A> for Frames {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        let Some(code) = step.frame_code() else { return Answer::NotMine };
        if step.kind() == FrameKind::Return {
            return code.abi().frame_record(A::ID).map_or(Answer::NotMine, Answer::Rule);
        }
        // A perf map cuts the code into its functions, and into the gaps between them.
        let piece = code.range();
        let may_be_jump_table = piece.start.is_multiple_of(PAGE_BYTES)
            && piece.end - piece.start <= LARGEST_JUMP_TABLE
            && code.known_bytes().1.is_empty();
        let has_no_frame =
            A::CALL_PUSHES_RETURN_ADDRESS && (step.address() == piece.start || may_be_jump_table);
        let at_entry = Rule::new(Method::CodeAnalysis, A::SP, 8, Location::Saved(-8));
        if has_no_frame { Answer::Rule(at_entry.guessed()) } else { Answer::NotMine }
    }
}

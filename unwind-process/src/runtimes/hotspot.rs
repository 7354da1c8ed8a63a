//! HotSpot's frames. The interpreter's are as its `frame_x86.hpp` draws them:
//!
//! ```text
//! |  arguments       | <- the caller's SP
//! |  other locals    |
//! |  return address  |
//! |  caller's rbp    | <- rbp
//! |  caller's SP     |
//! ```
//!
//! The locals lie above the frame record. So the record alone gives too low an SP, and a compiled
//! caller, which has no frame pointer, would be lost.

use unwind_core::{Answer, Arch, Caller, Cause, Location, Method, Rule, Step, Unwinder};

/// `jmp *(%r10,%rbx,8)`, with which each bytecode's code ends. The frame is whole there.
pub(super) const DISPATCH: &[u8] = &[0x41, 0xff, 0x24, 0xda];

/// A method has at most 65,535 locals, and an adapter adds a few words.
const MOST_LOCALS_BYTES: u64 = 1 << 20;

pub(super) struct InterpreterFrame;

impl<A: Arch> Unwinder<A> for InterpreterFrame {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        caller(step).into()
    }
}

fn caller<A: Arch>(step: &mut Step<'_, A>) -> Result<Answer, Cause> {
    let record = step.register(A::FP)?;
    let word_at = |offset: i64| step.read_word(record.wrapping_add_signed(offset));
    if record <= step.register(A::SP).unwrap_or(0) {
        return Ok(Answer::NotMine);
    }
    let (sp, frame_pointer, return_address) = (word_at(-8)?, word_at(0)?, word_at(8)?);
    if !(16..MOST_LOCALS_BYTES).contains(&sp.wrapping_sub(record)) {
        return Ok(Answer::NotMine);
    }
    step.restore(A::FP, frame_pointer);
    Ok(Answer::Caller(Caller::new(Method::CodeAnalysis, return_address, sp)))
}

/// `mov %eax,-N(%rsp)`, with which a compiled method that makes calls first probes the stack. N is a
/// multiple of the page size.
const PROBE: &[u8] = &[0x89, 0x84, 0x24, 0x00];
/// How far back from an instruction its method's start is looked for.
const MOST_METHOD_BYTES: usize = 64 << 10;

/// For a compiled method with no way to a `ret`: the compiler leaves out what has not run yet, such
/// as the end of a loop. Its frame has one size throughout, which the nearest prologue gives. That
/// may be another method's, so the caller is a guess.
pub(super) struct CompiledFrame;

impl<A: Arch> Unwinder<A> for CompiledFrame {
    type Scratch = ();

    fn step(&self, step: &mut Step<'_, A>, _: &mut ()) -> Answer {
        let Some((start, bytes)) = step.frame_code().map(|code| code.known_bytes()) else {
            return Answer::NotMine;
        };
        let before = bytes.get(..step.address().wrapping_sub(start) as usize).unwrap_or_default();
        let near = &before[before.len().saturating_sub(MOST_METHOD_BYTES)..];
        let size = memchr::memmem::rfind_iter(near, PROBE).find_map(|at| frame_size(&near[at..]));
        size.map_or(Answer::NotMine, |size| {
            let rule = Rule::new(Method::CodeAnalysis, A::SP, size, Location::Saved(-8));
            Answer::Rule(rule.with_frame_pointer(Location::Saved(-16)).guessed())
        })
    }
}

/// For the probe, `push %rbp`, perhaps `mov %rsp,%rbp`, and `sub $N,%rsp`.
fn frame_size(prologue: &[u8]) -> Option<i32> {
    let [_, _, _, _, _, _, 0xff, 0x55, rest @ ..] = prologue else { return None };
    match *rest.strip_prefix(&[0x48, 0x8b, 0xec]).unwrap_or(rest) {
        [0x48, 0x83, 0xec, size, ..] => Some(i32::from(size) + 16),
        [0x48, 0x81, 0xec, low, high, 0, 0, ..] => Some(i32::from_le_bytes([low, high, 0, 0]) + 16),
        _ => None,
    }
}

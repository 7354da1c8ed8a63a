//! A guess is marked as one, unless the call that it leads to proves or refutes it.

use unwind_code::CodeAnalysis;
use unwind_core::*;

use crate::listing::{SP, START, assemble};

/// 0x1000 returns at once. 0x1001 never does, so its prologue cannot be proved. Then come calls of
/// the second, of the first, and through a register.
const PROGRAM: &str = "c3  53 ffd0 || 0f0b  e8f6ffffff 0f0b  e8eeffffff 0f0b  ffd1 0f0b";
const AFTER_ITS_CALL: u64 = 0x100b;
const AFTER_ANOTHER_CALL: u64 = 0x1012;
const AFTER_INDIRECT_CALL: u64 = 0x1016;

#[test]
fn each_caller_is_checked_whatever_the_cache_holds() {
    let (bytes, registers) = assemble::<X86_64>(PROGRAM);
    let regions = [Code::module(START..START + bytes.len() as u64).with_bytes(&bytes)];
    let (code, registers) = (CodeSlices::new(&regions), registers.unwrap());
    let (unwinder, mut workspace) = (CodeAnalysis::new(), Workspace::inline());
    let cases = [
        (AFTER_INDIRECT_CALL, Ok(true)),
        (AFTER_ITS_CALL, Ok(false)),
        (AFTER_ANOTHER_CALL, Err(Stop::Short(Cause::ImplausibleCaller))),
    ];
    for (return_address, is_guessed) in cases.repeat(3) {
        let words = [0, return_address].map(u64::to_le_bytes).concat();
        let (stack, mut buffer) = (StackSlice::new(SP, &words), [Frame::default(); 4]);
        let (frames, stop) =
            Walk::new(&unwinder, &code, &stack, &registers, &mut workspace).fill(&mut buffer);
        let found = frames.get(1).map(Frame::is_guessed).ok_or(stop);
        assert_eq!(found, is_guessed, "returning to {return_address:#x}");
    }
}

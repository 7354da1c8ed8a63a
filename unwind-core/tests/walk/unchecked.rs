//! Walks with the checks on addresses turned off.

use super::*;

const UNCHECKED: WalkOptions<'static> = WalkOptions::new().without_code_checks();

#[test]
fn a_walk_needs_no_code_map() {
    let (unwinder, no_code) = (script(|_| pop(Method::FramePointer)), CodeSlices::new(&[]));
    let (frames, stop) = walk_in(&unwinder, &no_code, &[0xa000, 1, ROOT], UNCHECKED);
    assert_eq!((addresses(&frames), stop), (vec![0x1000, 0xa000, 1, ROOT], Stop::Complete));
    assert_eq!(unwinder.calls(), 4, "each rule is cached");
}

#[test]
fn zero_is_still_no_caller_and_sp_must_still_rise() {
    let no_code = CodeSlices::new(&[]);
    let (frames, stop) = walk_in(&script(|_| pop(Method::Dwarf)), &no_code, &[7, 0], UNCHECKED);
    assert_eq!((frames.len(), stop), (2, Stop::Short(Cause::ImplausibleCaller)));
    let falling = script(|_| Answer::Caller(Caller::new(Method::Custom, 7, STACK - 8)));
    let (frames, stop) = walk_in(&falling, &no_code, &[0], UNCHECKED);
    assert_eq!((frames.len(), stop), (1, Stop::Short(Cause::ImplausibleCaller)));
}

/// 0xa000 is not code, and no call precedes 0x1008.
#[test]
fn what_an_unchecked_walk_caches_misleads_no_checked_one() {
    let regions = [Code::module(0x1000..0x9000).with_bytes(&[0; 16])];
    let code = CodeSlices::new(&regions);
    let unwinder = script(|_| Answer::Rule(Abi::SystemV.frame_record(X86_64::ID).unwrap()));
    for junk in [0xa000, 0x1008] {
        let bytes = bytes(&[STACK + 16, 0x2000, STACK + 32, junk, 0, ROOT]);
        let stack = StackSlice::new(STACK, &bytes);
        let registers = Registers::new(0x1000, STACK).with(X86_64::FP, STACK);
        let (mut workspace, mut buffer) = (Workspace::new(), [Frame::default(); 8]);
        // Enough walks for the cache to start its table of frame records.
        for (options, depth) in [(UNCHECKED, 4), (WalkOptions::new(), 2)].repeat(40) {
            let walk = Walk::new(&unwinder, &code, &stack, &registers, &mut workspace);
            assert_eq!(walk.with_options(options).fill(&mut buffer).0.len(), depth);
        }
    }
}

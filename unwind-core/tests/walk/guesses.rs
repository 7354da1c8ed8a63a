use super::*;

#[test]
fn only_the_frame_that_a_guess_leads_to_is_marked() {
    let unwinder = script(|step| match step.address() {
        0x2000 => pop(Method::Custom).guessed(),
        _ => pop(Method::Custom),
    });
    let (code, words) = (CodeSlices::new(&CODE), [0x2000, 0x3000, ROOT]);
    let (frames, stop) = walk_in(&unwinder, &code, &words, WalkOptions::new());
    assert_eq!((guesses(&frames), stop), (vec![false, false, true, false], Stop::Complete));
}

#[test]
fn a_scratch_register_that_a_caller_relies_on_is_taken_from_its_callee() {
    let rax = Register::new(0);
    let unwinder = script(|step| match step.address() {
        0x2000 => Answer::Rule(Rule::new(Method::Dwarf, rax, 8, Location::Saved(-8))),
        _ => pop(Method::Dwarf),
    });
    let (code, bytes) = (CodeSlices::new(&CODE), bytes(&[0x2000, 7, 0x3000, ROOT]));
    let (stack, mut workspace) = (StackSlice::new(STACK, &bytes), Workspace::inline());
    let registers = Registers::new(0x1000, STACK).with(rax, STACK + 16);
    for _cold_then_warm in 0..2 {
        let mut buffer = [Frame::default(); 8];
        let (frames, _) =
            Walk::new(&unwinder, &code, &stack, &registers, &mut workspace).fill(&mut buffer);
        assert_eq!(addresses(frames), [0x1000, 0x2000, 0x3000, ROOT]);
        assert_eq!(guesses(frames), [false, false, true, false]);
    }
}

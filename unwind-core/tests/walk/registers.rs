use super::*;

const RBX: Register = Register::new(3);

/// The leaf has saved rbx, the next frame leaves it alone, and the third is found from it.
fn lazy_binding(step: &mut Step<'_, X86_64>) -> Answer {
    match step.address() {
        0x1000 => {
            if step.wants_registers() {
                step.restore(RBX, step.read_word(STACK).unwrap());
            }
            Answer::Rule(Rule::new(Method::Dwarf, X86_64::SP, 16, Location::Saved(-8)))
        }
        0x2000 => {
            step.keep(RBX);
            pop(Method::Dwarf)
        }
        _ => Answer::Rule(Rule::new(Method::Dwarf, RBX, 8, Location::Saved(-8))),
    }
}

const WORDS: [u64; 5] = [STACK + 32, 0x2000, 0x3000, 7, ROOT];

#[test]
fn a_register_is_recovered_when_a_rule_asks_for_it() {
    assert_eq!(
        walk(&script(lazy_binding), &WORDS),
        (vec![0x1000, 0x2000, 0x3000, ROOT], Stop::Complete)
    );
}

#[test]
fn a_register_that_nobody_restores_is_unknown() {
    let unwinder =
        script(
            |step| if step.address() == 0x1000 { pop(Method::Dwarf) } else { lazy_binding(step) },
        );
    assert_eq!(
        walk(&unwinder, &[0x3000]),
        (vec![0x1000, 0x3000], Stop::Short(Cause::UnknownRegister))
    );
}

#[test]
fn each_frame_gives_its_registers() {
    let (unwinder, code, bytes) = (script(lazy_binding), CodeSlices::new(&CODE), bytes(&WORDS));
    let (stack, registers) =
        (StackSlice::new(STACK, &bytes), Registers::new(0x1000, STACK).with(RBX, 5));
    let mut workspace = Workspace::inline();
    let mut walk = Walk::new(&unwinder, &code, &stack, &registers, &mut workspace);
    for rbx in [Some(5), Some(STACK + 32), Some(STACK + 32), None] {
        let frame = walk.next().unwrap();
        let registers = walk.registers();
        assert_eq!(
            (registers.pc(), Some(registers.sp()), registers.get(RBX)),
            (frame.address(), frame.sp().exact(), rbx)
        );
    }
}

#[test]
fn a_frame_pointer_that_the_epilogue_has_popped_is_in_its_register() {
    let unwinder = script(|step| {
        let rule = |base| Rule::new(Method::Dwarf, base, 8, Location::Saved(-8));
        Answer::Rule(if step.address() == 0x1000 {
            rule(X86_64::SP).with_frame_pointer(Location::Saved(-16))
        } else {
            rule(X86_64::FP)
        })
    });
    let (code, bytes, mut workspace) =
        (CodeSlices::new(&CODE), bytes(&[0x2000, 7, ROOT]), Workspace::inline());
    let (stack, registers) = (
        StackSlice::new(STACK, &bytes),
        Registers::new(0x1000, STACK).with(X86_64::FP, STACK + 16),
    );
    let frames: Vec<_> = Walk::new(&unwinder, &code, &stack, &registers, &mut workspace).collect();
    assert_eq!(addresses(&frames), [0x1000, 0x2000, ROOT]);
}

#[test]
fn after_a_full_buffer_they_are_those_of_the_last_frame_that_fitted() {
    let (unwinder, code) = (script(|_| pop(Method::Dwarf)), CodeSlices::new(&CODE));
    let (bytes, mut workspace) = (bytes(&[0x2000, 0x3000, 0x4000, ROOT]), Workspace::new());
    let (stack, registers) = (StackSlice::new(STACK, &bytes), Registers::new(0x1000, STACK));
    for _cold_then_warm in 0..2 {
        let mut walk = Walk::new(&unwinder, &code, &stack, &registers, &mut workspace);
        assert_eq!(walk.fill(&mut [Frame::default(); 2]).1, Stop::Short(Cause::BufferFull));
        assert_eq!((walk.registers().pc(), walk.registers().sp()), (0x2000, STACK + 8));
    }
}

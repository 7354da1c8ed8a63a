//! The programs that compilers and C libraries write.

use std::cell::RefCell;

use unwind_core::{
    Aarch64, Arm, Cause, Code, CodeSlices, FrameKind, LoadBias, Note, Register, Registers,
    StackSlice, Stop, Walk, WalkOptions, Workspace, X86_64,
};

use crate::build::op::*;
use crate::build::{Cie, EhFrame, FUNCTION, one_function, one_function_of};
use crate::sample::{CALLER, SP, Sample};

const RBX: u8 = 3;
const RDI: u8 = 5;
const RBP: u8 = 6;
const RSP: u8 = 7;
const RIP: u8 = 16;

fn x86(offset: u64, words: &[u64]) -> Sample<X86_64> {
    Sample::new(FUNCTION + offset, words)
}

fn frame_pointer_prologue() -> Vec<u8> {
    [advance(1), cfa_offset(16), saved(RBP, 2), advance(3), cfa_register(RBP)].concat()
}

#[test]
fn each_instruction_of_a_prologue() {
    let info = one_function::<X86_64>(&[frame_pointer_prologue()]);
    assert_eq!(x86(0, &[CALLER]).with(6, 42).step(&info), Ok((CALLER, 8, Some(42))));
    assert_eq!(x86(1, &[42, CALLER]).with(6, 1).step(&info), Ok((CALLER, 16, Some(42))));
    assert_eq!(x86(3, &[42, CALLER]).with(6, 1).step(&info), Ok((CALLER, 16, Some(42))));
    assert_eq!(x86(4, &[0, 42, CALLER]).with(6, SP + 8).step(&info), Ok((CALLER, 24, Some(42))));
}

#[test]
fn remembered_state_covers_the_cfa_and_the_registers() {
    let epilogue = [advance(8), remember(), def_cfa(RSP, 8), restore(RBP), advance(1), recall()];
    let info = one_function::<X86_64>(&[frame_pointer_prologue(), epilogue.concat()]);
    assert_eq!(x86(12, &[CALLER]).with(6, 42).step(&info), Ok((CALLER, 8, Some(42))));
    assert_eq!(x86(13, &[0, 42, CALLER]).with(6, SP + 8).step(&info), Ok((CALLER, 24, Some(42))));
}

#[test]
fn a_slot_that_the_epilogue_has_popped_means_the_register_itself() {
    let info = one_function::<X86_64>(&[saved(RBP, 2), saved(RBX, 3)]);
    let caller = x86(0, &[CALLER]).with(6, 42).with(3, 43).caller(&info).unwrap();
    assert_eq!([6, 3].map(|n| caller.get(Register::new(n))), [Some(42), Some(43)]);
    // Where the red zone was copied, it may hold a true spill.
    assert_eq!(
        x86(0, &[CALLER]).with(6, 1).with_red_zone(42).step(&info),
        Ok((CALLER, 8, Some(42)))
    );
}

#[test]
fn a_cfa_in_rbx_is_recovered_through_younger_frames() {
    let info = EhFrame::default()
        .cie(&Cie::of::<X86_64>())
        .fde(0x1000, 0x10, &[])
        .fde(0x2000, 0x10, &[cfa_offset(16), saved(RBX, 2)])
        .fde(0x3000, 0x10, &[def_cfa(RBX, 16)])
        .with_header::<X86_64>();
    let sample = x86(0, &[0x2004, SP + 32, 0x3004, 0, 0, CALLER]).with(3, 0xbad);
    assert_eq!(sample.addresses(&info), [0x1000, 0x2004, 0x3004, CALLER]);
}

#[test]
fn vfork_holds_its_return_address_in_a_register() {
    let info = one_function::<X86_64>(&[cfa_offset(0), held_in(RIP, RDI)]);
    assert_eq!(x86(0, &[0]).with(5, CALLER).step(&info), Ok((CALLER, 0, None)));
}

#[test]
fn longjmp_gives_the_callers_sp_a_rule_of_its_own() {
    let info = one_function::<X86_64>(&[
        def_cfa(RDI, 0),
        held_in(RSP, 8),
        held_in(RBP, 9),
        held_in(RIP, 1),
    ]);
    let sample = x86(0, &[0]).with(5, 0x1234).with(8, SP + 64).with(9, 42).with(1, CALLER);
    assert_eq!(sample.step(&info), Ok((CALLER, 64, Some(42))));
}

#[test]
fn only_an_undefined_return_address_is_a_root() {
    let root = one_function::<X86_64>(&[undefined(RIP)]);
    assert_eq!(x86(0, &[CALLER]).step(&root), Err(Stop::Complete));
    let mut cie = Cie::of::<X86_64>();
    cie.instructions = def_cfa(RSP, 8);
    let silent = one_function_of::<X86_64>(&cie, &[]);
    assert_eq!(x86(0, &[CALLER]).step(&silent), Err(Stop::Short(Cause::BadTables)));

    let sample = Sample::<Aarch64>::new(FUNCTION, &[]).with(30, CALLER);
    assert_eq!(sample.step(&one_function::<Aarch64>(&[undefined(30)])), Err(Stop::Complete));
    let start = one_function::<Aarch64>(&[advance(1), undefined(30)]);
    assert_eq!(sample.step(&start), Err(Stop::Complete));
    assert_eq!(sample.step(&one_function::<Aarch64>(&[])), Ok((CALLER, 0, None)));
}

#[test]
fn a_return_address_is_looked_up_one_byte_earlier() {
    let info = EhFrame::default()
        .cie(&Cie::of::<X86_64>())
        .fde(0x1000, 0x10, &[])
        .fde(0x2000, 0x10, &[cfa_offset(16)])
        .fde(0x2010, 0x10, &[undefined(RIP)])
        .with_header::<X86_64>();
    assert_eq!(x86(0, &[0x2010, 0, CALLER]).addresses(&info), [0x1000, 0x2010, CALLER]);
}

#[test]
fn the_frame_under_a_signal_is_an_instruction_with_all_its_registers() {
    let at = |offset| [0x77, offset];
    let trampoline = [
        cfa_expression(&[0x77, 8, 0x06]),
        saved_at(0, &at(0)),
        saved_at(RSP, &at(8)),
        saved_at(RIP, &at(16)),
    ];
    let info = EhFrame::default()
        .cie(&Cie::of::<X86_64>())
        .fde(0x1000, 0x10, &[])
        .fde(0x3000, 0x10, &[def_cfa(0, 8)])
        .cie(&Cie::of::<X86_64>().with_letters("zRS"))
        .fde(0x1fff, 0x10, &trampoline)
        .with_header::<X86_64>();
    let (frames, _) = x86(0, &[0x2000, SP + 40, SP + 32, 0x3000, 0, CALLER]).walk(&info);
    let found: Vec<_> = frames.iter().map(|frame| (frame.address(), frame.kind())).collect();
    use FrameKind::{Instruction, Return};
    assert_eq!(
        found,
        [(0x1000, Instruction), (0x2000, Return), (0x3000, Instruction), (CALLER, Return)]
    );
}

#[test]
fn a_signal_frame_described_as_a_call_is_left_to_others() {
    let cie = Cie::of::<Aarch64>().with_letters("zRS");
    let info = one_function_of::<Aarch64>(&cie, &[cfa_offset(16), saved(29, 2), saved(30, 1)]);
    let stop = Sample::<Aarch64>::new(FUNCTION, &[0, CALLER]).step(&info);
    assert_eq!(stop, Err(Stop::Short(Cause::NoUnwindInfo)));
}

#[test]
fn signed_return_addresses_under_every_opcode_and_key() {
    for (letters, sign) in [("zR", vec![0x2d]), ("zRB", vec![0x2c]), ("zRBG", vec![0x2b, 2, 0x7f])]
    {
        let program = [sign, advance(1), cfa_offset(16), saved(29, 2), saved(30, 1)];
        let info =
            one_function_of::<Aarch64>(&Cie::of::<Aarch64>().with_letters(letters), &program);
        let signed = 0x003d << 48 | CALLER;
        assert_eq!(
            Sample::<Aarch64>::new(FUNCTION, &[]).with(30, signed).step(&info),
            Ok((CALLER, 0, None))
        );
        assert_eq!(
            Sample::<Aarch64>::new(FUNCTION + 4, &[42, signed]).step(&info),
            Ok((CALLER, 16, Some(42)))
        );
    }
}

#[test]
fn the_return_address_column_may_be_x15() {
    let mut rawmemchr = Cie::of::<Aarch64>();
    rawmemchr.return_column = 15;
    let tables = EhFrame::default().cie(&Cie::of::<Aarch64>()).fde(0x1000, 0x10, &[]);
    let info = tables.cie(&rawmemchr).fde(0x2000, 0x10, &[]).with_header::<Aarch64>();
    let sample = Sample::<Aarch64>::new(0x1000, &[]).with(30, 0x2008).with(15, CALLER);
    assert_eq!(sample.addresses(&info), [0x1000, 0x2008, CALLER]);
}

#[test]
fn the_lazy_binding_trampoline_of_aarch64_owns_what_the_plt_pushed() {
    let (x30_at_cfa_plus_8, cfa_below_sp) = (vec![0x11, 30, 0x7f], vec![0x13, 2]);
    let program =
        [advance(1), x30_at_cfa_plus_8, advance(1), cfa_offset(16), advance(1), cfa_below_sp];
    let info = one_function::<Aarch64>(&program);
    let step = |offset, words| {
        Sample::<Aarch64>::new(FUNCTION + offset, words).with(30, CALLER).step(&info)
    };
    assert_eq!(step(0, &[0, CALLER]), Ok((CALLER, 16, None)));
    assert_eq!(step(4, &[0, CALLER]), Ok((CALLER, 16, None)));
    assert_eq!(step(8, &[0, 0, 0, CALLER]), Ok((CALLER, 32, None)));
    assert_eq!(step(12, &[]), Ok((CALLER, 0, None)));
}

#[test]
fn thumb_code_keeps_its_frame_in_r7() {
    let program =
        [advance(1), cfa_offset(8), saved(7, 2), saved(14, 1), advance(1), cfa_register(7)];
    let sample = Sample::<Arm>::new(FUNCTION + 4, &[0, 42, CALLER | 1]).with(7, SP + 4);
    let caller = sample.caller(&one_function::<Arm>(&program)).unwrap();
    assert_eq!((caller.pc(), caller.sp(), caller.thumb()), (CALLER, SP + 12, Some(true)));
    assert_eq!(caller.get(Register::new(7)), Some(42));
}

#[test]
fn malformed_programs_fail_the_step() {
    let too_deep = remember().repeat(9);
    // rbp is saved one word more than 256 MiB below the CFA.
    let too_far = vec![0x86, 0x81, 0x80, 0x80, 0x10];
    for program in [
        recall(),
        too_deep,
        too_far,
        vec![0x17, 0],
        vec![0x0e, 0x80],
        vec![0x0f, 9, 0],
        def_cfa(99, 8),
    ] {
        let info = one_function::<X86_64>(std::slice::from_ref(&program));
        assert_eq!(
            x86(0, &[CALLER]).step(&info),
            Err(Stop::Short(Cause::BadTables)),
            "{program:x?}"
        );
    }
}

#[test]
fn an_observer_is_told_the_entry_and_the_row() {
    let info = one_function::<X86_64>(&[frame_pointer_prologue()]);
    let notes = RefCell::new(Vec::new());
    let observer = |note: Note<'_>| {
        if let Note::Text(text) = note {
            notes.borrow_mut().push(text.to_string());
        }
    };
    let regions = [Code::module(0x1000..0x2000)];
    let (dwarf, code) = (info.loaded_at(LoadBias::default()), CodeSlices::new(&regions));
    let (stack, registers) = (StackSlice::new(SP, &[]), Registers::<X86_64>::new(FUNCTION + 1, SP));
    let options = WalkOptions::new().with_observer(&observer);
    Walk::new(&dwarf, &code, &stack, &registers, &mut Workspace::inline())
        .with_options(options)
        .count();
    let expected = [
        ".eh_frame+0x16: FDE for 0x1000..0x1100 of the file",
        "row: cfa = rsp+16, rbp = [cfa-16], rip = [cfa-8]",
    ];
    assert_eq!(notes.borrow()[..2], expected);
}

//! ARM64. Positions and lengths here count instructions.

use super::*;

const LENGTH: u32 = 64;
const END: u8 = 0xe4;
const AT_ENTRY: &str = "sp = sp+0, ra = x30";

/// One function with these codes, and epilogues at these positions, whose codes start at these bytes.
fn full(codes: &[u8], epilogues: &[(u32, u32)]) -> Image {
    let code_words = codes.len().div_ceil(4);
    let header = LENGTH | (epilogues.len() as u32) << 22 | (code_words as u32) << 27;
    let words = [header].into_iter().chain(epilogues.iter().map(|(at, code)| at | code << 22));
    let mut xdata: Vec<_> = words.flat_map(u32::to_le_bytes).chain(codes.iter().copied()).collect();
    xdata.resize(xdata.len().next_multiple_of(4), 0xe3);
    Image { pdata: vec![TEXT, XDATA], xdata, text: Vec::new() }
}

/// The fields have Microsoft's names.
fn packed(reg_f: u32, reg_i: u32, h: u32, cr: u32, frame_size: u32) -> Image {
    let word =
        1 | LENGTH << 2 | reg_f << 13 | reg_i << 16 | h << 20 | cr << 21 | (frame_size / 16) << 23;
    Image { pdata: vec![TEXT, word], ..Image::default() }
}

impl Image {
    fn rules(&self, positions: std::ops::Range<u32>) -> Vec<String> {
        positions.map(|position| self.rule::<Aarch64>(4 * position)).collect()
    }

    fn sizes(&self, positions: std::ops::Range<u32>) -> Vec<String> {
        self.rules(positions).iter().map(|rule| rule[5..rule.find(',').unwrap()].into()).collect()
    }
}

#[test]
fn every_code_that_moves_sp_or_saves_what_a_rule_needs() {
    let cases: [(&[u8], &str); 22] = [
        (&[0x1f], "sp = sp+496, ra = x30"),
        (&[0x24], "sp = sp+32, ra = x30"),
        (&[0x42, 0x02], "sp = sp+32, ra = [sp-8], x29 = [sp-16]"),
        (&[0x83], "sp = sp+32, ra = [sp-24], x29 = [sp-32]"),
        (&[0xc7, 0xff], "sp = sp+32752, ra = x30"),
        (&[0xca, 0x82, 0x02], "sp = sp+32, ra = [sp-8], x29 = [sp-16]"),
        (&[0xcc, 0x87], "sp = sp+64, ra = x30"),
        (&[0xd2, 0xc1, 0x01], "sp = sp+16, ra = [sp-8]"),
        (&[0xd5, 0x63], "sp = sp+32, ra = [sp-32]"),
        (&[0xd6, 0x42, 0x02], "sp = sp+32, ra = [sp-8]"),
        (&[0xd8, 0x01, 0xdc, 0x41], AT_ENTRY),
        (&[0xda, 0x03], "sp = sp+32, ra = x30"),
        (&[0xde, 0x21], "sp = sp+16, ra = x30"),
        (&[0xe0, 1, 0, 0], "sp = sp+1048576, ra = x30"),
        (&[0x05, 0xe1, 0x81], "sp = x29+16, ra = [sp-8], x29 = [sp-16]"),
        (&[0xe2, 2, 0x42, 0x02], "sp = x29+16, ra = [sp-8], x29 = [sp-16]"),
        (&[0xe3, 0xfc], AT_ENTRY),
        // save_any_reg: x30 alone, x29 and x30 pushed, a pair of quads pushed, and an SVE register.
        (&[0xe7, 30, 0x01, 0x01], "sp = sp+16, ra = [sp-8]"),
        (&[0xe7, 0x60 | 29, 0x01], "sp = sp+32, ra = [sp-24], x29 = [sp-32]"),
        (&[0xe7, 0x66, 0x89], "sp = sp+160, ra = x30"),
        (&[0xe7, 0x21, 0xc1], AT_ENTRY),
        // The size of a vector does not matter below the frame pointer.
        (&[0xdf, 2, 0xe1, 0x81], "sp = x29+16, ra = [sp-8], x29 = [sp-16]"),
    ];
    for (codes, rule) in cases {
        assert_eq!(full(&[codes, &[END]].concat(), &[]).rule::<Aarch64>(80), rule, "{codes:x?}");
    }
}

#[test]
fn what_is_reserved_or_cut_short_fails() {
    for codes in [
        &[0xed, END][..],
        &[0xf8, 0, END],
        &[0xff],
        &[0xe7, 0x80, 0],
        &[0, 0, 0, 0xe0],
        &[0xd3, 0xc0],
    ] {
        assert_eq!(full(codes, &[]).rule::<Aarch64>(80), "bad_tables", "{codes:x?}");
    }
    let mut later_version = full(&[END], &[]);
    later_version.xdata[2] |= 4;
    assert_eq!(later_version.rule::<Aarch64>(80), "bad_tables");
    assert_eq!(packed(0, 4, 0, 0, 16).rule::<Aarch64>(80), "bad_tables");
}

#[test]
fn save_next_extends_the_pair_that_follows() {
    let image = full(&[0xe6, 0xe6, 0x26, END], &[]);
    let bytes = stack(&[19, 20, 21, 22, 23, 24].map(|number| (8 * (number - 19), number as u64)));
    let restored = |position: u32| {
        let registers =
            Registers::<Aarch64>::new(at(4 * position), SP).with(Register::new(30), at(8));
        let (_, caller) = image.caller(registers, &bytes);
        (19..29).filter_map(|number| caller.get(Register::new(number))).collect::<Vec<_>>()
    };
    assert_eq!(restored(2), [19, 20, 21, 22]);
    assert_eq!(restored(3), [19, 20, 21, 22, 23, 24]);
}

#[test]
fn prologues_and_epilogues_count_as_far_as_they_have_run() {
    // The second epilogue shares the end of the prologue's codes.
    let image = full(&[0x04, 0xe3, 0x02, 0x01, END], &[(10, 0), (20, 2)]);
    assert_eq!(image.sizes(0..5), ["sp+0", "sp+16", "sp+48", "sp+48", "sp+112"]);
    assert_eq!(image.sizes(10..16), ["sp+112", "sp+48", "sp+48", "sp+16", "sp+0", "sp+112"]);
    assert_eq!(image.sizes(20..24), ["sp+48", "sp+16", "sp+0", "sp+112"]);
}

#[test]
fn one_epilogue_at_the_end_and_an_extended_header() {
    let mut image = full(&[], &[]);
    let (header, extension) = (LENGTH | 1 << 21, 1 | 1_u32 << 16);
    image.xdata = [header.to_le_bytes(), extension.to_le_bytes(), [0x04, 0x02, 0x01, END]].concat();
    assert_eq!(image.sizes(LENGTH - 4..LENGTH), ["sp+112", "sp+48", "sp+16", "sp+0"]);
    assert_eq!(image.rule::<Aarch64>(4 * LENGTH), AT_ENTRY);
}

#[test]
fn a_part_of_a_function_undoes_the_parts_around_it_too() {
    let image = full(&[0x02, 0xe5, 0x01, END], &[(10, 0)]);
    assert_eq!(image.sizes(0..2), ["sp+16", "sp+48"]);
    assert_eq!(image.sizes(10..13), ["sp+48", "sp+16", "sp+48"]);
}

#[test]
fn packed_with_a_signed_record() {
    // pacibsp; stp x19, x20, [sp, #-48]!; str x21; stp d8, d9; stp x29, x30, [sp, #-32]!; mov x29, sp
    let image = packed(1, 3, 0, 2, 80);
    assert_eq!(image.sizes(0..7), ["sp+0", "sp+0", "sp+48", "sp+48", "sp+48", "sp+80", "x29+80"]);
    assert_eq!(image.rule::<Aarch64>(80), "sp = x29+80, ra = [sp-72], x29 = [sp-80]");
    assert_eq!(
        image.sizes(LENGTH - 7..LENGTH),
        ["x29+80", "sp+80", "sp+48", "sp+48", "sp+48", "sp+0", "sp+0"]
    );
    let registers = Registers::<Aarch64>::new(at(80), SP).with(Aarch64::FP, SP);
    let (frame, _) = image.caller(registers, &stack(&[(8, 0xab12 << 48 | at(8))]));
    assert_eq!(frame.address(), at(8));
}

#[test]
fn packed_with_homed_arguments_and_large_locals() {
    // stp x19, x20, [sp, #-96]!; str x30; four stores; sub sp, sp, #4080; sub sp, sp, #16
    let image = packed(0, 2, 1, 1, 4192);
    assert_eq!(image.sizes(6..9), ["sp+96", "sp+4176", "sp+4192"]);
    assert_eq!(image.rule::<Aarch64>(80), "sp = sp+4192, ra = [sp-80]");
    assert_eq!(image.sizes(LENGTH - 5..LENGTH), ["sp+4192", "sp+4176", "sp+96", "sp+96", "sp+0"]);
    // sub sp, sp, #1024; stp x29, x30, [sp]; mov x29, sp
    assert_eq!(packed(0, 0, 0, 3, 1024).sizes(1..4), ["sp+1024", "sp+1024", "x29+1024"]);
}

#[test]
fn packed_with_x19_and_lr_moves_sp_first() {
    let rules = packed(0, 1, 0, 1, 16).rules(0..3);
    assert_eq!(rules, [AT_ENTRY, "sp = sp+16, ra = x30", "sp = sp+16, ra = [sp-8]"]);
}

#[test]
fn a_packed_fragment_has_its_frame_throughout() {
    let mut image = packed(0, 0, 0, 1, 32);
    image.pdata[1] += 1;
    assert!(image.rules(0..LENGTH).iter().all(|rule| rule == "sp = sp+32, ra = [sp-16]"));
}

#[test]
fn the_caller_of_a_cookie_helper_has_the_higher_sp() {
    let push = full(&[0x01, END, END], &[(LENGTH - 1, 2)]);
    assert_eq!(
        [push.sizes(0..2), push.sizes(LENGTH - 1..LENGTH)].concat(),
        ["sp+0", "sp+16", "sp+16"]
    );
    let pop = full(&[END, 0x01, 0xec, END], &[(2, 1)]);
    assert_eq!(pop.sizes(0..4), ["sp+16", "sp+16", "sp+16", "sp+0"]);
    // str x30, [sp, #-16]!; bl push; ...; bl pop; ldr x30, [sp], #16; ret
    let caller = full(&[0x01, 0xd5, 0x61, END], &[(10, 0)]);
    for position in [2, 11] {
        let registers = Registers::<Aarch64>::at_return(at(4 * position), SP);
        assert_eq!(caller.rule_for(registers), "sp = sp+16, ra = [sp-16]");
    }
}

#[test]
fn vectors_above_sp_need_their_size_from_the_sample() {
    let image = full(&[0xdf, 2, 0xd5, 0x61, END], &[]);
    assert_eq!(image.rule::<Aarch64>(80), "unknown_register");
    let registers = Registers::<Aarch64>::new(at(80), SP).with(Aarch64::VG, 4);
    let (frame, _) = image.caller(registers, &stack(&[(64, at(8))]));
    assert_eq!((frame.address(), frame.sp()), (at(8), StackPointer::Exact(SP + 80)));
}

#[test]
fn each_saved_context_gives_an_interrupted_caller() {
    // The code, and the offsets of SP, PC and LR in its structure.
    for (code, sp, pc, lr) in [
        (0xe8, 0x98, 0x148, Some(0x138)),
        (0xe9, 0, 8, None),
        (0xea, 0x100, 0x108, Some(0xf8)),
        (0xeb, 0x98, 0xf8, Some(0x120)),
    ] {
        let words = [(16 + sp, SP + 0x300), (16 + pc, at(0x200)), (16 + lr.unwrap_or(0x200), 30)];
        let registers = Registers::<Aarch64>::new(at(4), SP);
        let (frame, caller) = full(&[0x01, code, END], &[]).caller(registers, &stack(&words));
        assert_eq!((frame.address(), frame.kind()), (at(0x200), FrameKind::Instruction));
        assert_eq!((caller.sp(), caller.get(Register::new(30))), (SP + 0x300, lr.map(|_| 30)));
    }
}

#[test]
fn a_context_or_a_code_says_whether_a_call_precedes_the_caller() {
    let registers = Registers::<Aarch64>::new(at(8), SP).with(Register::new(30), at(0x200));
    let bytes = stack(&[(0, 0x2000_0000), (0x100, SP + 0x300), (0x108, at(0x200))]);
    assert_eq!(full(&[0xea, END], &[]).caller(registers, &bytes).0.kind(), FrameKind::Return);
    assert_eq!(
        full(&[0x01, 0xec, END], &[]).caller(registers, &bytes).0.kind(),
        FrameKind::Instruction
    );
}

//! x64. A record is its version, prologue size, count of slots and frame register, then the slots.

use super::*;

const RBX: Register = Register::new(3);
const R13: Register = Register::new(13);
const AT_ENTRY: &str = "sp = rsp+8, ra = [sp-8]";

/// One function of 0x100 bytes.
fn function(record: &[u8], text: &[u8]) -> Image {
    Image { pdata: vec![TEXT, TEXT + 0x100, XDATA], xdata: record.into(), text: text.into() }
}

/// push rbp; push r12; sub rsp, 40
const PUSHES: [u8; 10] = [1, 7, 3, 0, 7, 0x42, 3, 0xc0, 1, 0x50];
const IN_BODY: &str = "sp = rsp+64, ra = [sp-8], rbp = [sp-16]";

fn entry(start: u32, end: u32, record: u32) -> Vec<u8> {
    [TEXT + start, TEXT + end, XDATA + record].map(u32::to_le_bytes).concat()
}

#[test]
fn a_prologue_counts_as_far_as_it_has_run() {
    let image = function(&PUSHES, &[]);
    assert_eq!(image.rule::<X86_64>(0), AT_ENTRY);
    assert_eq!(image.rule::<X86_64>(1), "sp = rsp+16, ra = [sp-8], rbp = [sp-16]");
    assert_eq!(image.rule::<X86_64>(3), "sp = rsp+24, ra = [sp-8], rbp = [sp-16]");
    assert_eq!(image.rule::<X86_64>(7), IN_BODY);
    // The last instruction may be a call.
    assert_eq!(image.rule_for::<X86_64>(Registers::at_return(at(0x100), SP)), IN_BODY);
}

#[test]
fn allocations_and_saves_of_every_size() {
    let rule = |slots: &[u8]| {
        function(&[&[1, 1, slots.len() as u8 / 2, 0], slots].concat(), &[]).rule::<X86_64>(9)
    };
    assert_eq!(rule(&[1, 0xf2]), "sp = rsp+136, ra = [sp-8]");
    assert_eq!(rule(&[1, 0x01, 0, 0x10]), "sp = rsp+32776, ra = [sp-8]");
    assert_eq!(rule(&[1, 0x11, 0, 0, 0x10, 0]), "sp = rsp+1048584, ra = [sp-8]");
    // rbp is in a home slot, above the return address.
    assert_eq!(rule(&[1, 0x54, 3, 0, 1, 0x02]), "sp = rsp+16, ra = [sp-8], rbp = [sp+8]");
    assert_eq!(rule(&[1, 0x55, 24, 0, 0, 0, 1, 0x02]), "sp = rsp+16, ra = [sp-8], rbp = [sp+8]");
    // The operands of vector saves are not codes.
    assert_eq!(rule(&[1, 0x68, 1, 0x50, 1, 0x79, 1, 0x50, 1, 0x50]), AT_ENTRY);
    assert_eq!(rule(&[1, 0x11, 0, 0, 0, 0x80]), "bad_tables");
    assert_eq!(rule(&[1, 0x01]), "bad_tables");
    assert_eq!(rule(&[1, 0x0b]), "bad_tables");
}

#[test]
fn saves_count_from_the_frame_pointer_once_it_is_set() {
    // push r13; sub rsp, 64; lea r13, [rsp+32]; mov [r13-16], rbx
    let image = function(&[1, 15, 5, 0x2d, 15, 0x34, 2, 0, 11, 3, 6, 0x72, 2, 0xd0], &[]);
    assert_eq!(image.rule::<X86_64>(6), "sp = rsp+80, ra = [sp-8]");
    assert_eq!(image.rule::<X86_64>(11), "sp = r13+48, ra = [sp-8]");
    // An alloca has taken 0x100 bytes.
    let registers = Registers::<X86_64>::new(at(0x20), SP).with(R13, SP + 0x120);
    let (frame, caller) =
        image.caller(registers, &stack(&[(0x110, 3), (0x140, 13), (0x148, at(9))]));
    assert_eq!((frame.address(), frame.method()), (at(9), Method::Pe));
    assert_eq!((caller.sp(), caller.get(RBX), caller.get(R13)), (SP + 0x150, Some(3), Some(13)));
}

#[test]
fn every_ending_of_an_epilogue() {
    let rule = |ending: &[u8], offset: u32| {
        let text = [&[0x90; 0x10], &[0x41, 0x5c, 0x5d][..], ending].concat();
        function(&PUSHES, &text).rule::<X86_64>(0x10 + offset)
    };
    let endings: [&[u8]; 9] = [
        &[0xc3],
        &[0xc2, 8, 0],
        &[0xf3, 0xc3],
        &[0xf2, 0xc3],
        &[0xff, 0x25, 0, 0, 0, 0],
        &[0x48, 0xff, 0xe0],
        &[0x49, 0xff, 0x60, 8],
        // To another function, and to its own start.
        &[0xe9, 0, 0x10, 0, 0],
        &[0xeb, 0xeb],
    ];
    for ending in endings {
        assert_eq!(rule(ending, 0), "sp = rsp+24, ra = [sp-8], rbp = [sp-16]", "{ending:x?}");
        assert_eq!(rule(ending, 2), "sp = rsp+16, ra = [sp-8], rbp = [sp-16]", "{ending:x?}");
        assert_eq!(rule(ending, 3), AT_ENTRY, "{ending:x?}");
    }
    // A `switch` by rax and by r8, and a jump within the function.
    for jump in [&[0xff, 0xe0][..], &[0x41, 0xff, 0xe0], &[0xeb, 0x10]] {
        assert_eq!(rule(jump, 3), IN_BODY, "{jump:x?}");
    }
}

#[test]
fn a_jump_to_another_part_of_the_function_is_no_tail_call() {
    let chained = [&[0x21, 0, 0, 0][..], &entry(0, 0x100, 0)].concat();
    // GCC repeats the codes in the entry of a cold part, with no prologue.
    let unchained = vec![1, 0, 3, 0, 0, 0x42, 0, 0xc0, 0, 0x50];
    for cold in [chained, unchained] {
        let mut text = vec![0x90; 0x300];
        text[0x10..0x15].copy_from_slice(&[0xe9, 0xeb, 1, 0, 0]);
        text[0x200..0x205].copy_from_slice(&[0xe9, 0x10, 0xfe, 0xff, 0xff]);
        let mut image = function(&[&PUSHES[..], &[0, 0], &cold].concat(), &text);
        image.pdata.extend([TEXT + 0x200, TEXT + 0x300, XDATA + 12]);
        assert_eq!(image.rule::<X86_64>(0x10), IN_BODY);
        assert_eq!(image.rule::<X86_64>(0x200), IN_BODY);
    }
}

#[test]
fn a_chained_entry_adds_to_its_parent() {
    // The first part only allocates. The second saves rbp, and the third points at the second.
    let second = [&[0x21, 5, 3, 0, 5, 0x55, 8, 0, 0, 0, 0, 0][..], &entry(0, 0x100, 0)].concat();
    let xdata = [&[1, 4, 1, 0, 4, 0x42, 0, 0][..], &second, &entry(0x100, 0x200, 8)].concat();
    let mut image = function(&xdata, &[]);
    image.pdata.extend([TEXT + 0x100, TEXT + 0x200, XDATA + 8]);
    image.pdata.extend([TEXT + 0x200, TEXT + 0x300, XDATA + 32 + 1]);
    assert_eq!(image.rule::<X86_64>(0x100), "sp = rsp+48, ra = [sp-8]");
    for offset in [0x105, 0x200] {
        assert_eq!(image.rule::<X86_64>(offset), "sp = rsp+48, ra = [sp-8], rbp = [sp-40]");
    }
    image.with(|tables, _| {
        let tables = tables.bare();
        assert_eq!(tables.entry_at(Architecture::X86_64, at(0x250)), Some(at(0x200)..at(0x300)));
        assert_eq!(tables.function_start(Architecture::X86_64, at(0x250)), Some(at(0)));
    });
}

#[test]
fn a_chain_that_never_ends_fails() {
    let image = function(&[&[0x21, 0, 0, 0][..], &entry(0, 0x100, 0)].concat(), &[]);
    assert_eq!(image.rule::<X86_64>(9), "bad_tables");
    let mut image = function(&entry(0, 0x100, 1), &[]);
    image.pdata[2] += 1;
    assert_eq!(image.rule::<X86_64>(9), "bad_tables");
}

#[test]
fn version_2_describes_its_epilogues_without_the_code() {
    // They have 4 bytes. One ends the function, and one starts 0xc0 bytes before its end.
    let image = function(&[&[2, 7, 5, 0, 4, 0x16, 0xc0, 0x06][..], &PUSHES[4..]].concat(), &[]);
    for start in [0x40, 0xfc] {
        assert_eq!(image.rule::<X86_64>(start - 1), IN_BODY);
        assert_eq!(image.rule::<X86_64>(start), "sp = rsp+24, ra = [sp-8], rbp = [sp-16]");
        assert_eq!(image.rule::<X86_64>(start + 2), "sp = rsp+16, ra = [sp-8], rbp = [sp-16]");
        assert_eq!(image.rule::<X86_64>(start + 3), AT_ENTRY);
    }
    assert_eq!(image.rule::<X86_64>(0x44), IN_BODY);
}

#[test]
fn an_unknown_version_fails_even_in_an_epilogue() {
    for version in [0, 3, 7] {
        let image = function(&[&[version][..], &PUSHES[1..]].concat(), &[0xc3]);
        assert_eq!(image.rule::<X86_64>(0), "bad_tables");
    }
}

#[test]
fn a_machine_frame_gives_an_interrupted_caller() {
    for error_code in [0, 1] {
        let image = function(&[1, 1, 2, 0, 1, 0x30, 0, error_code << 4 | 10], &[]);
        let rip = 8 + 8 * usize::from(error_code);
        let bytes = stack(&[(0, 3), (rip, at(0x200)), (rip + 24, SP + 0x300)]);
        let (frame, caller) =
            image.caller(Registers::<X86_64>::new(at(9), SP).with(R13, 13), &bytes);
        assert_eq!((frame.address(), frame.kind()), (at(0x200), FrameKind::Instruction));
        assert_eq!(
            (caller.sp(), caller.get(RBX), caller.get(R13)),
            (SP + 0x300, Some(3), Some(13))
        );
    }
}

#[test]
fn a_helper_without_an_entry_is_read() {
    // call 1f; hlt; 1: push rcx; push rax; pop rax; pop rcx; ret
    let text = vec![0xe8, 1, 0, 0, 0, 0xf4, 0x51, 0x50, 0x58, 0x59, 0xc3];
    let image = Image { text, ..Image::default() };
    let (frame, _) = image.caller(Registers::<X86_64>::new(at(8), SP), &stack(&[(16, at(5))]));
    assert_eq!((frame.address(), frame.method()), (at(5), Method::CodeAnalysis));
    assert_eq!(image.rule_for::<X86_64>(Registers::at_return(at(5), SP)), "no_unwind_info");
}

#[test]
fn a_record_with_a_handler_and_no_codes_says_nothing() {
    // call 1f; hlt; 1: push rcx; push rax; nop; pop rax; pop rcx; ret
    let text = [0xe8, 1, 0, 0, 0, 0xf4, 0x51, 0x50, 0x90, 0x58, 0x59, 0xc3];
    let image = function(&[9, 0, 0, 0, 0, 0x20, 0, 0], &text);
    assert_eq!(image.rule::<X86_64>(8), "no_unwind_info");
    let (frame, _) = image.caller(Registers::<X86_64>::new(at(8), SP), &stack(&[(16, at(5))]));
    assert_eq!((frame.address(), frame.method()), (at(5), Method::CodeAnalysis));
}

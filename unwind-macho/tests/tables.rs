//! Tables that are written out word by word, and the rules that they must give.

use std::cell::RefCell;

use unwind_core::*;
use unwind_dwarf::{AddressSize, CallFrameInfo};
use unwind_macho::{CompactUnwind, Stubs};

const BIAS: u64 = 0x1_0000_0000;
const TEXT: u32 = 0x1000;
const SP: u64 = 0x7_0000;

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn at(offset: u32) -> u64 {
    BIAS + u64::from(TEXT + offset)
}

/// One function of 0x100 bytes, in a regular page.
fn table_of(encoding: u32) -> Vec<u8> {
    bytes(&[1, 0, 0, 0, 0, 28, 2, TEXT, 52, 0, TEXT + 0x100, 0, 0, 2, 0x1_0008, TEXT, encoding])
}

fn unwinder(table: &[u8]) -> CompactUnwind<'_> {
    CompactUnwind::new(table, FileAddress::new(0)).loaded_at(LoadBias::new(BIAS))
}

/// The first rule that is found and its method, or why there is none.
fn rule<A: Arch>(unwinder: &impl Unwinder<A>, text: &[u8], registers: Registers<A>) -> String {
    let rule = RefCell::new(None);
    let observer = |note: Note<'_>| {
        let Note::Text(text) = note else { return };
        if let Some(text) = text.to_string().strip_prefix("rule ") {
            rule.borrow_mut().get_or_insert(text.replace("(compact_unwind): ", ""));
        }
    };
    let regions = [Code::module(at(0)..at(0x4000)).with_abi(Abi::Apple).with_bytes(text)];
    let (code, stack) = (CodeSlices::new(&regions), StackSlice::new(SP, &[]));
    let (_, stop) = Walk::new(unwinder, &code, &stack, &registers, &mut Workspace::inline())
        .with_options(WalkOptions::new().with_observer(&observer))
        .fill(&mut [Frame::default(); 2]);
    rule.into_inner().unwrap_or(stop.name().into())
}

fn rule_in_body<A: Arch>(encoding: u32, text: &[u8]) -> String {
    rule::<A>(&unwinder(&table_of(encoding)).bare(), text, Registers::new(at(0x80), SP))
}

/// The caller's callee-saved registers and their slots, as words above SP. FP is at word 10.
fn saved<A: Arch>(encoding: u32, return_slot: usize) -> Vec<(&'static str, u64)> {
    let mut words: Vec<u64> = (0..16).collect();
    words[return_slot] = at(8);
    let stack = words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let (table, regions) = (table_of(encoding), [Code::module(at(0)..at(0x100))]);
    let (bare, code, stack) =
        (unwinder(&table).bare(), CodeSlices::new(&regions), StackSlice::new(SP, &stack));
    let registers = Registers::<A>::new(at(0x80), SP).with(A::FP, SP + 80);
    let registers = A::LR.map_or(registers, |lr| registers.with(lr, at(8)));
    let mut workspace = Workspace::inline();
    let mut walk = Walk::new(&bare, &code, &stack, &registers, &mut workspace);
    assert_eq!(walk.nth(1).unwrap().address(), at(8));
    let caller = *walk.registers();
    let slot = |&register| {
        Some((A::ID.register_name(register)?, caller.get(register).filter(|&it| it < 16)?))
    };
    let mut found: Vec<_> = A::CALLEE_SAVED.iter().filter_map(slot).collect();
    found.sort_by_key(|&(_, slot)| slot);
    found
}

#[test]
fn x86_64_with_a_record() {
    // rbx, a gap and r14, from three words below rbp.
    let encoding = 0x0103_0000 | 1 | 4 << 6;
    assert_eq!(rule_in_body::<X86_64>(encoding, &[]), "sp = rbp+16, ra = [sp-8], rbp = [sp-16]");
    assert_eq!(saved::<X86_64>(encoding, 11), [("rbx", 7), ("r14", 9), ("rbp", 10)]);
}

#[test]
fn x86_64_frameless_in_every_order_of_pushes() {
    const NAMES: [&str; 6] = ["rbx", "r12", "r13", "r14", "r15", "rbp"];
    // The orders are numbered as a dictionary would list them.
    let mut orders = vec![vec![]];
    for count in 1..=6 {
        let longer = |order: &Vec<&'static str>| {
            let unused = NAMES.into_iter().filter(|name| !order.contains(name));
            unused.map(|name| [&order[..], &[name]].concat()).collect::<Vec<_>>()
        };
        orders = orders.iter().flat_map(longer).collect();
        for (number, order) in (0..).zip(&orders) {
            let expected: Vec<_> = order.iter().copied().zip(7 - u64::from(count)..).collect();
            assert_eq!(saved::<X86_64>(0x0208_0000 | count << 10 | number, 7), expected);
        }
        let past_the_last = 0x0208_0000 | count << 10 | orders.len() as u32;
        assert_eq!(rule_in_body::<X86_64>(past_the_last, &[]), "bad_tables");
    }
}

#[test]
fn x86_64_reads_the_size_of_a_large_frame_from_the_code() {
    // push %rbp; sub $0x10000, %rsp
    let (encoding, text) =
        (0x0304_0000 | 2 << 13 | 1 << 10 | 5, [0x55, 0x48, 0x81, 0xec, 0, 0, 1, 0]);
    assert_eq!(
        rule_in_body::<X86_64>(encoding, &text),
        "sp = rsp+65552, ra = [sp-8], rbp = [sp-16]"
    );
    assert_eq!(rule_in_body::<X86_64>(encoding, &[]), "no_unwind_info");
}

#[test]
fn arm64_with_and_without_a_record() {
    assert_eq!(
        rule_in_body::<Aarch64>(0x0400_0f00, &[]),
        "sp = x29+16, ra = [sp-8], x29 = [sp-16]"
    );
    let below_record = [("x24", 6), ("x23", 7), ("x20", 8), ("x19", 9), ("x29", 10)];
    assert_eq!(saved::<Aarch64>(0x0400_0005, 11), below_record);
    assert_eq!(saved::<Aarch64>(0x0500_3005, 11), below_record);
    assert_eq!(rule_in_body::<Aarch64>(0x0200_3000, &[]), "sp = sp+48, ra = x30");
    assert_eq!(saved::<Aarch64>(0x0200_3010, 15), [("x28", 4), ("x27", 5)]);
}

#[test]
fn some_modes_say_nothing_and_unknown_ones_fail() {
    for (x86_64, arm64, outcome) in
        [(0, 0, "no_unwind_info"), (4, 3, "no_unwind_info"), (9, 9, "bad_tables")]
    {
        assert_eq!(rule_in_body::<X86_64>(x86_64 << 24, &[]), outcome);
        assert_eq!(rule_in_body::<Aarch64>(arm64 << 24, &[]), outcome);
    }
    assert_eq!(rule_in_body::<Arm>(0x0400_0000, &[]), "no_unwind_info");
}

#[test]
fn pages_of_both_kinds_and_encodings_of_both_lists() {
    let frameless = |words: u32| 0x0200_0000 | words << 16;
    #[rustfmt::skip]
    let table = bytes(&[
        1, 28, 1, 0, 0, 32, 3,
        frameless(1),
        TEXT, 68, 0, TEXT + 0x100, 92, 0, TEXT + 0x200, 0, 0,
        3, 0x2_000c, 0x1_0014, 0, 1 << 24 | 0x40, frameless(2),
        2, 0x2_0008, TEXT + 0x100, frameless(3), TEXT + 0x180, frameless(4),
    ]);
    let bare = unwinder(&table).bare();
    for (range, size) in [(0..0x40, 8), (0x40..0x100, 16), (0x100..0x180, 24), (0x180..0x200, 32)] {
        for address in [at(range.start), at(range.end - 1)] {
            let expected = format!("sp = rsp+{size}, ra = [sp-8]");
            assert_eq!(rule::<X86_64>(&bare, &[], Registers::new(address, SP)), expected);
            assert_eq!(bare.entry_at(X86_64::ID, address), Some(at(range.start)..at(range.end)));
        }
    }
    assert_eq!(
        [at(0) - 1, at(0x200)].map(|address| bare.entry_at(X86_64::ID, address)),
        [None, None]
    );
    for length in 1..table.len() {
        let cut = unwinder(&table[..length]).bare();
        assert_eq!(rule::<X86_64>(&cut, &[], Registers::new(at(0x180), SP)), "bad_tables");
    }
}

#[test]
fn prologues_and_epilogues_are_read() {
    // push %rbp; mov %rsp, %rbp; call *%rax; pop %rbp; ret
    let (table, text) = (table_of(0x0100_0000), [0x55, 0x48, 0x89, 0xe5, 0xff, 0xd0, 0x5d, 0xc3]);
    let rules = [0, 1, 4, 7]
        .map(|offset| rule::<X86_64>(&unwinder(&table), &text, Registers::new(at(offset), SP)));
    assert_eq!(
        rules,
        [
            "(code_analysis): sp = rsp+8, ra = [sp-8]",
            "(code_analysis): sp = rsp+16, ra = [sp-8], rbp = [sp-16]",
            "sp = rbp+16, ra = [sp-8], rbp = [sp-16]",
            "(code_analysis): sp = rsp+8, ra = [sp-8]",
        ]
    );
}

#[test]
fn only_an_entry_in_dwarf_mode_escapes_to_eh_frame() {
    // One function, at 0x1000, whose frame has 16 bytes after its first instruction.
    #[rustfmt::skip]
    let eh_frame: &[u8] = &[
        14, 0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1,
        23, 0, 0, 0, 22, 0, 0, 0, 0, 0x10, 0, 0, 0, 0, 0, 0, 0x40, 0, 0, 0, 0, 0, 0, 0, 0x41, 0x0e, 16,
    ];
    let dwarf = CallFrameInfo::eh_frame(eh_frame, FileAddress::new(0x3000), AddressSize::Bits64);
    let at_call = |encoding| {
        let table = table_of(encoding);
        let both = unwinder(&table).with_eh_frame(dwarf.loaded_at(LoadBias::new(BIAS)));
        rule::<X86_64>(&both, &[], Registers::at_return(at(8), SP))
    };
    // lld 14 writes no offset.
    for encoding in [0x0400_0012, 0x0400_0000] {
        assert_eq!(at_call(encoding), "(dwarf): sp = rsp+16, ra = [sp-8]");
    }
    assert_eq!(at_call(0x0204_0000), "sp = rsp+32, ra = [sp-8]");
}

#[test]
fn stubs_and_helpers_go_before_the_entry_that_covers_them() {
    fn sizes<A: Arch>(encoding: u32, helpers: &[u8], offsets: &[u32]) -> Vec<String> {
        let (table, address) =
            (table_of(encoding), |offset| FileAddress::new((TEXT + offset) as u64));
        let stubs = Stubs::new()
            .with_jumps(address(0x10)..address(0x20))
            .with_helpers(helpers, address(0x20));
        let all = unwinder(&table).with_stubs(stubs);
        let rules =
            offsets.iter().map(|&offset| rule::<A>(&all, &[], Registers::new(at(offset), SP)));
        rules.map(|rule| rule[5..rule.find(',').unwrap()].into()).collect()
    }
    #[rustfmt::skip]
    let helpers = [
        0x4c, 0x8d, 0x1d, 0, 0, 0, 0, 0x41, 0x53, 0xff, 0x25, 0, 0, 0, 0, 0x90,
        0x68, 0, 0, 0, 0, 0xe9, 0xe6, 0xff, 0xff, 0xff,
    ];
    assert_eq!(
        sizes::<X86_64>(0x0100_0000, &helpers, &[0x10, 0x30, 0x35, 0x20, 0x27, 0x29, 0x3a]),
        ["rsp+8", "rsp+8", "rsp+16", "rsp+16", "rsp+16", "rsp+24", "rbp+16"]
    );
    let shared = [0x9000_0011, 0x9100_0231, 0xa9bf_47f0, 0x9000_0010, 0xf940_0210, 0xd61f_0200];
    let helpers = bytes(&[&shared[..], &[0x1800_0050, 0x17ff_fff9, 0]].concat());
    assert_eq!(
        sizes::<Aarch64>(0x0400_0000, &helpers, &[0x1c, 0x38, 0x3c, 0x20, 0x28, 0x2c, 0x34]),
        ["sp+0", "sp+0", "sp+0", "sp+0", "sp+0", "sp+16", "sp+16"]
    );
}

#[test]
fn arm64e_signs_from_bit_47_up() {
    let signature = 0x3a5d_8000 << 32;
    let words = [SP + 16, signature | at(8), 0, signature | at(12)].map(u64::to_le_bytes).concat();
    let (table, regions) =
        (table_of(0x0400_0000), [Code::module(at(0)..at(0x100)).with_abi(Abi::Apple)]);
    let (all, code, stack) =
        (unwinder(&table), CodeSlices::new(&regions), StackSlice::new(SP, &words));
    let (registers, mut workspace) =
        (Registers::at_return(at(4), SP).with(Aarch64::FP, SP), Workspace::inline());
    // The second walk finds its rules in the cache.
    for _ in 0..2 {
        let walk = Walk::<Aarch64, _, _>::new(&all, &code, &stack, &registers, &mut workspace);
        let mut buffer = [Frame::default(); 8];
        let (frames, _) = walk.with_options(WalkOptions::new()).fill(&mut buffer);
        assert!(frames.iter().map(Frame::address).eq([at(4), at(8), at(12)]));
    }
}

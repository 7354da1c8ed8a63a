//! Shapes of code that mislead an analysis. The bytes are in hexadecimal, and `|` marks the frame's
//! address: `|` for an interrupted instruction and `||` for a return address.

use unwind_code::{CodeAnalysis, Corrected};
use unwind_core::*;

use crate::{ask, describe};

const START: u64 = 0x1000;

/// Each group of digits is one little-endian unit, or several bytes in order on x86-64.
fn answer<A: Arch>(unwinder: impl Unwinder<A>, listing: &str) -> String {
    let (mut bytes, mut registers) = (Vec::new(), None);
    for group in listing.split_whitespace() {
        let address = START + bytes.len() as u64;
        let is_thumb =
            A::ID == Architecture::Arm && listing.split_whitespace().any(|group| group.len() == 4);
        match group {
            "|" => registers = Some(Registers::<A>::new(address, 0x7000)),
            "||" => registers = Some(Registers::at_return(address + u64::from(is_thumb), 0x7000)),
            _ => {
                let unit = (0..group.len())
                    .step_by(2)
                    .map(|at| u8::from_str_radix(&group[at..at + 2], 16).unwrap());
                if A::ID == Architecture::X86_64 {
                    bytes.extend(unit)
                } else {
                    bytes.extend(unit.rev())
                }
            }
        }
    }
    let regions = [Code::module(START..START + bytes.len() as u64).with_bytes(&bytes)];
    let code = CodeSlices::new(&regions).with_entry_point(START);
    describe::<A>(ask(unwinder, &code, &registers.unwrap(), &mut Workspace::inline()))
}

fn check<A: Arch>(cases: &[(&str, &str, &str)]) {
    for (name, listing, rule) in cases {
        assert_eq!(answer::<A>(CodeAnalysis::new(), listing), *rule, "{name}");
    }
}

#[test]
fn x86_64() {
    check::<X86_64>(&[
        ("alloca", "55 4889e5 4829c4 | ffd0 c9 c3", "sp = rbp+16, ra = [sp-8], rbp = [sp-16]"),
        (
            "a loop of stack probes",
            "4881ec00100000 4c39dc | 75f4 4881c400500000 c3",
            "sp = r11+20488, ra = [sp-8]",
        ),
        ("the first PLT entry", "ff3500000000 | ff2500000000", "sp = rsp+24, ra = [sp-8]"),
        (
            "a call that never returns, then a function that calls",
            "c3 53 4883ec10 ffd0 || 55 ffd1 5d c3",
            "sp = rsp+32, ra = [sp-8]",
        ),
        ("an unaligned call to a leaf", "c3 e8faffffff || ffc0 c3", "sp = rsp+8, ra = [sp-8]"),
        ("a computed goto", "c3 53 ff24c7 | ffc1 ff24c7 5b c3", "sp = rsp+16, ra = [sp-8]"),
        ("a thunk after a switch", "c3 53 ff24c7 5b c3 | 488b07 ffe0", "sp = rsp+8, ra = [sp-8]"),
        (
            "arguments for a call that never returns",
            "c3 53 ffd1 | 50 50 ffd0 7400 5b c3",
            "sp = rsp+16, ra = [sp-8]",
        ),
        ("a mask register", "| c5fb93c0 5b c3", "sp = rsp+16, ra = [sp-8]"),
        (
            "a callee that pops its arguments",
            "ffd3 || c9 59 498d6708 51 c3",
            "sp >= rbp+16, ra = [sp-8], rbp = [sp-16]",
        ),
        ("an entry point", "31ed 4883e4f0 ffd0 || f4", "Root"),
        ("a library's entry point", "53 ffd0 || 5b c3", "sp = rsp+16, ra = [sp-8]"),
        ("clone's child", "c3 b838000000 0f05 85c0 7401 c3 ffd0 || b83c000000 0f05", "Root"),
        (
            "clone's parent",
            "c3 b838000000 0f05 85c0 7401 | c3 ffd0 b83c000000 0f05",
            "sp = rsp+8, ra = [sp-8]",
        ),
    ]);
}

#[test]
fn aarch64() {
    check::<Aarch64>(&[
        (
            "a signed return",
            "d503233f a9be7bfd | 94000000 a8c27bfd d50323bf d65f03c0",
            "sp = sp+32, ra = [sp-24], x29 = [sp-32]",
        ),
        (
            "the first PLT entry",
            "a9bf7bf0 90000010 f9400211 91000210 | d61f0220",
            "sp = sp+16, ra = [sp-8]",
        ),
        (
            "a large frame",
            "| d282000c a9407bfd 8b2c63ff d65f03c0",
            "sp = sp+4096, ra = [sp-4088], x29 = [sp-4096]",
        ),
        (
            "a call that never returns",
            "a9bd7bfd 94000000 || a9bf7bfd a8c17bfd d65f03c0",
            "sp = sp+48, ra = [sp-40], x29 = [sp-48]",
        ),
        ("a tail call after the epilogue", "a9417bfd 910083ff | d61f0020", "sp = sp+0, ra = x30"),
    ]);
}

#[test]
fn arm() {
    check::<Arm>(&[
        (
            "conditional returns",
            "e92d4010 | e3500000 08bd8010 e3a00000 e8bd8010",
            "sp = sp+8, ra = [sp-4]",
        ),
        ("NEON's saves", "| ecbd8b10 e8bd4010 e12fff1e", "sp = sp+72, ra = [sp-4]"),
        (
            "the first PLT entry",
            "e52de004 e59fe004 | e08fe00e e5bef008 00002838",
            "sp = sp+4, ra = [sp-4]",
        ),
        (
            "a PLT entry of lld's",
            "e28fc600 e28cca20 | e5bcf908 d4d4d4d4 e28fc600",
            "sp = sp+0, ra = lr",
        ),
        ("a table branch", "| e8df f000 0201 2001 bd10", "sp = sp+8, ra = [sp-4]"),
        ("an IT block", "bf04 | b002 bd10 b002 bd10", "sp = sp+16, ra = [sp-4]"),
        ("GCC's alloca", "| 3710 46bd bd80", "sp = r7+24, ra = [sp-4], r7 = [sp-8]"),
        (
            "a literal after a call that never returns",
            "b508 4801 f000 f800 || bdf0 0000",
            "sp = sp+8, ra = [sp-4]",
        ),
        (
            "a literal that looks like a push",
            "4800 4770 b506 0006 b508 f000 f800 || de00",
            "sp = sp+8, ra = [sp-4]",
        ),
        (
            "lld's filler",
            "bdf0 b580 f000 f800 || d4d4 d4d4 bdf0",
            "sp = sp+8, ra = [sp-4], r7 = [sp-8]",
        ),
    ]);
}

/// Tables that describe only the function's body, which has 32 bytes of frame.
struct BodyOnly;

impl Unwinder<Aarch64> for BodyOnly {
    type Scratch = ();

    fn step(&self, _: &mut Step<'_, Aarch64>, _: &mut ()) -> Answer {
        Answer::Rule(Rule::new(Method::Dwarf, Aarch64::SP, 32, Location::Saved(-8)))
    }
}

#[test]
fn lagging_tables_are_corrected() {
    let rule = |listing| answer(Corrected::new(BodyOnly), listing);
    assert_eq!(
        rule("d10083ff | f9000ffe 94000000 f9400ffe 910083ff d65f03c0"),
        "sp = sp+32, ra = x30"
    );
    assert_eq!(
        rule("d10083ff f9000ffe | 94000000 f9400ffe 910083ff d65f03c0"),
        "sp = sp+32, ra = [sp-8]"
    );
    assert_eq!(
        rule("d10083ff f9000ffe 94000000 f9400ffe 910083ff | d65f03c0"),
        "sp = sp+0, ra = x30"
    );
}

#[test]
fn analysis_gives_up_past_its_limits() {
    let rule = |listing: String| answer::<X86_64>(CodeAnalysis::new(), &listing);
    // Nothing before the frame shows that a register was pushed.
    let forward = |count: usize| rule(format!("ffd0 || {} 5b c3", "ffc0".repeat(count - 2)));
    assert_eq!([forward(2048), forward(2049)], ["sp = rsp+16, ra = [sp-8]", "NotMine"]);

    let by_rows = |body: String| rule(format!("c3 53 {body} ffd0 || 0f0b"));
    let far = |bytes: u32| {
        let long = "0f1f840000000000".repeat(bytes as usize / 8);
        by_rows(format!("e9{:08x} {long}", bytes.swap_bytes()))
    };
    assert_eq!(by_rows("ffc0".repeat(60_000)), "sp = rsp+16, ra = [sp-8]");
    assert_eq!([far(131_000), far(132_000)], ["sp = rsp+16, ra = [sp-8]", "NotMine"]);
}

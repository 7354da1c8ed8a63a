//! Shapes of code that mislead an analysis.

use unwind_code::{CodeAnalysis, Corrected};
use unwind_core::*;

use crate::listing::{START, assemble};
use crate::{ask, describe};

fn answer<A: Arch>(unwinder: impl Unwinder<A>, listing: &str) -> String {
    let (bytes, registers) = assemble::<A>(listing);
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
        ("a masked broadcast", "| 62e2fd2959144a 5b c3", "sp = rsp+16, ra = [sp-8]"),
        (
            "SP in a scratch register during a call",
            "c3 4889e1 4883e4e0 4883ec60 ffd0 || 4889cc c3",
            "sp = rcx+8, ra = [sp-8]",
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

/// Tables that say the same of every instruction: the frame's size, and where it returns to.
struct Always(i32, Location);

impl Unwinder<Aarch64> for Always {
    type Scratch = ();

    fn step(&self, _: &mut Step<'_, Aarch64>, _: &mut ()) -> Answer {
        Answer::Rule(Rule::new(Method::Dwarf, Aarch64::SP, self.0, self.1))
    }
}

#[test]
fn a_late_table_is_corrected_however_long_the_function_is() {
    let (no_frame, body) =
        (Corrected::new(Always(0, Location::Unchanged)), "91000400 ".repeat(400));
    let listing = format!("d65f03c0 d10083ff {body} | {body} 910083ff d65f03c0");
    assert_eq!(answer(no_frame, &listing), "sp = sp+32, ra = x30");
}

#[test]
fn long_assembly_that_realigns_its_stack() {
    // sub $96, %rsp; mov %rbx, (%rsp); mov %rsp, %rbx; sub $0x7080, %rsp; and $-4096, %rsp
    let prologue = "4883ec60 48891c24 4889e3 4881ec80700000 4881e400f0ffff";
    let (body, epilogue) = ("ffc0".repeat(20_000), "4889dc 488b1c24 4883c460 c3");
    let listing = format!("c3 {prologue} {body} | {body} {epilogue}");
    assert_eq!(answer::<X86_64>(CodeAnalysis::new(), &listing), "sp = rbx+104, ra = [sp-8]");
}

#[test]
fn lagging_tables_are_corrected() {
    let rule = |listing| answer(Corrected::new(Always(32, Location::Saved(-8))), listing);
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

//! `unwind tables`.

use serde_json::json;

use crate::test_dir::{TestDir, assert_has, json_lines};

/// One function has a table, one has none, and one has an expression.
const SOURCE: &str = "
.text
.cfi_startproc; push %rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16; ud2; .cfi_endproc
push %rbx; call *%rax; pop %rbx; ret
.cfi_startproc; .cfi_escape 0x0f, 3, 0x77, 0, 6; ud2; .cfi_endproc
";

fn library() -> TestDir {
    let dir = TestDir::new();
    dir.write("a.s", SOURCE).run("cc -shared -nostdlib -Wl,-Ttext=0x10000 a.s -o a.so");
    dir
}

#[test]
fn text_has_a_line_for_each_row_and_ends_with_the_shares() {
    let expected = "\
0x10000..0x10001 dwarf: sp = rsp+8, ra = [sp-8]
0x10001..0x10003 dwarf: sp = rsp+16, ra = [sp-8], rbp = [sp-16]
0x10003..0x10004 code_analysis: sp = rsp+8, ra = [sp-8]
0x10004..0x10007 code_analysis: sp = rsp+16, ra = [sp-8]
0x10007..0x10008 code_analysis: sp = rsp+8, ra = [sp-8]
0x10008..0x1000a dwarf: needs an expression

Methods that cover the 10 bytes of code
  50.00% dwarf
  50.00% code_analysis
   0.00% none: padding, data, or code without a rule
";
    assert_eq!(library().run("unwind tables a.so").out, expected);
}

#[test]
fn json_has_the_documented_keys() {
    let printed = library().run("unwind tables a.so --format json");
    let rows = json_lines(&printed.out);
    let rule = json!({
        "start": "0x10001", "end": "0x10003", "base": "rsp", "offset": 16, "return_address": -8,
        "frame_pointer": -16, "method": "dwarf", "guessed": false,
    });
    assert_eq!((&rows[1], &rows[2]["frame_pointer"]), (&rule, &json!("rbp")));
    assert_eq!((&rows[5]["expression"], &rows[5]["base"]), (&json!(true), &json!(null)));
    assert_has(&printed.err, "50.00% code_analysis");
}

#[test]
fn a_file_that_is_no_binary_is_refused() {
    assert_has(&library().fail("unwind tables a.s"), "a.s: ");
}

//! The advice in a report fits how the recording was made.

use super::RECORD;
use crate::test_dir::{TestDir, assert_has};

fn health(dir: &TestDir, call_graph: &str) -> String {
    dir.run(&format!("{RECORD} -e cpu-clock:u --call-graph {call_graph} -- ./a"));
    dir.run("unwind report --no-inline").out.split_once("Health").unwrap().1.into()
}

#[test]
#[ignore = "needs perf"]
fn a_deep_stack_is_not_sent_back_and_forth() {
    let source = "void deep(int depth) {
            volatile char frame[1024] = {0};
            if (depth) deep(depth - 1);
            else for (int i = 0; i < 100000000; i++) frame[0]++;
        }
        int main(void) { deep(80); }";
    let dir = TestDir::new();
    dir.write("a.c", source).run("cc -O0 -fno-omit-frame-pointer a.c -o a");
    for (call_graph, expected) in
        [("dwarf,65528", "perf copies no more"), ("fp", "only start-up code")]
    {
        let health = health(&dir, call_graph);
        assert_has(&health, expected);
        assert!(!health.contains("--call-graph"), "{health}");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs perf"]
fn only_a_binary_without_tables_is_told_to_be_built_with_them() {
    // The loop has moved SP and its return address to registers that tell nothing.
    let assembly = "spin: .globl spin; pop %r8; not %r8; mov %rbp, %r9; xor %ebp, %ebp
        mov %rsp, %r10; not %r10; and $-256, %rsp; mov $200000000, %ecx
        1: dec %ecx; jnz 1b; not %r10; mov %r10, %rsp; mov %r9, %rbp; not %r8; jmp *%r8
        .section .note.GNU-stack\n";
    let dir = TestDir::new();
    dir.write("spin.s", assembly).write("a.c", "void spin(void); int main(void) { spin(); }");
    for (flag, advice) in
        [("", ".cfi directives"), ("-fno-asynchronous-unwind-tables", "build it with")]
    {
        dir.run(&format!("cc {flag} a.c spin.s -o a"));
        assert_has(&health(&dir, "dwarf"), advice);
    }
}

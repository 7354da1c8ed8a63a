//! The analysis follows the ABI that the code carries.

use unwind_code::CodeAnalysis;
use unwind_core::*;

const RSI: Register = Register::new(4);

/// rsi is callee-saved on Windows, and a scratch register on Linux.
#[test]
fn the_abi_says_which_registers_come_back() {
    // call the next; ret; then the callee: pop %rsi; ret
    let bytes = [0xe8, 1, 0, 0, 0, 0xc3, 0x5e, 0xc3];
    let words = [77, 0x1005_u64].map(u64::to_le_bytes).concat();
    let (stack, registers) =
        (StackSlice::new(0x7000, &words), Registers::<X86_64>::new(0x1006, 0x7000));
    for (abi, rsi) in [(Abi::SystemV, None), (Abi::Windows, Some(77))] {
        let regions = [Code::module(0x1000..0x1008).with_bytes(&bytes).with_abi(abi)];
        let (code, mut workspace) = (CodeSlices::new(&regions), Workspace::inline());
        let unwinder = CodeAnalysis::new();
        let mut walk = Walk::new(&unwinder, &code, &stack, &registers, &mut workspace);
        assert_eq!(walk.nth(1).unwrap().address(), 0x1005);
        assert_eq!(walk.registers().get(RSI), rsi);
    }
}

/// 60 is Linux's `exit`, so there the `ret` is never reached.
#[test]
fn linux_system_calls_mean_nothing_in_windows_code() {
    // mov $60, %eax; syscall; pop %rbx; ret
    let bytes = [0xb8, 60, 0, 0, 0, 0x0f, 5, 0x5b, 0xc3];
    for (abi, rule) in
        [(Abi::SystemV, "sp = rsp+8, ra = [sp-8]"), (Abi::Windows, "sp = rsp+16, ra = [sp-8]")]
    {
        let regions = [Code::module(0x1000..0x1009).with_bytes(&bytes).with_abi(abi)];
        let (code, registers) =
            (CodeSlices::new(&regions), Registers::<X86_64>::new(0x1000, 0x7000));
        let answer = crate::ask(CodeAnalysis::new(), &code, &registers, &mut Workspace::inline());
        assert_eq!(crate::describe::<X86_64>(answer), rule);
    }
}

//! What code analysis knows about operating systems. The code's ABI says which one applies.

pub(crate) mod linux;

use unwind_core::{Abi, Answer, Arch, Architecture, Code, Step};

use crate::isa::{Isa, Reader};

/// Whether the system call with this number never comes back to the code that makes it.
pub(crate) fn system_call_never_returns<A: Arch>(abi: Abi, number: i32) -> bool {
    abi == Abi::SystemV && linux::system_calls::never_returns(A::ID, number)
}

/// Whether the bytes at `address` load the number of a system call that returns twice: in the
/// thread that makes it, and in a new one.
#[inline(always)]
pub(crate) fn prepares_thread_start(reader: &Reader<'_>, isa: Isa, address: u64) -> bool {
    reader.abi() == Abi::SystemV && linux::system_calls::loads_clone_number(reader, isa, address)
}

/// Whether the system requires a table of every function that has a frame. Code without one is then
/// a leaf, unless a prologue certainly leads to it.
pub(crate) fn requires_tables<A: Arch>(abi: Abi) -> bool {
    abi == Abi::Windows && A::ID != Architecture::I686
}

/// Whether a function may save registers above its return address, in room that its caller leaves.
pub(crate) fn has_home_area<A: Arch>(abi: Abi) -> bool {
    abi == Abi::Windows && A::ID != Architecture::I686
}

/// Whether the functions of the system's 32-bit x86 libraries pop their own arguments.
pub(crate) fn callees_pop(abi: Abi) -> bool {
    abi == Abi::Windows
}

/// What SP is a multiple of at a call, on x86.
pub(crate) fn stack_alignment<A: Arch>(abi: Abi) -> i32 {
    if abi == Abi::Windows && A::ID == Architecture::I686 { 4 } else { 16 }
}

/// Whether the table of a `switch` lies among the bytes of the code, and comes from clang.
pub(crate) fn keeps_jump_tables_with_code(abi: Abi) -> bool {
    abi == Abi::Apple
}

/// The caller of the system's own entry to the kernel, where that has no bytes to analyse.
pub(crate) fn kernel_entry<A: Arch>(step: &Step<'_, A>, code: &Code<'_>) -> Answer {
    linux::vsyscall::rule(step, code).map_or(Answer::NotMine, Answer::Rule)
}

/// The frame that was interrupted, if the step is about the system's return from a handler.
pub(crate) fn signal_frame<A: Arch>(step: &mut Step<'_, A>, code: &Code<'_>) -> Answer {
    match code.abi() {
        Abi::SystemV => linux::signal_frame::answer(step, code),
        _ => Answer::NotMine,
    }
}

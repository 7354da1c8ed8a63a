//! The registers that a walk starts from.

use unwind_core::os::linux::perf_registers;
use unwind_core::{Arch, Register, Registers, for_architecture};

use self::uwc_instruction_set::*;
use super::architecture;
use crate::boundary::argument::{array, choice};
use crate::boundary::growable::{self, Growable};
use crate::boundary::{Fault, UWC_ERROR_ARGUMENT, call_in_handler, uwc_status};
use crate::frame::kind_number;
use crate::frame::uwc_frame_kind::*;

/// The registers of one frame. Give all that you have: a step may need any of them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct uwc_registers {
    size: usize,
    pc: u64,
    sp: u64,
    /// The others, by their DWARF numbers. The frame pointer is 6 on x86-64, 29 on AArch64, and 11 or
    /// 7 on ARM. The link register is 30 on AArch64 and 14 on ARM.
    values: [u64; 32],
    /// Bit N says that `values[N]` is known.
    known: u32,
    /// A `uwc_frame_kind`: what `pc` is.
    kind: u16,
    /// A `uwc_instruction_set`.
    instruction_set: u16,
}

// SAFETY: it starts with its size, and has only numbers.
unsafe impl Growable for uwc_registers {}

/// What 32-bit ARM code runs as. Other architectures ignore it.
#[repr(C)]
pub enum uwc_instruction_set {
    /// An odd `pc` is Thumb code. An even return address is not, and an even instruction may be.
    UWC_INSTRUCTIONS_BY_ADDRESS = 0,
    UWC_INSTRUCTIONS_ARM = 1,
    UWC_INSTRUCTIONS_THUMB = 2,
}

const THUMB_STATES: [(u32, Option<bool>); 3] = [
    (UWC_INSTRUCTIONS_BY_ADDRESS as u32, None),
    (UWC_INSTRUCTIONS_ARM as u32, Some(false)),
    (UWC_INSTRUCTIONS_THUMB as u32, Some(true)),
];

/// Those that are kept in `values`.
fn other_registers<A: Arch>() -> impl Iterator<Item = Register> {
    (0..A::GENERAL_REGISTERS).map(Register::new).filter(|&register| register != A::SP)
}

/// # Safety
///
/// `registers` must be null or valid.
#[inline(never)] // Its copy would stay on the stack throughout a handler's walk.
pub(crate) unsafe fn read<A: Arch>(registers: *const uwc_registers) -> Result<Registers<A>, Fault> {
    // SAFETY: the caller's promise.
    let given = unsafe { growable::read(registers, "registers") }?;
    let kinds = [(UWC_KIND_INSTRUCTION as u32, false), (UWC_KIND_RETURN as u32, true)];
    let mut registers = match choice(given.kind, &kinds, "kind")? {
        true => Registers::at_return(given.pc, given.sp),
        false => Registers::new(given.pc, given.sp),
    };
    if let Some(is_thumb) = choice(given.instruction_set, &THUMB_STATES, "instruction_set")? {
        registers = registers.with_thumb(is_thumb);
    }
    for register in other_registers::<A>() {
        let number = register.number();
        if let Some(&value) = given.values.get(usize::from(number))
            && given.known >> number & 1 == 1
        {
            registers.set(register, value);
        }
    }
    Ok(registers)
}

impl<A: Arch> From<Registers<A>> for uwc_registers {
    fn from(registers: Registers<A>) -> Self {
        let (mut values, mut known) = ([0; 32], 0);
        for register in other_registers::<A>() {
            let number = register.number();
            if let Some((place, value)) =
                values.get_mut(usize::from(number)).zip(registers.get(register))
            {
                (*place, known) = (value, known | 1 << number);
            }
        }
        let state = THUMB_STATES.iter().find(|state| state.1 == registers.thumb());
        Self {
            size: 0,
            pc: registers.pc(),
            sp: registers.sp(),
            values,
            known,
            kind: kind_number(registers.kind()),
            instruction_set: state.map_or(0, |state| state.0 as u16),
        }
    }
}

/// Reads the user registers of a perf sample: one value for each bit of `sample_regs_user`, which must
/// have those of the program counter and SP.
///
/// `process` and `kernel` are each a `uwc_architecture`. They differ for a 32-bit process under a 64-bit
/// kernel. Handler: yes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_registers_from_perf(
    process: u32,
    kernel: u32,
    sample_regs_user: u64,
    values: *const u64,
    count: usize,
    registers: *mut uwc_registers,
) -> uwc_status {
    // SAFETY: the header's rules.
    call_in_handler(|| unsafe {
        let process = architecture::from_number(process)?;
        let kernel = architecture::from_number(kernel)?;
        let values = array(values, count, "values")?.iter().copied();
        let found: Option<uwc_registers> = for_architecture!(process, A => {
            perf_registers::<A>(kernel, sample_regs_user, values).map(Into::into)
        });
        let found = found.filter(|_| count == sample_regs_user.count_ones() as usize);
        growable::write(registers, &found.ok_or(Fault(UWC_ERROR_ARGUMENT, "values"))?, "registers")
    })
}

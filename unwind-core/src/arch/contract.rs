//! What every architecture must say about itself.

use core::fmt::Debug;

use crate::{Abi, Architecture, Register};

/// An architecture whose stacks can be unwound, on any host. The trait is sealed.
///
/// Code that serves several architectures should ask for the property that it needs, such as
/// [`CALL_PUSHES_RETURN_ADDRESS`](Self::CALL_PUSHES_RETURN_ADDRESS), and not infer one property
/// from another.
///
/// `A::OtherWordSize` is the architecture of the same family with the other word size. A 64-bit kernel
/// may run both.
pub trait Arch: Details + Family + Copy + Debug + Default + Eq + Send + Sync + 'static {
    /// The architecture as a value.
    const ID: Architecture;
    /// The size of a pointer, in bytes.
    const WORD: u64;
    /// The program counter.
    const PC: Register;
    /// The stack pointer.
    const SP: Register;
    /// The frame pointer: rbp, ebp, x29, r11 or s0.
    const FP: Register;
    /// The frame pointer of Thumb code, r7.
    const THUMB_FP: Option<Register>;
    /// The register in which a call leaves the return address.
    const LR: Option<Register>;
    /// How many general registers there are. They are numbered from 0, and SP is one of them,
    /// but the program counter is not.
    const GENERAL_REGISTERS: u16;
    /// Whether a call puts the return address on the stack, just below the caller's SP.
    const CALL_PUSHES_RETURN_ADDRESS: bool;
    /// Whether there is a second instruction set, Thumb, which bit 0 of a code address selects.
    const HAS_THUMB: bool;
    /// The [red zone](Abi::red_zone) of the default ABI, which is that of Linux.
    const RED_ZONE: u64 = Abi::SystemV.red_zone(Self::ID);
    /// The [callee-saved registers](Abi::callee_saved) of the default ABI.
    const CALLEE_SAVED: &'static [Register] = Abi::SystemV.callee_saved(Self::ID);
}

/// The part of [`Arch`] that only this crate needs. Other crates cannot name it, which seals `Arch`.
pub trait Details {
    const NAME: &'static str;
    /// The registers' names in the order of their numbers, with spaces between.
    const REGISTER_NAMES: &'static str;
    /// Room for the value of every register that plays a part in unwinding.
    type Values: Copy + Send + Sync + AsRef<[u64]> + AsMut<[u64]>;
    const ZEROED: Self::Values;
    /// The bits of a return address that are the address, unless the walk's options say otherwise.
    const ADDRESS_MASK: u64;
    /// Whether the other bits may hold a signature, which a walk must clear.
    const SIGNS_RETURN_ADDRESSES: bool = false;
    /// Whether a function that saves the frame pointer next to the return address always points
    /// the frame pointer at that pair.
    const FRAME_POINTER_MARKS_RECORD: bool = false;
    /// How many low bits of an instruction's address are always zero.
    const INSTRUCTION_SHIFT: u32;

    /// Where `Values` keeps a register.
    fn slot(register: Register) -> usize {
        usize::from(register.number())
    }

    /// Whether an instruction can start at `address`.
    fn is_aligned(address: u64, is_thumb: bool) -> bool;

    /// Whether the last instruction in `code` could be a call.
    fn ends_with_call(code: &[u8], is_thumb: bool) -> bool;

    /// Where the last instruction in `code` goes, with its Thumb bit, if that is a call to a fixed
    /// address. `end` is the address just after it.
    fn direct_call_target(code: &[u8], end: u64, is_thumb: bool) -> Option<u64>;

    /// Whether the code starts by setting SP from a word of the frame.
    fn starts_by_reloading_sp(_code: &[u8]) -> bool {
        false
    }
}

/// Implemented in `families.rs`, so that no architecture's file names another.
pub trait Family {
    type OtherWordSize: Arch;
}

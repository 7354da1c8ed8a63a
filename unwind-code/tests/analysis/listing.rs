//! Machine code in hexadecimal. Each group of digits is one little-endian unit, or several bytes in
//! order on x86-64. `|` marks an interrupted instruction, and `||` a return address.

use unwind_core::{Arch, Architecture, Registers};

pub(crate) const START: u64 = 0x1000;
pub(crate) const SP: u64 = 0x7000;

/// The bytes, and the registers of the frame that is marked.
pub(crate) fn assemble<A: Arch>(listing: &str) -> (Vec<u8>, Option<Registers<A>>) {
    let (mut bytes, mut registers) = (Vec::new(), None);
    let is_thumb =
        A::ID == Architecture::Arm && listing.split_whitespace().any(|group| group.len() == 4);
    for group in listing.split_whitespace() {
        let address = START + bytes.len() as u64;
        let digits = (0..group.len()).step_by(2);
        let unit = digits.map(|at| u8::from_str_radix(&group[at..at + 2], 16).unwrap());
        match group {
            "|" => registers = Some(Registers::new(address, SP)),
            "||" => registers = Some(Registers::at_return(address + u64::from(is_thumb), SP)),
            _ if A::ID == Architecture::X86_64 => bytes.extend(unit),
            _ => bytes.extend(unit.rev()),
        }
    }
    (bytes, registers)
}

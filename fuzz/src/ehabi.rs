//! ARM's tables. The second byte of an input chooses what its tail is.

use unwind_core::{Architecture, Arm, FileAddress};
use unwind_ehabi::Ehabi;
use unwind_truth::check_contract;

use crate::recorded::Program;
use crate::{enforce, scenario, split};

/// The tail is a program's `.ARM.exidx`.
pub const EXIDX: u8 = 0;
/// The tail is a program's `.ARM.extab`.
pub const EXTAB: u8 = 1;
/// The tail is [`ENTRY_SIZE`] bytes of one table entry, then the code that the entry covers.
pub const ENTRY: u8 = 2;
pub const ENTRY_SIZE: usize = 32;

pub fn run(input: &[u8]) {
    let (program, (head, tail)) = (Program::chosen_by(input), split(input));
    let kind = head.get(1).map_or(ENTRY, |kind| kind % 3);
    if kind == ENTRY || program.recording.architecture() != Architecture::Arm {
        return one_entry(head, tail);
    }
    let table = |name, replaced_in| {
        let (bytes, address) = program.section(name);
        (if kind == replaced_in { tail } else { bytes }, address)
    };
    let ((exidx, exidx_address), (extab, extab_address)) =
        (table(".ARM.exidx", EXIDX), table(".ARM.extab", EXTAB));
    let ehabi = Ehabi::new(exidx, exidx_address).with_extab(extab, extab_address);
    let samples = program.some_samples::<Arm>(head);
    enforce(check_contract(&ehabi.bare(), &program.recording, &samples));
    enforce(check_contract(&ehabi, &program.recording, &samples));
}

fn one_entry(head: &[u8], tail: &[u8]) {
    const INDEX: u64 = 0x1000;
    const TABLE: u64 = 0x2000;
    let Some((entry, code)) = tail.split_at_checked(ENTRY_SIZE) else { return };
    let scenario = scenario::<Arm>(&[head, code].concat());
    let distances = [scenario.code_range().start - INDEX, TABLE - (INDEX + 4)];
    let exidx = distances.map(|distance| (distance as u32).to_le_bytes()).concat();
    let ehabi =
        Ehabi::new(&exidx, FileAddress::new(INDEX)).with_extab(entry, FileAddress::new(TABLE));
    enforce(scenario.check(&ehabi.bare()));
    enforce(scenario.check(&ehabi));
}

//! Call frame information. The second byte of an input chooses what its tail is.

use unwind_core::{Arch, FileAddress, LoadBias, for_architecture};
use unwind_dwarf::{AddressSize, CallFrameInfo, eh_frame_address};
use unwind_truth::check_contract;

use crate::recorded::Program;
use crate::{enforce, scenario, split};

/// What the tail of an input stands for.
#[derive(Clone, Copy)]
pub enum Tail {
    EhFrame,
    IndexedEhFrame,
    EhFrameHeader,
    DebugFrame,
    /// The instructions of one entry that covers all code, so every change to them counts.
    Instructions,
    SignalInstructions,
}

pub const TAILS: [Tail; 6] = {
    use Tail::*;
    [EhFrame, IndexedEhFrame, EhFrameHeader, DebugFrame, Instructions, SignalInstructions]
};

pub fn run(input: &[u8]) {
    let program = Program::chosen_by(input);
    for_architecture!(program.recording.architecture(), A => run_as::<A>(program, input));
}

fn run_as<A: Arch>(program: &Program, input: &[u8]) {
    let (head, tail) = split(input);
    let size = if A::WORD == 4 { AddressSize::Bits32 } else { AddressSize::Bits64 };
    let (frames, address) = program.section(".eh_frame");
    let (header, header_address) = program.section(".eh_frame_hdr");
    let info = match TAILS[usize::from(*head.get(1).unwrap_or(&0)) % TAILS.len()] {
        Tail::EhFrame if header.is_empty() => CallFrameInfo::eh_frame(tail, address, size),
        Tail::EhFrame => {
            CallFrameInfo::eh_frame(tail, address, size).with_header(header, header_address)
        }
        Tail::IndexedEhFrame => CallFrameInfo::eh_frame(tail, address, size).indexed(),
        Tail::EhFrameHeader => {
            eh_frame_address(tail, header_address, size);
            CallFrameInfo::eh_frame(frames, address, size)
                .with_header(tail, header_address)
                .indexed()
        }
        Tail::DebugFrame => CallFrameInfo::debug_frame(tail, size).indexed(),
        kind @ (Tail::Instructions | Tail::SignalInstructions) => {
            let scenario = scenario::<A>(head.get(2..).unwrap_or_default());
            let table = one_entry::<A>(
                scenario.code_range().start,
                matches!(kind, Tail::SignalInstructions),
                tail,
            );
            let info = CallFrameInfo::eh_frame(table, FileAddress::new(0x1000), size);
            return enforce(scenario.check(&info.loaded_at(LoadBias::new(0))));
        }
    };
    let dwarf = info.loaded_at(LoadBias::new(0));
    enforce(check_contract(&dwarf, &program.recording, &program.some_samples::<A>(head)));
}

/// An `.eh_frame` with one function at `start`, whose frame is two words until it says otherwise.
fn one_entry<A: Arch>(start: u64, is_signal_frame: bool, instructions: &[u8]) -> Vec<u8> {
    const DEFINE_CFA: u8 = 0x0c;
    const SAVED_AT: u8 = 0x80;
    let with_length = |entry: Vec<u8>| [&(entry.len() as u32).to_le_bytes(), &entry[..]].concat();
    let (word, return_address) = (A::WORD as u8, A::LR.unwrap_or(A::PC).number() as u8);
    let augmentation: &[u8] = if is_signal_frame { b"zS\0" } else { b"z\0" };
    let factors = [1, 0x80 - word, return_address, 0];
    let rules = [DEFINE_CFA, A::SP.number() as u8, 2 * word, SAVED_AT | return_address, 1];
    let common = with_length([&[0, 0, 0, 0, 1], augmentation, &factors, &rules].concat());

    let back_to_common = (common.len() as u32 + 4).to_le_bytes();
    let [start, length] = [start, 0x1000].map(|value| value.to_le_bytes()[..word.into()].to_vec());
    let function = with_length([&back_to_common[..], &start, &length, &[0], instructions].concat());
    [common, function].concat()
}

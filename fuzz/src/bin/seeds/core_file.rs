//! Cores of a recorded program, with and without a list of its files.

use unwind_core::Arch;
use unwind_core::os::linux::RegisterLayout;
use unwind_fuzz::recorded::Program;

const STACK: u64 = 0x7000_0000;

fn words<A: Arch>(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(A::WORD as usize)).collect()
}

fn note(kind: u32, mut contents: Vec<u8>) -> Vec<u8> {
    let header = [5, contents.len() as u32, kind].map(u32::to_le_bytes);
    contents.resize(contents.len().next_multiple_of(4), 0);
    [header.as_flattened(), b"CORE\0\0\0\0", &contents].concat()
}

/// `name` is the program's path in the sysroot.
pub fn both_forms<A: Arch>(program: &Program, name: &str) -> [Vec<u8>; 2] {
    let (text, start) = program.section(".text");
    let text_address = start.get();
    let (code, offset) = program.recording.images()[0].mappings().next().unwrap();
    let path = [name.as_bytes(), b"\0"].concat();
    let return_addresses: Vec<_> = (0..32).map(|index| text_address + 36 * index).collect();
    let stack = [&path[..], &vec![0; 64 - path.len()], &words::<A>(&return_addresses)].concat();

    let (layout, mut registers) = (RegisterLayout::thread_status(A::ID), [STACK + 128; 34]);
    registers[layout.index_of(A::PC).unwrap()] = text_address + 64;
    let status = [vec![11; 32], words::<A>(&[0; 10]), words::<A>(&registers)].concat();
    let entry_point = &program.file()[24..24 + A::WORD as usize];
    let auxiliary = [&words::<A>(&[31, STACK, 3, code.start, 9])[..], entry_point].concat();
    let common = [note(1, status), note(3, vec![b'a'; 136]), note(6, auxiliary)].concat();
    let files =
        note(0x4649_4c45, [words::<A>(&[1, 1, code.start, code.end, offset]), path].concat());
    [common.clone(), [common, files].concat()].map(|notes| {
        let segments =
            [(4, 0, 0, &notes[..]), (1, 5, text_address, text), (1, 6, STACK, &stack[..])];
        file::<A>(program.file(), segments)
    })
}

/// Each segment has a type, flags, an address and bytes. The file's header is made from the program's.
fn file<A: Arch>(program: &[u8], segments: [(u32, u32, u64, &[u8]); 3]) -> Vec<u8> {
    let (header_size, entry_size) = if A::WORD == 8 { (64, 56) } else { (52, 32) };
    let sizes = [0, 0, header_size, entry_size, 3, 0, 0, 0].map(|it| (it as u16).to_le_bytes());
    let places = words::<A>(&[0, header_size, 0]);
    let mut file =
        [&program[..16], &[4, 0], &program[18..24], &places, sizes.as_flattened()].concat();
    let mut offset = header_size + 3 * entry_size;
    for (kind, flags, address, bytes) in segments {
        let ([kind, flags], size) = ([kind, flags].map(u32::to_le_bytes), bytes.len() as u64);
        let (places, alignment) = (words::<A>(&[offset, address, 0, size, size]), words::<A>(&[4]));
        let middle = if A::WORD == 8 { [&flags[..], &places] } else { [&places[..], &flags] };
        file.extend([&kind[..], &middle.concat(), &alignment].concat());
        offset += size;
    }
    file.extend(segments.map(|segment| segment.3).concat());
    file
}

//! Lays out a table as Go's linker does, in one segment with its `moduledata` and inlined calls.

pub(crate) const SEGMENT: u64 = 0x50_0000;
pub(crate) const TEXT: u64 = 0x40_0000;
/// The first byte of the header, for Go 1.16, 1.18 and 1.20.
pub(crate) const MAGICS: [u8; 3] = [0xfa, 0xf0, 0xf1];
/// The size of each function's code.
pub(crate) const SIZE: u32 = 32;

const INLINED_CALLS: usize = 0x1000;
const MODULE_DATA: usize = 0x1100;

/// Values, each with the number of bytes of code for which it holds.
pub(crate) type List<'a> = &'a [(i32, u32)];

/// The functions have these names and frame sizes, and follow each other from `TEXT` on.
///
/// The bytes 16 to 23 of each are from line 3 of `main.inlined`, which is called on line 11.
pub(crate) fn segment(magic: u8, functions: &[(&str, List<'_>)]) -> Vec<u8> {
    let (mut names, mut values) = (b"\0main.inlined\0".to_vec(), vec![0]);
    let mut add_list = |list: List<'_>| {
        let (offset, mut last) = (values.len() as u32, -1);
        for &(value, length) in list {
            let change = value - std::mem::replace(&mut last, value);
            values.extend([change << 1 ^ change >> 31, length as i32].into_iter().flat_map(varint));
        }
        values.push(0);
        offset
    };
    let files = add_list(&[(0, SIZE)]);
    let lines = add_list(&[(10, 8), (11, 8), (3, 8), (12, 8)]);
    let inlined = add_list(&[(-1, 16), (0, 8), (-1, 8)]);

    let has_pointers = magic == MAGICS[0];
    let width = if has_pointers { 8 } else { 4 };
    let field = |value: u64| value.to_le_bytes().into_iter().take(width);
    let start = |index: usize| u64::from(has_pointers) * TEXT + index as u64 * u64::from(SIZE);
    let (mut index, mut records) = (Vec::new(), Vec::new());
    for (number, (name, frame_sizes)) in functions.iter().enumerate() {
        let offset = (functions.len() + 1) * 2 * width + records.len();
        index.extend(field(start(number)).chain(field(offset as u64)));
        let mut fields = vec![names.len() as u32, 0, 0, add_list(frame_sizes), files, lines, 3, 0];
        fields.extend((magic == MAGICS[2]).then_some(9));
        fields.extend([4 << 24, 0, 0, inlined]);
        names.extend(name.bytes().chain([0]));
        records.extend(field(start(number)).chain(fields.into_iter().flat_map(u32::to_le_bytes)));
        let tree = u64::from(has_pointers) * (SEGMENT + INLINED_CALLS as u64);
        records.extend([0, 0, 0, tree].into_iter().flat_map(field));
    }
    index.extend(field(start(functions.len())).chain(field(0)).chain(records));

    let mut header = vec![u64::from_le_bytes([magic, 0xff, 0xff, 0xff, 0, 0, 1, 8])];
    header.extend([functions.len() as u64, 1]);
    header.extend((!has_pointers).then_some(0));
    let names_offset = 8 * (header.len() + 5);
    let mut bytes = vec![0; names_offset];
    for part in [&names[..], &[0; 4], b"/src/main.go\0", &values, &index] {
        header.push(bytes.len() as u64);
        bytes.extend(part);
        bytes.resize(bytes.len().next_multiple_of(8), 0);
    }
    bytes.splice(..names_offset, header.into_iter().flat_map(u64::to_le_bytes));

    bytes.resize(INLINED_CALLS + if magic == MAGICS[2] { 4 } else { 12 }, 0);
    bytes.extend([1, 8].into_iter().flat_map(u32::to_le_bytes));
    bytes.resize(MODULE_DATA, 0);
    let mut module_data = [0; 48];
    module_data[..2].copy_from_slice(&[SEGMENT, SEGMENT + names_offset as u64]);
    (module_data[22], module_data[40]) = (TEXT, SEGMENT + INLINED_CALLS as u64);
    bytes.extend(module_data.into_iter().flat_map(u64::to_le_bytes));
    bytes
}

fn varint(number: i32) -> Vec<u8> {
    match number {
        0..0x80 => vec![number as u8],
        _ => [vec![number as u8 | 0x80], varint(number >> 7)].concat(),
    }
}

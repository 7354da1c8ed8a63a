//! Sections of one function, in each version.

/// Rows by SP, by the frame pointer, and of a root.
const PLAIN: &[u8] = &[0, 0x03, 8, 4, 0x06, 16, 0xf8, 0xf0, 9, 0x01];
/// Rows by r10, by a word below the frame pointer, and of a root.
const FLEXIBLE: &[u8] = &[0, 0x04, 0x51, 0, 4, 0x0a, 0x33, 0xf8, 0, 0x33, 0, 9, 0x00];

pub(super) fn sections(architecture: u8) -> Vec<Vec<u8>> {
    let words =
        |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let section = |version, index: &[u8], rows: &[u8]| {
        let return_offset = if architecture == 3 { 0xf8 } else { 0 };
        let sizes = words(&[1, 3, rows.len() as u32, 0, index.len() as u32]);
        [&[0xe2, 0xde, version, 1, architecture, 0, return_offset, 0], &sizes[..], index, rows]
            .concat()
    };
    vec![
        section(1, &words(&[0, 256, 0, 3, 0x10])[..17], PLAIN),
        section(2, &words(&[0, 256, 0, 3, 0]), PLAIN),
        section(3, &words(&[0, 0, 256, 0]), &[&[3, 0, 0, 1, 0], FLEXIBLE].concat()),
    ]
}

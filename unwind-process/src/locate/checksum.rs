//! The CRC-32 by which `.gnu_debuglink` names a debug file that has no build id.

/// It takes eight bytes at a time, since a debug file may have gigabytes.
pub(super) fn crc32(bytes: &[u8]) -> u32 {
    const POLYNOMIAL: u32 = 0xedb8_8320;
    let shift_byte = |crc: u32| (0..8).fold(crc, |crc, _| crc >> 1 ^ ((crc & 1) * POLYNOMIAL));
    // What each byte adds when none to seven others follow it.
    let mut tables = vec![[0; 256]; 8];
    for byte in 0..256 {
        tables.iter_mut().fold(byte as u32, |crc, table| {
            table[byte] = shift_byte(crc);
            table[byte]
        });
    }
    let (words, rest) = bytes.as_chunks();
    let crc = words.iter().fold(u32::MAX, |crc, &word| {
        let bytes = (u64::from_le_bytes(word) ^ u64::from(crc)).to_be_bytes();
        tables.iter().zip(bytes).fold(0, |sum, (table, byte)| sum ^ table[usize::from(byte)])
    });
    !rest.iter().fold(crc, |crc, &byte| shift_byte(crc ^ u32::from(byte)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_gives_the_standards_check_value() {
        assert_eq!((super::crc32(b""), super::crc32(b"123456789")), (0, 0xcbf4_3926));
    }
}

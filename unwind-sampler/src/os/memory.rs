//! Reads of addresses that may be junk. None faults, locks or allocates.

pub(crate) use super::page::PAGE;
pub(crate) use super::system::memory::read;

/// The `N` bytes at `address`, if they can all be read.
pub(crate) fn read_array<const N: usize>(address: usize) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    (read(address, &mut bytes) == N).then_some(bytes)
}

/// The start of `buffer`, filled with as much as can be read at `address`.
pub(crate) fn read_into(address: usize, buffer: &mut [u8]) -> &[u8] {
    let length = read(address, buffer);
    buffer.get(..length).unwrap_or_default()
}

//! The kernel's list of this process's mappings.

use std::fs;

use unwind_process::linux::MapsEntry;

use crate::os::memory;

/// The text of the list, which is empty without `/proc`.
pub(super) fn read() -> Vec<u8> {
    // The first is empty once the main thread has exited, and emulators only fake the first.
    ["/proc/self/maps", "/proc/thread-self/maps"]
        .into_iter()
        .find_map(|path| fs::read(path).ok().filter(|text| !text.is_empty()))
        .unwrap_or_default()
}

/// Whether the region's name is a path that still leads to the file that was mapped.
pub(super) fn has_file(region: &MapsEntry) -> bool {
    let name = region.name().as_bytes();
    !region.name().is_anonymous() && name.starts_with(b"/") && !name.ends_with(b" (deleted)")
}

pub(super) fn region_at<'a, 'b>(
    regions: &'a [MapsEntry<'b>],
    address: u64,
) -> Option<&'a MapsEntry<'b>> {
    let region = regions.get(regions.partition_point(|region| region.range().end <= address))?;
    region.range().contains(&address).then_some(region)
}

/// Where in its file the byte at `address` lies.
pub(super) fn offset_at(regions: &[MapsEntry], address: u64) -> Option<u64> {
    region_at(regions, address)
        .map(|region| region.file_offset() + (address - region.range().start))
}

/// Where the byte is mapped that lies `offset` bytes further into the file than that at `start`.
pub(super) fn address_of_offset(regions: &[MapsEntry], start: u64, offset: u64) -> Option<usize> {
    let name =
        Some(region_at(regions, start)?.name().as_bytes()).filter(|name| name.starts_with(b"/"))?;
    let wanted = offset_at(regions, start)?.checked_add(offset)?;
    let later = regions.iter().filter(|r| r.range().end > start && r.name().as_bytes() == name);
    let mut addresses = later.filter_map(|region| {
        let address =
            region.range().start.checked_add(wanted.checked_sub(region.file_offset())?)?;
        region.range().contains(&address).then_some(address as usize)
    });
    // Padding between segments maps the file too, but cannot be read.
    addresses.find(|&address| memory::read_array::<1>(address).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_file_that_is_still_there_counts() {
        let text = b"1-2 r-xp 0 0:0 1 /a b.so\n2-3 r-xp 0 0:0 1 /a.so (deleted)\n\
                     3-4 r-xp 0 0:0 0 [vdso]\n4-5 r-xp 0 0:0 0\n";
        let answers = MapsEntry::parse_all(text).map(|region| has_file(&region));
        assert!(answers.eq([true, false, false, false]));
    }
}

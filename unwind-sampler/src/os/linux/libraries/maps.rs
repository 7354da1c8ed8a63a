//! The kernel's list of this process's mappings.

use std::fs;

use unwind_process::linux::MapsEntry;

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

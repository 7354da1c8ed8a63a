//! How deep the main thread's stack is on Apple's systems.
//!
//! The kernel sizes that stack in one of two ways. If the executable was linked with `-stack_size`,
//! its `LC_MAIN` command holds the size, and the rlimit has no effect. Otherwise the rlimit decides,
//! and it may change while the program runs. `pthread_get_stacksize_np` does not tell the two apart
//! and reads the rlimit only once, so the load commands are read here.

const LC_MAIN: u32 = 0x8000_0028;

/// The size of the main stack, given the executable's load commands and the present rlimit.
/// `None` if neither limits it.
pub(super) fn main_stack_size(load_commands: &[u8], rlimit: Option<usize>) -> Option<usize> {
    linked_stack_size(load_commands).or(rlimit)
}

fn linked_stack_size(mut commands: &[u8]) -> Option<usize> {
    loop {
        // Every command starts with its kind and its length, which counts these eight bytes.
        let kind = u32::from_ne_bytes(*commands.first_chunk()?);
        let length = u32::from_ne_bytes(*commands.get(4..)?.first_chunk()?) as usize;
        let (command, rest) = commands.split_at_checked(length).filter(|_| length >= 8)?;
        if kind == LC_MAIN {
            // The size follows the entry point's offset, and is 0 unless the linker was given one.
            let size = u64::from_ne_bytes(*command.get(16..)?.first_chunk()?);
            return usize::try_from(size).ok().filter(|&size| size != 0);
        }
        commands = rest;
    }
}

/// The load commands of this process's executable.
#[cfg(target_vendor = "apple")]
pub(super) fn load_commands() -> &'static [u8] {
    unsafe extern "C" {
        fn _NSGetMachExecuteHeader() -> *const u32;
    }
    /// The index of `sizeofcmds` among the header's 32-bit fields.
    const SIZE_OF_COMMANDS: usize = 5;
    const HEADER_FIELDS: usize = if usize::BITS == 64 { 8 } else { 7 };
    // SAFETY: the executable's header, and the commands that follow it, are mapped read-only for
    // as long as the process lives.
    unsafe {
        let header = _NSGetMachExecuteHeader();
        let size = header.add(SIZE_OF_COMMANDS).read() as usize;
        std::slice::from_raw_parts(header.add(HEADER_FIELDS).cast(), size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RLIMIT: Option<usize> = Some(8 << 20);

    fn command(kind: u32, fields: [u64; 2]) -> Vec<u8> {
        let head = [kind, 24].map(u32::to_ne_bytes).concat();
        [head, fields.map(u64::to_ne_bytes).concat()].concat()
    }

    fn linked_with(stack_size: u64) -> Vec<u8> {
        const LC_UUID: u32 = 0x1b;
        [command(LC_UUID, [0x1111, 0x2222]), command(LC_MAIN, [0x4000, stack_size])].concat()
    }

    #[test]
    fn the_linkers_size_holds_whatever_the_rlimit() {
        for size in [1 << 20, 64 << 20] {
            for rlimit in [RLIMIT, None] {
                assert_eq!(main_stack_size(&linked_with(size as u64), rlimit), Some(size));
            }
        }
    }

    #[test]
    fn the_rlimit_decides_where_the_linker_gave_no_size() {
        assert_eq!(main_stack_size(&linked_with(0), RLIMIT), RLIMIT);
        assert_eq!(main_stack_size(&linked_with(0), None), None);
    }

    #[test]
    fn commands_that_are_cut_short_or_have_no_length_are_ignored() {
        let whole = linked_with(1 << 20);
        for length in 0..whole.len() {
            assert_eq!(main_stack_size(&whole[..length], RLIMIT), RLIMIT);
        }
        assert_eq!(main_stack_size(&[0; 24], RLIMIT), RLIMIT);
    }
}

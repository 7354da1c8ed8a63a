//! Core files.

use unwind_remote::{Core, Options};

use crate::perf::SYSROOT;

/// The input is a core file, whose threads are unwound.
pub fn core_file(input: &[u8]) {
    let Ok(core) = Core::from_bytes(input.to_vec()) else { return };
    let mut stacks = 0;
    core.for_each_stack(&Options::new().with_sysroot(SYSROOT), |stack| {
        assert_eq!(stack.tid(), core.threads()[stacks].tid());
        stacks += 1;
        for sp in stack.frames().iter().take(4).filter_map(|frame| frame.sp().exact()) {
            assert!(core.read(sp, &mut [0; 64]) <= 64);
        }
    });
    assert_eq!(stacks, core.threads().len());
}

//! The least that any unwinder could do: follow frame pointers, and check nothing.

use unwind_core::{Arch, Registers, X86_64};

use super::interface::MAX_FRAMES;

pub(crate) struct BareLoop(pub(crate) Vec<u64>);

impl BareLoop {
    pub(crate) fn new() -> Self {
        Self(vec![0; MAX_FRAMES])
    }

    /// # Safety
    ///
    /// The frame pointer must lead to a live chain of at least `depth` records.
    #[inline(never)]
    pub(crate) unsafe fn walk(&mut self, registers: &Registers<X86_64>, depth: usize) -> usize {
        let mut record = registers.get(X86_64::FP).unwrap() as *const [u64; 2];
        self.0[0] = registers.pc();
        for address in &mut self.0[1..depth] {
            // SAFETY: the caller's promise.
            let [next, return_address] = unsafe { record.read() };
            (*address, record) = (return_address, next as *const _);
        }
        depth
    }
}

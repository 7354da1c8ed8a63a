//! The tables that a JIT has given to `RtlAddFunctionTable`, or to one of its relatives.

use std::ptr;

use unwind_core::{Answer, Step, Unwinder};
use unwind_pe::Pe;
use windows_sys::Win32::System::Diagnostics::Debug::RtlLookupFunctionEntry;

use crate::arch::Native;
use crate::os::memory::{self, PAGE};

/// An entry ends with the RVA of its unwind record. On ARM64 that word may be a packed record.
const ENTRY_BYTES: usize = if cfg!(target_arch = "x86_64") { 12 } else { 8 };

/// This takes a lock of the system's, and may run a callback of the JIT's.
pub(crate) fn step(step: &mut Step<'_, Native>) -> Answer {
    let mut base = 0;
    // SAFETY: any address may be asked about, and `base` is valid for the write.
    let entry =
        unsafe { RtlLookupFunctionEntry(step.lookup_address() as _, &mut base, ptr::null_mut()) };
    // The JIT may free its table at any moment, so all is copied.
    let entry = (!entry.is_null()).then(|| memory::read_array::<ENTRY_BYTES>(entry.addr()));
    let Some(entry @ [.., a, b, c, d]) = entry.flatten() else { return Answer::NotMine };
    // The record's page and its neighbours also have those that it is chained to, as a rule.
    #[cfg(target_arch = "x86_64")]
    let base = base as usize;
    let page = base.wrapping_add(u32::from_le_bytes([a, b, c, d]) as usize) & !(PAGE - 1);
    let mut buffer = [0; 3 * PAGE];
    let start = [page.saturating_sub(PAGE).max(base), page.max(base)].into_iter();
    let (start, length) = start
        .map(|start| (start, memory::read(start, &mut buffer)))
        .find(|&(_, length)| length > 0)
        .unwrap_or((base, 0));
    let sections = [((start - base) as u32, &buffer[..length])];
    let image = base as u64..(base as u64).saturating_add(1 << 32);
    Pe::new(image, &entry, &sections).bare().step(step, &mut ())
}

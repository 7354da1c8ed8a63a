//! Signed return addresses, where the kernel has not said which bits it uses for them.

use crate::Architecture;

/// The narrowest addresses that Linux offers on AArch64 with 4 KiB pages.
const MIN_ADDRESS_BITS: u32 = 39;

/// The bits of a return address that may hold a signature, in a process whose highest mapping ends
/// at `highest_address`. No address has any of them set. It is `None` where nothing is signed.
pub fn pointer_auth_mask(architecture: Architecture, highest_address: u64) -> Option<u64> {
    let bits = (u64::BITS - highest_address.leading_zeros()).max(MIN_ADDRESS_BITS);
    u64::MAX.checked_shl(bits).filter(|_| architecture == Architecture::Aarch64)
}

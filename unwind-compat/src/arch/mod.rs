//! What differs between libunwind's ports. The facts are those of its versions 1.6 to 1.8.

#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "arm", path = "arm.rs")]
mod native;

pub(crate) use self::native::*;

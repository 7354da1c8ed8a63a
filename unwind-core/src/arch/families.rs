//! The pairs of architectures that differ in the size of a word.

use crate::arch::contract::Family;
use crate::{Aarch64, Arm, I686, Riscv32, Riscv64, X86_64};

macro_rules! families {
    ($($wide:ident and $narrow:ident),*) => {$(
        impl Family for $wide {
            type OtherWordSize = $narrow;
        }

        impl Family for $narrow {
            type OtherWordSize = $wide;
        }
    )*};
}

families!(X86_64 and I686, Aarch64 and Arm, Riscv64 and Riscv32);

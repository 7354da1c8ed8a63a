//! The list of table formats.

use std::ops::Range;

use unwind_core::{Answer, Arch, Cause, FileAddress, LoadBias, Step};

use super::table::{Table, TableFormat, TableScratch};
use crate::image::Image;

/// Defines [`Tables`] with a field for each format. Trait objects cannot do this, because a step
/// is generic over the architecture, and a module is loaded before that is known.
macro_rules! tables {
    ($($field:ident: $table:ty,)*) => {
        /// All the unwind tables of one module, ready for walks.
        pub(crate) struct Tables {
            $($field: Option<$table>,)*
        }

        impl Tables {
            pub(crate) fn load(image: &Image, debug_file: Option<&Image>) -> Self {
                Self { $($field: <$table>::load(image, debug_file),)* }
            }

            /// The code of the entry for `address`, in the first table that has one.
            pub(crate) fn entry_at(&self, address: FileAddress) -> Option<Range<FileAddress>> {
                None$(.or_else(|| self.$field.as_ref()?.entry_at(address)))*
            }

            /// Asks each table of a wanted format in turn, until one knows the address. A damaged
            /// table is reported only if no later one knows it.
            #[inline]
            pub(crate) fn step<A: Arch>(
                &self,
                is_wanted: impl Fn(TableFormat) -> bool,
                bias: LoadBias,
                step: &mut Step<'_, A>,
                scratch: &mut TableScratch,
            ) -> Answer {
                let mut outcome = Answer::NotMine;
                $(if is_wanted(<$table>::FORMAT) && let Some(table) = &self.$field {
                    match table.step(bias, step, scratch) {
                        Answer::NotMine => {}
                        failure @ Answer::Failed(Cause::BadTables) => outcome = failure,
                        answer => return answer,
                    }
                })*
                outcome
            }
        }
    };
}

impl std::fmt::Debug for Tables {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tables").finish_non_exhaustive()
    }
}

// Tables are asked in this order.
tables! {
    eh_frame: super::eh_frame::EhFrame,
    debug_frame: super::debug_frame::DebugFrame,
    ehabi: super::ehabi::ArmExceptionTables,
}

//! The list of table formats.

use std::ops::Range;

use unwind_core::{Answer, Arch, Cause, FileAddress, LoadBias, Method, Row, Step};

use super::table::{Table, TableFormat, TableScratch};
use crate::image::Image;

/// Defines a method that puts a [`Table`]'s question about an address to each, until one answers.
macro_rules! first_answer {
    ($question:ident -> $answer:ty: $($(#[$feature:meta])? $field:ident,)*) => {
        pub(crate) fn $question(&self, address: FileAddress) -> Option<$answer> {
            $($(#[$feature])? if let Some(answer) = self.$field.as_ref().and_then(|it| it.$question(address)) {
                return Some(answer);
            })*
            None
        }
    };
}

/// Defines [`Tables`] with a field for each format. Trait objects cannot do this, because a step
/// is generic over the architecture, and a module is loaded before that is known.
macro_rules! tables {
    ($($(#[$feature:meta])? $field:ident: $table:ty,)*) => {
        /// All the unwind tables of one module, ready for walks.
        pub(crate) struct Tables {
            /// The functions that have no caller, whatever their entries say.
            pub(crate) roots: Vec<Range<u64>>,
            $($(#[$feature])? pub(crate) $field: Option<$table>,)*
        }

        impl Tables {
            pub(crate) fn load(image: &Image, debug_file: Option<&Image>) -> Self {
                Self { roots: Vec::new(), $($(#[$feature])? $field: <$table>::load(image, debug_file),)* }
            }

            first_answer!(entry_at -> Range<FileAddress>: $($(#[$feature])? $field,)*);
            first_answer!(whole_function_at -> Range<FileAddress>: $($(#[$feature])? $field,)*);
            first_answer!(function_start -> FileAddress: $($(#[$feature])? $field,)*);

            /// The method of the first table that has an entry for `address`.
            pub(crate) fn method_at(&self, address: FileAddress) -> Option<Method> {
                $($(#[$feature])? if self.$field.as_ref().is_some_and(|it| it.entry_at(address).is_some()) {
                    return Some(<$table>::FORMAT.method);
                })*
                None
            }

            /// The first address in `code`, after its start, that has an entry, or else its end.
            pub(crate) fn end_of_gap(&self, code: Range<u64>) -> u64 {
                let mut address = FileAddress::new(code.start);
                loop {
                    let mut next = FileAddress::new(code.end);
                    $($(#[$feature])? if let Some(table) = &self.$field {
                        next = table.earliest_next_entry(address).map_or(next, |start| start.min(next));
                    })*
                    address = next;
                    if address.get() == code.end || self.entry_at(address).is_some() {
                        return address.get();
                    }
                }
            }

            /// Lists the rows of the first table that can list any for `address`.
            pub(crate) fn for_each_row<A: Arch>(&self, address: FileAddress, scratch: &mut TableScratch, visit: &mut dyn FnMut(Row)) {
                $($(#[$feature])? if self.$field.as_ref().is_some_and(|it| it.for_each_row::<A>(address, scratch, visit)) {
                    return;
                })*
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
                let address = bias.to_file(step.lookup_address());
                if self.roots.iter().any(|root| root.contains(&address.get())) {
                    step.note(format_args!("a root: the system starts threads in this function"));
                    return Answer::Root;
                }
                let mut outcome = Answer::NotMine;
                $($(#[$feature])? if is_wanted(<$table>::FORMAT) && let Some(table) = &self.$field {
                    match table.step(bias, step, scratch) {
                        Answer::NotMine if <$table>::OVERRULES_LATER_TABLES && table.entry_at(address).is_some() => {
                            return Answer::NotMine;
                        }
                        Answer::NotMine => {}
                        failure @ Answer::Failed(Cause::BadTables) => outcome = failure,
                        answer => return answer,
                    }
                })*
                outcome
            }

            /// What the first table presumes that presumes anything.
            pub(crate) fn presume<A: Arch>(&self, bias: LoadBias, step: &mut Step<'_, A>) -> Answer {
                $($(#[$feature])? if let Some(table) = &self.$field {
                    match table.presume(bias, step) {
                        Answer::NotMine => {}
                        answer => return answer,
                    }
                })*
                Answer::NotMine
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
    #[cfg(feature = "go")]
    go: super::go::GoTable,
    eh_frame: super::eh_frame::EhFrame,
    debug_frame: super::debug_frame::DebugFrame,
    // DWARF says the same, and has the other registers too.
    #[cfg(feature = "sframe")]
    sframe: super::sframe::SframeSection,
    ehabi: super::ehabi::ArmExceptionTables,
    #[cfg(feature = "pe")]
    pdata: super::pdata::Pdata,
    #[cfg(feature = "macho")]
    stubs: super::compact_unwind::StubSections,
    #[cfg(feature = "macho")]
    escapes: super::compact_unwind::Escapes,
    #[cfg(feature = "macho")]
    unwind_info: super::compact_unwind::UnwindInfo,
}

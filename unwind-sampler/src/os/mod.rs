//! All that depends on the operating system. The rest of the crate uses only what is named here.

mod linux;

pub(crate) use self::linux::alarm::Alarm;
pub use self::linux::context::registers_from_context;
pub(crate) use self::linux::last_thread::LastThreadCheck;
pub(crate) use self::linux::libraries::fingerprint::Fingerprint;
pub(crate) use self::linux::libraries::in_place::{
    LibraryFinder, TableCopies, is_in_place_while_in_use,
};
pub(crate) use self::linux::libraries::tracker;
pub(crate) use self::linux::own_stack::{self, StackLearner};
pub(crate) use self::linux::own_thread::{Ending, OwnThread};
pub(crate) use self::linux::pages::{Pages, SpareStack};
pub(crate) use self::linux::sampling::interrupts::Interrupts;
pub(crate) use self::linux::sampling::new_threads::ThreadFollower;
pub(crate) use self::linux::signal_mask::AllSignalsBlocked;
pub(crate) use self::linux::thread_notes::ThreadNotes;
pub(crate) use self::linux::undisturbed::run_undisturbed;
pub(crate) use self::linux::{clock, memory, thread};

//! All that depends on the operating system. The rest of the crate uses only what is named here.
//!
//! Linux samples by signals, and so needs its own way to do almost everything. A system that samples
//! by suspension implements the two traits of [`interface`], and has the rest from `portable`.

#[cfg(any(windows, target_os = "macos", test))]
pub(crate) mod interface;
#[cfg(any(target_os = "linux", target_os = "android"))]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
pub(crate) mod memory;
mod page;
#[cfg(any(windows, target_os = "macos"))]
mod portable;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(any(target_os = "linux", target_os = "android"))]
use self::linux as system;
#[cfg(all(any(target_os = "linux", target_os = "android"), not(test)))]
pub(crate) use self::linux::sampling::{interrupts::Interrupts, new_threads::ThreadFollower};
#[cfg(any(target_os = "linux", target_os = "android"))]
pub(crate) use self::linux::{
    alarm::Alarm,
    clock,
    last_thread::LastThreadCheck,
    libraries::in_place::{LibraryFinder, TableCopies, is_in_place_while_in_use, loaded_libraries},
    libraries::tracker,
    own_stack::{self, StackLearner},
    own_thread::{Ending, OwnThread},
    thread_notes::ThreadNotes,
    undisturbed::run_undisturbed,
};
#[cfg(target_os = "macos")]
use self::macos as system;
#[cfg(any(windows, target_os = "macos"))]
pub(crate) use self::portable::{
    alarm::Alarm,
    clock,
    not_needed::{LastThreadCheck, LibraryFinder, StackLearner, TableCopies, ThreadNotes},
    own_stack,
    own_thread::{Ending, OwnThread},
    tracker,
};
pub use self::system::context::registers_from_context;
#[cfg(any(windows, target_os = "macos", test))]
pub(crate) use self::system::suspend::Handle;
#[cfg(target_os = "macos")]
pub(crate) use self::system::suspend::is_alive as is_thread_alive;
pub(crate) use self::system::thread;
#[cfg(not(target_os = "macos"))]
pub(crate) use self::system::thread::is_alive as is_thread_alive;
#[cfg(windows)]
use self::windows as system;
#[cfg(windows)]
pub(crate) use self::windows::{
    function_tables,
    pages::{AllSignalsBlocked, Pages, SpareStack},
};
#[cfg(unix)]
pub(crate) use self::{
    system::signal_mask::AllSignalsBlocked,
    unix::pages::{Pages, SpareStack},
};

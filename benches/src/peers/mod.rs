//! The unwinders that are timed. To add one, write a file like these and add it to a list below.

mod bare_loop;
mod framehop;
mod interface;
mod libdw;
mod libgcc;
mod library;
mod libunwind;
mod ours;

use unwind_core::X86_64;

pub(crate) use self::bare_loop::BareLoop;
pub(crate) use self::framehop::{FramehopArch, framehop_for_guest};
pub(crate) use self::interface::{Library, Replayer, Tracer};
pub(crate) use self::libunwind::{LIBUNWIND, LocalApi};
pub(crate) use self::ours::{Ours, OursByCallback, OursLive};

/// Opens the libraries, and does whatever else comes before a first stack.
pub(crate) type NewReplayer = fn(&[Library]) -> Box<dyn Replayer<X86_64>>;
/// Fails with the name of what is missing.
pub(crate) type NewTracer = fn() -> Result<Box<dyn Tracer>, &'static str>;

pub(crate) const OUR_REPLAYER: (&str, NewReplayer) = ("ours", ours::replayer);

/// The peers for copied stacks that are installed.
pub(crate) fn replayers() -> impl Iterator<Item = (&'static str, NewReplayer)> {
    let libdw = library::SharedLibrary::open(libdw::LIBDW).map(|_| ("libdw", libdw::replayer as _));
    [("framehop", framehop::replayer as _)].into_iter().chain(libdw)
}

pub(crate) const TRACERS: &[(&str, NewTracer)] = &[
    ("libunwind", libunwind::tracer),
    ("libgcc", libgcc::tracer),
    ("glibc", libunwind::glibc_tracer),
    ("LLVM libunwind", libunwind::llvm_tracer),
];

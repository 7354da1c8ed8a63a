//! Names for sampled addresses, and profile files that people can open.
//!
//! A [`Symbolizer`] turns an address in a module into functions, files and lines. A [`Profile`]
//! collects stacks, names them with one, and writes them in a [`Format`].
//!
//! ```
//! use stack_merge::Label;
//! use unwind_core::FileAddress;
//! use unwind_process::Module;
//! use unwind_profile::{Profile, Sample, StackFrame};
//!
//! // `Module::open` gives a module with symbols.
//! let library = Module::missing("/opt/libcodec.so", None);
//! let stack = [
//!     StackFrame::label(Label::new("decode")),
//!     StackFrame::native(&library, FileAddress::new(0x1f40)),
//! ];
//! let mut profile = Profile::new("player");
//! profile.add_sample(Sample::new(100, 101, "worker").with_weight(3), stack);
//!
//! # #[cfg(feature = "folded")] {
//! let mut text = Vec::new();
//! profile.write(unwind_profile::Format::Folded, &mut text)?;
//! assert_eq!(text, b"worker;decode;libcodec.so+0x1f40 3\n");
//! # }
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! # Features
//!
//! All are on by default. `folded`, `svg`, `firefox` and `pprof` each add a [`Format`];
//! `minidebuginfo` reads the compressed symbols of Fedora's and Android's system libraries. `macho`
//! and `pe` name the code of macOS and of Windows, and `pdb` reads the debug files of the latter.
//!
//! The crate behind `pdb` panics on some damaged files. The panic is caught, and that file is used
//! no further, but its message is printed. A program built with `panic = "abort"` would end.

#![deny(missing_docs)]
#![forbid(unsafe_code)]
// Some of what a profile holds is for one writer only.
#![cfg_attr(
    not(all(feature = "firefox", feature = "folded", feature = "pprof", feature = "svg")),
    allow(dead_code)
)]

mod names;
mod namesakes;
mod profile;
mod sample;
mod sites;
mod stack_frame;
mod summary;
mod text;
mod write;

pub use names::{Function, Location, Symbolizer};
pub use profile::Profile;
pub use sample::{Sample, Unit};
pub use stack_frame::StackFrame;
pub use summary::{HotFunction, HotStack};
pub use write::Format;
#[doc(no_inline)]
pub use {stack_merge, unwind_core, unwind_process};

type IndexMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
type IndexSet<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

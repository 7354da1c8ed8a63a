//! Names and formats, through the public API and in the hands of real consumers.

#[cfg(target_os = "linux")]
mod consumers;
mod dwarf;
mod formats;
mod growth;
#[cfg(target_os = "linux")]
mod names;
#[cfg(target_os = "linux")]
mod oracles;
#[cfg(all(target_os = "linux", feature = "macho", feature = "pdb"))]
mod other_systems;
#[cfg(target_os = "linux")]
mod programs;
mod samples;

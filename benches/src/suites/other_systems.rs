//! Code for Windows and macOS, from an empty cache and in the steady state.

use std::cell::LazyCell;

use unwind_core::{Aarch64, Arch, LoadBias, X86_64};
use unwind_process::{AddressSpace, Module};

use super::replay::{ReplayerPair, add_rows};
use crate::guests::{Guest, MACHO_ARM64, MACHO_X86_64, PE_X86_64, host, host_tools};
use crate::harness::Harness;
use crate::peers::{FramehopArch, Ours, framehop_for_guest};
use crate::recordings::missing_tool;

pub(crate) fn run(harness: &mut Harness) {
    compare::<X86_64>(harness, &PE_X86_64);
    compare::<X86_64>(harness, &MACHO_X86_64);
    compare::<Aarch64>(harness, &MACHO_ARM64);
}

fn compare<A: Arch + FramehopArch>(harness: &mut Harness, guest: &Guest) {
    if let Some(reason) = missing_tool(&[&["clang", "lld"][..], &host_tools::<A>()].concat()) {
        return harness.table.skip(guest.name, &reason);
    }
    let samples = LazyCell::new(|| guest.samples::<A>());
    add_rows(harness, guest.name, "framehop", || {
        let mut space = AddressSpace::new();
        let [host, program] = [host::<A>(), guest.program()];
        for file in [&host, &program] {
            space.add_module(&Module::open(file).unwrap(), LoadBias::new(0)).unwrap();
        }
        let sides = [Box::new(Ours::new(&space, None)) as _, framehop_for_guest(host, &program)];
        ReplayerPair::new(sides, &samples)
    });
}

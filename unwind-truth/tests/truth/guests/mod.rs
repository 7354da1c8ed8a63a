//! PE and Mach-O programs, in every form in which they can be loaded, against the truth.

mod alone;
mod containers;
mod loading;

use unwind_core::{Arch, LoadBias};
use unwind_process::{AddressSpace, Module};
use unwind_truth::{Recording, Verdict};

const PE_X86_64: &str = "llvm22-pe-x86_64-v2";
const PE_AARCH64: &str = "llvm22-pe-aarch64-pac";
const MACHO_X86_64: &str = "llvm22-macho-x86_64";
const MACHO_AARCH64: &str = "llvm22-macho-aarch64";

/// A recording of a Linux host and the program that it loads, neither of which was moved.
struct Guest(Recording);

impl Guest {
    fn new(name: &str) -> Self {
        Self(crate::committed(&format!("guests/{name}")))
    }

    fn file(&self) -> &[u8] {
        self.0.images()[1].bytes()
    }

    fn parsed(&self) -> object::File<'_> {
        object::File::parse(self.file()).unwrap()
    }

    fn module(&self) -> Module {
        Module::from_bytes("guest", self.file().to_vec()).unwrap()
    }

    fn host_alone<A: Arch>(&self) -> AddressSpace<A> {
        let host = Module::from_bytes("host", self.0.images()[0].bytes().to_vec()).unwrap();
        let mut space = AddressSpace::new();
        space.add_module(&host, LoadBias::new(0)).unwrap();
        space
    }

    fn is_exact<A: Arch>(&self, space: &AddressSpace<A>) -> bool {
        let score = self.0.score(space, space).unwrap();
        score.count(Verdict::Complete) == score.samples() && score.count(Verdict::WrongSp) == 0
    }

    /// Announces the module as a system's loader would: by one mapping of the whole image.
    fn is_exact_with<A: Arch>(&self, module: &Module) -> bool {
        let (mut space, base) = (self.host_alone::<A>(), self.module().base_address().get());
        space.map_module(base..base + 0x10_0000, 0, module).unwrap();
        self.is_exact(&space)
    }
}

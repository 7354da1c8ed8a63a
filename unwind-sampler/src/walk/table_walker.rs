//! Backtraces by unwind tables alone, for a program that must stay small.
//!
//! Nothing here may refer to the world, the pool or the default chain. Any of them would bring
//! modules and code analysis into the program.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;

use stack_bounds::StackBounds;
use unwind_code::SignalFrames;
use unwind_core::{
    Answer, Arch, Architecture, Code, CodeMap, Frame, FrameKind, Step, Stop, Unwinder, Version,
    Walk, WalkOptions, Workspace,
};
use unwind_dwarf::DwarfScratch;

use super::LiveStack;
use crate::arch::{self, Native};
use crate::os::memory::PAGE;
use crate::os::thread::Identity;
use crate::os::{LibraryFinder, TableCopies, ThreadNotes, loaded_libraries, own_stack};
use crate::world::LateLibrary;

/// How many libraries one stack may pass through, beside as many that earlier stacks have met.
const MAX_LIBRARIES: usize = 64;
const RULES: usize = 4096;

/// Takes backtraces of one thread by DWARF and EHABI alone, and adds little to a program's size.
///
/// It needs no [`init`](crate::init), and reads no library's file. It has no code analysis, so a stack
/// ends at the first function without tables, and it knows no labels or generated code. The caller of a
/// frame that a signal has interrupted is a guess, except on x86-64. A new address costs some tens of
/// system calls. Each backtrace also makes two for every library that it has met, apart from the C
/// library and the one that holds this crate.
///
/// It finds libraries that are loaded after it was made only with glibc 2.35 or later.
///
/// ```
/// use unwind_sampler::{Frame, TableWalker};
///
/// let (mut walker, mut buffer) = (TableWalker::new(), [Frame::default(); 128]);
/// let (frames, stop) = walker.backtrace(&mut buffer);
/// assert!(frames.len() > 1, "{stop}");
/// ```
pub struct TableWalker {
    workspace: Box<Workspace<Native, Room>>,
    libraries: Libraries,
    stack: Option<StackBounds>,
    /// For pieces of a fiber's or an alternate stack, which the kernel copies.
    copied: Vec<u8>,
    /// The bounds of the stack are those of the thread that made it.
    not_send: PhantomData<*const ()>,
}

impl TableWalker {
    /// A walker for the current thread.
    ///
    /// **Not for signal handlers or allocators.**
    pub fn new() -> Self {
        own_stack::set_up();
        let libraries = Libraries {
            starts: loaded_libraries(),
            finder: LibraryFinder::new(),
            met: Vec::with_capacity(2 * MAX_LIBRARIES).into(),
            version: Version::unique(),
        };
        let workspace = Box::new(Workspace::with_capacity(RULES));
        let (stack, copied) = (StackBounds::current().ok(), vec![0; PAGE]);
        Self { workspace, libraries, stack, copied, not_send: PhantomData }
    }

    /// Puts the thread's stack in `buffer`, as [`backtrace`](crate::backtrace) does.
    ///
    /// **A signal handler or an allocator may call this**, if it has the walker to itself. The walk
    /// runs on the caller's stack.
    #[inline(never)]
    pub fn backtrace<'a>(&mut self, buffer: &'a mut [Frame]) -> (&'a mut [Frame], Stop) {
        let registers = arch::registers_here();
        if self.libraries.forget_unloaded() {
            self.workspace.clear();
        }
        let (sp, thread) = (registers.sp() as usize, Identity::current());
        let find_readable =
            || own_stack::readable_from(sp, thread, ThreadNotes::current(), || self.stack);
        let mut readable = find_readable();
        if readable.is_empty() && self.stack.is_some_and(|stack| stack.contains(sp)) {
            own_stack::notice_growth_of_main(sp, thread);
            readable = find_readable();
        }
        let (stack, tables) =
            (LiveStack::over(readable, thread, &mut self.copied), Tables(&self.libraries.starts));
        let options = WalkOptions::new().with_pointer_auth_mask(arch::signature_bits());
        let walk = Walk::new(&tables, &self.libraries, &stack, &registers, &mut self.workspace);
        let (frames, stop) = walk.with_options(options.with_skip(1)).fill(buffer);
        (frames, LiveStack::correct_stop(stop))
    }
}

impl Default for TableWalker {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for TableWalker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableWalker").finish_non_exhaustive()
    }
}

/// The code that walks have come to.
struct Libraries {
    starts: Vec<usize>,
    finder: LibraryFinder,
    /// Never grows past its first capacity. The cache has rules for no other code.
    met: RefCell<Vec<LateLibrary>>,
    version: Version,
}

impl Libraries {
    /// Forgets them all if one has gone, or if there may be no room for another stack's. Says whether it did.
    fn forget_unloaded(&mut self) -> bool {
        // While this code runs, it is loaded, and so is the C library.
        let in_use = [loaded_libraries as *const (), libc::getauxval as *const ()];
        let is_in_place = |library: &LateLibrary| {
            in_use.iter().any(|&code| library.code.contains(&(code.addr() as u64)))
                || library.id.fingerprint.is_in_place()
        };
        let met = self.met.get_mut();
        let is_stale = met.len() > MAX_LIBRARIES || !met.iter().all(is_in_place);
        if is_stale {
            met.clear();
        }
        is_stale
    }
}

impl CodeMap for Libraries {
    fn code_at(&self, address: u64) -> Option<Code<'_>> {
        let mut met = self.met.try_borrow_mut().ok()?;
        if !met.iter().any(|library| library.code.contains(&address)) && met.len() < met.capacity()
        {
            met.push(self.finder.find_among(&self.starts, address)?);
        }
        Some(Code::module(met.iter().find(|it| it.code.contains(&address))?.code.clone()))
    }

    fn version(&self) -> Version {
        self.version
    }
}

/// The tables of the libraries that start at these addresses, or that the C library knows of.
struct Tables<'a>(&'a [usize]);

struct Room {
    finder: LibraryFinder,
    copies: TableCopies,
    dwarf: DwarfScratch,
}

impl Default for Room {
    fn default() -> Self {
        let (copies, dwarf) = Default::default();
        Self { finder: LibraryFinder::new(), copies, dwarf }
    }
}

impl Unwinder<Native> for Tables<'_> {
    type Scratch = Room;

    fn step(&self, step: &mut Step<'_, Native>, room: &mut Room) -> Answer {
        let library = room.finder.find_among(self.0, step.lookup_address());
        let answer = library.map_or(Answer::NotMine, |library| {
            room.copies.step_without_analysis(&library, step, &mut room.dwarf)
        });
        // Only on x86-64 do compilers' tables hold at every instruction.
        let is_exact = step.kind() == FrameKind::Return || Native::ID == Architecture::X86_64;
        match answer {
            Answer::NotMine => SignalFrames::new().step(step, &mut ()),
            answer if is_exact => answer,
            answer => answer.guessed(),
        }
    }
}

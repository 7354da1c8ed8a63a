//! Walks of the current thread's stack.

use std::ops::Range;

use stack_merge::LabelReader;
use unwind_core::{Cause, Frame, Registers, Stop, Unwinder, Walk, WalkOptions};
use unwind_process::{AddressSpace, Scratch};

use crate::memory::{self, LiveStack, StartingSp, own_stack};
use crate::modules::{Extent, TRACKER};
use crate::pool::{self, Lease};
use crate::sys::{AllSignalsBlocked, Identity};
use crate::{Native, Unavailable, arch, fork, publish};

pub(crate) type Workspace = unwind_core::Workspace<Native, ((), Scratch<Native>)>;

/// Makes everything that a walk needs, and reads the list of loaded libraries.
///
/// Call it before the first walk, and again after `dlopen` or after mapping code that you do not
/// [register](crate::register_jit); until then, walks stop at the new code. A running
/// [`Sampler`](crate::Sampler) does both by itself. Missing a `dlclose` does no harm.
///
/// **Not for signal handlers or allocators.**
pub fn init() {
    refresh(Extent::Everything);
}

pub(crate) fn refresh(extent: Extent) {
    fork::install_handlers();
    let mut tracker = publish::lock(&TRACKER);
    memory::set_up();
    tracker.refresh(extent);
    // The pool comes last, as a walk takes it for the sign that all is ready. Under the lock, no
    // child of a fork finds it half made.
    pool::set_up();
}

/// This process's modules as they are now, to unwind or name stacks later. The result does not
/// change or become unsafe when libraries are unloaded. It lacks registered JIT ranges.
///
/// **Not for signal handlers or allocators.**
pub fn address_space() -> AddressSpace<Native> {
    init();
    publish::current().map(|world| world.modules.space.clone()).unwrap_or_default()
}

/// Puts the current thread's stack in `buffer`, youngest frame first, and says why it ends there.
/// The first frame is the caller's, with a return address.
///
/// **A signal handler or an allocator may call this**, even while another call is under way.
///
/// ```
/// use unwind_sampler::Frame;
///
/// unwind_sampler::init();
/// let mut buffer = [Frame::default(); 128];
/// let (frames, stop) = unwind_sampler::backtrace(&mut buffer)?;
/// assert!(frames.len() > 1 && stop.is_complete());
/// # Ok::<(), unwind_sampler::Unavailable>(())
/// ```
///
/// # Errors
///
/// Before [`init`], or with too many walks under way.
#[inline(never)]
pub fn backtrace(buffer: &mut [Frame]) -> Result<(&mut [Frame], Stop), Unavailable> {
    let registers = arch::registers_here();
    Start::in_this_function(&registers).walk_to(buffer)
}

/// Like [`backtrace`], from `registers` of the current thread: those of
/// [`registers_from_context`](crate::registers_from_context), usually. No value in them makes it fault.
///
/// **A signal handler or an allocator may call this.**
///
/// # Errors
///
/// Before [`init`], or with too many walks under way.
pub fn walk<'a>(
    registers: &Registers<Native>,
    buffer: &'a mut [Frame],
) -> Result<(&'a mut [Frame], Stop), Unavailable> {
    Start::claimed(registers).walk_to(buffer)
}

/// Where a walk begins.
pub(crate) struct Start<'a> {
    registers: &'a Registers<Native>,
    sp: StartingSp,
    skip: usize,
    pub(crate) thread: Identity,
    pub(crate) labels: Option<LabelReader>,
}

impl<'a> Start<'a> {
    /// At registers that the kernel saved.
    #[inline]
    pub(crate) fn interrupted(registers: &'a Registers<Native>) -> Self {
        let sp = StartingSp::True(registers.sp() as usize);
        let (thread, labels) = (Identity::current(), LabelReader::find_current());
        Self { registers, sp, skip: 0, thread, labels }
    }

    /// At registers from a user.
    #[inline]
    pub(crate) fn claimed(registers: &'a Registers<Native>) -> Self {
        Self { sp: StartingSp::Claimed(registers.sp() as usize), ..Self::interrupted(registers) }
    }

    /// At the caller of the function whose registers these are.
    #[inline]
    pub(crate) fn in_this_function(registers: &'a Registers<Native>) -> Self {
        Self { skip: 1, ..Self::interrupted(registers) }
    }

    #[inline]
    fn walk_to(self, buffer: &mut [Frame]) -> Result<(&mut [Frame], Stop), Unavailable> {
        let (count, stop) = self.walk(&mut Lease::claim(self.thread)?, buffer);
        Ok((buffer.get_mut(..count).unwrap_or_default(), stop))
    }

    /// Returns how many frames it put in `buffer`.
    #[inline]
    pub(crate) fn walk(&self, lease: &mut Lease, buffer: &mut [Frame]) -> (usize, Stop) {
        let local = 0u8;
        let here = (&raw const local).addr();
        let stack = own_stack(self.thread, lease.world().stack_of(self.thread), self.sp, here);
        // Unoptimised, a walk can take hundreds of KiB, which no thread can be assumed to have.
        let has_room = stack.contains(&here) && !cfg!(debug_assertions);
        if has_room || !lease.has_spare_stack() {
            self.walk_within(stack, lease, buffer)
        } else {
            self.walk_on_spare_stack(stack, lease, buffer)
        }
    }

    /// For a caller on an alternate stack or a fiber, which may have little room.
    #[cold]
    fn walk_on_spare_stack(
        &self,
        stack: Range<usize>,
        lease: &mut Lease,
        buffer: &mut [Frame],
    ) -> (usize, Stop) {
        let mut result = (0, Stop::Short(Cause::NoProgress));
        let _blocked = AllSignalsBlocked::new();
        // SAFETY: every signal is blocked.
        unsafe {
            lease.on_spare_stack(|lease| result = self.walk_within(stack.clone(), lease, buffer))
        };
        result
    }

    #[inline(never)]
    fn walk_within(
        &self,
        stack: Range<usize>,
        lease: &mut Lease,
        buffer: &mut [Frame],
    ) -> (usize, Stop) {
        let (world, tools) = lease.parts();
        let memory = LiveStack::over(stack, &mut tools.page);
        let points = self.labels.map(|labels| labels.resume_points(&mut tools.resume_points));
        let options = WalkOptions::new()
            .with_skip(self.skip)
            .with_pointer_auth_mask(arch::signature_bits())
            .with_resume_points(points.unwrap_or_default());
        let chain = (&world.jit).or(&world.space);
        let mut walk = Walk::new(&chain, world, &memory, self.registers, &mut tools.workspace)
            .with_options(options);
        let (frames, stop) = walk.fill(buffer);
        match (world.modules.first_stale(frames, &world.jit), stop) {
            (Some(stale), _) => (stale, Stop::Short(Cause::ModuleChanged)),
            // Nothing was copied: the walk has guessed too high a top for a foreign stack.
            (None, Stop::Short(Cause::StackCopyEnded)) => {
                (frames.len(), Stop::Short(Cause::UnreadableMemory))
            }
            (None, stop) => (frames.len(), stop),
        }
    }
}

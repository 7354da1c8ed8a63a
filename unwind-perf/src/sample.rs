//! One sample, and its stack.

use std::cell::RefCell;
use std::fmt;

use stack_merge::{JitCode, JitFunction};
use unwind_core::{
    Arch, Cause, CodeMap, Frame, FrameKind, Method, Note, Registers, StackPointer, StackSlice,
    Stop, Walk, WalkOptions,
};
use unwind_process::{AddressSpace, Workspace};

use crate::cursor::words;
use crate::format::record::Record;
use crate::format::sample::{CONTEXT_KERNEL, CONTEXT_USER, FIRST_CONTEXT, RawSample};
use crate::kernel::Kernel;
use crate::{Event, JitSymbols, KernelFrame, LiveProcess};

/// One sample. It borrows its stack from the recording, without a copy.
pub struct Sample<'a, A: Arch> {
    pub(crate) raw: RawSample<'a>,
    pub(crate) record: &'a Record,
    /// The event that caused the record. In a group, the sample may be another member's.
    pub(crate) event: &'a Event,
    pub(crate) event_index: usize,
    /// The user frames, if they came in a record of their own.
    pub(crate) deferred_callchain: Option<&'a [u8]>,
    pub(crate) registers: Option<Registers<A>>,
    pub(crate) other_word_size: Option<&'a OtherWordSize<A::OtherWordSize>>,
    pub(crate) thread_name: &'a str,
    pub(crate) process: LiveProcess<'a, A>,
    pub(crate) kernel: &'a Kernel,
}

/// What depends on the architecture, for a sample whose word size is not the recording's.
#[derive(Default)]
pub(crate) struct OtherWordSize<A: Arch> {
    pub(crate) space: AddressSpace<A>,
    pub(crate) registers: Option<Registers<A>>,
    /// The user's workspace is for the recording's architecture.
    workspace: RefCell<Option<Box<Workspace<A>>>>,
}

impl<'a, A: Arch> Sample<'a, A> {
    /// The process; -1 if the kernel no longer knew.
    pub fn pid(&self) -> i32 {
        self.raw.pid
    }

    /// The thread.
    pub fn tid(&self) -> i32 {
        self.raw.tid
    }

    /// The thread's name at the time, with invalid UTF-8 replaced.
    pub fn thread_name(&self) -> &'a str {
        self.thread_name
    }

    /// The time in nanoseconds, on the recording's clock; 0 if times were not recorded.
    pub fn time(&self) -> u64 {
        self.raw.time
    }

    /// The processor, if it was recorded.
    pub fn cpu(&self) -> Option<u32> {
        self.raw.cpu
    }

    /// The event's place in [`Recording::events`](crate::Recording::events).
    pub fn event_index(&self) -> usize {
        self.event_index
    }

    /// How many occurrences of the event, or nanoseconds, the sample stands for.
    pub fn period(&self) -> u64 {
        self.raw.period
    }

    /// The user registers, which `--call-graph dwarf` records except for kernel threads.
    ///
    /// There are none for a sample of the [other word size](Self::in_other_word_size) either.
    pub fn registers(&self) -> Option<&Registers<A>> {
        self.registers.as_ref()
    }

    /// The sample as one of its true architecture, if it is of 32-bit code in a 64-bit recording,
    /// or the reverse. Only a walk of your own needs this; [`unwind`](Self::unwind) serves both.
    pub fn in_other_word_size(&self) -> Option<Sample<'a, A::OtherWordSize>> {
        let other = self.other_word_size?;
        let Self {
            raw, record, event, event_index, deferred_callchain, thread_name, kernel, ..
        } = *self;
        Some(Sample {
            raw,
            record,
            event,
            event_index,
            deferred_callchain,
            registers: other.registers,
            other_word_size: None,
            thread_name,
            process: self.process.with_space(&other.space),
            kernel,
        })
    }

    /// The copy of the user stack, which starts at the registers' SP.
    pub fn stack(&self) -> &'a [u8] {
        self.raw.stack
    }

    /// Whether the copy took all the room that it had, so that more room would have given more.
    pub fn stack_fills_copy(&self) -> bool {
        self.raw.stack_is_full
    }

    /// Whether the kernel's callchain has as many frames as it may, so that older ones may be lost.
    pub fn fills_callchain(&self) -> bool {
        let user = self.chain(CONTEXT_USER, false).count();
        // Deferred frames are counted apart from the kernel's.
        let kernel =
            self.chain(CONTEXT_KERNEL, false).filter(|_| self.deferred_callchain.is_none());
        user + kernel.count() == usize::from(self.event.max_frames)
    }

    /// The process's code at the time. Clone it to keep it.
    pub fn address_space(&self) -> &'a AddressSpace<A> {
        self.process.space
    }

    /// The names of the process's generated code at the time.
    pub fn jit_symbols(&self) -> &'a JitSymbols {
        self.process.jit_symbols
    }

    /// The kernel's frames, youngest first. They stand above the user frames.
    pub fn kernel_frames(&self) -> impl Iterator<Item = KernelFrame<'a>> + use<'a, A> {
        let (kernel, files) = (self.kernel, self.process.files);
        let addresses = self.chain(CONTEXT_KERNEL, self.record.is_kernel()).enumerate();
        addresses.map(move |(depth, address)| KernelFrame {
            address,
            kind: if depth == 0 { FrameKind::Instruction } else { FrameKind::Return },
            kernel,
            files,
        })
    }

    /// Puts the user frames in `buffer`, youngest first, and says why they end.
    ///
    /// With `--call-graph dwarf` they are unwound here. With `--call-graph fp` they are those that
    /// the kernel found, as far as they are code. A kernel thread has none.
    pub fn unwind<'b>(
        &self,
        workspace: &mut Workspace<A>,
        buffer: &'b mut [Frame],
    ) -> (&'b mut [Frame], Stop) {
        self.unwind_with(workspace, buffer, None)
    }

    /// Unwinds as [`unwind`](Self::unwind) does, and tells how it went.
    ///
    /// `observer` is told of each [frame](Note::Frame), and then of how the step from it was made.
    /// With `--call-graph fp` the kernel made the steps, so there are no notes between the frames.
    ///
    /// Like every walk with an [observer](WalkOptions::with_observer), it does not use cached rules.
    pub fn unwind_observed<'b>(
        &self,
        workspace: &mut Workspace<A>,
        buffer: &'b mut [Frame],
        observer: impl Fn(Note<'_>),
    ) -> (&'b mut [Frame], Stop) {
        self.unwind_with(workspace, buffer, Some(&observer))
    }

    /// The options that [`unwind`](Self::unwind) uses, for a walk of your own.
    pub fn walk_options(&self) -> WalkOptions<'static> {
        self.process.walk_options()
    }

    /// After a walk of your own, queues the warnings that [`unwind`](Self::unwind) would, for the
    /// binaries of these frames that are missing or in doubt.
    pub fn warn_of_binaries(&self, frames: &[Frame]) {
        self.process.warn_of_binaries(frames);
    }

    #[inline]
    fn unwind_with<'b>(
        &self,
        workspace: &mut Workspace<A>,
        buffer: &'b mut [Frame],
        observer: Option<Observer<'_>>,
    ) -> (&'b mut [Frame], Stop) {
        let Some((other, sample)) = self.other_word_size.zip(self.in_other_word_size()) else {
            return self.unwind_as_it_is(workspace, buffer, observer);
        };
        let mut workspace = other.workspace.take().unwrap_or_else(|| Workspace::new().into());
        let stack = sample.unwind_as_it_is(&mut workspace, buffer, observer);
        other.workspace.replace(Some(workspace));
        stack
    }

    #[inline]
    fn unwind_as_it_is<'b>(
        &self,
        workspace: &mut Workspace<A>,
        buffer: &'b mut [Frame],
        observer: Option<Observer<'_>>,
    ) -> (&'b mut [Frame], Stop) {
        let space = self.address_space();
        let (frames, stop) = match self.registers().filter(|_| self.event.stack_size().is_some()) {
            Some(registers) => {
                let stack = StackSlice::new(registers.sp(), self.stack());
                Walk::new(space, space, &stack, registers, workspace)
                    .with_options(observed_by(observer, self.walk_options()))
                    .fill(buffer)
            }
            None => self.take_callchain(workspace, buffer, observer),
        };
        self.process.warn_of_binaries(frames);
        (frames, stop)
    }

    /// The kernel's or the user's part of the callchain. If that part is empty, the sampled
    /// instruction takes its place, provided that the sample was taken in that context.
    fn chain(
        &self,
        context: u64,
        was_sampled_there: bool,
    ) -> impl Iterator<Item = u64> + use<'a, A> {
        let deferred = self.deferred_callchain.filter(|_| context == CONTEXT_USER);
        // Deferred frames are all the user's, and need no marker.
        let part = words(deferred.unwrap_or(self.raw.callchain))
            .skip_while(move |&word| deferred.is_none() && word != context)
            .skip_while(move |&word| word == context);
        let addresses = part.take_while(|&word| word < FIRST_CONTEXT);
        let is_empty = addresses.clone().next().is_none();
        addresses.chain(self.raw.ip.filter(|_| is_empty && was_sampled_there))
    }

    /// Takes the user frames that the kernel found, up to the first that is not in code. The kernel
    /// does not say why it stopped, so the stack counts as complete only if its last frame is a root.
    fn take_callchain<'b>(
        &self,
        workspace: &mut Workspace<A>,
        buffer: &'b mut [Frame],
        observer: Option<Observer<'_>>,
    ) -> (&'b mut [Frame], Stop) {
        let space = self.address_space();
        let mut count = 0;
        let mut last = None;
        for address in self.chain(CONTEXT_USER, self.record.is_user()) {
            // A callchain has no SPs, but any SP will do to ask whether a frame is a root.
            let (registers, method) = match count {
                0 => (Registers::<A>::new(address, A::WORD), Method::Registers),
                _ => (Registers::at_return(address, A::WORD), Method::FramePointer),
            };
            let frame = Frame::new(registers.pc(), StackPointer::Unknown, registers.kind(), method);
            // The kernel follows frame pointers through any code, whether that keeps them or not.
            let frame = if count == 0 { frame } else { frame.guessed() };
            if frame.kind() == FrameKind::Return && space.code_at(frame.lookup_address()).is_none()
            {
                return (&mut buffer[..count], Stop::Short(Cause::ImplausibleCaller));
            }
            let Some(slot) = buffer.get_mut(count) else {
                return (buffer, Stop::Short(Cause::BufferFull));
            };
            (*slot, last) = (frame, Some(registers));
            count += 1;
            if let Some(observer) = observer {
                observer(Note::Frame(frame));
            }
        }
        let stop = match last {
            None if self.process.highest_address == 0 && self.record.is_kernel() => Stop::Complete,
            None => Stop::Short(Cause::UnknownRegister),
            Some(registers) => {
                let no_stack = StackSlice::new(registers.sp(), &[]);
                // The observer has been told of this frame already.
                let steps_only = |note: Note<'_>| {
                    if let (Some(observer), false) = (observer, matches!(note, Note::Frame(_))) {
                        observer(note)
                    }
                };
                match Walk::new(space, space, &no_stack, &registers, workspace)
                    .with_options(observed_by(observer.and(Some(&steps_only)), WalkOptions::new()))
                    .fill(&mut [Frame::default()])
                {
                    (_, Stop::Complete) => Stop::Complete,
                    _ => Stop::Short(Cause::NoUnwindInfo),
                }
            }
        };
        (&mut buffer[..count], stop)
    }
}

type Observer<'o> = &'o dyn Fn(Note<'_>);

fn observed_by<'o>(observer: Option<Observer<'o>>, options: WalkOptions<'o>) -> WalkOptions<'o> {
    observer.map_or(options, |observer| options.with_observer(observer))
}

/// With this, a [`Merge`](stack_merge::Merge) of the sample's frames names and folds JIT code.
impl<A: Arch> JitCode for Sample<'_, A> {
    fn contains(&self, address: u64) -> bool {
        let space = self.address_space();
        space.mapping_at(address).is_none()
            && (space.code_at(address).is_some() || self.jit_symbols().find(address).is_some())
    }

    fn function(&self, address: u64, depth: usize) -> Option<JitFunction<'_>> {
        let symbol = self.jit_symbols().find(address).filter(|_| depth == 0)?;
        Some(symbol.function_at(address))
    }
}

impl<A: Arch> fmt::Debug for Sample<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sample")
            .field("pid", &self.pid())
            .field("tid", &self.tid())
            .field("time", &self.time())
            .finish_non_exhaustive()
    }
}

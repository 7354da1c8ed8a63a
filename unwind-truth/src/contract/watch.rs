//! Wrappers that see what a walk asks for, and what an unwinder answers.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use unwind_core::{Answer, Arch, CacheKey, Code, CodeMap, Memory, Step, Unwinder, Version};

/// Memory or a code map that counts how often it is read.
pub(super) struct ReadCounter<'a, T: ?Sized> {
    pub(super) inner: &'a T,
    pub(super) reads: &'a Cell<u64>,
}

impl<'a, T: ?Sized> ReadCounter<'a, T> {
    fn asked(&self) -> &'a T {
        self.reads.set(self.reads.get() + 1);
        self.inner
    }
}

impl<M: Memory + ?Sized> Memory for ReadCounter<'_, M> {
    fn read_u32(&self, address: u64) -> Option<u32> {
        self.asked().read_u32(address)
    }

    fn read_u64(&self, address: u64) -> Option<u64> {
        self.asked().read_u64(address)
    }

    fn stack_at(&self, sp: u64) -> Option<Range<u64>> {
        self.asked().stack_at(sp)
    }
}

impl<C: CodeMap + ?Sized> CodeMap for ReadCounter<'_, C> {
    fn code_at(&self, address: u64) -> Option<Code<'_>> {
        self.asked().code_at(address)
    }

    fn version(&self) -> Version {
        self.asked().version()
    }

    fn changed_range(&self, index: u64) -> Option<Range<u64>> {
        self.asked().changed_range(index)
    }

    fn function_at(&self, address: u64) -> Option<Range<u64>> {
        self.asked().function_at(address)
    }

    fn whole_function_at(&self, address: u64) -> Option<Range<u64>> {
        self.asked().whole_function_at(address)
    }

    fn is_thumb(&self, address: u64) -> Option<bool> {
        self.asked().is_thumb(address)
    }

    fn entry_point(&self, address: u64) -> Option<u64> {
        self.asked().entry_point(address)
    }

    fn is_program(&self, address: u64) -> bool {
        self.asked().is_program(address)
    }
}

/// An unwinder that counts the changes of stack that it declares, since frames do not show them.
pub(super) struct SwitchCounter<'a, U: ?Sized> {
    pub(super) inner: &'a U,
    pub(super) switches: AtomicUsize,
}

impl<A: Arch, U: Unwinder<A> + ?Sized> Unwinder<A> for SwitchCounter<'_, U> {
    type Scratch = U::Scratch;

    fn step(&self, step: &mut Step<'_, A>, scratch: &mut Self::Scratch) -> Answer {
        let answer = self.inner.step(step, scratch);
        if matches!(answer, Answer::Caller(caller) if caller == caller.on_another_stack()) {
            self.switches.fetch_add(1, Ordering::Relaxed);
        }
        answer
    }

    fn cache_key(&self) -> CacheKey {
        self.inner.cache_key()
    }
}

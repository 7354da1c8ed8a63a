//! The result of a look at the process's code, and how it comes into the world.

use std::ops::Range;
use std::sync::Arc;

use unwind_core::LoadBias;
use unwind_process::Module;

use super::{Libraries, Library, World, current, update_if};

/// What is loaded now, and how that differs from before. The fields are as in [`Libraries`].
#[derive(Default)]
pub(crate) struct Survey {
    pub(crate) libraries: Vec<Library>,
    pub(crate) unloaded: Vec<Library>,
    pub(crate) other_code: Vec<Range<u64>>,
    pub(crate) thread_local_bytes: usize,
    pub(crate) loader_list: (Option<usize>, u64),
    pub(crate) changes: Vec<Change>,
}

impl Survey {
    /// Makes a survey, given the last one's libraries, and publishes what has changed.
    pub(crate) fn publish(make: fn(Option<&Libraries>) -> Self) {
        loop {
            let old = current().map(|world| world.libraries.clone());
            let survey = make(old.as_deref());
            if survey.changes.is_empty()
                && old.as_ref().is_some_and(|old| old.loader_list == survey.loader_list)
            {
                return;
            }
            let is_published = update_if(|world| {
                let is_current = match &old {
                    Some(old) => Arc::ptr_eq(old, &world.libraries),
                    None => world.libraries.all().is_empty(),
                };
                if is_current {
                    survey.apply(world);
                }
                is_current
            });
            // Otherwise another thread has published its own survey, which may be an older one.
            if is_published {
                return;
            }
        }
    }

    fn apply(&self, world: &mut World) {
        self.changes.iter().for_each(|change| change.apply(world));
        let mut libraries = Libraries::new(self.libraries.clone(), world.space.clone());
        libraries.unloaded.clone_from(&self.unloaded);
        libraries.other_code.clone_from(&self.other_code);
        (libraries.thread_local_bytes, libraries.loader_list) =
            (self.thread_local_bytes, self.loader_list);
        world.libraries = Arc::new(libraries);
    }
}

/// One change to the mappings. Files are read beforehand, since it may have to be applied twice.
pub(crate) enum Change {
    Unmap(Range<u64>),
    Module(Range<u64>, Module, LoadBias),
    Anonymous(Range<u64>),
    Trampolines(Range<u64>, Arc<[u8]>),
}

impl Change {
    fn apply(&self, world: &mut World) {
        let (Self::Unmap(range)
        | Self::Module(range, ..)
        | Self::Anonymous(range)
        | Self::Trampolines(range, _)) = self;
        world.finished.forget(range);
        match self {
            Self::Unmap(_) => world.space.unmap(range.clone()),
            // Its architecture has been checked, and nothing else can fail.
            Self::Module(_, module, bias) => _ = world.space.add_module(module, *bias),
            Self::Anonymous(_) => world.space.map_anonymous(range.clone()),
            Self::Trampolines(_, bytes) => world.space.map_code(range.start, bytes.clone()),
        }
    }
}

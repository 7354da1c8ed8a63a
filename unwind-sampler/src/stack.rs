//! A stack that was taken, with all that is needed to name it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use stack_merge::{JitCode, JitFunction, Labels, Merge, MergedFrame};
use unwind_core::{CodeKind, CodeMap, Frame, Stop};
use unwind_process::Mapping;

use crate::jit::{JitIndex, JitRange};
use crate::world::Libraries;

/// Native frames and labels, with the libraries and JIT code of the moment when they were taken.
///
/// A clone is cheap. Two stacks are equal if all of that is, stack pointers included.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Stack(Arc<Parts>);

#[derive(PartialEq, Eq, Hash)]
struct Parts {
    frames: Box<[Frame]>,
    stop: Stop,
    labels: Box<[u8]>,
    libraries: Same<Libraries>,
    /// The registered ranges that the frames lie in.
    jit: Box<[Same<JitRange>]>,
}

/// Compares by identity.
struct Same<T>(Arc<T>);

impl<T> PartialEq for Same<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> Eq for Same<T> {}

impl<T> Hash for Same<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl Stack {
    pub(crate) fn new(
        frames: &[Frame],
        stop: Stop,
        labels: &[u8],
        libraries: Arc<Libraries>,
        jit: &JitIndex,
    ) -> Self {
        let range_of = |frame: &Frame| jit.at(frame.lookup_address()).cloned().map(Same);
        let mut jit: Vec<_> = frames.iter().filter_map(range_of).collect();
        jit.sort_by_key(|code| code.0.code().range().start);
        jit.dedup();
        Self(Arc::new(Parts {
            frames: frames.into(),
            stop,
            labels: labels.into(),
            libraries: Same(libraries),
            jit: jit.into(),
        }))
    }

    /// The native frames, those of generated code included, youngest first.
    pub fn frames(&self) -> &[Frame] {
        &self.0.frames
    }

    /// Why the frames end where they do.
    pub fn stop(&self) -> Stop {
        self.0.stop
    }

    /// Native frames, JIT functions, labels and interpreted frames in their true order, root first.
    pub fn merged(&self) -> impl Iterator<Item = MergedFrame<'_>> {
        let labels = Labels::from_bytes(&self.0.labels);
        Merge::new(self.frames(), self.stop()).labels(labels).jit_code(&*self.0)
    }

    /// The library that held `address` when the stack was taken. For a frame, give its
    /// [lookup address](Frame::lookup_address).
    pub fn mapping_at(&self, address: u64) -> Option<Mapping<'_>> {
        self.0.libraries.0.space.mapping_at(address)
    }

    /// The leaf is the one frame that a walk gives without knowing it for code.
    pub(crate) fn has_unknown_leaf(&self) -> bool {
        let leaf = self.frames().first().map(Frame::lookup_address);
        leaf.is_some_and(|leaf| self.mapping_at(leaf).is_none() && !self.0.contains(leaf))
    }
}

impl Parts {
    fn jit_range(&self, address: u64) -> Option<&JitRange> {
        let index = self.jit.partition_point(|code| code.0.code().range().end <= address);
        self.jit.get(index).map(|code| &*code.0).filter(|code| code.contains(address))
    }
}

impl JitCode for Parts {
    fn contains(&self, address: u64) -> bool {
        let code = self.libraries.0.space.code_at(address);
        self.jit_range(address).is_some() || code.is_some_and(|c| c.kind() == CodeKind::Anonymous)
    }

    fn function(&self, address: u64, depth: usize) -> Option<JitFunction<'_>> {
        self.jit_range(address)?.function(address, depth)
    }
}

impl fmt::Debug for Stack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let describe = |frame: MergedFrame<'_>| match frame {
            MergedFrame::Instruction(native) | MergedFrame::ReturnAddress(native) => {
                let Some(mapping) = self.mapping_at(native.lookup_address()) else {
                    return frame.to_string();
                };
                let file = mapping.module().path().file_name().unwrap_or_default();
                format!("{}+{:#x}", file.display(), mapping.file_address(native.address()))
            }
            _ => frame.to_string(),
        };
        f.debug_list().entries(self.merged().map(describe)).finish()
    }
}

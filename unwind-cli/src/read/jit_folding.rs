//! Asks `stack-merge` which frames of generated code are shown.

use stack_merge::{JitCode, JitFunction, Merge, MergedFrame};
use unwind_core::{Frame, FrameKind, Method, StackPointer, Stop};

use super::site::{Place, Site, SiteId};

/// Leaves out the frames of unnamed JIT code that fold into their callers. Both the given frames
/// and the result are youngest first.
pub(super) fn fold_unnamed_jit(frames: &[(Frame, SiteId)], sites: &[Site]) -> Vec<(Frame, SiteId)> {
    // The merge knows code by address, but a site stands for an address in one process at one
    // time. So the frames that it is given have their sites' ids for addresses.
    let by_site = |&(_, id): &(Frame, SiteId)| {
        Frame::new(id.into(), StackPointer::Unknown, FrameKind::Instruction, Method::Custom)
    };
    let (stand_ins, code): (Vec<_>, _) = (frames.iter().map(by_site).collect(), JitSites(sites));

    // Only unnamed frames can be missing from the merged stack, so the two are easy to line up.
    let mut from_root = frames.iter().rev().copied();
    let original = |merged| match merged {
        MergedFrame::Jit(function) if function == JitFunction::UNNAMED => from_root.next(),
        _ => from_root.find(|&(_, id)| !sites[id as usize].is_unnamed_jit()),
    };
    let mut shown: Vec<_> =
        Merge::new(&stand_ins, Stop::Complete).jit_code(&code).filter_map(original).collect();
    shown.reverse();
    shown
}

/// Says of a site's id whether it is generated code, and whether that has a name.
struct JitSites<'a>(&'a [Site]);

impl JitCode for JitSites<'_> {
    fn contains(&self, id: u64) -> bool {
        self.0[id as usize].is_jit()
    }

    /// The name is left empty, because each site's real name is worked out once, elsewhere.
    fn function(&self, id: u64, depth: usize) -> Option<JitFunction<'_>> {
        let is_named = matches!(self.0[id as usize].place, Place::Jit { .. });
        (is_named && depth == 0).then_some(JitFunction::new(""))
    }
}

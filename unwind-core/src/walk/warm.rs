//! The walk while every rule is cached and simple.
//!
//! It makes the same checks as `check.rs`, in a form that costs a few instructions. Whatever it
//! cannot accept it leaves to the general step, which alone decides that a walk has failed.

use super::{MAX_FRAMES, Walk};
use crate::cache::plan;
use crate::frame::Traits;
use crate::memory::read_word;
use crate::{Arch, Architecture, Frame, FrameKind, Location, Memory, Unwinder};

impl<A: Arch, U: Unwinder<A> + ?Sized, M: Memory> Walk<'_, A, U, M> {
    /// Writes the frames that follow the present one to `buffer`, and returns their number.
    #[inline(never)]
    pub(super) fn follow_cached_rules(&mut self, buffer: &mut [Frame]) -> usize {
        let (scene, memory, at) = (&self.scene, self.memory, &self.at);
        if at.kind != FrameKind::Return || scene.options.observer.is_some() {
            return 0;
        }
        let Some(mut rule) = scene.cache.get::<A>(at).map(|entry| &entry.rule) else {
            return 0;
        };
        if at.follows_call && rule.plan & plan::FOLLOWS_CALL == 0 {
            return 0;
        }
        let resume_point = at.next_resume_point(scene.options.resume_points);
        let highest_sp = resume_point.map_or(at.top, |point| point.sp);
        let (mut sp, mut fp, mut thumb_fp) = (at.sp, at.fp, at.thumb_fp);
        let mut is_sp_exact = at.is_sp_exact;
        let mut count = 0_usize;

        for frame in buffer.iter_mut().take((MAX_FRAMES - 1).saturating_sub(at.depth) as usize) {
            let (caller_sp, ra_slot, fp_slot);
            if rule.plan & plan::RECORD != 0 {
                // Nothing here waits for the cache, so the lookups overlap with the chain's loads.
                (fp_slot, ra_slot, caller_sp) =
                    (fp, fp.wrapping_add(A::WORD), fp.wrapping_add(2 * A::WORD));
            } else if rule.plan & plan::SIMPLE != 0 {
                let base = if rule.plan & plan::FROM_FP != 0 {
                    fp
                } else if A::THUMB_FP.is_some() && rule.plan & plan::FROM_THUMB_FP != 0 {
                    thumb_fp
                } else if is_sp_exact {
                    sp
                } else {
                    break;
                };
                if base == crate::cursor::UNKNOWN {
                    break;
                }
                caller_sp = base.wrapping_add_signed(rule.sp_offset.into());
                ra_slot = caller_sp.wrapping_add_signed(rule.ra_offset.into());
                fp_slot = caller_sp.wrapping_add_signed(rule.fp_offset.into());
            } else {
                break;
            }
            // The return address lies below the caller's SP, so this also says that SP rises.
            if ra_slot < sp || caller_sp <= ra_slot || caller_sp > highest_sp {
                break;
            }
            let Some(return_address) = read_word::<A>(memory, ra_slot) else {
                break;
            };
            let Some(saved_fp) = read_word::<A>(memory, fp_slot) else {
                break;
            };
            let return_address = scene.strip::<A>(return_address);
            let Some(caller) = scene.cache.get_return::<A>(return_address) else {
                break;
            };
            if (rule.plan & plan::NEEDS_CALL) << 1 & !caller.rule.plan != 0 {
                break;
            }
            if !rule.is_sp_exact() && resume_point.is_some() {
                break;
            }
            if let (Architecture::Arm, Location::Saved(offset)) =
                (A::ID, rule.thumb_frame_pointer())
            {
                let Some(saved) =
                    read_word::<A>(memory, caller_sp.wrapping_add_signed(offset.into()))
                else {
                    break;
                };
                thumb_fp = saved;
            }

            let thumb_bit = return_address & u64::from(A::THUMB_FP.is_some());
            *frame = Frame {
                address: return_address ^ thumb_bit,
                sp: caller_sp,
                traits: rule.traits.with(Traits::THUMB, thumb_bit == 1),
                gap: None,
            };
            fp = if rule.frame_pointer() == Location::Unchanged { fp } else { saved_fp };
            (sp, is_sp_exact, rule) = (caller_sp, rule.is_sp_exact(), &caller.rule);
            count += 1;
        }

        let follows_call = rule.plan & plan::FOLLOWS_CALL != 0;
        if let Some(last) = buffer.get(count.wrapping_sub(1)) {
            let at = &mut self.at;
            at.return_to::<A>(last.address | u64::from(last.is_thumb()));
            (at.sp, at.fp, at.thumb_fp, at.is_sp_exact) = (sp, fp, thumb_fp, is_sp_exact);
            (at.method, at.follows_call, at.stalls) = (last.method(), follows_call, 0);
            at.depth += count as u32;
        }
        count
    }
}

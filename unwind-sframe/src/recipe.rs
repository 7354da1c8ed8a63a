//! What one row says: how to get the caller's SP, the return address and the frame pointer.

use unwind_core::{Arch, Location, Method, Register, RowKind, Rule};

use crate::function::StoredRow;

/// A register or the caller's SP, plus an offset; or the word that lies there.
#[derive(Clone, Copy)]
pub(crate) struct Value {
    /// `None` for the caller's SP.
    pub(crate) base: Option<Register>,
    pub(crate) offset: i32,
    pub(crate) is_loaded: bool,
}

impl Value {
    fn saved_at(offset: i32) -> Self {
        Self { base: None, offset, is_loaded: true }
    }
}

/// A value that is `None` is still in its own register.
#[derive(Clone, Copy)]
pub(crate) enum Recipe {
    Root,
    Caller { sp: Value, return_address: Option<Value>, frame_pointer: Option<Value> },
}

impl Recipe {
    /// `None` if the row is damaged.
    pub(crate) fn of<A: Arch>(mut row: StoredRow<'_>, fixed_return_offset: i8) -> Option<Self> {
        if row.words.0.is_empty() {
            return Some(Self::Root);
        }
        let fixed = (fixed_return_offset != 0).then(|| Value::saved_at(fixed_return_offset.into()));
        if row.is_flexible {
            let sp = flexible_value(&mut row)?.filter(|sp| sp.base.is_some())?;
            let return_address = flexible_value(&mut row)?.or(fixed);
            return Some(Self::Caller {
                sp,
                return_address,
                frame_pointer: flexible_value(&mut row)?,
            });
        }
        let base = Some(if row.counts_from_sp { A::SP } else { A::FP });
        let mut offset = || row.words.signed(row.word_size).map(|offset| offset as i32);
        let sp = Value { base, offset: offset()?, is_loaded: false };
        // An offset of 0 only holds the place, so that the frame pointer's can follow.
        let return_address = fixed.or_else(|| offset().filter(|&it| it != 0).map(Value::saved_at));
        Some(Self::Caller { sp, return_address, frame_pointer: offset().map(Value::saved_at) })
    }

    pub(crate) fn kind(self) -> RowKind {
        let Self::Caller { sp, return_address, frame_pointer } = self else { return RowKind::Root };
        let location = |value| match value {
            None => Some(Location::Unchanged),
            Some(Value { base: None, offset, is_loaded: true }) => Some(Location::Saved(offset)),
            Some(Value { base: Some(register), offset: 0, is_loaded: false }) => {
                Some(Location::Register(register))
            }
            Some(_) => None,
        };
        match (sp.base.filter(|_| !sp.is_loaded), location(return_address), location(frame_pointer))
        {
            (Some(base), Some(return_address), Some(frame_pointer)) => {
                let rule = Rule::new(Method::Sframe, base, sp.offset, return_address);
                RowKind::Rule(rule.with_frame_pointer(frame_pointer))
            }
            _ => RowKind::Expression,
        }
    }
}

/// A control word and an offset. The inner `None` is for a control word of 0, which stands alone, or
/// for the row's end.
fn flexible_value(row: &mut StoredRow<'_>) -> Option<Option<Value>> {
    let Some(control) = row.words.unsigned(row.word_size).filter(|&control| control != 0) else {
        return Some(None);
    };
    let base = (control & 1 == 1).then_some(Register::new((control >> 3).try_into().ok()?));
    Some(Some(Value {
        base,
        offset: row.words.signed(row.word_size)? as i32,
        is_loaded: control & 2 != 0,
    }))
}

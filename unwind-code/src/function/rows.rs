//! Stretches of code with a shape each, and the room in which they are kept.

use arrayvec::ArrayVec;

use crate::machine::shape::Shape;

/// Firmware has small functions, and little memory.
pub(super) const fn room_for(items: usize) -> usize {
    if cfg!(target_os = "none") { items / 8 } else { items }
}

const ROWS: usize = room_for(2048);
const SHAPES: usize = room_for(256);

/// How much was taken for granted on the way from the entry to an instruction. Where two paths
/// disagree, that with less doubt is believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Doubt(u8);

impl Doubt {
    /// The way leads through no call, or it goes on to an exit at which the frame is gone exactly.
    pub(crate) const NONE: Self = Self(0);
    /// It leads through calls that show no sign of never returning, and nothing contradicts it.
    pub(crate) const SLIGHT: Self = Self(1);
    /// From here up, the shape is a guess.
    pub(crate) const GUESS: Self = Self(2);
    /// That after nine calls that may well never return.
    pub(super) const MOST: Self = Self(19);

    pub(crate) fn rank(self) -> u8 {
        self.0
    }

    pub(crate) fn is_guess(self) -> bool {
        self >= Self::GUESS
    }

    /// The doubt about code that no path reaches, beyond so many blocks of uncertain owner.
    pub(super) fn in_gap(foreign_blocks: u8) -> Self {
        Self(Self::GUESS.0 + foreign_blocks.min(8))
    }

    /// The doubt about a path that has joined one with this much `left`. A guess keeps a little, as
    /// it may have come into a function whose frame happens to be alike.
    pub(super) fn confirmed(self, left: Self) -> Self {
        self.min(if self.is_guess() { left.max(Self::SLIGHT) } else { left })
    }

    /// The doubt after one more call that may well never return. It counts for more than the
    /// guess about code that no path reaches.
    pub(super) fn past_doubtful_call(self) -> Self {
        Self(self.0.max(1) + 2).min(Self::MOST)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ShapeId(u16);

/// Offsets count from the first known byte of the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Row {
    pub(crate) start: u32,
    pub(crate) end: u32,
    pub(crate) shape: ShapeId,
    pub(crate) doubt: Doubt,
}

impl Row {
    pub(super) fn holds(&self, offset: u32) -> bool {
        (self.start..self.end).contains(&offset)
    }

    fn runs_on_into(&self, next: &Self) -> bool {
        (self.end, self.shape, self.doubt) == (next.start, next.shape, next.doubt)
    }
}

/// The row that holds `offset`, or else the next one. The rows must be in order.
pub(super) fn at_or_after(rows: &[Row], offset: u32) -> Option<&Row> {
    rows.get(rows.partition_point(|row| row.end <= offset))
}

/// There is no room for another row or shape.
pub(super) struct Full;

/// The rows of several functions, one function after another, and the shapes that they share.
pub(crate) struct RowStore {
    rows: ArrayVec<Row, ROWS>,
    /// Where those of the last function start. Only they can change.
    first_open: usize,
    shapes: ArrayVec<Shape, SHAPES>,
    digests: ArrayVec<u16, SHAPES>,
}

impl RowStore {
    #[inline(always)]
    pub(super) fn new() -> Self {
        // `new_const` would write zeros over all their pages.
        Self {
            rows: ArrayVec::new(),
            first_open: 0,
            shapes: ArrayVec::new(),
            digests: ArrayVec::new(),
        }
    }

    pub(super) fn clear(&mut self) {
        self.rows.clear();
        self.shapes.clear();
        self.digests.clear();
        self.first_open = 0;
    }

    pub(super) fn begin_function(&mut self) {
        self.first_open = self.rows.len();
    }

    pub(super) fn discard_open_rows(&mut self) {
        self.rows.truncate(self.first_open);
    }

    /// The places of the last function's rows.
    pub(super) fn open_places(&self) -> core::ops::Range<usize> {
        self.first_open..self.rows.len()
    }

    pub(super) fn open_rows(&self) -> &[Row] {
        self.rows_at(self.open_places())
    }

    pub(super) fn rows_at(&self, places: core::ops::Range<usize>) -> &[Row] {
        self.rows.get(places).unwrap_or_default()
    }

    pub(crate) fn shape(&self, id: ShapeId) -> &Shape {
        self.shapes.get(usize::from(id.0)).unwrap_or(&Shape::BLANK)
    }

    /// Equal shapes get the same id.
    pub(super) fn id_of(&mut self, shape: &Shape) -> Result<ShapeId, Full> {
        let digest = shape.digest();
        let mut all = self.digests.iter().zip(&self.shapes);
        if let Some(index) = all.rposition(|(&other, kept)| other == digest && kept == shape) {
            return Ok(ShapeId(index as u16));
        }
        self.shapes.try_push(*shape).map_err(|_| Full)?;
        self.digests.try_push(digest).map_err(|_| Full)?;
        Ok(ShapeId(self.shapes.len() as u16 - 1))
    }

    /// Adds a row to the last function, in place of whatever it covers.
    pub(super) fn paint(&mut self, mut new: Row) -> Result<(), Full> {
        if new.start >= new.end {
            return Ok(());
        }
        // These are the rows that overlap the new one or touch it.
        let open = self.open_rows();
        let first = open.partition_point(|row| row.end < new.start);
        let touched = open.get(first..).unwrap_or_default();
        let touched = touched.get(..touched.partition_point(|row| row.start <= new.end));
        let touched = touched.unwrap_or_default();

        let before = touched.first().map(|row| Row { end: new.start, ..*row });
        let before = before.filter(|row| row.start < row.end);
        let after = touched.last().map(|row| Row { start: new.end, ..*row });
        let after = after.filter(|row| row.start < row.end);
        let (joins_before, joins_after) = (
            before.filter(|before| before.runs_on_into(&new)),
            after.filter(|after| new.runs_on_into(after)),
        );
        new.start = joins_before.map_or(new.start, |row| row.start);
        new.end = joins_after.map_or(new.end, |row| row.end);
        let replacements: ArrayVec<Row, 3> =
            [before.xor(joins_before), Some(new), after.xor(joins_after)]
                .into_iter()
                .flatten()
                .collect();

        let places = self.first_open + first..self.first_open + first + touched.len();
        self.splice(places, &replacements)
    }

    fn splice(&mut self, places: core::ops::Range<usize>, new: &[Row]) -> Result<(), Full> {
        let old_length = self.rows.len();
        let extra = new.get(places.len()..).unwrap_or_default();
        self.rows.try_extend_from_slice(extra).map_err(|_| Full)?;
        if places.len() != new.len() {
            self.rows.copy_within(places.end..old_length, places.start + new.len());
        }
        self.rows.iter_mut().skip(places.start).zip(new).for_each(|(place, row)| *place = *row);
        self.rows.truncate(old_length - places.len() + new.len());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn painting_agrees_with_a_shape_for_each_byte() {
        let (mut store, mut bytes, mut seed) = (RowStore::new(), [None; 64], 1_u32);
        let earlier = Row { start: 0, end: 64, shape: ShapeId(0), doubt: Doubt::NONE };
        assert!(store.paint(earlier).is_ok());
        store.begin_function();
        for _ in 0..2000 {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            let (start, shape) = (seed >> 26, ShapeId((seed >> 20) as u16 % 3));
            let end = (start + (seed >> 12) % 6).min(64);
            assert!(store.paint(Row { start, end, shape, doubt: Doubt::NONE }).is_ok());
            bytes[start as usize..end as usize].fill(Some(shape));

            let rows = store.open_rows();
            for (offset, &expected) in (0..).zip(&bytes) {
                let row = at_or_after(rows, offset).filter(|row| row.holds(offset));
                assert_eq!(row.map(|row| row.shape), expected);
            }
            assert!(rows.windows(2).all(|pair| !pair[0].runs_on_into(&pair[1])));
        }
        assert_eq!(store.rows_at(0..1), [earlier]);
    }
}

//! One row of the table that a CFI program describes, packed so that copying it is cheap.

/// DWARF registers 0 to 32 hold every integer register of every architecture here.
pub(crate) const COLUMNS: usize = 33;

/// Where the canonical frame address comes from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Cfa {
    /// The section offset of an expression, which overrides the other two fields, or 0.
    pub(crate) expression: u32,
    pub(crate) register: u16,
    pub(crate) offset: i64,
}

/// How to get the value that a register has in the caller. Expressions are section offsets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Column {
    Unspecified,
    Undefined,
    Same,
    /// Stored at CFA + offset.
    At(i32),
    /// Equal to CFA + offset.
    Is(i32),
    InRegister(i32),
    AtExpression(i32),
    IsExpression(i32),
}

/// A [`Column`] with its variant in the low three bits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct PackedColumn(i32);

impl PackedColumn {
    /// `None` if the operand needs more than 29 bits.
    #[inline(always)]
    pub(crate) fn new(column: Column) -> Option<Self> {
        let (variant, operand) = match column {
            Column::Unspecified => (0, 0),
            Column::Undefined => (1, 0),
            Column::Same => (2, 0),
            Column::At(operand) => (3, operand),
            Column::Is(operand) => (4, operand),
            Column::InRegister(operand) => (5, operand),
            Column::AtExpression(operand) => (6, operand),
            Column::IsExpression(operand) => (7, operand),
        };
        Some(Self(operand.checked_mul(8)? | variant))
    }

    #[inline(always)]
    fn unpack(self) -> Column {
        let operand = self.0 >> 3;
        match self.0 & 7 {
            0 => Column::Unspecified,
            1 => Column::Undefined,
            2 => Column::Same,
            3 => Column::At(operand),
            4 => Column::Is(operand),
            5 => Column::InRegister(operand),
            6 => Column::AtExpression(operand),
            _ => Column::IsExpression(operand),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Row {
    pub(crate) cfa: Cfa,
    /// The last column is never read. It takes the rules of all registers beyond `COLUMNS`, so that
    /// setting a rule needs no branch.
    columns: [PackedColumn; COLUMNS + 1],
}

impl Row {
    /// The row before a CIE's instructions. Its CFA is in a register that does not exist.
    pub(crate) const EMPTY: Self = Self {
        cfa: Cfa { expression: 0, register: u16::MAX, offset: 0 },
        columns: [PackedColumn(0); COLUMNS + 1],
    };

    #[inline(always)]
    pub(crate) fn get(&self, register: u16) -> Column {
        self.columns[..COLUMNS].get(usize::from(register)).map_or(Column::Undefined, |c| c.unpack())
    }

    #[inline(always)]
    pub(crate) fn set(&mut self, register: u64, column: Column) -> Option<()> {
        self.columns[slot(register)] = PackedColumn::new(column)?;
        Some(())
    }

    #[inline(always)]
    pub(crate) fn restore(&mut self, register: u64, initial: &Self) {
        self.columns[slot(register)] = initial.columns[slot(register)];
    }

    /// Moves the CFA up, and leaves each saved register where it is.
    #[cold]
    pub(crate) fn raise_cfa(&mut self, bytes: i32) {
        self.cfa.offset = self.cfa.offset.wrapping_add(bytes.into());
        for column in &mut self.columns {
            if let Column::At(offset) = column.unpack() {
                *column = PackedColumn::new(Column::At(offset - bytes)).unwrap_or(*column);
            }
        }
    }
}

#[inline(always)]
fn slot(register: u64) -> usize {
    register.min(COLUMNS as u64) as usize
}

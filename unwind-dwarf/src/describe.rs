//! Tells a walk's observer which entry and row a step used.

use core::fmt;

use unwind_core::{Arch, Architecture, Register, Step};

use crate::entry::{Cie, Fde, Kind};
use crate::row::{Column, Row};

#[cold]
#[inline(never)]
pub(crate) fn note<A: Arch>(
    step: &Step<'_, A>,
    kind: Kind,
    offset: usize,
    fde: &Fde<'_>,
    cie: &Cie,
    row: &Row,
) {
    let (name, start, end) = (kind.name(), fde.code.start, fde.code.end);
    let signal = if cie.is_signal_frame { ", a signal frame" } else { "" };
    step.note(format_args!("{name}+{offset:#x}: FDE for {start:#x}..{end:#x} of the file{signal}"));
    step.note(format_args!("row: {}", RowDisplay(row, A::ID)));
}

struct RowDisplay<'a>(&'a Row, Architecture);

impl fmt::Display for RowDisplay<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(row, architecture) = self;
        let known_name = |number: u16| architecture.register_name(Register::new(number));
        let name = |number: u16| known_name(number).unwrap_or("?");
        match row.cfa.expression {
            0 => write!(f, "cfa = {}{:+}", name(row.cfa.register), row.cfa.offset)?,
            _ => f.write_str("cfa = expression")?,
        }
        for (number, register) in (0..).map_while(|number| Some((number, known_name(number)?))) {
            match row.get(number) {
                Column::Unspecified | Column::Same => {}
                Column::Undefined => write!(f, ", {register} undefined")?,
                Column::At(offset) => write!(f, ", {register} = [cfa{offset:+}]")?,
                Column::Is(offset) => write!(f, ", {register} = cfa{offset:+}")?,
                Column::InRegister(holder) => write!(f, ", {register} = {}", name(holder as u16))?,
                Column::AtExpression(_) => write!(f, ", {register} = [expression]")?,
                Column::IsExpression(_) => write!(f, ", {register} = expression")?,
            }
        }
        Ok(())
    }
}

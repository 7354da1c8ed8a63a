//! The DWARF expressions that call frame information may use.

use arrayvec::ArrayVec;
use gimli::{Encoding, EndianSlice, Format, LittleEndian, Operation};
use unwind_core::{Arch, Cause, Register, Step};

use crate::entry::Section;
use crate::reader::Reader;

const MAX_DEPTH: usize = 64;
const MAX_STEPS: usize = 1000;

/// The value `base + number`. It has a base register only when no sample gives the registers' values.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Value {
    pub(crate) base: Option<Register>,
    pub(crate) number: u64,
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self { base: None, number }
    }
}

impl Value {
    fn constant(self) -> Result<u64, Cause> {
        if self.base.is_none() { Ok(self.number) } else { Err(Cause::UnknownRegister) }
    }
}

/// What an expression may read.
pub(crate) enum Inputs<'a, 'b, A: Arch> {
    /// Only the program counter, so that the result holds for every sample.
    Address(u64),
    Sample(&'a Step<'b, A>),
}

impl<A: Arch> Inputs<'_, '_, A> {
    fn register(&self, register: Register) -> Result<Value, Cause> {
        match *self {
            Self::Address(pc) if register == A::PC => Ok(pc.into()),
            Self::Address(_) => Ok(Value { base: Some(register), number: 0 }),
            Self::Sample(step) => step.register(register).map(Value::from),
        }
    }

    fn load(&self, address: u64, size: u8) -> Result<u64, Cause> {
        let Self::Sample(step) = self else { return Err(Cause::UnreadableMemory) };
        match size {
            _ if u64::from(size) == A::WORD => step.read_word(address),
            1..=4 => Ok((step.read_u32(address)? & u32::MAX >> (32 - 8 * size)).into()),
            _ => Err(Cause::BadTables),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Evaluator(ArrayVec<Value, MAX_DEPTH>);

impl Evaluator {
    /// Evaluates the expression at `offset` in the section, where its length comes first. For an
    /// expression that recovers a register, pass the `cfa`, which DWARF puts on its stack.
    #[inline(never)]
    pub(crate) fn evaluate<A: Arch>(
        &mut self,
        section: &Section<'_>,
        offset: usize,
        cfa: Option<u64>,
        inputs: &Inputs<'_, '_, A>,
    ) -> Result<Value, Cause> {
        let code = section.bytes.get(offset..).and_then(|rest| Reader(rest).block());
        let code = code.ok_or(Cause::BadTables)?;
        let encoding =
            Encoding { address_size: A::WORD as u8, format: Format::Dwarf32, version: 4 };
        self.0.clear();
        self.0.extend(cfa.map(Value::from));

        let mut rest = EndianSlice::new(code, LittleEndian);
        for _ in 0..=MAX_STEPS {
            if rest.is_empty() {
                return self.pop();
            }
            let operation = Operation::parse(&mut rest, encoding).map_err(|_| Cause::BadTables)?;
            let jump = match operation {
                Operation::Skip { target } => target,
                Operation::Bra { target } if self.pop()?.constant()? != 0 => target,
                Operation::Bra { .. } | Operation::Nop => continue,
                _ => {
                    self.apply(&operation, inputs)?;
                    continue;
                }
            };
            let target = (code.len() - rest.len()).checked_add_signed(jump.into());
            let target = target.and_then(|target| code.get(target..)).ok_or(Cause::BadTables)?;
            rest = EndianSlice::new(target, LittleEndian);
        }
        Err(Cause::BadTables)
    }

    fn apply<A: Arch>(
        &mut self,
        operation: &Operation<EndianSlice<'_, LittleEndian>>,
        inputs: &Inputs<'_, '_, A>,
    ) -> Result<(), Cause> {
        let plus = |value: Value, n: u64| Value { number: value.number.wrapping_add(n), ..value };
        let result = match *operation {
            Operation::UnsignedConstant { value } => value.into(),
            Operation::SignedConstant { value } => (value as u64).into(),
            Operation::Register { register } => inputs.register(Register::new(register.0))?,
            Operation::RegisterOffset { register, offset, .. } => {
                plus(inputs.register(Register::new(register.0))?, offset as u64)
            }
            Operation::Deref { size, space: false, .. } => {
                inputs.load(self.pop()?.constant()?, size)?.into()
            }

            Operation::Drop => return self.pop().map(drop),
            Operation::Pick { index } => {
                *self.0.iter().rev().nth(index.into()).ok_or(Cause::BadTables)?
            }
            Operation::Swap => {
                let [a, b] = self.0.last_chunk_mut().ok_or(Cause::BadTables)?;
                core::mem::swap(a, b);
                return Ok(());
            }
            Operation::Rot => {
                let top = self.0.last_chunk_mut::<3>().ok_or(Cause::BadTables)?;
                *top = [top[2], top[0], top[1]];
                return Ok(());
            }

            Operation::PlusConstant { value } => plus(self.pop()?, value),
            Operation::Plus => match (self.pop()?, self.pop()?) {
                (Value { base: None, number }, other) => plus(other, number),
                (other, constant) => plus(other, constant.constant()?),
            },
            Operation::Minus => {
                let subtrahend = self.pop()?.constant()?;
                plus(self.pop()?, subtrahend.wrapping_neg())
            }
            Operation::Neg => self.pop()?.constant()?.wrapping_neg().into(),
            Operation::Not => (!self.pop()?.constant()?).into(),
            Operation::Abs => signed::<A>(self.pop()?.constant()?).unsigned_abs().into(),
            _ => {
                let (right, left) = (self.pop()?.constant()?, self.pop()?.constant()?);
                binary::<A>(operation, left, right).ok_or(Cause::BadTables)?.into()
            }
        };
        let number = result.number & u64::MAX >> (64 - 8 * A::WORD);
        self.0.try_push(Value { number, ..result }).map_err(|_| Cause::BadTables)
    }

    fn pop(&mut self) -> Result<Value, Cause> {
        self.0.pop().ok_or(Cause::BadTables)
    }
}

/// A word, read as a signed number.
pub(crate) fn signed<A: Arch>(word: u64) -> i64 {
    if A::WORD == 4 { (word as i32).into() } else { word as i64 }
}

fn binary<A: Arch>(
    operation: &Operation<EndianSlice<'_, LittleEndian>>,
    left: u64,
    right: u64,
) -> Option<u64> {
    let order = signed::<A>(left).cmp(&signed::<A>(right));
    let shift = right.min(64) as u32;
    Some(match operation {
        Operation::And => left & right,
        Operation::Or => left | right,
        Operation::Xor => left ^ right,
        Operation::Mul => left.wrapping_mul(right),
        Operation::Div => signed::<A>(left).checked_div(signed::<A>(right))? as u64,
        Operation::Mod => left.checked_rem(right)?,
        Operation::Shl => left.checked_shl(shift).unwrap_or(0),
        Operation::Shr => left.checked_shr(shift).unwrap_or(0),
        Operation::Shra => (signed::<A>(left) >> shift.min(63)) as u64,
        Operation::Eq => order.is_eq().into(),
        Operation::Ne => order.is_ne().into(),
        Operation::Lt => order.is_lt().into(),
        Operation::Le => order.is_le().into(),
        Operation::Gt => order.is_gt().into(),
        Operation::Ge => order.is_ge().into(),
        _ => return None,
    })
}

//! The DWARF expressions that call frame information may use.

use arrayvec::ArrayVec;
use unwind_core::{Arch, Cause, Register, Step};

use crate::constants::op;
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
        self.0.clear();
        self.0.extend(cfa.map(Value::from));

        let mut rest = Reader(code);
        for _ in 0..=MAX_STEPS {
            let Some(opcode) = rest.u8() else { return self.pop() };
            let operands = operands(opcode, &mut rest).ok_or(Cause::BadTables)?;
            match opcode {
                op::NOP => {}
                op::BRA if self.pop()?.constant()? == 0 => {}
                op::BRA | op::SKIP => {
                    let target =
                        (code.len() - rest.0.len()).checked_add_signed(operands[0] as isize);
                    rest.0 =
                        target.and_then(|target| code.get(target..)).ok_or(Cause::BadTables)?;
                }
                _ => self.apply(opcode, operands, inputs)?,
            }
        }
        Err(Cause::BadTables)
    }

    fn apply<A: Arch>(
        &mut self,
        opcode: u8,
        [first, second]: [u64; 2],
        inputs: &Inputs<'_, '_, A>,
    ) -> Result<(), Cause> {
        let plus = |value: Value, n: u64| Value { number: value.number.wrapping_add(n), ..value };
        let result = match opcode {
            op::CONST1U..=op::CONSTS | op::LIT0..=op::LIT31 => first.into(),
            op::REG0..=op::REGX | op::BREGX => {
                let number = u16::try_from(first).map_err(|_| Cause::BadTables)?;
                plus(inputs.register(Register::new(number))?, second)
            }
            op::DEREF => inputs.load(self.pop()?.constant()?, A::WORD as u8)?.into(),
            op::DEREF_SIZE => inputs.load(self.pop()?.constant()?, first as u8)?.into(),

            op::DROP => return self.pop().map(drop),
            op::DUP | op::OVER | op::PICK => {
                *self.0.iter().rev().nth(first as usize).ok_or(Cause::BadTables)?
            }
            op::SWAP => {
                let [a, b] = self.0.last_chunk_mut().ok_or(Cause::BadTables)?;
                core::mem::swap(a, b);
                return Ok(());
            }
            op::ROT => {
                let top = self.0.last_chunk_mut::<3>().ok_or(Cause::BadTables)?;
                *top = [top[2], top[0], top[1]];
                return Ok(());
            }

            op::PLUS_UCONST => plus(self.pop()?, first),
            op::PLUS => match (self.pop()?, self.pop()?) {
                (Value { base: None, number }, other) => plus(other, number),
                (other, constant) => plus(other, constant.constant()?),
            },
            op::MINUS => {
                let subtrahend = self.pop()?.constant()?;
                plus(self.pop()?, subtrahend.wrapping_neg())
            }
            op::NEG => self.pop()?.constant()?.wrapping_neg().into(),
            op::NOT => (!self.pop()?.constant()?).into(),
            op::ABS => signed::<A>(self.pop()?.constant()?).unsigned_abs().into(),
            _ => {
                let (right, left) = (self.pop()?.constant()?, self.pop()?.constant()?);
                binary::<A>(opcode, left, right).ok_or(Cause::BadTables)?.into()
            }
        };
        let number = result.number & u64::MAX >> (64 - 8 * A::WORD);
        self.0.try_push(Value { number, ..result }).map_err(|_| Cause::BadTables)
    }

    fn pop(&mut self) -> Result<Value, Cause> {
        self.0.pop().ok_or(Cause::BadTables)
    }
}

/// Reads an operation's operands, or takes them from its opcode. Those that it lacks are 0.
fn operands(opcode: u8, reader: &mut Reader<'_>) -> Option<[u64; 2]> {
    let first = match opcode {
        op::CONST1U | op::PICK | op::DEREF_SIZE => reader.u8()?.into(),
        op::CONST1S => reader.u8()? as i8 as u64,
        op::CONST2U => reader.u16()?.into(),
        op::CONST2S | op::BRA | op::SKIP => reader.u16()? as i16 as u64,
        op::CONST4U => reader.u32()?.into(),
        op::CONST4S => reader.u32()? as i32 as u64,
        op::CONST8U | op::CONST8S => reader.u64()?,
        op::CONSTU | op::PLUS_UCONST | op::REGX | op::BREGX => reader.uleb()?,
        op::CONSTS => reader.sleb()? as u64,
        op::OVER => 1,
        op::LIT0..=op::LIT31 => (opcode - op::LIT0).into(),
        op::REG0..=op::REG31 => (opcode - op::REG0).into(),
        op::BREG0..=op::BREG31 => (opcode - op::BREG0).into(),
        _ => 0,
    };
    let has_offset = matches!(opcode, op::BREG0..=op::BREG31 | op::BREGX);
    Some([first, if has_offset { reader.sleb()? as u64 } else { 0 }])
}

/// A word, read as a signed number.
pub(crate) fn signed<A: Arch>(word: u64) -> i64 {
    if A::WORD == 4 { (word as i32).into() } else { word as i64 }
}

fn binary<A: Arch>(opcode: u8, left: u64, right: u64) -> Option<u64> {
    let order = signed::<A>(left).cmp(&signed::<A>(right));
    let shift = right.min(64) as u32;
    Some(match opcode {
        op::AND => left & right,
        op::OR => left | right,
        op::XOR => left ^ right,
        op::MUL => left.wrapping_mul(right),
        op::DIV => signed::<A>(left).checked_div(signed::<A>(right))? as u64,
        op::MOD => left.checked_rem(right)?,
        op::SHL => left.checked_shl(shift).unwrap_or(0),
        op::SHR => left.checked_shr(shift).unwrap_or(0),
        op::SHRA => (signed::<A>(left) >> shift.min(63)) as u64,
        op::EQ => order.is_eq().into(),
        op::NE => order.is_ne().into(),
        op::LT => order.is_lt().into(),
        op::LE => order.is_le().into(),
        op::GT => order.is_gt().into(),
        op::GE => order.is_ge().into(),
        _ => return None,
    })
}

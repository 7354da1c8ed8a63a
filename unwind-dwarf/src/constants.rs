//! The numbers that the DWARF standard and the LSB give to operations and encodings.

/// `DW_CFA_*`: the instructions of a CIE or an FDE.
pub(crate) mod cfa {
    pub(crate) const NOP: u8 = 0x00;
    pub(crate) const SET_LOC: u8 = 0x01;
    pub(crate) const ADVANCE_LOC1: u8 = 0x02;
    pub(crate) const ADVANCE_LOC2: u8 = 0x03;
    pub(crate) const ADVANCE_LOC4: u8 = 0x04;
    pub(crate) const OFFSET_EXTENDED: u8 = 0x05;
    pub(crate) const RESTORE_EXTENDED: u8 = 0x06;
    pub(crate) const UNDEFINED: u8 = 0x07;
    pub(crate) const SAME_VALUE: u8 = 0x08;
    pub(crate) const REGISTER: u8 = 0x09;
    pub(crate) const REMEMBER_STATE: u8 = 0x0a;
    pub(crate) const RESTORE_STATE: u8 = 0x0b;
    pub(crate) const DEF_CFA: u8 = 0x0c;
    pub(crate) const DEF_CFA_REGISTER: u8 = 0x0d;
    pub(crate) const DEF_CFA_OFFSET: u8 = 0x0e;
    pub(crate) const DEF_CFA_EXPRESSION: u8 = 0x0f;
    pub(crate) const EXPRESSION: u8 = 0x10;
    pub(crate) const OFFSET_EXTENDED_SF: u8 = 0x11;
    pub(crate) const DEF_CFA_SF: u8 = 0x12;
    pub(crate) const DEF_CFA_OFFSET_SF: u8 = 0x13;
    pub(crate) const VAL_OFFSET: u8 = 0x14;
    pub(crate) const VAL_OFFSET_SF: u8 = 0x15;
    pub(crate) const VAL_EXPRESSION: u8 = 0x16;
    pub(crate) const AARCH64_SET_RA_STATE: u8 = 0x2b;
    pub(crate) const AARCH64_NEGATE_RA_STATE_WITH_PC: u8 = 0x2c;
    pub(crate) const AARCH64_NEGATE_RA_STATE: u8 = 0x2d;
    pub(crate) const GNU_ARGS_SIZE: u8 = 0x2e;
    pub(crate) const GNU_NEGATIVE_OFFSET_EXTENDED: u8 = 0x2f;
}

/// `DW_EH_PE_*`: the low half says how a pointer is stored, and the high half what it counts from.
pub(crate) mod pointer {
    pub(crate) const ABSPTR: u8 = 0x00;
    pub(crate) const ULEB128: u8 = 0x01;
    pub(crate) const UDATA2: u8 = 0x02;
    pub(crate) const UDATA4: u8 = 0x03;
    pub(crate) const UDATA8: u8 = 0x04;
    pub(crate) const SLEB128: u8 = 0x09;
    pub(crate) const SDATA2: u8 = 0x0a;
    pub(crate) const SDATA4: u8 = 0x0b;
    pub(crate) const SDATA8: u8 = 0x0c;
    pub(crate) const PCREL: u8 = 0x10;
    pub(crate) const DATAREL: u8 = 0x30;
}

/// `DW_OP_*`: the operations of an expression.
pub(crate) mod op {
    pub(crate) const DEREF: u8 = 0x06;
    pub(crate) const CONST1U: u8 = 0x08;
    pub(crate) const CONST1S: u8 = 0x09;
    pub(crate) const CONST2U: u8 = 0x0a;
    pub(crate) const CONST2S: u8 = 0x0b;
    pub(crate) const CONST4U: u8 = 0x0c;
    pub(crate) const CONST4S: u8 = 0x0d;
    pub(crate) const CONST8U: u8 = 0x0e;
    pub(crate) const CONST8S: u8 = 0x0f;
    pub(crate) const CONSTU: u8 = 0x10;
    pub(crate) const CONSTS: u8 = 0x11;
    pub(crate) const DUP: u8 = 0x12;
    pub(crate) const DROP: u8 = 0x13;
    pub(crate) const OVER: u8 = 0x14;
    pub(crate) const PICK: u8 = 0x15;
    pub(crate) const SWAP: u8 = 0x16;
    pub(crate) const ROT: u8 = 0x17;
    pub(crate) const ABS: u8 = 0x19;
    pub(crate) const AND: u8 = 0x1a;
    pub(crate) const DIV: u8 = 0x1b;
    pub(crate) const MINUS: u8 = 0x1c;
    pub(crate) const MOD: u8 = 0x1d;
    pub(crate) const MUL: u8 = 0x1e;
    pub(crate) const NEG: u8 = 0x1f;
    pub(crate) const NOT: u8 = 0x20;
    pub(crate) const OR: u8 = 0x21;
    pub(crate) const PLUS: u8 = 0x22;
    pub(crate) const PLUS_UCONST: u8 = 0x23;
    pub(crate) const SHL: u8 = 0x24;
    pub(crate) const SHR: u8 = 0x25;
    pub(crate) const SHRA: u8 = 0x26;
    pub(crate) const XOR: u8 = 0x27;
    pub(crate) const BRA: u8 = 0x28;
    pub(crate) const EQ: u8 = 0x29;
    pub(crate) const GE: u8 = 0x2a;
    pub(crate) const GT: u8 = 0x2b;
    pub(crate) const LE: u8 = 0x2c;
    pub(crate) const LT: u8 = 0x2d;
    pub(crate) const NE: u8 = 0x2e;
    pub(crate) const SKIP: u8 = 0x2f;
    pub(crate) const LIT0: u8 = 0x30;
    pub(crate) const LIT31: u8 = 0x4f;
    pub(crate) const REG0: u8 = 0x50;
    pub(crate) const REG31: u8 = 0x6f;
    pub(crate) const BREG0: u8 = 0x70;
    pub(crate) const BREG31: u8 = 0x8f;
    pub(crate) const REGX: u8 = 0x90;
    pub(crate) const BREGX: u8 = 0x92;
    pub(crate) const DEREF_SIZE: u8 = 0x94;
    pub(crate) const NOP: u8 = 0x96;
}

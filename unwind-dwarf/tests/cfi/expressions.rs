//! The expressions that real libraries hold.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use gimli::constants::*;
use unwind_core::{
    Aarch64, Answer, Cause, Code, CodeSlices, LoadBias, Register, Registers, StackSlice, Step,
    Stop, Unwinder, Walk, Workspace, X86_64,
};

use crate::build::op::*;
use crate::build::{FUNCTION, one_function};
use crate::sample::{CALLER, SP, Sample};

const PLT: [u8; 11] = [
    DW_OP_breg7.0,
    8,
    DW_OP_breg16.0,
    0,
    DW_OP_lit15.0,
    DW_OP_and.0,
    DW_OP_lit11.0,
    DW_OP_ge.0,
    DW_OP_lit3.0,
    DW_OP_shl.0,
    DW_OP_plus.0,
];

fn x86(offset: u64, words: &[u64]) -> Sample<X86_64> {
    Sample::new(FUNCTION + offset, words)
}

#[test]
fn a_plt_stub_before_and_after_its_push() {
    let info = one_function::<X86_64>(&[cfa_expression(&PLT)]);
    assert_eq!(x86(0x16, &[CALLER]).step(&info), Ok((CALLER, 8, None)));
    assert_eq!(x86(0x1b, &[3, CALLER]).step(&info), Ok((CALLER, 16, None)));
}

#[test]
fn a_plt_stub_is_cached() {
    struct Counted<U>(U, AtomicUsize);
    impl<U: Unwinder<X86_64>> Unwinder<X86_64> for Counted<U> {
        type Scratch = U::Scratch;
        fn step(&self, step: &mut Step<'_, X86_64>, scratch: &mut U::Scratch) -> Answer {
            self.1.fetch_add(1, Relaxed);
            self.0.step(step, scratch)
        }
    }
    let info = one_function::<X86_64>(&[cfa_expression(&PLT)]);
    let counted = Counted(info.loaded_at(LoadBias::default()), AtomicUsize::new(0));
    let (regions, bytes) = ([Code::module(0x1000..0x6000)], CALLER.to_le_bytes());
    let (code, stack) = (CodeSlices::new(&regions), StackSlice::new(SP, &bytes));
    let (registers, mut workspace) = (Registers::new(FUNCTION, SP), Workspace::inline());
    for _ in 0..3 {
        let caller = Walk::new(&counted, &code, &stack, &registers, &mut workspace).nth(1);
        assert_eq!(caller.unwrap().address(), CALLER);
    }
    assert_eq!(counted.1.into_inner(), 1);
}

#[test]
fn a_realigned_stack_through_its_epilogue() {
    let info = one_function::<X86_64>(&[
        saved_at(6, &[DW_OP_breg6.0, 0]),
        saved_at(3, &[DW_OP_breg6.0, 0x70]),
        cfa_expression(&[DW_OP_breg6.0, 0x78, DW_OP_deref.0]),
        advance(8),
        def_cfa(10, 0),
    ]);
    // rbx, the CFA, rbp, a copy of the return address, padding, the return address
    let body =
        x86(0, &[43, SP + 48, 42, CALLER, 0, CALLER]).with(6, SP + 16).caller(&info).unwrap();
    assert_eq!((body.pc(), body.sp()), (CALLER, SP + 48));
    assert_eq!([6, 3].map(|n| body.get(Register::new(n))), [Some(42), Some(43)]);

    // After `pop rbp` the rules point into the caller's frame.
    let popped = x86(8, &[CALLER, 0, CALLER, 0xbad, 0xbad, 0xbad]).with(10, SP + 24);
    let caller = popped.with(6, SP + 40).with(3, 43).caller(&info).unwrap();
    assert_eq!([6, 3].map(|n| caller.get(Register::new(n))), [Some(SP + 40), Some(43)]);
}

#[test]
fn openssl_loads_its_cfa_from_the_stack() {
    let indexed = [
        DW_OP_breg7.0,
        8,
        DW_OP_breg9.0,
        0,
        DW_OP_lit8.0,
        DW_OP_mul.0,
        DW_OP_plus.0,
        DW_OP_deref.0,
        DW_OP_plus_uconst.0,
        8,
    ];
    let info = one_function::<X86_64>(&[cfa_expression(&indexed)]);
    assert_eq!(x86(0, &[0, 0, SP + 24, CALLER]).with(9, 1).step(&info), Ok((CALLER, 32, None)));

    let red_zone = [DW_OP_breg7.0, 0x78, DW_OP_deref.0, DW_OP_plus_uconst.0, 8];
    let info = one_function::<X86_64>(&[cfa_expression(&red_zone)]);
    assert_eq!(x86(0, &[0, CALLER]).with_red_zone(SP + 8).step(&info), Ok((CALLER, 16, None)));
    assert_eq!(x86(0, &[0, CALLER]).step(&info), Err(Stop::Short(Cause::UnreadableMemory)));
}

#[test]
fn a_register_expression_starts_with_the_cfa() {
    let aligned_down = [DW_OP_lit8.0, DW_OP_minus.0, DW_OP_const1s.0, 0xe0, DW_OP_and.0];
    let info = one_function::<X86_64>(&[cfa_offset(24), saved_at(6, &aligned_down)]);
    assert_eq!(x86(0, &[42, 0, CALLER]).step(&info), Ok((CALLER, 24, Some(42))));
}

#[test]
fn an_sve_frame_grows_with_the_vector_length() {
    let cfa = [DW_OP_breg31.0, 16, DW_OP_lit8.0, DW_OP_bregx.0, 46, 0, DW_OP_mul.0, DW_OP_plus.0];
    let info = one_function::<Aarch64>(&[cfa_expression(&cfa), saved(30, 1)]);
    let sample = || Sample::<Aarch64>::new(FUNCTION, &[0, 0, 0, CALLER]);
    assert_eq!(sample().with(46, 2).step(&info), Ok((CALLER, 32, None)));
    assert_eq!(sample().step(&info), Err(Stop::Short(Cause::UnknownRegister)));
}

#[test]
fn every_operator() {
    let lit = |n: u8| DW_OP_lit0.0 + n;
    let cases: &[(&[u8], i64)] = &[
        (&[lit(7), DW_OP_neg.0, lit(2), DW_OP_div.0], -3),
        (&[lit(7), lit(4), DW_OP_mod.0], 3),
        (&[lit(7), DW_OP_neg.0, DW_OP_abs.0], 7),
        (&[lit(8), DW_OP_not.0, lit(1), DW_OP_shra.0], -5),
        (&[lit(12), lit(2), DW_OP_shr.0, lit(6), DW_OP_xor.0, lit(8), DW_OP_or.0], 13),
        (&[lit(1), lit(2), DW_OP_swap.0, DW_OP_minus.0], 1),
        (&[lit(1), lit(2), lit(3), DW_OP_rot.0, DW_OP_drop.0, DW_OP_minus.0], 2),
        (&[lit(5), lit(2), DW_OP_over.0, DW_OP_dup.0, DW_OP_mul.0], 25),
        (&[lit(1), DW_OP_neg.0, lit(0), DW_OP_lt.0], 1),
        (
            &[
                lit(1),
                lit(1),
                DW_OP_le.0,
                lit(1),
                DW_OP_eq.0,
                lit(0),
                DW_OP_ne.0,
                lit(1),
                DW_OP_gt.0,
            ],
            0,
        ),
        (&[lit(4), lit(1), DW_OP_bra.0, 1, 0, lit(9)], 4),
        (&[lit(4), lit(0), DW_OP_bra.0, 1, 0, lit(9)], 9),
        (&[DW_OP_breg7.0, 0, DW_OP_deref_size.0, 1], 0x54),
    ];
    for &(code, expected) in cases {
        let value_of_rbx = [&[DW_CFA_val_expression.0, 3, code.len() as u8], code].concat();
        let caller = x86(0, &[CALLER]).caller(&one_function::<X86_64>(&[value_of_rbx])).unwrap();
        assert_eq!(caller.get(Register::new(3)), Some(expected as u64), "{code:x?}");
    }
}

#[test]
fn hostile_expressions_fail_the_step() {
    let endless = [DW_OP_skip.0, 0xfd, 0xff];
    let by_zero = [DW_OP_lit1.0, DW_OP_lit0.0, DW_OP_div.0];
    for code in
        [&endless[..], &by_zero, &[DW_OP_lit0.0; 65], &[DW_OP_plus.0], &[], &[DW_OP_skip.0, 9, 0]]
    {
        let info = one_function::<X86_64>(&[cfa_expression(code)]);
        assert_eq!(x86(0, &[CALLER]).step(&info), Err(Stop::Short(Cause::BadTables)), "{code:x?}");
    }
}

/// The rows are those of `_L_lock_244` in glibc 2.17: `lea`, `sub rsp, 128`, `call`, `add`, `jmp`.
#[test]
fn a_lock_stub_of_old_glibc_leads_to_where_it_jumps_back() {
    let leads_to = |code: &[u8]| [&[DW_CFA_val_expression.0, 16, code.len() as u8], code].concat();
    let below_sp = vec![DW_CFA_def_cfa_offset_sf.0, 16];
    let [low, high] = ((CALLER - FUNCTION - 19) as u16).to_le_bytes();
    let info = one_function::<X86_64>(&[
        below_sp.clone(),
        leads_to(&[DW_OP_breg16.0, 19]),
        advance(7),
        leads_to(&[DW_OP_breg16.0, 12]),
        advance(7),
        cfa_offset(0),
        leads_to(&[DW_OP_breg16.0, 5]),
        advance(4),
        cfa_offset(128),
        leads_to(&[DW_OP_breg16.0, 0, DW_OP_const2u.0, low, high, DW_OP_plus.0]),
        advance(8),
        below_sp,
        leads_to(&[DW_OP_breg16.0, 0x79]),
    ]);
    for (offset, lowered) in [(0, 0), (7, 0), (14, 128), (19, 128), (26, 0)] {
        let caller = x86(offset, &[0; 20]).with(6, 42).step(&info);
        assert_eq!(caller, Ok((CALLER, lowered, Some(42))), "at {offset}");
    }
}

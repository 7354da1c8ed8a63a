//! The ABI belongs to the code, so one walk can meet two.

use super::*;

/// The frame has popped its caller's FP, and the slot is one word below SP.
#[test]
fn a_popped_slot_is_read_only_where_the_abi_has_a_red_zone() {
    let unwinder = script(|step| {
        let address = step.read_saved(X86_64::FP, STACK - 8).unwrap();
        Answer::Caller(Caller::new(Method::Custom, address, STACK + 8))
    });
    let regions = [
        Code::module(0x1000..0x2000),
        Code::module(0x2000..0x3000).with_abi(Abi::Windows),
        Code::module(0x3000..0x4000),
    ];
    let (code, bytes) = (CodeSlices::new(&regions), bytes(&[0x3001, 0]));
    let (stack, mut workspace) = (StackSlice::new(STACK - 8, &bytes), Workspace::inline());
    for (pc, caller) in [(0x1000, 0x3001), (0x2000, 0x3002)] {
        let registers = Registers::new(pc, STACK).with(X86_64::FP, 0x3002);
        let frame = Walk::new(&unwinder, &code, &stack, &registers, &mut workspace).nth(1);
        assert_eq!(frame.unwrap().address(), caller);
    }
}

#[test]
fn the_stubs_of_linux_mean_nothing_in_windows_code() {
    let code = Code::module(0x1000..0x2000).with_bytes(&[0xb8, 15, 0, 0, 0, 0x0f, 5]);
    assert_eq!(code.return_site::<X86_64>(0x1000, false), ReturnSite::SignalTrampoline);
    let code = code.with_abi(Abi::Windows);
    assert_eq!(code.return_site::<X86_64>(0x1000, false), ReturnSite::Implausible);
}

#[test]
fn every_abi_fits_every_architecture() {
    fn check<A: Arch>(abi: Abi) {
        let saved = abi.callee_saved(A::ID);
        assert!(saved.iter().all(|register| register.number() < A::GENERAL_REGISTERS));
        assert!(saved.contains(&A::FP) && !saved.contains(&A::SP));
        assert!(abi.frame_record(A::ID).is_none_or(|rule| rule.caller_sp().0 == A::FP));
    }
    for &architecture in Architecture::ALL {
        for &abi in Abi::ALL {
            for_architecture!(architecture, A => check::<A>(abi));
        }
    }
}

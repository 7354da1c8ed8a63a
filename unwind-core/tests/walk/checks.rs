use super::*;

fn short(frames: &[u64], cause: Cause) -> (Vec<u64>, Stop) {
    (frames.to_vec(), Stop::Short(cause))
}

#[test]
fn frames_say_what_they_are() {
    let (frames, stop) = walk_in(
        &script(|_| pop(Method::Dwarf)),
        &CodeSlices::new(&CODE),
        &[0x2000, ROOT],
        WalkOptions::new(),
    );
    let caller = |address, sp| {
        Frame::new(address, StackPointer::Exact(sp), FrameKind::Return, Method::Dwarf)
    };
    let leaf =
        Frame::new(0x1000, StackPointer::Exact(STACK), FrameKind::Instruction, Method::Registers);
    assert_eq!(
        (frames.as_slice(), stop),
        ([leaf, caller(0x2000, STACK + 8), caller(ROOT, STACK + 16)].as_slice(), Stop::Complete)
    );
    assert_eq!((frames[0].lookup_address(), frames[1].lookup_address()), (0x1000, 0x1fff));
}

#[test]
fn a_caller_of_zero_or_outside_code_is_never_emitted() {
    for junk in [0, 0xfff, 0x9001, u64::MAX] {
        assert_eq!(
            walk(&script(|_| pop(Method::Dwarf)), &[0x2000, junk]),
            short(&[0x1000, 0x2000], Cause::ImplausibleCaller)
        );
    }
}

#[test]
fn a_call_may_be_the_last_thing_in_the_code() {
    assert_eq!(
        walk(&script(|_| pop(Method::Dwarf)), &[0x9000, ROOT]),
        (vec![0x1000, 0x9000, ROOT], Stop::Complete)
    );
}

#[test]
fn a_copy_that_runs_out_ends_the_chain_too() {
    let guess = script(|_| Answer::Root);
    let chain = script(|_| pop(Method::Dwarf)).or(&guess);
    assert_eq!(walk(&chain, &[0x2000]), short(&[0x1000, 0x2000], Cause::StackCopyEnded));
    assert_eq!(guess.calls(), 0);
}

#[test]
fn sp_may_not_fall_or_leave_the_stack() {
    for sp in [STACK - 8, STACK + (1 << 30)] {
        let unwinder = script(move |_| Answer::Caller(Caller::new(Method::Custom, 0x2000, sp)));
        assert_eq!(walk(&unwinder, &[0]), short(&[0x1000], Cause::ImplausibleCaller));
    }
}

#[test]
fn loops_end() {
    let in_place =
        script(|step| Answer::Caller(Caller::new(Method::Custom, step.address() ^ 0x3000, STACK)));
    assert_eq!(walk(&in_place, &[0]), short(&[0x1000, 0x2000, 0x1000], Cause::NoProgress));
    let across_stacks = script(|step| {
        Answer::Caller(Caller::interrupted(0x2000, step.register(X86_64::SP).unwrap() ^ 8))
    });
    let (frames, stop) = walk(&across_stacks, &[0, 0]);
    assert_eq!((frames.len(), stop), (129, Stop::Short(Cause::NoProgress)));
}

#[test]
fn a_signal_frame_may_lead_to_a_lower_stack() {
    let unwinder = script(|step| match step.address() {
        0x1000 => Answer::Caller(Caller::interrupted(0x2000, 0x100)),
        _ => pop(Method::Dwarf),
    });
    let (code, lower) = (CodeSlices::new(&CODE), bytes(&[ROOT]));
    let stacks = [StackSlice::new(STACK, &[]), StackSlice::new(0x100, &lower)];
    let (registers, mut workspace) = (Registers::new(0x1000, STACK), Workspace::inline());
    let frames: Vec<_> = Walk::new(&unwinder, &code, &stacks, &registers, &mut workspace).collect();
    assert_eq!(addresses(&frames), [0x1000, 0x2000, ROOT]);
    assert_eq!(
        (frames[1].kind(), frames[1].method()),
        (FrameKind::Instruction, Method::SignalFrame)
    );
}

#[test]
fn the_next_unwinder_is_asked_after_a_failure_and_the_first_failure_stands() {
    let failing = || script(|_| Answer::Failed(Cause::BadTables));
    assert_eq!(walk(&failing().or(script(|_| pop(Method::Dwarf))), &[ROOT]).1, Stop::Complete);
    assert_eq!(
        walk(&failing().or(script(|_| pop(Method::Dwarf))), &[7]),
        short(&[0x1000], Cause::BadTables)
    );
    assert_eq!(walk(&script(|_| Answer::NotMine), &[ROOT]), short(&[0x1000], Cause::NoUnwindInfo));
}

#[test]
fn a_guess_must_follow_a_call() {
    let mut text = vec![0x90; 0x8000];
    text[0x1000 - 5] = 0xe8;
    let regions = [CODE[0].with_bytes(&text)];
    let walk = |method| {
        addresses(
            &walk_in(
                &script(move |_| pop(method)),
                &CodeSlices::new(&regions),
                &[0x2000, 0x3000],
                WalkOptions::new(),
            )
            .0,
        )
    };
    assert_eq!(walk(Method::Dwarf), [0x1000, 0x2000, 0x3000]);
    assert_eq!(walk(Method::FramePointer), [0x1000, 0x2000]);
    assert_eq!(walk(Method::CodeAnalysis), [0x1000, 0x2000]);
}

#[test]
fn a_full_buffer_is_a_stop_unless_the_stack_just_fits() {
    let (unwinder, code, bytes) =
        (script(|_| pop(Method::Dwarf)), CodeSlices::new(&CODE), bytes(&[0x2000, 0x2000, ROOT]));
    let (stack, registers, mut workspace) =
        (StackSlice::new(STACK, &bytes), Registers::new(0x1000, STACK), Workspace::new());
    for room in (0..6).chain(0..6) {
        let mut buffer = vec![Frame::default(); room];
        let (frames, stop) =
            Walk::new(&unwinder, &code, &stack, &registers, &mut workspace).fill(&mut buffer);
        assert_eq!(
            (frames.len(), stop),
            if room < 4 { (room, Stop::Short(Cause::BufferFull)) } else { (4, Stop::Complete) }
        );
    }
}

#[test]
fn frames_can_be_skipped() {
    let (frames, _) = walk_in(
        &script(|_| pop(Method::Dwarf)),
        &CodeSlices::new(&CODE),
        &[0x2000, ROOT],
        WalkOptions::new().with_skip(2),
    );
    assert_eq!(addresses(&frames), [ROOT]);
}

#[test]
fn signatures_and_thumb_bits_are_removed() {
    fn caller<A: Arch>(lr: u64, options: WalkOptions<'_>) -> Option<Frame> {
        let unwinder = Script(
            |_: &mut Step<'_, A>| {
                Answer::Rule(Rule::new(Method::Dwarf, A::SP, 0, Location::Unchanged))
            },
            AtomicUsize::new(0),
        );
        let (registers, mut workspace) =
            (Registers::<A>::new(0x1000, STACK).with(A::LR?, lr), Workspace::inline());
        Walk::new(
            &unwinder,
            &CodeSlices::new(&CODE),
            &StackSlice::new(STACK, &[]),
            &registers,
            &mut workspace,
        )
        .with_options(options)
        .nth(1)
    }
    let default = WalkOptions::new();
    assert_eq!(caller::<Aarch64>(0x002a_0000_0000_2000, default).unwrap().address(), 0x2000);
    assert_eq!(caller::<Aarch64>(0x0000_2a00_0000_2000, default), None);
    assert_eq!(
        caller::<Aarch64>(0x0000_2a00_0000_2000, default.with_pointer_auth_mask(!0 << 39))
            .unwrap()
            .address(),
        0x2000
    );
    let thumb = caller::<Arm>(0x2001, default).unwrap();
    assert_eq!((thumb.address(), thumb.lookup_address(), thumb.is_thumb()), (0x2000, 0x1fff, true));
}

/// The usual code, with nothing mapped in the first page.
struct WithNullPage(CodeSlices<'static>);

impl CodeMap for WithNullPage {
    fn code_at(&self, address: u64) -> Option<Code<'_>> {
        self.0.code_at(address)
    }

    fn version(&self) -> Version {
        self.0.version()
    }

    fn is_unmapped(&self, address: u64) -> bool {
        address < 0x1000
    }
}

#[test]
fn only_an_interrupted_frame_may_be_at_an_unmapped_address() {
    let walk_to = |caller: Caller| {
        let unwinder = script(move |step| match step.address() {
            0x1000 => Answer::Caller(caller),
            _ => pop(Method::Custom),
        });
        let code = WithNullPage(CodeSlices::new(&CODE));
        let (frames, stop) = walk_in(&unwinder, &code, &[0x10, ROOT], WalkOptions::new());
        (addresses(&frames), stop)
    };
    let refused = (vec![0x1000], Stop::Short(Cause::ImplausibleCaller));
    assert_eq!(walk_to(Caller::interrupted(0, STACK + 8)), (vec![0x1000, 0, ROOT], Stop::Complete));
    assert_eq!(walk_to(Caller::interrupted(0xa000, STACK + 8)), refused);
    assert_eq!(walk_to(Caller::new(Method::Custom, 0x10, STACK + 8)), refused);
}

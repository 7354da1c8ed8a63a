//! Single methods of the default chain, and an unwinder in front of it.

use std::process::Command;

use unwind_core::{Frame, Method, StackSlice, Unwinder, Walk};
use unwind_process::{Loader, Module, Workspace, WorkspaceWith};

use crate::program::{Native, Program, run};

#[test]
fn the_tables_alone_give_the_callers_under_their_own_cache_key() {
    let program = Program::build("cc");
    let dump = program.dump();
    let (space, stack) =
        (dump.space(&Loader::new()), StackSlice::new(dump.registers.sp(), &dump.stack));
    let (corrected, bare) = (space.only(Method::Dwarf), space.only(Method::Dwarf).bare());
    assert_ne!(corrected.cache_key(), bare.cache_key());
    let mut workspace = Workspace::new();
    let walk = Walk::new(&bare, &space, &stack, &dump.registers, &mut workspace);
    let callers: Vec<_> = walk.skip(1).take(3).collect();
    assert!(callers.iter().all(|frame| frame.method() == Method::Dwarf));
    assert!(callers.iter().map(Frame::address).eq(dump.callers));
}

#[test]
fn an_unwinder_in_front_has_a_workspace_with_a_short_name() {
    let program = Program::build("cc");
    let dump = program.dump();
    let (space, stack) =
        (dump.space(&Loader::new()), StackSlice::new(dump.registers.sp(), &dump.stack));
    let chain = Unwinder::or(None::<unwind_fp::BareFramePointers>, &space);
    let mut workspace = WorkspaceWith::<Native>::new();
    let walk = Walk::new(&chain, &space, &stack, &dump.registers, &mut workspace);
    assert_eq!(walk.collect::<Vec<_>>(), dump.walk(&space).0);
}

#[test]
#[ignore = "needs binutils 2.40 or later"]
fn a_program_with_only_sframe_unwinds_by_it() {
    let program = Program::build("gcc -Wa,--gsframe");
    run(Command::new("objcopy")
        .args(["-R", ".eh_frame", "-R", ".eh_frame_hdr"])
        .arg(&program.path));
    let dump = program.dump();
    let (frames, stop) = dump.walk(&dump.space(&Loader::new()));
    let by_sframe = frames[1..].iter().take_while(|frame| frame.method() == Method::Sframe);
    assert!(
        by_sframe.map(Frame::address).take(3).eq(dump.callers) && stop.is_complete(),
        "{frames:#?}"
    );

    let module = Module::open(&program.path).unwrap();
    assert!(module.rows().filter(|row| row.method() == Method::Sframe).count() > 5);
}

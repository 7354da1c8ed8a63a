//! There is no set-up, so the first call may come from anywhere. These need no libunwind.

use crate::build::{Folder, compat, output_of};

fn run(scenario: &str) {
    let folder = Folder::new();
    // The bound on the use of stack is for optimised code.
    let spare =
        format!("-DSPARE_STACK={}", if cfg!(debug_assertions) { 64 << 10 } else { 8 << 10 });
    let library = compat();
    let linked = if scenario == "loaded_late" { "-lc" } else { &library };
    folder.build("first_call.c", "program", &["-rdynamic", &spare, linked]);
    let variables = [("LIBRARY", library.as_str()), ("SCENARIO", scenario)];
    assert_eq!(output_of(&mut folder.command("program", &variables)), "passed\n");
}

macro_rules! scenarios {
    ($($name:ident),* $(,)?) => {$(
        #[test]
        fn $name() {
            run(stringify!($name));
        }
    )*};
}

scenarios![
    in_every_malloc,
    in_a_constructor,
    in_the_constructor_of_a_library,
    in_the_malloc_of_dlopen,
    in_a_handler,
    on_a_small_alternate_stack,
    on_a_small_thread,
    in_many_threads_at_once,
    loaded_late,
    after_a_call_through_null,
    in_libraries_that_come_and_go,
    before_code_is_generated,
    in_the_child_of_a_fork,
];

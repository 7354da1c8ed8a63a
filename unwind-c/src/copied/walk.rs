//! Workspaces, and the walk of a copied stack.

use std::any::Any;

use unwind_core::{Arch, Memory, Registers, Stop, WalkOptions, for_architecture};
use unwind_process::{AddressSpace, Workspace};

use super::architecture;
use super::registers::{self, uwc_registers};
use super::space::uwc_space;
use super::stack::{StackMemory, uwc_stack};
use crate::boundary::handle::{self, Handle};
use crate::boundary::{Fault, UWC_ERROR_ARCHITECTURE, call_in_handler, growable, uwc_status};
use crate::trace::{TraceWriter, uwc_trace};

/// The memory that a walk works in, with the cache that makes later walks fast. Keep one for each
/// thread that walks. It may serve many address spaces; the last 32 keep their rules.
pub struct uwc_workspace(Box<dyn Any + Send>);

impl Handle for uwc_workspace {
    const TAG: [u8; 8] = *b"uwc work";
}

fn new_workspace<A: Arch>(rules: usize) -> uwc_workspace {
    let workspace =
        if rules == 0 { Workspace::<A>::new() } else { Workspace::with_capacity(rules) };
    uwc_workspace(Box::new(workspace))
}

/// Makes a workspace for a `uwc_architecture`. It caches from 64 to 65,536 `rules` of 40 bytes, whichever
/// is nearest, or with 0 enough for a large program. Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_workspace_new(
    architecture: u32,
    rules: usize,
    result: *mut *mut uwc_workspace,
) -> uwc_status {
    let make = || {
        let architecture = architecture::from_number(architecture)?;
        Ok(for_architecture!(architecture, A => new_workspace::<A>(rules)))
    };
    // SAFETY: the header's rules.
    unsafe { handle::create(result, make) }
}

/// Handler: no.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_workspace_free(workspace: *mut uwc_workspace) -> uwc_status {
    // SAFETY: the header's rules.
    unsafe { handle::free(workspace, "workspace") }
}

/// Unwinds a copied stack. A stack that cannot be followed to its root is no error: see the trace's
/// `stop`. Handler: yes, with a workspace that the interrupted code is not using.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uwc_walk(
    space: *const uwc_space,
    workspace: *mut uwc_workspace,
    registers: *const uwc_registers,
    stack: *const uwc_stack,
    trace: *mut uwc_trace,
) -> uwc_status {
    // SAFETY: the header's rules.
    call_in_handler(|| unsafe {
        let mut trace = TraceWriter::new(trace)?;
        let uwc_space(space) = handle::get(space, "space")?;
        let uwc_workspace(workspace) = handle::get_mut(workspace, "workspace")?;
        let stack = growable::read(stack, "stack")?;
        let mut options = WalkOptions::new().with_analysis_budget(trace.analysis_budget());
        if stack.signature_bits != 0 {
            options = options.with_pointer_auth_mask(stack.signature_bits);
        }
        let stop = for_architecture!(space.architecture, A => {
            let job = Job::<A> {
                space: space.get()?,
                workspace: workspace.downcast_mut().ok_or(Fault(UWC_ERROR_ARCHITECTURE, "workspace"))?,
                registers: &registers::read(registers)?,
                options,
            };
            match &stack.memory()? {
                StackMemory::Bytes(memory) => job.run(memory, &mut trace),
                StackMemory::Callback(memory) => job.run(memory, &mut trace),
            }
        });
        trace.finish(stop)
    })
}

struct Job<'a, A: Arch> {
    space: &'a AddressSpace<A>,
    workspace: &'a mut Workspace<A>,
    registers: &'a Registers<A>,
    options: WalkOptions<'a>,
}

impl<A: Arch> Job<'_, A> {
    #[inline(never)] // Or the stack would hold the state of every architecture's walk.
    fn run(self, memory: &impl Memory, trace: &mut TraceWriter) -> Stop {
        let walk = self.space.walk(memory, self.registers, self.workspace);
        walk.with_options(self.options).for_each_frame(|frame| trace.push(frame))
    }
}

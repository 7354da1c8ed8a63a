//! Tables that are written out byte by byte, and the rules that they must give.

mod arm64;
mod x64;

use std::cell::RefCell;

use unwind_core::*;
use unwind_pe::Pe;

const BASE: u64 = 0x1_4000_0000;
/// The RVAs of the code and of the unwind records.
const TEXT: u32 = 0x1000;
const XDATA: u32 = 0x8000;
const SP: u64 = 0x7_0000;

#[derive(Default)]
struct Image {
    pdata: Vec<u32>,
    xdata: Vec<u8>,
    /// Empty if the code is not known.
    text: Vec<u8>,
}

fn at(offset: u32) -> u64 {
    BASE + u64::from(TEXT + offset)
}

fn stack(words: &[(usize, u64)]) -> Vec<u8> {
    let mut bytes = vec![0; 0x400];
    for &(offset, value) in words {
        bytes[offset..offset + 8].copy_from_slice(&value.to_le_bytes());
    }
    bytes
}

impl Image {
    fn with<T>(&self, run: impl FnOnce(Pe<'_, &[u8]>, &CodeSlices<'_>) -> T) -> T {
        let pdata: Vec<_> = self.pdata.iter().flat_map(|word| word.to_le_bytes()).collect();
        let sections = [(XDATA, &self.xdata[..])];
        let regions =
            [Code::module(at(0)..at(0x4000)).with_abi(Abi::Windows).with_bytes(&self.text)];
        run(Pe::new(BASE..BASE + 0x1_0000, &pdata, &sections), &CodeSlices::new(&regions))
    }

    /// The rule of the tables alone, or why there is none.
    fn rule_for<A: Arch>(&self, registers: Registers<A>) -> String {
        let rule = RefCell::new(None);
        let observer = |note: Note<'_>| {
            let Note::Text(text) = note else { return };
            if let Some(text) = text.to_string().strip_prefix("rule (pe): ") {
                rule.borrow_mut().get_or_insert(text.to_owned());
            }
        };
        let stop = self.with(|tables, code| {
            let (bare, stack) = (tables.bare(), StackSlice::new(SP, &[]));
            let mut workspace = Workspace::inline();
            let walk = Walk::new(&bare, code, &stack, &registers, &mut workspace);
            walk.with_options(WalkOptions::new().with_observer(&observer))
                .fill(&mut [Frame::default(); 2])
                .1
        });
        rule.into_inner().unwrap_or(stop.name().into())
    }

    fn rule<A: Arch>(&self, offset: u32) -> String {
        self.rule_for::<A>(Registers::new(at(offset), SP))
    }

    /// The caller's frame, with all its registers.
    fn caller<A: Arch>(&self, registers: Registers<A>, bytes: &[u8]) -> (Frame, Registers<A>) {
        self.with(|tables, code| {
            let (stack, mut workspace) = (StackSlice::new(SP, bytes), Workspace::inline());
            let mut walk = Walk::new(&tables, code, &stack, &registers, &mut workspace);
            let frame = walk.nth(1).unwrap_or_else(|| panic!("{:?}", walk.stop()));
            (frame, *walk.registers())
        })
    }
}

#[test]
fn other_modules_and_architectures_are_not_its_own() {
    let image = Image::default();
    assert_eq!(image.rule::<X86_64>(0), "sp = rsp+8, ra = [sp-8]");
    assert_eq!(image.rule::<X86_64>(0x1_0000), "no_unwind_info");
    assert_eq!(image.rule::<Arm>(0), "no_unwind_info");
}

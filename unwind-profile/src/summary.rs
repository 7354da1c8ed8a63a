//! A profile by function names alone, without addresses and lines.

use std::cmp::Reverse;
use std::hash::Hash;

use stack_merge::JitFunction;
use unwind_process::Module;

use crate::sites::{Kind, Site, Text};
use crate::{IndexMap, Profile};

/// A function's share of a profile.
#[derive(Debug, Clone, Copy)]
pub struct HotFunction<'a> {
    name: &'a str,
    module: Option<&'a Module>,
    script: Option<&'a str>,
    self_weight: u64,
    total_weight: u64,
}

impl<'a> HotFunction<'a> {
    /// Its name, which may hold any character.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// Where its code is, if it is native user code.
    pub fn module(&self) -> Option<&'a Module> {
        self.module
    }

    /// Its source file, if it is a script's function and the runtime names one.
    pub fn script(&self) -> Option<&'a str> {
        self.script
    }

    /// The weight of the samples that end in it.
    pub fn self_weight(&self) -> u64 {
        self.self_weight
    }

    /// The weight of the samples that hold it, however often.
    pub fn total_weight(&self) -> u64 {
        self.total_weight
    }
}

/// The samples that have the same names from the thread to the leaf.
#[derive(Debug, Clone)]
pub struct HotStack<'a> {
    thread_name: &'a str,
    names: Vec<&'a str>,
    weight: u64,
}

impl<'a> HotStack<'a> {
    /// The name of their thread or threads.
    pub fn thread_name(&self) -> &'a str {
        self.thread_name
    }

    /// The frames' names, root first, inlined functions included.
    pub fn names(&self) -> &[&'a str] {
        &self.names
    }

    /// Their weight.
    pub fn weight(&self) -> u64 {
        self.weight
    }
}

impl Profile {
    /// Every function and label, by falling self weight.
    pub fn hottest_functions(&self) -> Vec<HotFunction<'_>> {
        self.hottest_among(|_| true)
    }

    /// The functions that were interpreted or compiled at run time, by falling self weight.
    ///
    /// Here a sample ends in its youngest such function, whatever native code that was running.
    /// Among [all functions](Self::hottest_functions), its time would be the interpreter's.
    pub fn hottest_script_functions(&self) -> Vec<HotFunction<'_>> {
        self.hottest_among(|site| {
            matches!(site.kind, Kind::Script(_))
                && self.sites.text(site.lines[0].name) != JitFunction::UNNAMED.name()
        })
    }

    fn hottest_among(&self, counts: impl Fn(&Site) -> bool) -> Vec<HotFunction<'_>> {
        // Each function remembers the last stack that it was seen in, so that recursion counts once.
        let mut functions = IndexMap::<_, (HotFunction<'_>, Option<usize>)>::default();
        for (index, (&stack, total)) in self.stacks.iter().enumerate() {
            let mut self_weight = total.weight;
            for site in
                self.sites_of(stack).map(|site| self.sites.get(site)).filter(|site| counts(site))
            {
                let module = match site.kind {
                    Kind::Native { library, .. } => Some(self.sites.library(library)),
                    _ => None,
                };
                for line in site.lines.iter().rev() {
                    let (function, seen_in) =
                        functions.entry((line.name, module)).or_insert_with(|| {
                            let name = self.sites.text(line.name);
                            (
                                HotFunction {
                                    name,
                                    module,
                                    script: None,
                                    self_weight: 0,
                                    total_weight: 0,
                                },
                                None,
                            )
                        });
                    if let (Kind::Script(_), Some(file)) = (site.kind, line.file) {
                        function.script = Some(self.sites.text(file));
                    }
                    function.self_weight = function.self_weight.saturating_add(self_weight);
                    self_weight = 0;
                    if seen_in.replace(index) != Some(index) {
                        function.total_weight = function.total_weight.saturating_add(total.weight);
                    }
                }
            }
        }
        let mut functions: Vec<_> = functions.into_values().map(|(function, _)| function).collect();
        functions.sort_by_key(|f| (Reverse((f.self_weight, f.total_weight)), f.name));
        functions
    }

    /// Every distinct stack of names, by falling weight.
    pub fn hottest_stacks(&self) -> Vec<HotStack<'_>> {
        let stacks =
            self.fold(|_, name| name).into_iter().map(|((thread, names), weight)| HotStack {
                thread_name: self.sites.text(thread),
                names: names.into_iter().map(|name| self.sites.text(name)).collect(),
                weight,
            });
        let mut stacks: Vec<_> = stacks.collect();
        stacks.sort_by_key(|stack| Reverse(stack.weight));
        stacks
    }

    /// The weights by thread name and by what `node` makes of each function, root first.
    pub(crate) fn fold<N: Hash + Eq>(
        &self,
        node: impl Fn(&Site, Text) -> N,
    ) -> IndexMap<(Text, Vec<N>), u64> {
        let mut folded = IndexMap::<_, u64>::default();
        for (&stack, total) in &self.stacks {
            let mut nodes = Vec::new();
            for site in self.sites_of(stack).map(|site| self.sites.get(site)) {
                nodes.extend(site.lines.iter().rev().map(|line| node(site, line.name)));
            }
            nodes.reverse();
            let weight =
                folded.entry((self.threads[stack.thread as usize].name, nodes)).or_default();
            *weight = weight.saturating_add(total.weight);
        }
        folded
    }
}

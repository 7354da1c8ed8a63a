//! The code of one process, and the ways in which it changes.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use unwind_core::{Arch, Code, CodeMap, FileAddress, LoadBias, Version};

use super::history::History;
use super::huge_pages::moved_code;
use super::loaded_images::LoadedImages;
use super::mapping::{Backing, Mapping};
use super::range_map::RangeMap;
use crate::image::{Image, Segment, mapped_segment};
use crate::tables::Tables;
use crate::{LoadError, LoadErrorKind, Module, Runtime};

/// The code of one process. It is both a [`CodeMap`] and the default chain of unwinders.
///
/// Tell it of each executable mapping, oldest first; a new one replaces whatever it covers. Walks
/// through it do not allocate, lock or touch the disk.
///
/// A clone is a snapshot that takes constant time. Workspaces keep their cached rules for whichever
/// of the two changes first, so you can change a clone and put it in the original's place without
/// slowing the next walks. For a second process that runs beside this one, use [`fork`](Self::fork).
#[derive(Clone)]
pub struct AddressSpace<A> {
    code: RangeMap<Backing>,
    images: LoadedImages,
    /// What the ABI of its modules says of signed return addresses.
    pointer_auth_mask: Option<u64>,
    /// `None` until there is anonymous code, since finding out takes time.
    runtime: Option<Option<Runtime>>,
    history: History,
    arch: PhantomData<A>,
}

impl<A: Default> Default for AddressSpace<A> {
    fn default() -> Self {
        Self {
            code: RangeMap::with_wide_nodes(),
            images: LoadedImages::default(),
            pointer_auth_mask: None,
            runtime: None,
            history: History::default(),
            arch: PhantomData,
        }
    }
}

impl<A: Arch> AddressSpace<A> {
    /// An address space with no code.
    pub fn new() -> Self {
        Self::default()
    }

    /// A copy for a child process, whose rules are cached apart from this one's.
    #[must_use]
    pub fn fork(&self) -> Self {
        Self { history: History::default(), ..self.clone() }
    }

    /// A clone for another architecture, as for the 32-bit code of a process under a 64-bit kernel.
    ///
    /// Each module is still a [mapping](Self::mapping_at). But to a walk, those of any other
    /// architecture than its own are code with no bytes or tables.
    #[must_use]
    pub fn viewed_as<B: Arch>(&self) -> AddressSpace<B> {
        let Self { code, images, pointer_auth_mask, runtime, history, arch: _ } = self.clone();
        AddressSpace { code, images, pointer_auth_mask, runtime, history, arch: PhantomData }
    }

    /// Adds one executable mapping of a module's file, as `/proc/PID/maps` or perf reports it.
    ///
    /// For a module of Windows or macOS, that may also be the whole loaded image, at offset 0.
    ///
    /// # Errors
    ///
    /// If the module is of another architecture, or has no code in that part of its file. Nothing
    /// is changed then; map [`Module::missing`] instead, so that the range still counts as code.
    pub fn map_module(
        &mut self,
        range: Range<u64>,
        file_offset: u64,
        module: &Module,
    ) -> Result<(), LoadError> {
        if module.bytes().is_none() {
            // A missing module has no segments, so its file offsets serve as its addresses.
            let bias = LoadBias::new(range.start.wrapping_sub(file_offset));
            let (module, extent) = (Some(module.clone()), range.clone());
            self.insert(range, Backing { module, bias, extent, ..Backing::default() });
            return Ok(());
        }
        check_architecture::<A>(module)?;
        if let Some(bias) = self.bias_of_whole_image(&range, file_offset, module) {
            self.remove_code(range.clone());
            self.add_segments(module, bias, range);
            return Ok(());
        }
        let no_code =
            || LoadError::new(module.path(), LoadErrorKind::NoCodeAtOffset { offset: file_offset });
        // A fat file starts with no image, so there 0 stands for the start of the module's own.
        let start = if file_offset == 0 { 0 } else { module.start_in_file() };
        let offset = file_offset.checked_sub(start).ok_or_else(no_code)?;
        let mapped = offset..offset.saturating_add(range.end.saturating_sub(range.start));
        let segment = mapped_segment(&module.image().segments, mapped).ok_or_else(no_code)?;
        let segment_start = range.start.wrapping_sub(offset).wrapping_add(segment.offset);
        // The mapping is rounded to pages. What it shows beyond the segment is no longer code.
        self.remove_code(range.clone());
        self.images.forget(&range, |_| true);
        self.add_segment(
            module,
            segment,
            LoadBias::new(segment_start.wrapping_sub(segment.address)),
            range,
        );
        Ok(())
    }

    /// Adds a whole module at once, where its bias is known, as `dl_iterate_phdr` reports it.
    ///
    /// # Errors
    ///
    /// If the module is of another architecture.
    pub fn add_module(&mut self, module: &Module, bias: LoadBias) -> Result<(), LoadError> {
        check_architecture::<A>(module)?;
        self.add_segments(module, bias, 0..u64::MAX);
        Ok(())
    }

    /// Notes that the first page of a module's file is mapped at `address`, executable or not.
    ///
    /// Wine maps only that page of a PE file, and reads its code into anonymous memory. After this
    /// call, [`map_anonymous`](Self::map_anonymous) takes such memory for the module's. It gives
    /// the addresses of the whole image. For any other module it does nothing, and gives `None`.
    pub fn map_header(&mut self, address: u64, module: &Module) -> Option<Range<u64>> {
        check_architecture::<A>(module).ok()?;
        self.images.add(address, module)
    }

    /// Adds executable memory that no file backs, and whose bytes are not known.
    ///
    /// There are two exceptions. Some programs move their own code onto huge pages, so a range of
    /// whole 2 MiB pages that lies within a module's code stays that module's. And the code sections
    /// that follow a [header](Self::map_header) are that module's.
    pub fn map_anonymous(&mut self, range: Range<u64>) {
        let backing = moved_code(&self.code, &range).cloned().unwrap_or_default();
        self.insert(range.clone(), backing);
        match self.images.around(&range) {
            Some((module, bias)) => self.add_segments(&module, bias, range),
            None => self.images.forget(&range, |_| true),
        }
    }

    /// Adds anonymous code with its bytes, such as one function from a JIT.
    pub fn map_code(&mut self, start: u64, bytes: impl AsRef<[u8]> + Send + 'static) {
        let bytes = Bytes::from_owner(bytes);
        let range = start..start.saturating_add(bytes.len() as u64);
        self.insert(range.clone(), Backing { extent: range, bytes, ..Backing::default() });
    }

    /// Gives the anonymous code in `range` an `.eh_frame`, until other code replaces it.
    ///
    /// `address` is where the process has the table, or is taken to have it: the table's pointers
    /// are relative to that.
    pub fn add_eh_frame(
        &mut self,
        range: Range<u64>,
        address: u64,
        eh_frame: impl AsRef<[u8]> + Send + 'static,
    ) {
        let image = Image::of_eh_frame(address, Bytes::from_owner(eh_frame), A::WORD == 8);
        let tables = Arc::new(Tables::load(&image, None));
        let anonymous = self.code.overlapping(range.clone()).filter(|(_, b)| b.module.is_none());
        let pieces: Vec<_> = anonymous.map(|(piece, backing)| (piece, backing.clone())).collect();
        for (piece, backing) in pieces {
            let within = piece.start.max(range.start)..piece.end.min(range.end);
            self.insert(within, Backing { own_tables: Some(tables.clone()), ..backing });
        }
    }

    /// Says that a range is no longer code: it was unmapped, or mapped again as data.
    pub fn unmap(&mut self, range: Range<u64>) {
        self.images.forget_headers_in(&range);
        self.remove_code(range);
    }

    /// Makes every workspace drop its cached rules for `range`, and changes no mapping.
    ///
    /// Call it when an unwinder or a [`CodeMap`] of your own, which you use together with this
    /// address space and its [version](CodeMap::version), would now answer differently there.
    pub fn invalidate(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.history.record(range);
        }
    }

    /// The module whose code holds `address`. For a frame, give its lookup address.
    #[inline]
    pub fn mapping_at(&self, address: u64) -> Option<Mapping<'_>> {
        Mapping::new(self.code.entry_at(address)?)
    }

    /// Every stretch of a module's code, from the lowest address up.
    pub fn mappings(&self) -> impl Iterator<Item = Mapping<'_>> {
        self.code.entries_from(0).filter_map(Mapping::new)
    }

    /// The runtime that has probably made its anonymous code, if it has had any.
    #[inline]
    pub fn runtime(&self) -> Option<Runtime> {
        self.runtime.flatten()
    }

    #[inline]
    pub(super) fn tables_at(&self, address: u64) -> Option<(&Tables, LoadBias)> {
        let (_, backing) = self.code.entry_at(address).filter(|(_, it)| it.is_for::<A>())?;
        Some((backing.tables()?, backing.bias))
    }

    /// The bias of a Windows module, if this maps its header or lies in the image that follows that.
    fn bias_of_whole_image(
        &mut self,
        range: &Range<u64>,
        file_offset: u64,
        module: &Module,
    ) -> Option<LoadBias> {
        if file_offset == 0 {
            self.images.add(range.start, module)?;
            return Some(LoadBias::new(range.start.wrapping_sub(module.base_address().get())));
        }
        self.images.around(range).filter(|(known, _)| known == module).map(|(_, bias)| bias)
    }

    fn remove_code(&mut self, range: Range<u64>) {
        if self.code.remove(range.clone()) {
            self.history.record(range);
        }
    }

    fn add_segments(&mut self, module: &Module, bias: LoadBias, within: Range<u64>) {
        for segment in module.image().code_segments() {
            self.add_segment(module, segment, bias, within.clone());
        }
    }

    /// Adds the part of a segment that lies `within` a range of the process.
    fn add_segment(
        &mut self,
        module: &Module,
        segment: &Segment,
        bias: LoadBias,
        within: Range<u64>,
    ) {
        let start = bias.to_process(FileAddress::new(segment.address));
        let extent = start..start.saturating_add(segment.size());
        let range = extent.start.max(within.start)..extent.end.min(within.end);
        self.pointer_auth_mask = self.pointer_auth_mask.or(module.image().abi.pointer_auth_mask());
        let (module, bytes) = (Some(module.clone()), segment.bytes.clone());
        self.insert(range, Backing { module, bias, extent, bytes, own_tables: None });
    }

    fn insert(&mut self, range: Range<u64>, backing: Backing) {
        if !range.is_empty() {
            self.update_runtime(backing.module.as_ref());
            self.code.insert(range.clone(), backing);
            self.history.record(range);
        }
    }

    /// For new code, which is a `module`'s or anonymous.
    fn update_runtime(&mut self, module: Option<&Module>) {
        match (self.runtime, module) {
            (None, None) => {
                self.runtime = Some(self.mappings().filter_map(|it| it.module().runtime()).min())
            }
            (Some(known), Some(module)) => {
                let runtime = known.into_iter().chain(module.runtime()).min();
                if runtime != known {
                    self.runtime = Some(runtime);
                    self.invalidate(0..u64::MAX);
                }
            }
            _ => {}
        }
    }
}

fn check_architecture<A: Arch>(module: &Module) -> Result<(), LoadError> {
    let image = module.image();
    if module.bytes().is_none() || image.architecture == Some(A::ID) {
        return Ok(());
    }
    Err(LoadError::new(module.path(), LoadErrorKind::WrongArchitecture { machine: image.machine }))
}

impl<A: Arch> CodeMap for AddressSpace<A> {
    #[inline]
    fn code_at(&self, address: u64) -> Option<Code<'_>> {
        let (range, backing) = self.code.entry_at(address)?;
        let code = match &backing.module {
            Some(module) => Code::module(range.clone()).with_abi(module.image().abi),
            None => Code::anonymous(range.clone()),
        };
        let skipped = usize::try_from(range.start.wrapping_sub(backing.extent.start)).ok();
        let skipped = skipped.filter(|_| backing.is_for::<A>());
        Some(code.with_bytes(
            skipped.and_then(|skipped| backing.bytes.get(skipped..)).unwrap_or_default(),
        ))
    }

    #[inline]
    fn version(&self) -> Version {
        self.history.version()
    }

    fn changed_range(&self, index: u64) -> Option<Range<u64>> {
        self.history.changed_range(index)
    }

    fn function_at(&self, address: u64) -> Option<Range<u64>> {
        let mapping = self.mapping_at(address)?;
        let function = mapping.module().function_at(mapping.file_address(address))?;
        Some(mapping.process_range(function))
    }

    fn whole_function_at(&self, address: u64) -> Option<Range<u64>> {
        let mapping = self.mapping_at(address)?;
        let function = mapping.module().whole_function_at(mapping.file_address(address))?;
        Some(mapping.process_range(function))
    }

    fn is_thumb(&self, address: u64) -> Option<bool> {
        let mapping = self.mapping_at(address).filter(|_| A::HAS_THUMB)?;
        mapping.module().symbols().is_thumb(mapping.file_address(address).get())
    }

    #[inline]
    fn pointer_auth_mask(&self) -> Option<u64> {
        self.pointer_auth_mask
    }

    fn entry_point(&self, address: u64) -> Option<u64> {
        let mapping = self.mapping_at(address)?;
        Some(mapping.bias().to_process(FileAddress::new(mapping.module().image().entry_point?)))
    }

    fn is_program(&self, address: u64) -> bool {
        self.mapping_at(address).is_some_and(|mapping| mapping.module().image().is_program)
    }
}

impl<A: Arch> fmt::Debug for AddressSpace<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name =
            |backing: &Backing| backing.module.as_ref().map(|module| module.path().to_owned());
        f.debug_map()
            .entries(
                self.code.iter().map(|(range, backing)| (format!("{range:x?}"), name(backing))),
            )
            .finish()
    }
}

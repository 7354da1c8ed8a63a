//! Finding the table in a file, and the data that it refers to.

use unwind_core::FileAddress;

use super::Error;
use super::header::{Header, Layout};
use super::module_data::ModuleData;
use super::pclntab::Pclntab;
use super::words::words;

/// A program that reads Go's tables has a few such headers among its constants.
const MOST_HEADERS: usize = 16;
/// How many trees of inlined calls must make sense, and in how many functions they are looked for.
const TREES_TO_CHECK: usize = 8;
const FUNCTIONS_TO_CHECK: usize = 1024;

impl<B: AsRef<[u8]> + Clone> Pclntab<B> {
    /// Searches a file's loaded `segments`, each with its address, for the table.
    ///
    /// This reads all that precedes it. Prefer [`at`](Self::at) if the file has a section for it.
    ///
    /// # Errors
    ///
    /// If there is none, or the first that looks like one is of no use and no later one is.
    pub fn find(segments: &[(FileAddress, B)]) -> Result<Self, Error> {
        let headers = segments.iter().flat_map(|(start, bytes)| {
            let headers = words(bytes.as_ref()).filter(|&(_, word)| Layout::of(word).is_some());
            headers.map(|(offset, _)| FileAddress::new(start.get().wrapping_add(offset as u64)))
        });
        let mut tables = headers.take(MOST_HEADERS).map(|address| Self::at(segments, address));
        let first = tables.next().ok_or(Error::NotFound)?;
        first.or_else(|error| tables.find_map(Result::ok).ok_or(error))
    }

    /// The table at `address`, which is that of `.gopclntab` or `__gopclntab`.
    ///
    /// The writable segment is needed too: it says where the code starts and the inlined calls are.
    ///
    /// # Errors
    ///
    /// If it is no table, is damaged, or its code cannot be placed.
    pub fn at(segments: &[(FileAddress, B)], address: FileAddress) -> Result<Self, Error> {
        let address = address.get();
        let (bytes, offset) = segment_at(segments, address).ok_or(Error::NotFound)?;
        let header = Header::parse(bytes.as_ref().get(offset..).unwrap_or_default())?;
        let mut table = Self { header, table: (bytes.clone(), offset), data: None };
        if table.start_of(0) >= table.start_of(header.function_count) {
            return Err(Error::Damaged);
        }
        if header.layout == Layout::Go116 {
            let all = segments.iter().map(|(start, bytes)| (bytes, start.get().wrapping_neg()));
            return Ok(table.with_data_among(all));
        }
        let names = address.wrapping_add(header.names as u64);
        // Linkers put the writable segment last.
        let mut backward = segments.iter().rev();
        match backward.find_map(|(_, bytes)| ModuleData::find(bytes.as_ref(), address, names)) {
            Some(module) => {
                table.header.text_start = module.text_start();
                let candidates = module.function_data_candidates().iter();
                let places = candidates.filter_map(|&start| segment_at(segments, start));
                Ok(table.with_data_among(places.map(|(bytes, offset)| (bytes, offset as u64))))
            }
            None if header.text_start != 0 => Ok(table),
            None => Err(Error::NoModuleData),
        }
    }

    /// This table, with the first candidate for its functions' data in which those make sense.
    fn with_data_among<'a>(mut self, candidates: impl Iterator<Item = (&'a B, u64)>) -> Self
    where
        B: 'a,
    {
        for (bytes, base) in candidates {
            self.data = Some((bytes.clone(), base));
            let functions = self.functions().take(FUNCTIONS_TO_CHECK);
            let verdicts = functions.filter_map(|function| function.has_sound_inlined_calls());
            if verdicts.take(TREES_TO_CHECK).reduce(|all, this| all && this) == Some(true) {
                return self;
            }
        }
        Self { data: None, ..self }
    }
}

/// The segment that holds `address`, and the offset in it.
fn segment_at<B: AsRef<[u8]>>(segments: &[(FileAddress, B)], address: u64) -> Option<(&B, usize)> {
    segments.iter().find_map(|(start, bytes)| {
        let offset = usize::try_from(address.checked_sub(start.get())?).ok()?;
        (offset < bytes.as_ref().len()).then_some((bytes, offset))
    })
}

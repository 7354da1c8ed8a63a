//! Records, and the bodies of those that describe processes.

use bytes::Bytes;
use unwind_process::linux::MapsEntry;

use crate::cursor::Cursor;

pub(crate) mod kind {
    pub(crate) const MMAP: u32 = 1;
    pub(crate) const LOST: u32 = 2;
    pub(crate) const COMM: u32 = 3;
    pub(crate) const EXIT: u32 = 4;
    pub(crate) const FORK: u32 = 7;
    pub(crate) const SAMPLE: u32 = 9;
    pub(crate) const MMAP2: u32 = 10;
    pub(crate) const LOST_SAMPLES: u32 = 13;
    pub(crate) const SWITCH: u32 = 14;
    pub(crate) const SWITCH_CPU_WIDE: u32 = 15;
    pub(crate) const CALLCHAIN_DEFERRED: u32 = 22;
    pub(crate) const ATTR: u32 = 64;
    pub(crate) const TRACING_DATA: u32 = 66;
    pub(crate) const BUILD_ID: u32 = 67;
    pub(crate) const FINISHED_ROUND: u32 = 68;
    pub(crate) const AUXTRACE: u32 = 71;
    pub(crate) const FEATURE: u32 = 80;
    pub(crate) const COMPRESSED: u32 = 81;
    pub(crate) const COMPRESSED2: u32 = 83;

    /// Kinds from here on are written by perf, not the kernel, and carry no time.
    pub(crate) const FIRST_SYNTHETIC: u32 = 64;
    /// Far above any kind in use, so a larger one means that we are not at a record.
    pub(super) const LAST_PLAUSIBLE: u32 = 0xffff;
}

pub(super) const HEADER_LEN: u16 = 8;

const MISC_CPU_MODE: u16 = 7;
const CPU_MODE_KERNEL: u16 = 1;
const CPU_MODE_USER: u16 = 2;
/// "Not executable" on MMAP, "exec" on COMM, "already running" on FORK, "out" on SWITCH.
const MISC_BIT_13: u16 = 1 << 13;
const MISC_MMAP_BUILD_ID: u16 = 1 << 14;
/// "Has a length" on BUILD_ID, "dropped by a filter" on LOST_SAMPLES.
const MISC_BIT_15: u16 = 1 << 15;
const PROT_EXEC: u32 = 4;
/// `S_IFREG`, the bit of a file's mode that says that it is a regular file.
const MODE_REGULAR_FILE: u32 = 0o100_000;
const MAX_BUILD_ID_LEN: usize = 20;

#[derive(Clone, Copy)]
pub(super) struct RecordHeader {
    kind: u32,
    misc: u16,
    size: u16,
}

impl RecordHeader {
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let mut cursor = Cursor::new(bytes);
        Some(Self { kind: cursor.u32()?, misc: cursor.u16()?, size: cursor.u16()? })
    }

    pub(super) fn body_len(self) -> Result<u16, &'static str> {
        if self.kind > kind::LAST_PLAUSIBLE {
            return Err("a record has an impossible type");
        }
        self.size.checked_sub(HEADER_LEN).ok_or("a record is shorter than its own header")
    }

    pub(super) fn with_body(self, body: Bytes) -> Record {
        Record { kind: self.kind, misc: self.misc, body }
    }
}

#[derive(Clone)]
pub(crate) struct Record {
    pub(crate) kind: u32,
    pub(crate) misc: u16,
    pub(crate) body: Bytes,
}

pub(crate) struct Mmap<'a> {
    pub(crate) pid: i32,
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) file_offset: u64,
    pub(crate) executable: bool,
    pub(crate) build_id: Option<&'a [u8]>,
    /// A record has this or a build id, and never both.
    pub(crate) inode: Option<Inode>,
    pub(crate) path: &'a [u8],
}

impl<'a> Mmap<'a> {
    /// Whether it is the vDSO of a 32-bit process, which has the same name as that of the others.
    pub(crate) fn is_narrow_vdso(&self) -> bool {
        self.path == b"[vdso]" && self.end <= 1 << 32
    }

    pub(crate) fn of_maps_entry(pid: i32, entry: &MapsEntry<'a>) -> Self {
        let (range, (major, minor)) = (entry.range(), entry.device());
        let inode =
            Inode { device: u64::from(minor) << 32 | u64::from(major), number: entry.inode() };
        Self {
            pid,
            start: range.start,
            end: range.end,
            file_offset: entry.file_offset(),
            executable: entry.is_executable(),
            build_id: None,
            inode: (inode.number != 0).then_some(inode),
            path: entry.name().as_bytes(),
        }
    }
}

/// Which file the kernel mapped, whatever its path.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Inode {
    pub(crate) device: u64,
    pub(crate) number: u64,
}

pub(crate) struct Comm<'a> {
    pub(crate) pid: i32,
    pub(crate) tid: i32,
    pub(crate) is_exec: bool,
    pub(crate) name: &'a [u8],
}

/// The body of FORK and EXIT.
pub(crate) struct Task {
    pub(crate) pid: i32,
    pub(crate) parent_pid: i32,
    pub(crate) tid: i32,
    pub(crate) parent_tid: i32,
    /// perf made the record up for a task that was running before the recording began.
    pub(crate) preexisting: bool,
}

impl Record {
    /// Takes the first record off the front of `bytes`, without copying it.
    pub(crate) fn split_off(bytes: &mut Bytes) -> Result<Self, &'static str> {
        const CUT_SHORT: &str = "a record is cut short";
        let header = RecordHeader::parse(bytes).ok_or(CUT_SHORT)?;
        let len = usize::from(HEADER_LEN) + usize::from(header.body_len()?);
        if bytes.len() < len {
            return Err(CUT_SHORT);
        }
        Ok(header.with_body(bytes.split_to(len).slice(usize::from(HEADER_LEN)..)))
    }

    pub(crate) fn is_kernel(&self) -> bool {
        self.misc & MISC_CPU_MODE == CPU_MODE_KERNEL
    }

    pub(crate) fn is_user(&self) -> bool {
        self.misc & MISC_CPU_MODE == CPU_MODE_USER
    }

    pub(crate) fn mmap(&self) -> Option<Mmap<'_>> {
        let mut body = Cursor::new(&self.body);
        let (pid, _tid) = (body.i32()?, body.i32()?);
        let (start, len, file_offset) = (body.u64()?, body.u64()?, body.u64()?);
        let (mut executable, mut build_id, mut inode) = (self.misc & MISC_BIT_13 == 0, None, None);
        if self.kind == kind::MMAP2 {
            let identity = body.take(24)?;
            if self.misc & MISC_MMAP_BUILD_ID != 0 {
                build_id =
                    Some(identity[4..].get(..identity[0].into())?).filter(|id| !id.is_empty());
            } else {
                let mut identity = Cursor::new(identity);
                let (device, number) = (identity.u64()?, identity.u64()?);
                inode = (number != 0).then_some(Inode { device, number });
            }
            let (protection, _flags) = (body.u32()?, body.u32()?);
            // `perf inject --jit` maps code, but writes its file's mode in place of the protection.
            executable = protection & (PROT_EXEC | MODE_REGULAR_FILE) != 0;
        }
        let (end, path) = (start.saturating_add(len), body.c_string()?);
        Some(Mmap { pid, start, end, file_offset, executable, build_id, inode, path })
    }

    pub(crate) fn comm(&self) -> Option<Comm<'_>> {
        let mut body = Cursor::new(&self.body);
        let is_exec = self.misc & MISC_BIT_13 != 0;
        Some(Comm { pid: body.i32()?, tid: body.i32()?, is_exec, name: body.c_string()? })
    }

    pub(crate) fn task(&self) -> Option<Task> {
        let mut body = Cursor::new(&self.body);
        Some(Task {
            pid: body.i32()?,
            parent_pid: body.i32()?,
            tid: body.i32()?,
            parent_tid: body.i32()?,
            preexisting: self.misc & MISC_BIT_13 != 0,
        })
    }

    /// Whether a SWITCH is that of a thread that comes back onto a CPU.
    pub(crate) fn is_switch_in(&self) -> bool {
        self.misc & MISC_BIT_13 == 0
    }

    /// The cookie and the addresses in CALLCHAIN_DEFERRED.
    pub(crate) fn deferred_callchain(&self) -> Option<(u64, Bytes)> {
        let mut body = Cursor::new(&self.body);
        let (cookie, count) = (body.u64()?, body.u64()?);
        Some((cookie, self.body.slice_ref(body.words(count)?)))
    }

    /// The count in LOST or LOST_SAMPLES.
    pub(crate) fn lost(&self) -> Option<u64> {
        match self.kind {
            kind::LOST => Cursor::at(&self.body, 8).u64(),
            _ if self.misc & MISC_BIT_15 != 0 => Some(0),
            _ => Cursor::new(&self.body).u64(),
        }
    }

    /// The path and the id in BUILD_ID.
    pub(crate) fn build_id(&self) -> Option<(&[u8], &[u8])> {
        let mut body = Cursor::at(&self.body, 4);
        let field = body.take(24)?;
        let len = if self.misc & MISC_BIT_15 != 0 { field[20].into() } else { MAX_BUILD_ID_LEN };
        Some((body.c_string()?, field[..MAX_BUILD_ID_LEN].get(..len)?))
    }
}

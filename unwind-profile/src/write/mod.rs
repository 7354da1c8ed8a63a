//! The formats, and how a profile gets into a file.

#[cfg(feature = "firefox")]
mod firefox;
#[cfg(feature = "folded")]
mod folded;
#[cfg(feature = "pprof")]
mod pprof;
#[cfg(feature = "pprof")]
mod pprof_schema;
mod replace;
#[cfg(feature = "svg")]
mod svg;

use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::Profile;

/// A kind of profile file. Each needs the feature of its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// A line of text for each stack: `thread;root;…;leaf weight`.
    #[cfg(feature = "folded")]
    Folded,
    /// An interactive flame graph, for any browser.
    #[cfg(feature = "svg")]
    Svg,
    /// The Firefox Profiler's processed JSON.
    #[cfg(feature = "firefox")]
    Firefox,
    /// pprof's protocol buffer, which is always gzipped.
    #[cfg(feature = "pprof")]
    Pprof,
}

type Writer = fn(&Profile, &mut dyn Write) -> io::Result<()>;

impl Format {
    /// The format that a file's name asks for, in either case and with or without `.gz`:
    /// `.folded`, `.collapsed` or `.txt`; `.svg`; `.json`; `.pprof` or `.pb`.
    pub fn from_path(path: impl AsRef<Path>) -> Option<Self> {
        let path = path.as_ref();
        let path = if is_gzip(path) { Path::new(path.file_stem()?) } else { path };
        match path.extension()?.to_ascii_lowercase().to_str()? {
            #[cfg(feature = "folded")]
            "folded" | "collapsed" | "txt" => Some(Self::Folded),
            #[cfg(feature = "svg")]
            "svg" => Some(Self::Svg),
            #[cfg(feature = "firefox")]
            "json" => Some(Self::Firefox),
            #[cfg(feature = "pprof")]
            "pprof" | "pb" => Some(Self::Pprof),
            _ => None,
        }
    }

    /// The format's writer, and whether its output must be gzipped.
    fn writer(self) -> (Writer, bool) {
        match self {
            #[cfg(feature = "folded")]
            Self::Folded => (folded::write, false),
            #[cfg(feature = "svg")]
            Self::Svg => (svg::write, false),
            #[cfg(feature = "firefox")]
            Self::Firefox => (firefox::write, false),
            #[cfg(feature = "pprof")]
            Self::Pprof => (pprof::write, true),
        }
    }
}

impl Profile {
    /// Writes the profile to `out`, which need not be buffered.
    ///
    /// # Errors
    ///
    /// Those of `out`; and a flame graph cannot be drawn of a profile without weight.
    pub fn write(&self, format: Format, mut out: impl Write) -> io::Result<()> {
        self.encode(format, false, &mut out)
    }

    /// Writes the profile to a file, gzipped if its name ends in `.gz`.
    ///
    /// # Errors
    ///
    /// As for [`write`](Self::write). After an error there is no new file, and an older one is
    /// as it was.
    pub fn save(&self, format: Format, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        replace::replace(path, |file| self.encode(format, is_gzip(path), file))
    }

    fn encode(&self, format: Format, gzip: bool, out: &mut dyn Write) -> io::Result<()> {
        let (writer, always_gzip) = format.writer();
        let buffered = |out: &mut dyn Write| {
            let mut out = BufWriter::with_capacity(64 << 10, out);
            writer(self, &mut out)?;
            out.flush()
        };
        if gzip || always_gzip {
            let mut encoder = GzEncoder::new(out, Compression::new(3));
            buffered(&mut encoder)?;
            encoder.finish()?.flush()
        } else {
            buffered(out)
        }
    }
}

fn is_gzip(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz"))
}

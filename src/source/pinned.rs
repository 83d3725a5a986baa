//! A file as it was when first seen, plain or gzipped, that can be read many times.

use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;

use crate::error::{Error, Result};
use crate::text;

const GZIP_MAGIC: [u8; 2] = [0x1F, 0x8B];
/// How much of each end of a file tells it from another that was written over it.
const END_LENGTH: u64 = 4096;

/// The content of a file, inflated if need be. Its errors go through [`unreadable`].
pub type Content = Box<dyn Read + Send>;

/// A file's place, length and identity. Bytes appended later are not part of it. Errors do not name the file.
#[derive(Clone, Debug)]
pub struct PinnedFile {
    path: PathBuf,
    size: u64,
    identity: u64,
    gzipped: bool,
}

impl PinnedFile {
    pub fn pin(path: &Path) -> Result<Self> {
        let cannot_open = |error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => Error::usage("no such file"),
            _ => Error::usage(format!("cannot be opened: {error}")),
        };
        // Opening a pipe would wait for its writer.
        require_regular(&fs::metadata(path).map_err(cannot_open)?)?;
        let file = File::open(path).map_err(cannot_open)?;
        let size = file.metadata().map_err(unreadable)?.len();
        let mut magic = [0; 2];
        let gzipped = file.read_exact_at(&mut magic, 0).is_ok() && magic == GZIP_MAGIC;
        Ok(Self { path: path.to_owned(), size, identity: identity(&file, size).map_err(unreadable)?, gzipped })
    }

    /// Bytes on disk.
    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn is_gzipped(&self) -> bool {
        self.gzipped
    }

    pub fn content(&self) -> Result<Content> {
        let stored = self.range(0..self.size)?;
        Ok(if self.gzipped { Box::new(MultiGzDecoder::new(stored)) } else { stored })
    }

    /// Of the bytes on disk.
    pub(super) fn range(&self, range: Range<u64>) -> Result<Content> {
        let mut file = self.reopen()?;
        file.seek(SeekFrom::Start(range.start)).map_err(unreadable)?;
        Ok(Box::new(PinnedReader { file, left: range.end - range.start }))
    }

    /// The content in up to so many ranges of about one size. `align` moves a boundary to where a range can begin, or drops it.
    pub(super) fn ranges(&self, count: u64, align: impl Fn(u64) -> Option<u64>) -> Option<Vec<Content>> {
        let starts = (1..count).filter_map(|place| align(self.size / count * place));
        let mut bounds: Vec<_> = [0].into_iter().chain(starts).chain([self.size]).collect();
        bounds.dedup();
        let range = |pair: &[u64]| (!self.gzipped && pair[0] < pair[1]).then(|| self.range(pair[0]..pair[1]).ok())?;
        bounds.windows(2).map(range).collect()
    }

    /// The start of the content: all of it, if fewer than `length` bytes come back.
    pub fn head(&self, length: usize) -> Result<Vec<u8>> {
        head(self.content()?, length)
    }

    /// The content of a text file, as UTF-8.
    pub fn text(&self) -> Result<Content> {
        Ok(Box::new(text::reader(self.content()?)))
    }

    /// As [`Self::head`], of the text.
    pub fn text_head(&self, length: usize) -> Result<Vec<u8>> {
        head(self.text()?, length)
    }

    /// The last bytes of the content, unless it takes inflating all to get there.
    pub fn tail(&self, length: usize) -> Result<Option<Vec<u8>>> {
        let Some(start) = self.size.checked_sub(length as u64).filter(|_| !self.gzipped) else { return Ok(None) };
        let mut tail = vec![0; length];
        self.reopen()?.read_exact_at(&mut tail, start).map_err(unreadable)?;
        Ok(Some(tail))
    }

    fn reopen(&self) -> Result<File> {
        let regular = fs::metadata(&self.path).is_ok_and(|metadata| metadata.is_file());
        let file = regular.then(|| File::open(&self.path)).transpose().map_err(unreadable)?;
        file.filter(|file| identity(file, self.size).is_ok_and(|found| found == self.identity))
            .ok_or_else(|| Error::refused(REPLACED))
    }
}

const REPLACED: &str = "the file was replaced or removed while it was being read; run again once it is complete";

fn head(content: Content, length: usize) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    content.take(length as u64).read_to_end(&mut head).map_err(unreadable)?;
    Ok(head)
}

fn require_regular(metadata: &Metadata) -> Result<()> {
    if metadata.is_dir() {
        Err(Error::refused("this is a directory; name the files in it"))
    } else if !metadata.is_file() {
        Err(Error::refused("this is a pipe or a device, and input is read more than once; save it to a file first"))
    } else {
        Ok(())
    }
}

fn identity(file: &File, size: u64) -> io::Result<u64> {
    let mut hasher = DefaultHasher::new();
    hasher.write_u64(file.metadata()?.ino());
    let length = size.min(END_LENGTH);
    let mut end = vec![0; length as usize];
    for start in [0, size - length] {
        file.read_exact_at(&mut end, start)?;
        hasher.write(&end);
    }
    Ok(hasher.finish())
}

/// Gives the pinned number of bytes, and fails rather than end early.
struct PinnedReader {
    file: File,
    left: u64,
}

impl Read for PinnedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.left.min(buffer.len() as u64) as usize;
        let count = self.file.read(&mut buffer[..wanted])?;
        if count == 0 && wanted > 0 {
            return Err(io::Error::other(REPLACED));
        }
        self.left -= count as u64;
        Ok(count)
    }
}

/// Names the cause of a failed read.
pub fn unreadable(error: io::Error) -> Error {
    Error::refused(match error.kind() {
        io::ErrorKind::UnexpectedEof => {
            "the file is cut short: its gzip stream is incomplete; transfer it again".into()
        }
        io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => {
            format!("the gzip stream is damaged ({error}); transfer the file again, in binary mode")
        }
        io::ErrorKind::Other => error.to_string(),
        _ => format!("cannot be read: {error}"),
    })
}

//! One extract of a journal, whatever its format.

use std::path::Path;
use std::sync::Arc;

use super::ReadOptions;
use super::export::Export;
use super::outfile::{self, Outfile};
use super::pinned::PinnedFile;
use super::read_ahead::ReadAhead;
use crate::error::{Error, Result};
use crate::journal::{Entries, Entry};
use crate::parallel;
use crate::text::{self, ENCODING_ADVICE, END_OF_FILE_MARK};

/// A thread is worth starting for this much of a file.
const BYTES_FOR_A_THREAD: u64 = 4 << 20;
const MOST_THREADS: u64 = 8;

/// Journal entries that can be read many times, with the same result. It holds no open file.
#[derive(Clone)]
pub struct Extract {
    name: Arc<str>,
    content: Arc<Content>,
}

enum Content {
    Empty(PinnedFile),
    Outfile(PinnedFile, Outfile),
    Export(PinnedFile, Box<Export>),
    Memory(Arc<Vec<Entry>>),
}

impl Extract {
    /// Works out the file's format from its start. Damage further in is found by reading the entries.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        options.code_page()?;
        let name: Arc<str> = path.display().to_string().into();
        let content = Content::open(path, options).map_err(|error| error.at(&name))?;
        Ok(Self { name, content: Arc::new(content) })
    }

    pub fn in_memory(name: String, entries: Vec<Entry>) -> Self {
        Self { name: name.into(), content: Arc::new(Content::Memory(Arc::new(entries))) }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether a live host gave it, which is asked for every journal code.
    pub fn is_live(&self) -> bool {
        matches!(*self.content, Content::Memory(_))
    }

    pub(super) fn is_export(&self) -> bool {
        matches!(*self.content, Content::Export(..))
    }

    pub fn is_outfile(&self) -> bool {
        matches!(*self.content, Content::Outfile(..))
    }

    /// The format and record layout, in words.
    pub fn format(&self) -> String {
        let (file, format) = match &*self.content {
            Content::Empty(file) => (file, "empty file".to_owned()),
            Content::Outfile(file, outfile) => (file, outfile.to_string()),
            Content::Export(file, export) => (file, export.to_string()),
            Content::Memory(_) => return "entries from a live host".to_owned(),
        };
        if file.is_gzipped() { format!("gzipped {format}") } else { format }
    }

    /// A warning of what had to be assumed, with the flag that states it. Such an assumption affects no row.
    pub fn doubt(&self) -> Option<String> {
        let doubt = match &*self.content {
            Content::Outfile(_, outfile) => outfile.doubt(),
            Content::Export(_, export) => export.doubt(),
            _ => None,
        };
        doubt.map(|doubt| format!("{}: {doubt}", self.name))
    }

    /// Whether it is a CSV export whose last line has no end. Nothing else shows that such a file was cut.
    pub fn ends_in_mid_line(&self) -> bool {
        let Content::Export(file, _) = &*self.content else { return false };
        let Ok(Some(tail)) = file.tail(4) else { return false };
        // In UTF-16, a line end and the mark have a zero byte each.
        !matches!(tail.iter().rfind(|&&byte| byte != 0 && byte != END_OF_FILE_MARK), Some(b'\n' | b'\r'))
    }

    /// The entries from the first on. Errors name the file.
    pub fn entries(&self) -> Result<Box<dyn Entries>> {
        let name = self.name.clone();
        let named = |error: Error| error.at(&self.name);
        Ok(match &*self.content {
            Content::Empty(_) => Box::new(InMemory { entries: Arc::default(), next: 0 }),
            Content::Outfile(file, outfile) => {
                Box::new(Named { name, entries: outfile.entries(file.content().map_err(named)?) })
            }
            Content::Export(_, export) => Box::new(Named { name, entries: export.entries().map_err(named)? }),
            Content::Memory(entries) => Box::new(InMemory { entries: entries.clone(), next: 0 }),
        })
    }

    /// As [`Self::entries`], but a large file is parsed or inflated on another core. A plain outfile takes too little.
    pub fn read_ahead(&self) -> Result<Box<dyn Entries>> {
        let is_plain = matches!(&*self.content, Content::Outfile(file, _) if !file.is_gzipped());
        Ok(if !is_plain && self.threads() > 1 { Box::new(ReadAhead::new(self.entries()?)?) } else { self.entries()? })
    }

    /// How many threads are worth giving it.
    pub fn threads(&self) -> usize {
        let (Content::Outfile(file, _) | Content::Export(file, _)) = &*self.content else { return 1 };
        parallel::threads((file.size() / BYTES_FOR_A_THREAD).min(MOST_THREADS) as usize)
    }

    /// The entries in consecutive ranges, unless the file can only be read from its start. If all end well, they have
    /// given just what [`Self::entries`] does. An error tells only that they may not have.
    pub fn ranges(&self, count: u64) -> Option<Vec<Box<dyn Entries>>> {
        fn boxed(ranges: Vec<impl Entries + 'static>) -> Vec<Box<dyn Entries>> {
            ranges.into_iter().map(|range| Box::new(range) as _).collect()
        }
        match &*self.content {
            Content::Outfile(file, outfile) => outfile.ranges(file, count).map(boxed),
            Content::Export(_, export) => export.ranges(count).map(boxed),
            Content::Empty(_) | Content::Memory(_) => None,
        }
    }

    /// The most entry data that the format holds; more was cut off. `None` if unlimited.
    pub fn data_room(&self) -> Option<usize> {
        match &*self.content {
            Content::Outfile(_, outfile) => Some(outfile.data_room()),
            Content::Export(_, export) => Some(export.data_room()),
            _ => None,
        }
    }

    /// The most null indicators that the format holds. `None` if unlimited.
    pub fn indicator_room(&self) -> Option<usize> {
        match &*self.content {
            Content::Outfile(_, outfile) => Some(outfile.indicator_room()),
            Content::Export(_, export) if !export.has_indicators() => Some(0),
            _ => None,
        }
    }

    /// The way out when [`Self::indicator_room`] is too small.
    pub fn indicator_advice(&self) -> &'static str {
        match &*self.content {
            Content::Outfile(_, outfile) if outfile.indicator_room() == 0 => {
                "*TYPE1 and *TYPE2 outfiles have no null indicators: extract again with OUTFILFMT(*TYPE5)"
            }
            Content::Outfile(..) => "extract again with a NULLINDLEN of at least the number of columns",
            _ => {
                "export again with the column NULL_VALUE_INDICATORS, and keep it from spreadsheets, which drop its leading zeros"
            }
        }
    }
}

impl Content {
    fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        let file = PinnedFile::pin(path)?;
        let head = file.head(outfile::SAMPLE_LENGTH)?;
        if head.len() < outfile::SAMPLE_LENGTH && text::decode(&head).trim_ascii().is_empty() {
            Ok(Self::Empty(file))
        } else if let Some(outfile) = Outfile::recognize(&file, &head, options)? {
            Ok(Self::Outfile(file, outfile))
        } else if let Some(export) = Export::recognize(&file, options)? {
            Ok(Self::Export(file, Box::new(export)))
        } else {
            Err(Error::refused(format!(
                "this is not a journal extract: neither a DSPJRN outfile copied in binary, nor a CSV export of \
                 DISPLAY_JOURNAL with a header row (CPYTOIMPF: STMFCCSID(1208) ADDCOLNAM(*SQL)). {ENCODING_ADVICE}"
            )))
        }
    }
}

struct Named<E> {
    name: Arc<str>,
    entries: E,
}

impl<E: Entries> Entries for Named<E> {
    fn read(&mut self, entry: &mut Entry) -> Result<bool> {
        self.entries.read(entry).map_err(|error| error.at(&self.name))
    }
}

struct InMemory {
    entries: Arc<Vec<Entry>>,
    next: usize,
}

impl Entries for InMemory {
    fn read(&mut self, entry: &mut Entry) -> Result<bool> {
        let Some(held) = self.entries.get(self.next) else { return Ok(false) };
        let (mut nulls, mut data) = (std::mem::take(&mut entry.nulls), std::mem::take(&mut entry.data));
        nulls.clone_from(&held.nulls);
        data.clone_from(&held.data);
        *entry = Entry { nulls, data, ..*held };
        self.next += 1;
        Ok(true)
    }
}

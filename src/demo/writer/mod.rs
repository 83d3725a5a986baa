//! Writes journals as an IBM i would. It shares no logic with the readers, so that each checks the other.
//!
//! ```
//! use jrnsync::demo::writer::{Column, Format, Journal, NO_CYCLE, Table};
//! use jrnsync::row;
//!
//! let stock = Table::new("SHOP/STOCK", [Column::char("ITEM", 8), Column::packed("QTY", 7, 0)]).key(&["ITEM"]);
//! let mut journal = Journal::new();
//! let bolts = journal.insert(NO_CYCLE, &stock, row!["BOLT", 100]);
//! let sale = journal.begin();
//! journal.update(sale, &bolts, row!["BOLT", 88]);
//! journal.commit(sale);
//!
//! let folder = tempfile::tempdir()?;
//! stock.write_map(folder.path())?;
//! Format::outfile(5).write(folder.path().join("monday.bin"), &journal.take())?;
//! # std::io::Result::Ok(())
//! ```
//!
//! Scenarios are code, not input: one that makes no sense, such as a row with too few values, fails an assertion.

mod catalog;
mod column;
mod cycles;
mod data_area;
mod ebcdic;
mod entry;
mod export;
mod format;
mod journal;
mod lob;
mod outfile;
mod table;

pub use catalog::CatalogRow;
pub use column::{Column, Value};
pub use cycles::Savepoint;
pub use data_area::DataArea;
pub use ebcdic::ebcdic;
pub use entry::{Cycle, Entry, Job, NO_CYCLE};
pub use format::{ExtractFile, Format};
pub use journal::Journal;
pub use lob::{Lob, Separator};
pub use outfile::{Outfile, Slot};
pub use table::{Record, Table};

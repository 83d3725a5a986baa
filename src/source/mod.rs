//! Bytes to entries and rows: outfiles, CSV exports, a watched folder, a live host.

mod csv;
mod data_names;
mod date_format;
mod export;
mod extract;
mod folder;
mod indicators;
pub mod live;
mod options;
mod outfile;
mod pinned;
mod read_ahead;
mod table_file;
#[cfg(test)]
mod tests;

pub use csv::CsvFile;
pub use data_names::read_data_names;
pub use date_format::JobDateFormat;
pub use extract::Extract;
pub use folder::{Arrival, Change, Folder};
pub use options::{OutfileType, ReadOptions};
pub use pinned::PinnedFile;
pub use table_file::{TableFile, files_of_tables};

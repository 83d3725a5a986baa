//! Unlinked files, for what need not fit in memory.

use std::fs::File;
use std::io::{self, BufWriter};

use crate::error::{Error, Result};

pub fn temporary_file() -> Result<BufWriter<File>> {
    Ok(BufWriter::with_capacity(64 << 10, tempfile::tempfile().map_err(no_room)?))
}

pub fn no_room(error: io::Error) -> Error {
    Error::usage(format!("cannot use a temporary file: {error}; set TMPDIR to a folder with room"))
}

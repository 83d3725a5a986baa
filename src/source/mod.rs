//! Bytes to entries and rows: outfiles, CSV exports, a watched folder, a live host.

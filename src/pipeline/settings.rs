//! How a subscription's extracts are applied.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::journal::{JournalTime, Point};
use crate::reader::Rules;
use crate::replica::Target;
use crate::schema::Selection;

#[derive(Clone)]
pub struct Settings {
    pub target: Target,
    pub subscription: String,
    pub rules: Rules,
    pub on_table_error: OnTableError,
    /// An old extract is not refused for the entries that were skipped while their table had no map.
    pub passes_unmapped: bool,
    pub check_before_images: bool,
    /// The sequence numbers of ALTERs that need no new map.
    pub accept: Vec<u64>,
    /// The ids of open cycles whose end will never come.
    pub abandon: Vec<u64>,
    /// The most changes that source transactions may add up to before the replica commits.
    pub batch_size: usize,
    pub spill_folder: PathBuf,
    /// How long the replica may be silent before a second connection asks what it is doing.
    pub patience: Duration,
    /// The tables that this process maps and loads by itself.
    pub selection: Option<Selection>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnTableError {
    Stop,
    Stale,
}

/// Where a run ends, short of the end of its input.
#[derive(Clone)]
pub enum Cutoff {
    None,
    Until(Point),
    /// At the first entry whose time is not due yet.
    Due(Arc<dyn Fn(JournalTime) -> bool + Send + Sync>),
}

impl Cutoff {
    /// The reason of the backlog that [`Self::Due`] leaves.
    pub const DELAYED: &str = "--delay holds them back";
}

impl Settings {
    pub const BATCH_SIZE: usize = 500_000;
    pub const PATIENCE: Duration = Duration::from_secs(30);

    pub fn new(target: Target, subscription: &str) -> Self {
        Self {
            target,
            subscription: subscription.to_owned(),
            rules: Rules::default(),
            on_table_error: OnTableError::Stop,
            passes_unmapped: false,
            check_before_images: false,
            accept: Vec::new(),
            abandon: Vec::new(),
            batch_size: Self::BATCH_SIZE,
            spill_folder: std::env::temp_dir(),
            patience: Self::PATIENCE,
            selection: None,
        }
    }
}

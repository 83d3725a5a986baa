//! The flags that `catch-up` and `sync` share.

use std::path::PathBuf;
use std::time::Duration;

use super::reading::ReadArgs;
use super::shared::{MapsArgs, ReplicaArgs, ZoneArgs};
use crate::error::Result;
use crate::pipeline::{OnTableError, Settings};
use crate::reader::Rules;

#[derive(clap::Args)]
pub struct ApplyArgs {
    #[command(flatten)]
    pub maps: MapsArgs,

    #[command(flatten)]
    pub replica: ReplicaArgs,

    /// Go on although entries are missing; every table is then unproven
    #[arg(long)]
    allow_gap: bool,

    /// Refuse an extract that neither overlaps the position nor has the very next number [default for sync: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    require_overlap: Option<bool>,

    /// What an entry that one table cannot take does [default: stop for catch-up, stale for sync]
    #[arg(long, value_name = "ACTION")]
    on_table_error: Option<TableErrorAction>,

    /// Compare each row with its before-image; one that differs makes its table unproven
    #[arg(long)]
    check_before_images: bool,

    /// Pass the ALTER with this sequence number, which needs no new map
    #[arg(long, value_name = "SEQUENCE", value_delimiter = ',')]
    accept: Vec<u64>,

    /// Drop an open cycle whose end was lost in a gap; every table is then unproven
    #[arg(long, value_name = "CYCLE", value_delimiter = ',')]
    abandon: Vec<u64>,

    /// Commit at the first source transaction's end after this many changes
    #[arg(long, value_name = "N", default_value_t = Settings::BATCH_SIZE as u32, value_parser = clap::value_parser!(u32).range(1..))]
    batch_size: u32,

    /// Where cycles too large for memory wait for their commit [default: the system's temporary folder]
    #[arg(long, value_name = "DIR")]
    spill_dir: Option<PathBuf>,

    /// How long the replica may be silent before jrnsync checks whether the connection hangs
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    target_timeout: Duration,

    #[command(flatten)]
    pub zone: ZoneArgs,

    #[command(flatten)]
    pub reading: ReadArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum TableErrorAction {
    /// Apply everything before it, and stop
    Stop,
    /// Keep that table's changes aside, and go on with the others
    Stale,
}

impl ApplyArgs {
    /// With nobody watching, the defaults are stricter about gaps, and let one table fail without the rest.
    pub fn settings(&self, unattended: bool) -> Result<Settings> {
        let defaults = Settings::new(self.replica.target()?, &self.replica.subscription);
        let require_overlap = self.require_overlap.unwrap_or(unattended);
        Ok(Settings {
            rules: Rules { require_overlap, allow_gap: self.allow_gap, ..Rules::default() },
            on_table_error: match (self.on_table_error, unattended) {
                (Some(TableErrorAction::Stale), _) | (None, true) => OnTableError::Stale,
                (Some(TableErrorAction::Stop), _) | (None, false) => OnTableError::Stop,
            },
            passes_unmapped: unattended,
            check_before_images: self.check_before_images,
            accept: self.accept.clone(),
            abandon: self.abandon.clone(),
            batch_size: self.batch_size as usize,
            spill_folder: self.spill_dir.clone().unwrap_or(defaults.spill_folder.clone()),
            patience: self.target_timeout,
            ..defaults
        })
    }
}

/// A length of time such as `250ms`, `15m` or `7d`.
pub fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(3650 * 86_400);
    let span: jiff::Span = text.parse().map_err(|_| "write a length of time such as 30s, 15m or 2h".to_owned())?;
    let exact = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok();
    let length = exact.and_then(|exact| Duration::try_from(exact).ok()).filter(|&length| length <= LONGEST);
    length.ok_or_else(|| "write a length of time from 0s to 3650d".to_owned())
}

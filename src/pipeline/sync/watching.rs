//! Reads the extracts of a watched folder, and removes those that have been applied for long enough.

use std::collections::{BTreeSet, VecDeque};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use hashbrown::HashMap;
use jiff::Timestamp;

use super::messages::{Message, SourceEvent, SourceProgress, StateHandle};
use crate::error::{Error, Result};
use crate::pipeline::input::Input;
use crate::source::{Arrival, Change, Extract, Folder, ReadOptions};

/// Extracts that arrive together are reported together, unless reading them takes longer than this.
const READING_TIME: Duration = Duration::from_millis(200);
/// Or unless their surveys would take too much memory.
const MAX_EVENTS: usize = 1000;
/// A file older than the replica's last commit by this much was most likely applied, so readiness does not wait for it.
const PROBABLY_APPLIED: Duration = Duration::from_secs(60);
/// How long an upload that has stalled is waited for, before its file is judged as it is.
const STALL_WAIT: Duration = Duration::from_secs(30);
/// Rights are granted, and mounts recover, with no change to the file.
const UNREADABLE_RETRY: Duration = Duration::from_secs(2);

struct Watch {
    folder: Folder,
    reading: ReadOptions,
    remove_after: Option<Duration>,
    state: StateHandle,
    files: HashMap<PathBuf, File>,
    /// By the turn in which they arrived, and then by their time. The last is read first, so that a new extract waits
    /// neither for the applied ones nor for junk. The queue puts them into journal order.
    unread: BTreeSet<(u64, SystemTime, PathBuf)>,
    /// To be read again at a time.
    postponed: HashMap<PathBuf, Instant>,
    /// To be removed, each with the time at which it was found applied.
    applied: VecDeque<(Instant, PathBuf)>,
    turn: u64,
    started: Timestamp,
    has_started: bool,
    applied_at: Option<Timestamp>,
}

struct File {
    modified: SystemTime,
    arrival: Arrival,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// With its turn in `unread`.
    Unread(u64),
    /// Incomplete or unreadable.
    Failed,
    Reported,
    Applied(Instant),
}

pub fn check(path: &Path) -> Result<()> {
    std::fs::read_dir(path).map(drop).map_err(|cause| Error::usage(format!("--watch {}: {cause}", path.display())))
}

/// Blocks, and ends only with `sync`.
pub async fn watch(
    folder: Folder,
    reading: ReadOptions,
    remove_after: Option<Duration>,
    state: StateHandle,
) -> Result<()> {
    check(folder.path())?;
    let mut watch = Watch {
        folder,
        reading,
        remove_after,
        state,
        files: HashMap::new(),
        unread: BTreeSet::new(),
        postponed: HashMap::new(),
        applied: VecDeque::new(),
        turn: 0,
        started: Timestamp::now(),
        has_started: false,
        applied_at: None,
    };
    loop {
        let changes = watch.folder.changes(watch.unread.is_empty());
        watch.state.send(Message::SourceConnection(changes.as_ref().map(drop).map_err(Error::clone)));
        let Ok(changes) = changes else { continue };
        // Reading can take long, and until it ends `sync` must not pass for caught up.
        let gone = changes.into_iter().filter_map(|change| watch.note(change)).collect();
        watch.report(gone).await?;
        if !watch.unread.is_empty() {
            let events = watch.read();
            watch.report(events).await?;
        }
        watch.turn += 1;
    }
}

impl Watch {
    fn note(&mut self, change: Change) -> Option<SourceEvent> {
        let (Change::Ready { path, .. } | Change::Gone(path)) = &change;
        if let Some(File { modified, stage: Stage::Unread(turn), .. }) = self.files.remove(path) {
            self.unread.remove(&(turn, modified, path.clone()));
        }
        self.postponed.remove(path);
        match change {
            Change::Ready { path, modified, arrival } => {
                self.unread.insert((self.turn, modified, path.clone()));
                self.files.insert(path, File { modified, arrival, stage: Stage::Unread(self.turn) });
                None
            }
            Change::Gone(path) => Some(SourceEvent::Gone(path)),
        }
    }

    /// Tells the state what was found, and does what its reply asks.
    async fn report(&mut self, mut events: Vec<SourceEvent>) -> Result<()> {
        let now = Instant::now();
        loop {
            let progress = self.progress();
            let reply = self.state.report(std::mem::take(&mut events), progress).await?;
            self.applied_at = reply.applied_at;
            for path in reply.applied {
                // In any other stage, what was applied is an earlier content of the file.
                if let Some(file) = self.files.get_mut(&path).filter(|file| file.stage == Stage::Reported) {
                    file.stage = Stage::Applied(now);
                    self.applied.extend(self.remove_after.map(|_| (now, path)));
                }
            }
            let mut again = reply.read_again;
            if reply.start_over {
                let applied = self.files.iter().filter(|(_, file)| matches!(file.stage, Stage::Applied(_)));
                again.extend(applied.map(|(path, _)| path.clone()));
                self.applied.clear();
            }
            let is_last = !reply.start_over && again.is_empty();
            again.extend(self.postponed.extract_if(|_, until| *until <= now).map(|(path, _)| path));
            again.into_iter().for_each(|path| self.read_again(path));
            if reply.is_writer {
                self.remove_applied();
            }
            if is_last || !self.unread.is_empty() {
                return Ok(());
            }
        }
    }

    fn progress(&mut self) -> SourceProgress {
        let last_commit = self.applied_at.and_then(|at| SystemTime::try_from(at).ok()?.checked_sub(PROBABLY_APPLIED));
        let may_be_new = |&(turn, modified, _): &(u64, SystemTime, _)| turn > 0 || Some(modified) >= last_commit;
        self.has_started |= !self.unread.last().is_some_and(may_be_new) && !self.folder.is_starting();
        SourceProgress {
            has_started: self.has_started,
            is_complete: self.unread.is_empty() && !self.folder.is_starting(),
            is_receiving: !self.postponed.is_empty() || self.folder.has_changing_files(),
            unfetched: 0,
        }
    }

    fn read_again(&mut self, path: PathBuf) {
        if let Some(file) = self.files.get_mut(&path).filter(|file| !matches!(file.stage, Stage::Unread(_))) {
            file.stage = Stage::Unread(0);
            self.unread.insert((0, file.modified, path));
        }
    }

    fn read(&mut self) -> Vec<SourceEvent> {
        let (started, mut events) = (Instant::now(), Vec::new());
        // New arrivals are reported without waiting for older files.
        let turn = self.unread.last().map_or(0, |&(turn, ..)| turn);
        while started.elapsed() < READING_TIME
            && events.len() < MAX_EVENTS
            && self.unread.last().is_some_and(|file| file.0 == turn)
            && let Some((_, modified, path)) = self.unread.pop_last()
        {
            let opened = self.open(&path);
            if let Some(file) = self.files.get_mut(&path) {
                file.stage = if matches!(opened, Ok(Some(_))) { Stage::Reported } else { Stage::Failed };
            }
            match opened {
                Ok(Some(input)) => {
                    let seen = Timestamp::try_from(modified).unwrap_or(Timestamp::MAX).min(Timestamp::now());
                    events.push(SourceEvent::Alive(self.arrived(&path).unwrap_or(seen)));
                    events.push(SourceEvent::Read(path, input, seen));
                }
                Ok(None) => {}
                Err(cause) => events.push(SourceEvent::Unreadable(path, cause)),
            }
        }
        events
    }

    /// `None` for a file that is left for later.
    fn open(&mut self, path: &Path) -> Result<Option<Input>> {
        let Some(&File { modified, arrival, .. }) = self.files.get(path) else { return Ok(None) };
        let patience = STALL_WAIT.saturating_sub(modified.elapsed().unwrap_or_default());
        let may_grow = arrival != Arrival::Renamed && !patience.is_zero();
        // The last image of an export that ends in mid-line may be cut, with nothing to show it.
        let surveyed = Extract::open(path, &self.reading).and_then(|extract| {
            (!(may_grow && extract.ends_in_mid_line())).then(|| Input::survey(extract)).transpose()
        });
        match surveyed {
            Ok(Some(input)) => Ok(Some(input)),
            Err(cause) if !(may_grow && arrival == Arrival::Stalled) => {
                if !is_readable(path) {
                    self.postponed.insert(path.to_owned(), Instant::now() + UNREADABLE_RETRY);
                }
                Err(cause)
            }
            Ok(None) | Err(_) => {
                tracing::info!("{}: it is incomplete, and may still be being written; waiting", path.display());
                self.postponed.insert(path.to_owned(), Instant::now() + patience);
                Ok(None)
            }
        }
    }

    /// When a file came, if that was since the start: an upload can keep an earlier time of modification.
    fn arrived(&self, path: &Path) -> Option<Timestamp> {
        let metadata = path.metadata().ok()?;
        let changed = Timestamp::new(metadata.ctime(), metadata.ctime_nsec().try_into().ok()?).ok()?;
        Some(changed.min(Timestamp::now())).filter(|&changed| changed > self.started)
    }

    fn remove_applied(&mut self) {
        let Some(margin) = self.remove_after else { return };
        while let Some((at, path)) = self.applied.pop_front_if(|(at, _)| at.elapsed() >= margin) {
            if self.files.get(&path).is_some_and(|file| file.stage == Stage::Applied(at))
                && let Err(cause) = self.folder.remove(&path)
            {
                tracing::warn!("cannot remove {}: {cause}", path.display());
            }
        }
    }
}

fn is_readable(path: &Path) -> bool {
    std::fs::File::open(path).and_then(|mut file| std::io::copy(&mut file, &mut std::io::sink())).is_ok()
}

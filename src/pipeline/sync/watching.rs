//! Reads the extracts of a watched folder, and removes those that have been applied for long enough.

use std::collections::VecDeque;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use hashbrown::HashMap;
use jiff::Timestamp;

use super::messages::{Message, SourceEvent, SourceProgress, StateHandle};
use super::unread::Unread;
use crate::error::{Error, Result};
use crate::pipeline::input::Input;
use crate::pipeline::library::Delivery;
use crate::source::{Arrival, Change, Extract, Folder, ReadOptions};

/// Extracts that arrive together are reported together, unless reading them takes longer than this.
const READING_TIME: Duration = Duration::from_millis(200);
/// Or unless their surveys would take too much memory.
const MAX_FILES_A_REPORT: usize = 500;
/// A file older than the replica's last commit by this much was most likely applied, so readiness does not wait for it.
const PROBABLY_APPLIED: Duration = Duration::from_secs(60);
/// How long an upload that has stalled is waited for, before its file is judged as it is.
const STALL_WAIT: Duration = Duration::from_secs(30);
/// Rights are granted, and mounts recover, with no change to the file.
const UNREADABLE_RETRY: Duration = Duration::from_secs(2);
/// A file that is no extract is refused for what its start holds, however large it is.
const HEAD_BYTES: u64 = 1 << 20;

struct Watch {
    folder: Folder,
    reading: ReadOptions,
    remove_after: Option<Duration>,
    /// Takes a library's catalogs and copies.
    delivery: Option<Delivery>,
    state: StateHandle,
    files: HashMap<PathBuf, File>,
    unread: Unread,
    /// To be read again at a time.
    postponed: HashMap<PathBuf, Instant>,
    /// To be removed, each with the time at which it was found applied.
    applied: VecDeque<(Instant, PathBuf)>,
    started: SystemTime,
    has_started: bool,
    applied_at: Option<Timestamp>,
}

struct File {
    modified: SystemTime,
    arrived: SystemTime,
    arrival: Arrival,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Unread,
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
    delivery: Option<Delivery>,
    state: StateHandle,
) -> Result<()> {
    check(folder.path())?;
    let started = SystemTime::now();
    let mut watch = Watch {
        folder,
        reading,
        remove_after,
        delivery,
        state,
        files: HashMap::new(),
        unread: Unread::new(started),
        postponed: HashMap::new(),
        applied: VecDeque::new(),
        started,
        has_started: false,
        applied_at: None,
    };
    loop {
        let changes = watch.folder.changes(watch.unread.is_empty());
        watch.state.send(Message::SourceConnection(changes.as_ref().map(drop).map_err(Error::clone)));
        let Ok(changes) = changes else { continue };
        // New arrivals are reported without waiting for all older files, but with some, so that those get fewer.
        let most = if changes.is_empty() { MAX_FILES_A_REPORT } else { (2 * changes.len()).min(MAX_FILES_A_REPORT) };
        // Reading can take long, and until it ends `sync` must not pass for caught up.
        let gone = changes.into_iter().filter_map(|change| watch.note(change)).collect();
        watch.report(gone).await?;
        if !watch.unread.is_empty() {
            let events = watch.read(most);
            watch.report(events).await?;
        }
    }
}

impl Watch {
    fn note(&mut self, change: Change) -> Option<SourceEvent> {
        let (Change::Ready { path, .. } | Change::Gone(path)) = &change;
        if let Some(file) = self.files.remove(path) {
            self.unread.remove(&(file.arrived, path.clone()));
        }
        self.postponed.remove(path);
        match change {
            Change::Ready { path, modified, arrived, arrival } => {
                self.unread.insert((arrived, path.clone()));
                self.files.insert(path, File { modified, arrived, arrival, stage: Stage::Unread });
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
        let may_be_new = |arrived| Some(arrived) >= last_commit;
        self.has_started |= !self.unread.newest().is_some_and(may_be_new) && !self.folder.is_starting();
        SourceProgress {
            has_started: self.has_started,
            is_complete: self.unread.is_empty() && !self.folder.is_starting(),
            is_receiving: !self.postponed.is_empty() || self.folder.has_changing_files(),
            unfetched: 0,
        }
    }

    fn read_again(&mut self, path: PathBuf) {
        if let Some(file) = self.files.get_mut(&path) {
            file.stage = Stage::Unread;
            self.unread.insert((file.arrived, path));
        }
    }

    fn read(&mut self, most: usize) -> Vec<SourceEvent> {
        let (started, mut events) = (Instant::now(), Vec::new());
        let timestamp = |time| Timestamp::try_from(time).unwrap_or(Timestamp::MAX).min(Timestamp::now());
        for _ in (0..most).take_while(|_| started.elapsed() < READING_TIME) {
            let Some((arrived, path)) = self.unread.pop() else { break };
            let opened = self.open(&path);
            self.unread.note_outcome(&path, opened.is_err());
            let Some(file) = self.files.get_mut(&path) else { continue };
            file.stage = if matches!(opened, Ok(Some(_))) { Stage::Reported } else { Stage::Failed };
            match opened {
                Ok(Some(input)) => {
                    // A file from before the start may have been copied or restored, which says nothing of the source.
                    let alive = if arrived > self.started { arrived } else { file.modified };
                    events.push(SourceEvent::Alive(timestamp(alive)));
                    events.push(SourceEvent::Read(path, input, timestamp(file.modified)));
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
        let opened = Extract::open(path, &self.reading);
        if let Some(delivery) = self.delivery.as_ref().filter(|delivery| opened.is_err() && delivery.wants(path)) {
            // Nothing in a copy shows where it ends.
            match may_grow {
                true => _ = self.postponed.insert(path.to_owned(), Instant::now() + patience),
                false => delivery.deliver(path),
            }
            return Ok(None);
        }
        let read = if opened.is_ok() { u64::MAX } else { HEAD_BYTES };
        let surveyed = opened.and_then(|extract| {
            (!(may_grow && extract.ends_in_mid_line())).then(|| Input::survey(extract)).transpose()
        });
        match surveyed {
            Ok(Some(input)) => Ok(Some(input)),
            Err(cause) if !(may_grow && arrival == Arrival::Stalled) => {
                if !is_readable(path, read) {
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

fn is_readable(path: &Path, bytes: u64) -> bool {
    std::fs::File::open(path).and_then(|file| std::io::copy(&mut file.take(bytes), &mut std::io::sink())).is_ok()
}

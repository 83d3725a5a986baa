//! Fills the inbox from a watched folder, on a thread of its own, and removes what has been applied for long enough.

use std::collections::{BTreeSet, VecDeque};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use hashbrown::HashMap;
use jiff::Timestamp;

use super::board::{Board, Link};
use crate::error::{Error, Result};
use crate::journal::Position;
use crate::pipeline::input::Input;
use crate::reader::Span;
use crate::source::{Arrival, Change, Extract, Folder, ReadOptions};

/// The inbox holds each extract's survey. Beyond this many, only their paths are kept, until there is room.
const MAX_WAITING: usize = 500;
/// Extracts that arrive together are delivered together, unless reading them takes longer than this.
const READING_TURN: Duration = Duration::from_millis(200);
/// A file older than the replica's last commit by this much was most likely applied, so it is read last.
const PROBABLY_APPLIED: Duration = Duration::from_secs(60);
/// How long an upload that has stalled is waited for, before its file is judged as it is.
const STALL_WAIT: Duration = Duration::from_secs(30);
/// Rights are granted, and mounts recover, with no change to the file.
const UNREADABLE_RETRY: Duration = Duration::from_secs(2);

struct Watch {
    folder: Folder,
    reading: ReadOptions,
    remove_after: Option<Duration>,
    board: Arc<Board>,
    files: HashMap<PathBuf, File>,
    unread: BTreeSet<(SystemTime, PathBuf)>,
    /// Read while the inbox was full, in order of arrival.
    deferred: VecDeque<Deferred>,
    /// To be read again at a time.
    postponed: HashMap<PathBuf, Instant>,
    applied: VecDeque<(Instant, PathBuf)>,
    jumps: u64,
    /// Files from this time on are read first.
    horizon: Option<SystemTime>,
    started: Timestamp,
}

struct Deferred {
    path: PathBuf,
    start: Span,
    entries: u64,
}

struct File {
    modified: SystemTime,
    arrival: Arrival,
    /// The inbox has had it as it is now, so that its word counts for this content.
    delivered: bool,
    /// When it was found applied, and the position then.
    applied: Option<(Instant, Option<Position>)>,
}

/// Ends only if the folder is not there at the start.
pub async fn watch(path: &Path, reading: ReadOptions, remove_after: Option<Duration>, board: &Arc<Board>) -> Error {
    if let Err(cause) = std::fs::read_dir(path) {
        return Error::usage(format!("--watch {}: {cause}", path.display()));
    }
    let folder = Folder::new(path, board.interval);
    board.state().nudge = Some(folder.nudge());
    board.state().starting = true;
    let mut watch = Watch {
        folder,
        reading,
        remove_after,
        board: board.clone(),
        files: HashMap::new(),
        unread: BTreeSet::new(),
        deferred: VecDeque::new(),
        postponed: HashMap::new(),
        applied: VecDeque::new(),
        jumps: 0,
        horizon: None,
        started: Timestamp::now(),
    };
    // The thread ends with the last other holder of the board.
    let turns = move || {
        let mut busy = false;
        while Arc::strong_count(&watch.board) > 1 {
            busy = watch.turn(!busy);
        }
    };
    let ended = tokio::task::spawn_blocking(turns).await;
    Error::halted(format!("the folder is no longer watched: {ended:?}"))
}

impl Watch {
    /// Says whether there is more to read at once.
    fn turn(&mut self, wait: bool) -> bool {
        let changes = self.folder.changes(wait);
        self.board.state().source.report("the folder", changes.as_ref().err());
        let Ok(changes) = changes else { return false };
        self.take_news();
        for change in changes {
            self.note(change);
        }
        self.remove_applied();
        self.read()
    }

    fn note(&mut self, change: Change) {
        let (Change::Ready { path, .. } | Change::Gone(path)) = &change;
        if let Some(file) = self.files.remove(path) {
            self.unread.remove(&(file.modified, path.clone()));
        }
        self.postponed.remove(path);
        match change {
            Change::Ready { path, modified, arrival } => {
                // With the inbox full and the position unknown it is not read, but it is a sign of life.
                if self.horizon.is_none() && self.board.state().inbox.waiting() >= MAX_WAITING {
                    self.arrived(&path).into_iter().for_each(|at| self.board.state().proved_alive(at));
                }
                self.unread.insert((modified, path.clone()));
                self.files.insert(path, File { modified, arrival, delivered: false, applied: None });
            }
            Change::Gone(path) => self.board.state().inbox.withdraw(&path),
        }
    }

    fn take_news(&mut self) {
        let board = self.board.clone();
        let inbox = &mut board.state().inbox;
        let (now, position) = (Instant::now(), inbox.position());
        let jumped = std::mem::replace(&mut self.jumps, inbox.jumps) != inbox.jumps;
        for path in std::mem::take(&mut inbox.done) {
            // What was applied may be an earlier state of the file, or lie beyond where the position now is.
            match self.files.get_mut(&path).filter(|file| file.delivered) {
                Some(_) if jumped => self.read_again(path),
                Some(file) => {
                    file.applied = Some((now, position));
                    self.applied.extend(self.remove_after.map(|_| (now, path)));
                }
                None => {}
            }
        }
        if jumped {
            // What was read for the lag alone is the newest, and would fill the room that the oldest needs.
            if self.horizon.is_none() && !self.unread.is_empty() {
                inbox.withdraw_all();
                self.unread.extend(self.files.iter().map(|(path, file)| (file.modified, path.clone())));
            }
            let last_commit = inbox.applied_at().and_then(|at| at.try_into().ok()).unwrap_or(SystemTime::UNIX_EPOCH);
            self.horizon = Some(last_commit.checked_sub(PROBABLY_APPLIED).unwrap_or(last_commit));
            // After a failover, the replica may no longer have what these files hold.
            let undone = self.files.iter().filter(|(_, file)| file.applied.is_some_and(|(_, then)| then > position));
            undone.map(|(path, _)| path.clone()).collect::<Vec<_>>().into_iter().for_each(|path| self.read_again(path));
        }
        let room = MAX_WAITING.saturating_sub(inbox.waiting() + self.unread.len()).min(self.deferred.len());
        let due = self.postponed.extract_if(|_, until| *until <= now).map(|(path, _)| path);
        let mut again: Vec<_> = due.chain(self.deferred.drain(..room).map(|file| file.path)).collect();
        if again.is_empty() && !self.deferred.is_empty() {
            let is_wanted = inbox.wanted();
            let wanted = self.deferred.iter().position(|file| is_wanted(file.start));
            again.extend(wanted.and_then(|index| self.deferred.remove(index)).map(|file| file.path));
        }
        again.into_iter().for_each(|path| self.read_again(path));
        inbox.undelivered = self.deferred.iter().map(|file| file.entries).sum();
    }

    fn read_again(&mut self, path: PathBuf) {
        if let Some(file) = self.files.get_mut(&path) {
            (file.delivered, file.applied) = (false, None);
            self.unread.insert((file.modified, path));
        }
    }

    fn read(&mut self) -> bool {
        let (started, mut read) = (Instant::now(), Vec::new());
        // Until the position is known nothing can be found applied, so only the newest files are read, for the lag.
        let room = if self.horizon.is_some() {
            MAX_WAITING
        } else {
            MAX_WAITING.saturating_sub(self.board.state().inbox.waiting())
        };
        while started.elapsed() < READING_TURN && read.len() < room {
            let fresh = self.horizon.and_then(|horizon| self.unread.range((horizon, PathBuf::new())..).next());
            // A new file does not wait for the old ones.
            if fresh.is_none()
                && self.horizon.is_some()
                && read.first().is_some_and(|&(_, modified, _, _)| Some(modified) >= self.horizon)
            {
                break;
            }
            let Some(next) = fresh.or(self.unread.last()).cloned() else { break };
            self.unread.remove(&next);
            let (modified, path) = next;
            let arrived = self.arrived(&path);
            read.extend(self.open(&path).transpose().map(|input| (path, modified, arrived, input)));
        }
        let (any, board) = (!read.is_empty(), self.board.clone());
        let mut state = board.state();
        for (path, modified, arrived, input) in read {
            let seen = Timestamp::try_from(modified).unwrap_or(Timestamp::MAX).min(Timestamp::now());
            match input {
                Err(cause) => state.inbox.reject(path, &cause),
                Ok(input) => {
                    state.proved_alive(arrived.unwrap_or(seen));
                    let segments = &input.survey.segments;
                    let start =
                        segments.first().map(|first| first.span).filter(|_| state.inbox.waiting() >= MAX_WAITING);
                    match start.filter(|&start| !state.inbox.wanted()(start)) {
                        None => {
                            self.files.get_mut(&path).into_iter().for_each(|file| file.delivered = true);
                            state.inbox.deliver(path, input, seen);
                        }
                        Some(start) => {
                            let entries = segments.iter().map(|segment| segment.entries).sum();
                            self.deferred.push_back(Deferred { path, start, entries });
                        }
                    }
                }
            }
        }
        let has_fresh = self.horizon.is_none_or(|horizon| self.unread.last().is_some_and(|file| file.0 >= horizon));
        state.starting &= has_fresh || self.folder.is_starting();
        let incomplete = !self.unread.is_empty() || self.folder.is_starting();
        if std::mem::replace(&mut state.inbox.incomplete, incomplete) != incomplete || any {
            board.delivered.notify_one();
        }
        !self.unread.is_empty() && room > 0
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
        // Only the writer learns that a failover has moved the position back.
        let state = self.board.state();
        if state.target != Link::Up || state.standby {
            return;
        }
        drop(state);
        while let Some((at, path)) = self.applied.pop_front_if(|(at, _)| at.elapsed() >= margin) {
            if self.files.get(&path).is_some_and(|file| file.applied.is_some_and(|(applied, _)| applied == at))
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

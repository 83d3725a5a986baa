//! Fills the inbox from a watched folder, on a thread of its own, and removes what has been applied for long enough.

use std::collections::{BTreeSet, VecDeque};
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
/// A CSV export that ends in mid-line may be an upload that has stalled, and its last image cut.
const MID_LINE_WAIT: Duration = Duration::from_secs(30);

struct Watch {
    folder: Folder,
    reading: ReadOptions,
    remove_after: Option<Duration>,
    board: Arc<Board>,
    files: HashMap<PathBuf, File>,
    unread: BTreeSet<(SystemTime, PathBuf)>,
    /// Read while the inbox was full, in order of arrival.
    deferred: VecDeque<Deferred>,
    /// Not to be read before a time.
    stalled: Vec<(PathBuf, Instant)>,
    applied: VecDeque<(Instant, PathBuf)>,
    jumps: u64,
    /// Files from this time on are read first.
    horizon: Option<SystemTime>,
}

struct Deferred {
    path: PathBuf,
    start: Span,
    entries: u64,
}

struct File {
    modified: SystemTime,
    arrival: Arrival,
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
    let mut watch = Watch {
        folder,
        reading,
        remove_after,
        board: board.clone(),
        files: HashMap::new(),
        unread: BTreeSet::new(),
        deferred: VecDeque::new(),
        stalled: Vec::new(),
        applied: VecDeque::new(),
        jumps: 0,
        horizon: None,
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
        match change {
            Change::Ready { path, modified, arrival } => {
                self.unread.insert((modified, path.clone()));
                self.files.insert(path, File { modified, arrival, applied: None });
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
            match self.files.get_mut(&path) {
                Some(file) if jumped || self.unread.contains(&(file.modified, path.clone())) => self.read_again(path),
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
        let due = self.stalled.extract_if(.., |(_, until)| *until <= now).map(|(path, _)| path);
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
            file.applied = None;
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
                && read.first().is_some_and(|&(_, modified, _)| Some(modified) >= self.horizon)
            {
                break;
            }
            let Some(next) = fresh.or(self.unread.last()).cloned() else { break };
            self.unread.remove(&next);
            let (modified, path) = next;
            read.extend(self.open(&path).transpose().map(|input| (path, modified, input)));
        }
        let (any, board) = (!read.is_empty(), self.board.clone());
        let mut state = board.state();
        for (path, modified, input) in read {
            let seen = Timestamp::try_from(modified).unwrap_or(Timestamp::MAX).min(Timestamp::now());
            match input {
                Err(cause) => state.inbox.reject(path, &cause),
                Ok(input) => {
                    state.proved_alive(seen);
                    let segments = &input.survey.segments;
                    let start =
                        segments.first().map(|first| first.span).filter(|_| state.inbox.waiting() >= MAX_WAITING);
                    match start.filter(|&start| !state.inbox.wanted()(start)) {
                        None => state.inbox.deliver(path, input, seen),
                        Some(start) => {
                            let entries = segments.iter().map(|segment| segment.entries).sum();
                            self.deferred.push_back(Deferred { path, start, entries });
                        }
                    }
                }
            }
        }
        let incomplete = !self.unread.is_empty() || self.folder.is_starting();
        if std::mem::replace(&mut state.inbox.incomplete, incomplete) != incomplete || any {
            board.delivered.notify_one();
        }
        !self.unread.is_empty() && room > 0
    }

    /// `None` for a file that is left for later.
    fn open(&mut self, path: &Path) -> Result<Option<Input>> {
        let extract = Extract::open(path, &self.reading)?;
        if let Some(file) =
            self.files.get_mut(path).filter(|file| file.arrival != Arrival::Renamed && extract.ends_in_mid_line())
        {
            let left = MID_LINE_WAIT.saturating_sub(file.modified.elapsed().unwrap_or_default());
            if !left.is_zero() {
                tracing::info!(
                    "{}: its last line has no end, so it may still be being written; waiting",
                    path.display()
                );
                self.stalled.retain(|(other, _)| other != path);
                self.stalled.push((path.to_owned(), Instant::now() + left));
                return Ok(None);
            }
        }
        Input::survey(extract).map(Some)
    }

    fn remove_applied(&mut self) {
        let Some(margin) = self.remove_after else { return };
        // While the replica is out of reach, a failover may be moving the position back.
        if self.board.state().target != Link::Up {
            return;
        }
        while let Some((at, path)) = self.applied.pop_front_if(|(at, _)| at.elapsed() >= margin) {
            if self.files.get(&path).is_some_and(|file| file.applied.is_some_and(|(applied, _)| applied == at))
                && let Err(cause) = self.folder.remove(&path)
            {
                tracing::warn!("cannot remove {}: {cause}", path.display());
            }
        }
    }
}

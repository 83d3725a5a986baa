//! A folder that files are uploaded to: which of them are new or changed, and whole as far as can be told.
//!
//! Events make it quick, and nothing depends on them, since a network mount sends none.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant, SystemTime};

use hashbrown::{HashMap, HashSet};
use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Config, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::error::{Error, Result};

/// What FTP, SFTP and copy programs call a file until it is complete.
const UNFINISHED_ENDINGS: [&str; 4] = ["part", "partial", "filepart", "tmp"];
/// With no word that its writer closed it, a file is taken as whole once it has not changed for this long.
const QUIET_TIME: Duration = Duration::from_millis(700);
/// Looking at every file takes at most one part in so many of the time.
const FULL_SCAN_SHARE: u32 = 400;
/// The files that changed last are the ones that may grow, so every look includes them.
const RECENT_FILES: usize = 32;

pub struct Folder {
    path: PathBuf,
    interval: Duration,
    files: HashMap<OsString, Stamp>,
    /// Changed and not reported yet, each with the time from which it counts as whole.
    changing: HashMap<OsString, (Instant, Arrival)>,
    recent: VecDeque<OsString>,
    /// Written to, and not closed since, as far as events tell.
    open: HashSet<OsString>,
    events: Receiver<Event>,
    sender: SyncSender<Event>,
    /// More events came than this process or the kernel could hold.
    events_lost: Arc<AtomicBool>,
    /// With the folder's inode, since a folder that is mounted or made again must be watched again.
    watcher: Option<(u64, RecommendedWatcher)>,
    /// The folder itself, at the last look.
    listed: Option<Stamp>,
    /// Whether an event came since the last look.
    had_event: bool,
    started: Instant,
    /// Only at the start is a file's own time trusted to say that it is at rest: a server's clock may be off.
    has_reported: bool,
    next_look: Instant,
    /// When a look next examines every file.
    next_full_scan: Instant,
}

pub enum Change {
    Ready { path: PathBuf, modified: SystemTime, arrived: SystemTime, arrival: Arrival },
    Gone(PathBuf),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrival {
    /// It was renamed into place, which uploaders do only with a complete file.
    Renamed,
    Written,
    /// It has come to rest, but its writer has not closed it.
    Stalled,
}

enum Event {
    Changed(OsString),
    Writing(OsString),
    Finished(OsString, Arrival),
    Wake,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    modified: SystemTime,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        Self {
            inode: metadata.ino(),
            size: metadata.len(),
            modified: metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH),
        }
    }
}

impl Folder {
    /// `interval` is the time between looks for what no event told.
    pub fn new(path: &Path, interval: Duration) -> Self {
        let ((sender, events), now) = (sync_channel(4096), Instant::now());
        Self {
            path: path.to_owned(),
            interval,
            files: HashMap::new(),
            changing: HashMap::new(),
            recent: VecDeque::new(),
            open: HashSet::new(),
            events,
            sender,
            events_lost: Arc::default(),
            watcher: None,
            listed: None,
            had_event: false,
            started: now,
            has_reported: false,
            next_look: now,
            next_full_scan: now,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A function that makes [`Self::changes`] return early.
    pub fn waker(&self) -> impl Fn() + Send + use<> {
        let sender = self.sender.clone();
        move || _ = sender.try_send(Event::Wake)
    }

    /// What has changed since the last call. With `wait`, blocks until something may have, for an interval at most.
    pub fn changes(&mut self, wait: bool) -> Result<Vec<Change>> {
        let until = self.changing.values().map(|&(whole, _)| whole).fold(self.next_look, Instant::min);
        let patience = if wait { until.saturating_duration_since(Instant::now()) } else { Duration::ZERO };
        let events: Vec<_> =
            self.events.recv_timeout(patience).into_iter().chain(self.events.try_iter().take(4096)).collect();
        let (mut gone, events_lost) = (Vec::new(), self.events_lost.swap(false, Ordering::Relaxed));
        if events_lost {
            self.next_full_scan = Instant::now();
        }
        if Instant::now() >= self.next_look {
            self.next_look = Instant::now() + self.interval;
            self.had_event |= events.iter().any(|event| !matches!(event, Event::Wake));
            self.look(&mut gone).map_err(|cause| {
                (self.listed, self.next_full_scan) = (None, Instant::now());
                Error::unreachable(format!("cannot read the folder {}: {cause}", self.path.display()))
            })?;
        }
        for event in events {
            let (name, arrival) = match event {
                Event::Changed(name) => (name, None),
                Event::Writing(name) => {
                    self.open.extend((!is_ignored(&name)).then(|| name.clone()));
                    (name, None)
                }
                Event::Finished(name, arrival) => {
                    // A file that was reported as stalled is reported again, now as complete.
                    if self.open.remove(&name) {
                        self.changing.insert(name.clone(), (Instant::now(), arrival));
                    }
                    (name, Some(arrival))
                }
                Event::Wake => continue,
            };
            self.had_event = true;
            self.examine(&name, &mut gone);
            // A new write starts the wait again, even after a close.
            if let Some(changing) = self.changing.get_mut(&name) {
                *changing = arrival
                    .map_or((Instant::now() + QUIET_TIME, Arrival::Written), |arrival| (Instant::now(), arrival));
            }
        }
        if events_lost {
            // The event that closed a file may be among them.
            self.open.clear();
        }
        Ok(self.add_ready(gone))
    }

    /// Whether files that were there at the start are still to be reported.
    pub fn is_starting(&self) -> bool {
        !self.changing.is_empty() && self.started.elapsed() < 2 * QUIET_TIME
    }

    /// Whether a file has changed and is not reported yet.
    pub fn has_changing_files(&self) -> bool {
        !self.changing.is_empty()
    }

    /// Deletes a file, unless it has changed since it was reported.
    pub fn remove(&mut self, path: &Path) -> std::io::Result<()> {
        let Some(name) = path.file_name().filter(|&name| !self.changing.contains_key(name)) else { return Ok(()) };
        if self.files.get(name) == Some(&Stamp::of(&fs::metadata(path)?)) {
            fs::remove_file(path)?;
        }
        Ok(())
    }

    fn add_ready(&mut self, mut changes: Vec<Change>) -> Vec<Change> {
        let now = Instant::now();
        let due: Vec<_> =
            self.changing.iter().filter(|(_, (whole, _))| *whole <= now).map(|(name, _)| name.clone()).collect();
        for name in due {
            if !self.examine(&name, &mut changes)
                && let (Some((_, arrival)), Some(stamp)) = (self.changing.remove(&name), self.files.get(&name))
            {
                let arrival = if self.open.contains(&name) { Arrival::Stalled } else { arrival };
                let (path, modified) = (self.path.join(&name), stamp.modified);
                changes.push(Change::Ready {
                    arrived: arrival_time(&path).unwrap_or(modified),
                    path,
                    modified,
                    arrival,
                });
            }
        }
        self.changing.shrink_to(64);
        self.has_reported = true;
        changes
    }

    fn look(&mut self, gone: &mut Vec<Change>) -> std::io::Result<()> {
        let (started, folder) = (Instant::now(), Stamp::of(&fs::metadata(&self.path)?));
        if self.watcher.as_ref().is_none_or(|&(inode, _)| inode != folder.inode) {
            self.watcher = self.watch().ok().map(|watcher| (folder.inode, watcher));
        }
        let full_scan = started >= self.next_full_scan;
        // A change to the folder that events explain needs no listing.
        let unexplained = self.listed.replace(folder) != Some(folder) && !std::mem::take(&mut self.had_event);
        self.had_event = false;
        if !full_scan && !unexplained {
            self.recent.clone().iter().for_each(|name| _ = self.examine(name, gone));
            return Ok(());
        }
        let mut present = HashSet::with_capacity(self.files.len());
        for item in fs::read_dir(&self.path)? {
            let item = item?;
            let name = item.file_name();
            if full_scan
                || self.files.get(&name).is_none_or(|stamp| stamp.inode != item.ino())
                || self.recent.contains(&name)
            {
                self.examine(&name, gone);
            }
            present.insert(name);
        }
        let missing: Vec<_> = self.files.keys().filter(|&name| !present.contains(name)).cloned().collect();
        missing.iter().for_each(|name| _ = self.examine(name, gone));
        if full_scan {
            self.next_full_scan = started + started.elapsed() * FULL_SCAN_SHARE;
        }
        Ok(())
    }

    /// Says whether the file differs from when it was last examined.
    fn examine(&mut self, name: &OsStr, gone: &mut Vec<Change>) -> bool {
        if is_ignored(name) {
            return false;
        }
        let path = self.path.join(name);
        let Some(stamp) = fs::metadata(&path).ok().filter(Metadata::is_file).as_ref().map(Stamp::of) else {
            self.changing.remove(name);
            self.open.remove(name);
            gone.extend(self.files.remove(name).map(|_| Change::Gone(path)));
            return true;
        };
        if self.files.get(name) == Some(&stamp) {
            return false;
        }
        self.files.insert(name.to_owned(), stamp);
        let quiet = stamp.modified.elapsed().ok().filter(|_| !self.has_reported).unwrap_or_default();
        self.changing.insert(name.to_owned(), (Instant::now() + QUIET_TIME.saturating_sub(quiet), Arrival::Written));
        if !self.recent.iter().any(|recent| recent == name) {
            self.recent.truncate(RECENT_FILES - 1);
            self.recent.push_front(name.to_owned());
        }
        true
    }

    fn watch(&self) -> notify::Result<RecommendedWatcher> {
        let (sender, events_lost) = (self.sender.clone(), self.events_lost.clone());
        let tell = move |event: notify::Result<notify::Event>| {
            let Ok(event) = event else { return };
            events_lost.fetch_or(event.need_rescan(), Ordering::Relaxed);
            for name in event.paths.iter().filter_map(|path| path.file_name()).map(OsStr::to_owned) {
                let sent = sender.try_send(match event.kind {
                    EventKind::Access(AccessKind::Close(AccessMode::Write)) => Event::Finished(name, Arrival::Written),
                    EventKind::Modify(ModifyKind::Name(RenameMode::To | RenameMode::Both)) => {
                        Event::Finished(name, Arrival::Renamed)
                    }
                    EventKind::Access(_) | EventKind::Modify(ModifyKind::Metadata(_)) => continue,
                    EventKind::Modify(ModifyKind::Data(_)) => Event::Writing(name),
                    _ => Event::Changed(name),
                });
                events_lost.fetch_or(sent.is_err(), Ordering::Relaxed);
            }
        };
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let mut watcher = RecommendedWatcher::new(tell, Config::default().with_event_kinds(kinds))?;
        watcher.watch(&self.path, RecursiveMode::NonRecursive)?;
        Ok(watcher)
    }
}

/// When a file came. An upload can keep an earlier time of modification, but not an earlier ctime.
fn arrival_time(path: &Path) -> Option<SystemTime> {
    let metadata = fs::metadata(path).ok()?;
    let since_epoch = Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?);
    SystemTime::UNIX_EPOCH.checked_add(since_epoch)
}

fn is_ignored(name: &OsStr) -> bool {
    let ending = Path::new(name).extension().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
        || UNFINISHED_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known))
}

//! Looks at the replica again and again: follows the catalog where that is due, and tells the jobs what to copy.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use backon::ExponentialBackoff;
use jiff::Timestamp;
use tokio::sync::Notify;

use super::arrivals::Arrivals;
use super::host::CatalogReader;
use super::needs::{Work, can_be_copied, next_audit, remedy};
use super::schedule::{Schedule, Task, Via};
use super::{Context, Supply, following, marks, overrides};
use crate::error::{Error, ErrorKind, Result};
use crate::name::ObjectName;
use crate::pipeline::backoff::backoff;
use crate::pipeline::reloading::{Load, MapsFolder};
use crate::pipeline::session::Session;
use crate::replica::{CopyProgress, Status, Stored, Writer, read_verdict};
use crate::verdict::{CopyEnd, TableVerdict};

/// Each copy moves the fence twice, and a run of small tables would starve the writer. So after this long, no copy
/// begins until the writer has caught up.
const TURN: Duration = Duration::from_secs(10);
const LONGEST_CATALOG_PAUSE: Duration = Duration::from_secs(300);
const LONGEST_RETRY_WAIT: Duration = Duration::from_secs(60);

enum Source<'a> {
    Host(Box<CatalogReader<'a>>),
    Folder(&'a mut Arrivals),
}

pub(super) struct Planner<'a> {
    context: &'a Context,
    source: Source<'a>,
    schedule: &'a RefCell<Schedule>,
    folder: Option<MapsFolder>,
    /// The catalog is not read before the first of these, and is read at the second whatever the journal says.
    catalog_after: Instant,
    catalog_due: Instant,
    catalog_waits: ExponentialBackoff,
    catalog_fault: Option<Error>,
    /// The entry that the writer must reach before copies have their next turn.
    awaited: Option<CopyEnd>,
    stored_progress: Option<CopyProgress>,
}

impl<'a> Planner<'a> {
    /// Never ends.
    pub async fn run(context: &'a Context, supply: &'a mut Supply, schedule: &'a RefCell<Schedule>, woken: &Notify) {
        let source = match supply {
            Supply::Host(live) => Source::Host(CatalogReader::new(context, live).into()),
            Supply::Folder(arrivals) => Source::Folder(arrivals),
        };
        let mut planner = Self {
            context,
            source,
            schedule,
            folder: None,
            catalog_after: Instant::now(),
            catalog_due: Instant::now(),
            catalog_waits: backoff(LONGEST_RETRY_WAIT),
            catalog_fault: None,
            awaited: None,
            stored_progress: None,
        };
        let (mut session, mut waits) = (None, backoff(LONGEST_RETRY_WAIT));
        loop {
            let outcome = async {
                match &mut session {
                    Some(session) => Box::pin(planner.look(session)).await,
                    None => Box::pin(planner.look(session.insert(Session::connect(&context.settings).await?))).await,
                }
            };
            let outcome = Box::pin(outcome).await;
            let faults = outcome.as_ref().err().into_iter().chain(&planner.catalog_fault);
            // The writer and the source report their own outages.
            (context.halt)(faults.into_iter().find(|error| error.kind() != ErrorKind::Unreachable).cloned());
            woken.notify_waiters();
            let wait = match outcome {
                // With thousands of tables a look is slow, so it gets at most a tenth of the time.
                Ok(took) => {
                    waits = backoff(LONGEST_RETRY_WAIT);
                    took * 9
                }
                Err(error) => {
                    tracing::debug!("the library is not followed: {error}");
                    session = None;
                    waits.next().unwrap_or(LONGEST_RETRY_WAIT)
                }
            };
            tokio::time::sleep(wait.max(context.interval)).await;
        }
    }

    /// Returns how long the replica took to answer, as far as that was work for this process.
    async fn look(&mut self, session: &mut Session) -> Result<Duration> {
        let mut read_at = Instant::now();
        let mut status = session.status().await?;
        let took = read_at.elapsed().min(Duration::from_micros(200) * status.stored.tables.len() as u32);
        if status.stored.promoted_at.is_some() {
            self.schedule.borrow_mut().plan(Vec::new(), read_at);
            return Ok(took);
        }
        if status.stored.feeds_only() {
            return Err(Error::halted("the change feed stands in for the tables, so --library has none to keep"));
        }
        if let Source::Folder(arrivals) = &mut self.source {
            arrivals.take_in(&status.stored);
        }
        if Box::pin(self.update(session, &status)).await? {
            read_at = Instant::now();
            status = session.status().await?;
        }
        let tasks =
            status.verdict.tables.iter().filter_map(|(&name, verdict)| self.task(name, verdict, &status.stored));
        // No copy proves anything while the journal is in standby.
        let tasks = if status.verdict.standby().is_some() { Vec::new() } else { tasks.collect() };
        self.schedule.borrow_mut().plan(tasks, read_at);
        let waits_for = self.give_turn(&status.stored).await;
        let progress = CopyProgress { waits_for, ..self.schedule.borrow().progress(Instant::now()) };
        if self.stored_progress.as_ref() != Some(&progress) {
            session.ask(progress.store(&session.writer.subscription)).await?;
            self.stored_progress = Some(progress);
        }
        Ok(took)
    }

    /// Brings overrides, maps and marks up to date. Returns whether the status may have changed.
    async fn update(&mut self, session: &mut Session, status: &Status) -> Result<bool> {
        let Context { maps, options, .. } = self.context;
        // The writer reports a folder that cannot be loaded.
        match &mut self.folder {
            Some(folder) => _ = folder.refresh(),
            None => self.folder = maps.as_deref().and_then(|path| MapsFolder::load(Some(path), Load::AsOverrides).ok()),
        }
        let (folder, has_marks) =
            (self.folder.as_ref().map(MapsFolder::current), matches!(self.source, Source::Folder(_)));
        let updating = async |Writer { subscription, .. }: &mut Writer| {
            let has_changed = overrides::store(subscription, &status.stored, &options.selection, folder).await?;
            Ok((has_marks && marks::update(subscription, status, &options.selection).await?) || has_changed)
        };
        let has_changed = session.ask_mut(updating).await?;
        if Instant::now() < self.catalog_after {
            return Ok(has_changed);
        }
        match Box::pin(self.follow_catalog(session, &status.stored)).await {
            Ok(false) => return Ok(has_changed),
            Ok(true) => (self.catalog_fault, self.catalog_waits) = (None, backoff(LONGEST_RETRY_WAIT)),
            Err(error) => {
                self.catalog_after = Instant::now() + self.catalog_waits.next().unwrap_or(LONGEST_RETRY_WAIT);
                session.ask_mut(async |writer| writer.subscription.roll_back().await).await?;
                // The source reports a host that is down, but not one that only finds its catalog too much.
                let is_down = match &self.source {
                    Source::Host(reader) => reader.head(&status.stored).await.is_err(),
                    Source::Folder(_) => false,
                };
                if !is_down {
                    self.catalog_fault = Some(Error::halted(error.to_string()));
                }
            }
        }
        Ok(true)
    }

    /// False if no reading is due or at hand.
    async fn follow_catalog(&mut self, session: &mut Session, stored: &Stored) -> Result<bool> {
        let (options, now) = (&self.context.options, Instant::now());
        let (reading, asked) = match &mut self.source {
            Source::Host(reader) => {
                let is_due = self.catalog_due <= now;
                let asked = if is_due { options.selection.libraries.clone() } else { stored.undescribed_libraries() };
                if asked.is_empty() || stored.last_entry.is_none() {
                    return Ok(false);
                }
                let reading = reader.read(session, stored, asked.clone()).await?;
                // Applications that keep making work files must not keep the host at its catalog.
                self.catalog_after = now + (4 * reader.took).min(LONGEST_CATALOG_PAUSE);
                self.catalog_due = if is_due { now + options.catalog_interval } else { self.catalog_due };
                (reading, asked)
            }
            Source::Folder(arrivals) => match arrivals.read_catalog(stored, options)? {
                Some(read) => read,
                None => return Ok(false),
            },
        };
        let has_marks = matches!(self.source, Source::Folder(_));
        let following = async |writer: &mut Writer| {
            following::follow(writer, &options.selection, &reading).await?;
            if has_marks {
                let status = read_verdict(&writer.subscription).await?;
                marks::update(&mut writer.subscription, &status, &options.selection).await?;
            }
            following::note_listed(&mut writer.subscription, &reading).await
        };
        Box::pin(session.ask_mut(following)).await?;
        if let Source::Folder(arrivals) = &mut self.source {
            arrivals.put_catalog_away();
        }
        match asked.difference(&reading.libraries).next() {
            Some(library) => Err(Error::halted(format!(
                "the catalog lists no file in {library}. Give --library the system name, and the user *USE authority to \
                 the library and its files"
            ))),
            None => Ok(true),
        }
    }

    fn task(&self, name: ObjectName, verdict: &TableVerdict, stored: &Stored) -> Option<Task> {
        let options = &self.context.options;
        let table =
            stored.tables.get(&name).filter(|table| options.selection.contains(name) && can_be_copied(table))?;
        let (work, via) = match (&self.source, remedy(table, verdict)) {
            (Source::Folder(arrivals), remedy) => match arrivals.copy_of(name, stored) {
                Some(file) => (Work::Load, Via::File(file)),
                // Files serve no audit.
                None => (remedy.filter(|&work| work != Work::Repair)?.min(Work::Load), Via::Nowhere),
            },
            // A person is about to copy it, and a live copy would end that mark.
            _ if table.state.mark().is_some() && !table.listing.as_ref()?.is_marked => return None,
            (_, Some(Work::Repair)) if !options.auto_repair => return None,
            (_, Some(work)) => (work, Via::Host),
            (_, None) => {
                let is_due = next_audit(name, table.proven_at, options.audit_every?) <= Timestamp::now();
                (is_due && *verdict == TableVerdict::Proven).then_some((Work::Audit, Via::Host))?
            }
        };
        let (map, rows) = (table.wanted_map()?.to_owned(), table.listing.as_ref()?.rows);
        Some(Task { table: name, work, via, map, rows, proven_at: table.proven_at })
    }

    /// Lets copies from the host begin once the writer has caught up. Returns the window if they wait for that.
    async fn give_turn(&mut self, stored: &Stored) -> Option<String> {
        let Source::Host(reader) = &self.source else { return None };
        let time = self.context.zone.to_datetime(Timestamp::now()).time();
        if let Some(window) = self.context.options.window.filter(|window| !window.contains(time)) {
            self.schedule.borrow_mut().open(None);
            return Some(window.to_string());
        }
        let is_wanted = self.schedule.borrow().wants_host(Instant::now());
        self.awaited = match self.awaited {
            // The source reports a host that does not answer.
            None if is_wanted => reader.head(stored).await.ok().flatten(),
            awaited => awaited.filter(|_| is_wanted),
        };
        if self.awaited.take_if(|head| head.is_reached(stored.last_entry)).is_some() {
            self.schedule.borrow_mut().open(Some(Instant::now() + TURN));
        }
        None
    }
}

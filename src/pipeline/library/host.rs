//! Reads the catalog of a live host, so that it describes the tables at the replica's position.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Context;
use super::changes::Reading;
use super::following::followed_maps;
use crate::derive::{Catalog, Defaults, Export, Folder, LibraryQuery};
use crate::error::{ErrorKind, Result};
use crate::name::{Name, ObjectName};
use crate::pipeline::catalog_rows;
use crate::pipeline::copies::Origin;
use crate::pipeline::session::Session;
use crate::replica::{Stored, StoredTable};
use crate::schema::{CodePage, TableMap};
use crate::source::live::{Host, LiveJournal, Pace};
use crate::verdict::CopyEnd;

/// For cycles that were open during a reading. After that, a table that was altered is loaded anew.
const CYCLE_WAIT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct LiveSource {
    pub host: Host,
    pub journal: ObjectName,
    pub code_page: CodePage,
}

pub(super) struct CatalogReader<'a> {
    context: &'a Context,
    source: LiveSource,
    origin: Origin,
    /// The queries whose failure has been logged.
    warned: BTreeSet<&'static str>,
    /// How long the host worked on the last reading.
    pub took: Duration,
}

impl LiveSource {
    pub(super) fn origin(&self, pace: Option<Arc<Pace>>) -> Origin {
        let host = self.host.apart(pace);
        Origin::Live { journal: Arc::new(LiveJournal::new(host.clone(), self.journal, self.code_page)), host }
    }
}

impl<'a> CatalogReader<'a> {
    pub fn new(context: &'a Context, source: &LiveSource) -> Self {
        let source = LiveSource { host: source.host.apart(None), ..source.clone() };
        Self { context, origin: source.origin(None), source, warned: BTreeSet::new(), took: Duration::ZERO }
    }

    /// The journal's last entry.
    pub async fn head(&self, stored: &Stored) -> Result<Option<CopyEnd>> {
        self.origin.end(stored.last_entry).await
    }

    /// `stored` is from before the call. It returns once the position has passed the end of the reading.
    pub async fn read(&mut self, session: &Session, stored: &Stored, mut libraries: BTreeSet<Name>) -> Result<Reading> {
        let (existing, started) = (&followed_maps(stored), Instant::now());
        let mut catalog = self.query(&libraries, existing).await?;
        self.took = started.elapsed();
        // A mistyped library must not pass for one that is replicated.
        let is_listed = |library: &Name| stored.library.as_ref().is_some_and(|own| own.listed.contains(library));
        libraries.retain(|library| is_listed(library) || catalog.tables.keys().any(|name| name.library == *library));
        let head = self.head(stored).await?;
        let mut now = self.await_state(session, |now| head.is_none_or(|head| head.is_reached(now.last_entry))).await?;
        let has_changed = |(&name, table): (&ObjectName, &StoredTable)| {
            let maps = existing.map_of(name).zip(catalog.tables.get(&name).and_then(|listed| listed.map.as_ref().ok()));
            table.state.is_stale_at_alter()
                || (!table.is_overridden() && maps.is_some_and(|(old, new)| !new.same_record(old)))
        };
        let (mut changing, mut is_settled) = (BTreeSet::new(), false);
        if stored.tables.iter().any(has_changed) {
            // The catalog can show an ALTER that is not committed. Once its cycle has ended, either the position has
            // passed it, or a second reading differs.
            let (reached, started) = (now.last_entry.map(|last| last.position), Instant::now());
            let have_ended = |now: &Stored| now.open_cycles.iter().all(|cycle| Some(cycle.position) > reached);
            now = self.await_state(session, |now| have_ended(now) || started.elapsed() > CYCLE_WAIT).await?;
            is_settled = have_ended(&now);
            let again = self.query(&libraries, existing).await?;
            let agree = |name: &ObjectName| match (&catalog.tables[name].map, again.tables.get(name)) {
                (Ok(map), Some(listed)) => listed.map.as_ref().is_ok_and(|other| agree(map, other)),
                (first, listed) => first.is_err() && listed.is_some(),
            };
            changing = catalog.tables.keys().filter(|name| !agree(name)).copied().collect();
            catalog.is_partial |= again.is_partial;
        }
        Ok(Reading {
            catalog,
            libraries,
            system: Some(self.source.host.place()),
            journal: Some(self.source.journal),
            after: stored.last_entry.map(|last| last.position),
            changing,
            is_settled,
            is_whole: true,
            is_undated: false,
        })
    }

    async fn await_state(&self, session: &Session, is_enough: impl Fn(&Stored) -> bool) -> Result<Stored> {
        loop {
            let now = session.ask(session.writer.subscription.read_position()).await?;
            if is_enough(&now) {
                return Ok(now);
            }
            tokio::time::sleep(self.context.interval).await;
        }
    }

    async fn query(&mut self, libraries: &BTreeSet<Name>, existing: &Folder) -> Result<Catalog> {
        let (options, mut all) = (&self.context.options, Catalog::default());
        for &library in libraries {
            let (mut export, place) = (Export::default(), format!("the catalog of {library}"));
            for query in LibraryQuery::all() {
                match catalog_rows::query(&self.source.host, &query.sql, &query.columns, library).await {
                    Ok(rows) => _ = export.0.insert(query.facts, rows),
                    Err(error) if query.is_essential() || error.kind() == ErrorKind::Unreachable => {
                        return Err(error.at(place));
                    }
                    Err(error) if self.warned.insert(query.facts) => {
                        tracing::warn!("the maps lack the {}: {error}", query.facts)
                    }
                    Err(_) => {}
                }
            }
            let defaults = Defaults { library: None, ccsid: options.ccsid, lobs: true };
            let catalog = export.catalog(defaults, existing).map_err(|error| error.at(&place))?;
            all.is_partial |= catalog.is_partial;
            all.tables.extend(catalog.tables);
        }
        Ok(all)
    }
}

/// Their texts also differ by the next value of an identity, which keeps rising.
fn agree(one: &TableMap, other: &TableMap) -> bool {
    let mut fields = one.fields.iter().zip(&other.fields);
    one.same_layout(other)
        && fields.all(|(one, other)| {
            (one.default_of_older_rows(), one.default_null) == (other.default_of_older_rows(), other.default_null)
        })
}

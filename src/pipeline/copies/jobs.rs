//! Loads or verifies several tables at once, each on a connection of its own.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hashbrown::HashSet;

use super::{Copier, Origin};
use crate::error::{ErrorKind, Result};
use crate::name::ObjectName;
use crate::pipeline::settings::Settings;
use crate::schema::TableMap;

pub type MappedCopy = (Arc<TableMap>, Origin);

pub struct Jobs {
    settings: Settings,
    /// `None` stands for a connection that was given up.
    idle: Vec<Option<Copier>>,
    /// The tables beside which no other is worked on.
    alone: HashSet<ObjectName>,
}

impl Jobs {
    /// Makes do with fewer connections if the server has no more to give.
    pub async fn connect(settings: Settings, copies: &[MappedCopy], most: usize) -> Result<Self> {
        let mut first = Copier::connect(&settings).await?;
        let maps = copies.iter().map(|(map, _)| map);
        let alone = if most > 1 { tied_to_others(&mut first, maps).await } else { HashSet::new() };
        let mut idle = vec![Some(first)];
        while idle.len() < most {
            match Copier::connect(&settings).await {
                Ok(copier) => idle.push(Some(copier)),
                Err(error) => {
                    tracing::warn!("going on with {} of {most} jobs: {error}", idle.len());
                    break;
                }
            }
        }
        Ok(Self { settings, idle, alone })
    }

    /// Gives each outcome to `report`, in the order of the copies. After an error of `report`, no more work is begun.
    pub async fn run<'a, T>(
        &mut self,
        copies: &[&'a MappedCopy],
        work: impl AsyncFn(&mut Copier, &MappedCopy) -> Result<T>,
        mut report: impl FnMut(&'a MappedCopy, Result<T>) -> Result<()>,
    ) -> Result<()> {
        let (Self { settings, idle, alone }, work) = (self, &work);
        let goes_alone = |place: usize| idle.len() == 1 || alone.contains(&copies[place].0.source);
        let mut waiting: VecDeque<_> = (0..copies.len()).map(|place| (place, goes_alone(place))).collect();
        let (mut running, mut done, mut reported) = (FuturesUnordered::new(), BTreeMap::new(), 0);
        let (settings, mut has_room, mut ended) = (&*settings, true, Ok(()));
        loop {
            while let Some(&(place, alone)) = waiting.front()
                && ended.is_ok()
                && (running.is_empty() || (has_room && !alone))
                && let Some(mut copier) = idle.pop()
            {
                waiting.pop_front();
                has_room = !alone;
                running.push(Box::pin(async move {
                    let outcome = async {
                        let copier = match &mut copier {
                            Some(copier) => copier,
                            None => copier.insert(Copier::connect(settings).await?),
                        };
                        work(copier, copies[place]).await
                    };
                    (outcome.await, copier, place, alone)
                }));
            }
            let Some((outcome, copier, place, alone)) = running.next().await else { break };
            // The other jobs may be the cause, by a deadlock or by moving the fence.
            if !alone && ended.is_ok() && outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unreachable) {
                idle.push(None);
                waiting.push_front((place, true));
                continue;
            }
            idle.push(copier);
            done.insert(place, outcome);
            while let Some(outcome) = done.remove(&reported) {
                ended = ended.and(report(copies[reported], outcome));
                reported += 1;
            }
        }
        done.into_iter().fold(ended, |ended, (place, outcome)| ended.and(report(copies[place], outcome)))
    }
}

/// A view that joins tables can be made only by a job that sees them all. And an ALTER waits, with the fence held, for
/// whoever has a lock on its table or on one that is tied to it, which another job would not let go before it has the fence.
async fn tied_to_others<'a>(copier: &mut Copier, maps: impl Iterator<Item = &'a Arc<TableMap>>) -> HashSet<ObjectName> {
    let (is_read, mut tied) = (copier.session.writer.resume().await.is_ok(), HashSet::new());
    for map in maps {
        let joined = map.views.iter().flat_map(|view| &view.joins);
        tied.extend(joined.flat_map(|join| [map.source, join.table]));
        if !(is_read && copier.subscription().tables.stored_map(map).is_ok_and(|stored| stored.text == map.text)) {
            tied.insert(map.source);
        }
    }
    tied
}

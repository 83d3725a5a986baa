//! The writer's side of the change feed, and what it does when the feed stands in for the tables.

use std::sync::Arc;

use super::{Applier, Prepared};
use crate::replica::failure::Failure;
use crate::schema::TableMap;
use crate::transformer::{Action, Batch, FeedSettings, StateChange, Step};

impl Applier {
    /// As of the last [`Self::resume`]. A change of them moves the fence.
    pub fn feed(&self) -> Option<&FeedSettings> {
        self.outbox.as_ref().map(|outbox| &outbox.settings)
    }

    /// A `load` writes its table all the same, and so must replay what was kept over the copy.
    pub fn feeds_only(&self) -> bool {
        self.focus.is_none() && self.feed().is_some_and(|feed| feed.instead_of_tables)
    }

    /// Stands in for [`Self::prepare`]: remembers the maps, and creates no table.
    pub fn prepare_for_feed<'a>(
        &mut self,
        maps: impl Iterator<Item = &'a Arc<TableMap>>,
    ) -> Result<Vec<Prepared>, Failure> {
        let prepare = |map: &Arc<TableMap>| {
            let stored = self.stored_map(map)?;
            self.remember(&stored);
            Ok(Prepared { map: map.clone(), stored, ordered: false })
        };
        maps.map(prepare).collect()
    }

    /// Follows the steps' maps and states, and writes none of their rows.
    pub(super) fn pass_over(&mut self, steps: &[Step]) {
        let unwritten = StateChange::Doubt("its changes went to the feed instead of the table".to_owned());
        for Step { map, action } in steps {
            match action {
                Action::Adopt => self.remember(map),
                Action::State(change) if *change != StateChange::Cleared => self.note_state(map.source, change),
                _ => self.note_state(map.source, &unwritten),
            }
        }
    }

    /// Call once the batch's rows are written, so that its repairs are known.
    pub(super) async fn publish(&mut self, batch: &mut Batch) -> Result<(), Failure> {
        let Some(outbox) = &mut self.outbox else { return Ok(()) };
        outbox.stage(&self.client, &self.subscription, std::mem::take(&mut batch.feed)).await?;
        if batch.checkpoint.is_some() {
            outbox.close(&self.client, &self.subscription).await?;
        }
        Ok(())
    }
}

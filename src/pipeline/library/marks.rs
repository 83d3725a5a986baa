//! With files alone: holds the changes of each table that needs a copy, from before anyone is asked for one.

use super::needs::{Work, remedy};
use crate::name::ObjectName;
use crate::replica::{Failure, Status, Subscription, held, read_verdict};
use crate::schema::Selection;
use crate::verdict::MarkedBy;

/// Returns whether any mark has changed.
pub(super) async fn update(
    subscription: &mut Subscription,
    status: &Status,
    selection: &Selection,
) -> Result<bool, Failure> {
    if changes(status, selection).is_empty() {
        return Ok(false);
    }
    subscription.lock_unless_promoted().await?;
    let status = read_verdict(subscription).await?;
    for (name, is_marked) in changes(&status, selection) {
        match is_marked {
            true => held::start_mark(subscription, name, &status.stored, MarkedBy::Operator).await?,
            false => _ = held::end_mark(subscription, name).await?,
        }
        subscription.tables.set_listing(name, |listing| listing.is_marked = is_marked);
    }
    subscription.commit().await.map(|()| true)
}

/// Each table with whether it is to be marked.
fn changes(status: &Status, selection: &Selection) -> Vec<(ObjectName, bool)> {
    let change = |(&name, verdict)| {
        let table = status.stored.tables.get(&name).filter(|table| !table.state.is_being_copied())?;
        let state = &table.state;
        // The next catalog may lift an obstacle, and the copy is to come with it.
        let is_hopeless = state.has_obstacle() && state.ddl().is_described();
        let needs_copy =
            selection.contains(name) && !is_hopeless && remedy(table, verdict).is_some_and(|work| work != Work::Repair);
        match needs_copy {
            true => (state.mark().is_none() || state.gap_since_mark().is_some()).then_some((name, true)),
            false => table.listing.as_ref().is_some_and(|listing| listing.is_marked).then_some((name, false)),
        }
    };
    status.verdict.tables.iter().filter_map(change).collect()
}

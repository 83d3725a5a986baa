//! The checks of foreign keys and joins that need the other table's map.

use std::collections::HashMap;

use super::draft::Draft;
use super::plan::{Part, Plan};
use crate::error::Result;
use crate::name::ObjectName;
use crate::schema::TableMap;

type Maps<'a> = HashMap<ObjectName, &'a TableMap>;

/// The drafts, less what another table cannot give. Each comes with the name by which others refer to it.
pub fn settle(planned: Vec<(ObjectName, Draft, Plan)>) -> impl Iterator<Item = Result<Draft>> {
    let maps: Maps = planned.iter().map(|(name, draft, _)| (*name, &draft.map)).collect();
    let refused: Vec<_> = planned.iter().map(|(_, draft, _)| refused(&draft.map, &maps)).collect();
    planned.into_iter().zip(refused).map(|((_, draft, mut plan), refused)| {
        if refused.is_empty() {
            return Ok(draft);
        }
        plan.leave_out(refused);
        plan.draft().map_err(|error| error.at(draft.origin))
    })
}

/// The map's lists are in the order of the plan's.
fn refused(map: &TableMap, maps: &Maps) -> Vec<(Part, String)> {
    let keys = map.foreign_keys.iter().enumerate().filter_map(|(at, key)| {
        let cause = match maps.get(&key.parent) {
            None => format!("{} gets no map", key.parent),
            Some(parent) => {
                let skipped = parent.columns.iter().find(|column| column.skip && key.parent_key.contains(&column.name));
                format!("{} of {} is skipped", skipped?.name, key.parent)
            }
        };
        Some((Part::ForeignKey(at), cause))
    });
    let views = map.views.iter().enumerate().filter(|(_, view)| !view.joins.is_empty()).filter_map(|(at, view)| {
        let joined: Vec<_> = view.joins.iter().map_while(|join| maps.get(&join.table).copied()).collect();
        Some((Part::View(at), view.check(map, &joined).err()?))
    });
    keys.chain(views).collect()
}

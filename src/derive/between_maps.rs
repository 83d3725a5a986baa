//! The checks of foreign keys and joins that need the other table's map.

use std::collections::HashMap;

use super::access_path::unique_keys;
use super::draft::Draft;
use super::folder::Folder;
use super::plan::{Part, Plan};
use crate::error::Result;
use crate::name::{Name, ObjectName};
use crate::schema::TableMap;

type Maps<'a> = HashMap<ObjectName, &'a TableMap>;

/// The drafts, less what another table cannot give. Each comes with the name by which others refer to it.
pub fn settle(planned: Vec<(ObjectName, Draft, Plan)>, folder: &Folder) -> impl Iterator<Item = Result<Draft>> + use<> {
    let maps: Maps = planned.iter().map(|(name, draft, _)| (*name, &draft.map)).collect();
    let refused: Vec<_> = planned.iter().map(|(_, draft, _)| refused(&draft.map, &maps, folder)).collect();
    planned.into_iter().zip(refused).map(|((_, draft, mut plan), refused)| {
        if refused.is_empty() {
            return Ok(draft);
        }
        plan.leave_out(refused);
        plan.draft().map_err(|error| error.at(draft.origin))
    })
}

/// The map's lists are in the order of the plan's.
fn refused(map: &TableMap, maps: &Maps, folder: &Folder) -> Vec<(Part, String)> {
    let keys = map.foreign_keys.iter().enumerate().filter_map(|(at, key)| {
        let cause = match maps.get(&key.parent).copied().or_else(|| folder.map_of(key.parent)) {
            None => format!("{} gets no map", key.parent),
            Some(parent) => {
                let skipped = parent.columns.iter().find(|column| column.skip && key.parent_key.contains(&column.name));
                let wanted = key.parent_key.iter().filter_map(|name| Name::typed(name).ok()).collect();
                match skipped {
                    Some(column) => format!("{} of {} is skipped", column.name, key.parent),
                    None if unique_keys(parent).any(|names| names == wanted) => return None,
                    None => format!("{} has no unique key on the columns that it refers to", key.parent),
                }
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

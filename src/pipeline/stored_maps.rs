//! The maps of a subscription that follows a library. They come from the replica, unless the folder has one.

use std::sync::Arc;

use crate::error::Result;
use crate::name::ObjectName;
use crate::replica::{Registry, Stored, StoredTable};
use crate::schema::{Maps, TableMap};

/// Gives the very same [`Maps`] for as long as none changes, so that a run can go on with the tables of the last.
#[derive(Default)]
pub(super) struct MapsInUse {
    folder: Maps,
    all: Maps,
}

pub(super) fn parse(table: ObjectName, text: &str) -> Result<Arc<TableMap>> {
    TableMap::parse(text, &format!("the replica's map of {table}")).map(Arc::new)
}

/// For a command that copies tables. A table whose layout has changed has its new map here.
pub fn wanted_maps(stored: &Stored, folder: &Maps) -> Result<Maps> {
    let texts = stored.tables.iter().filter_map(|(&name, table)| Some((name, table.wanted_map()?)));
    let maps: Vec<_> = texts.map(|(name, text)| parse(name, text)).collect::<Result<_>>()?;
    Ok(folder.over(maps.into_iter()))
}

impl MapsInUse {
    pub fn update(&mut self, folder: &Maps, tables: &Registry) -> Result<Maps> {
        let unfiled = tables.iter().filter(|(name, _)| folder.get(name).is_none());
        let maps: Vec<_> =
            unfiled.filter_map(|(name, table)| self.map_of(name, table).transpose()).collect::<Result<_>>()?;
        let is_known = |map: &Arc<TableMap>| self.all.get(&map.source).is_some_and(|known| Arc::ptr_eq(known, map));
        if !(self.folder.is_clone_of(folder)
            && self.all.len() == folder.len() + maps.len()
            && maps.iter().all(is_known))
        {
            (self.folder, self.all) = (folder.clone(), folder.over(maps.into_iter()));
        }
        Ok(self.all.clone())
    }

    /// A map with another layout is never the writer's to adopt: it cannot tell which entries that map describes. And a
    /// table has none before its first load, which spares it a repair for every change.
    fn map_of(&self, name: ObjectName, table: &StoredTable) -> Result<Option<Arc<TableMap>>> {
        let (Some(followed), Some(wanted)) = (table.map.as_deref(), table.wanted_map()) else { return Ok(None) };
        let read = |text: &str| match self.all.get(&name) {
            Some(known) if known.text == text => Ok(known.clone()),
            _ => parse(name, text),
        };
        let followed = read(followed)?;
        let next = if wanted == followed.text { None } else { Some(read(wanted)?) };
        Ok(Some(next.filter(|next| next.same_layout(&followed)).unwrap_or(followed)))
    }
}

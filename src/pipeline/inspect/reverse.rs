//! The statement that reverses one change. Errors say why there is none.

use hashbrown::HashSet;

use super::changes::{RowId, Side, decode, row_id};
use crate::db2::statement::{self, Aliases};
use crate::journal::{Entry, EntryType, Minimized};
use crate::schema::Maps;

/// Is given the changes newest first.
pub struct Reverser<'a> {
    maps: &'a Maps,
    aliases: Aliases,
    /// Rows of tables without a key that the script has inserted again, at record numbers that it cannot know.
    moved: HashSet<RowId>,
}

impl<'a> Reverser<'a> {
    pub fn new(maps: &'a Maps) -> Self {
        Self { maps, aliases: Aliases::new("UNDO"), moved: HashSet::new() }
    }

    pub fn reverse(&mut self, entry: &Entry, before: Option<&Entry>) -> Result<String, String> {
        let Some(side) = Side::of(entry.kind) else {
            return Err(if entry.is_fast_clear() || entry.kind == EntryType::CR {
                "the table was cleared, and a clear journals no rows; restore them from a save or a delayed replica"
            } else {
                "it changes the file or a member, not rows"
            }
            .to_owned());
        };
        let map = self.maps.get(&entry.table).ok_or("the table has no map")?;
        let whole_row = |entry: &Entry| match entry.minimized {
            Minimized::No => decode(map, entry),
            _ => Err("the entry is minimized (MINENTDTA), so it lacks a part of the row".to_owned()),
        };
        let row = whole_row(entry)?;
        let rrn = (!self.moved.contains(&row_id(entry))).then_some(entry.rrn);
        let sql = self.aliases.on_member(map, entry.member, |table| match (side, before) {
            (Side::Deleted, _) => statement::insert(table, &row),
            (_, Some(before)) => {
                let update = statement::update(table, &row, &whole_row(before)?, rrn)?;
                let update = update.unwrap_or_else(|| format!("-- Entry {} changed no value.", entry.sequence));
                Ok(match statement::skipped_columns(map)?.as_str() {
                    "" => update,
                    names => format!("{update} -- not restored, if changed: {names}"),
                })
            }
            _ if entry.kind == EntryType::UP => {
                Err("the update's before-image is missing; journal the file with IMAGES(*BOTH)".to_owned())
            }
            _ => statement::delete(table, &row, rrn),
        })?;
        if side == Side::Deleted && map.by_rrn() {
            self.moved.insert(row_id(entry));
        }
        Ok(sql)
    }
}

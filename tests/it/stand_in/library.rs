//! Files that come and go, with all that the catalog says of them.

use super::datum::Datum;
use super::job::Job;
use super::select::Fields;
use super::system::System;
use super::writer::{CatalogRow, Record, Table};
use super::{CATALOG, result_of};

const MEMBERS: &str = "QSYS2.SYSPARTITIONSTAT";
const JOURNALED: &str = "QSYS2.JOURNALED_OBJECTS";
/// The views that `map`'s further queries start from.
const OBJECTS: [&str; 7] =
    ["SYSPARTITIONINDEXES", "SYSFILES", "SYSINDEXES", "SYSCST", "SYSPARTITIONSTAT", "SYSVIEWDEP", "SYSTRIGGERS"];

impl System {
    /// Creates the file with these members, in place of any of its name.
    pub fn put_file(&mut self, table: &Table, members: &[(&str, Vec<Record>)], journal: Option<&str>) {
        self.delete_file(&table.source());
        for (member, records) in members {
            self.set_rows(table, member, records);
            self.views.get_mut(MEMBERS).and_then(Vec::pop);
            self.add_row(MEMBERS, table.member(member).catalog_member(records.len()));
        }
        table.catalog_fields(members.len()).into_iter().for_each(|row| self.add_row(CATALOG, row));
        journal.into_iter().for_each(|journal| self.add_row(JOURNALED, table.catalog_journal(journal)));
    }

    pub fn delete_file(&mut self, source: &str) {
        let (library, file) = source.split_once('/').unwrap();
        let name = format!("\"{library}\".\"{file}\"");
        self.views.retain(|view, _| !view.starts_with(&name));
        self.first_members.remove(&name);
        let has =
            |row: &Fields, column: &str, wanted| matches!(row.get(column), Some(Datum::Text(text)) if text == wanted);
        let is_own = |row: &Fields| {
            (has(row, "SYSTEM_TABLE_NAME", file) && has(row, "SYSTEM_TABLE_SCHEMA", library))
                || (has(row, "OBJECT_NAME", file)
                    && has(row, "OBJECT_LIBRARY", library)
                    && has(row, "OBJECT_TYPE", "*FILE"))
        };
        let own = [CATALOG, MEMBERS, JOURNALED, "QSYS2.SYSCOLUMNS2"].map(str::to_owned);
        for view in own.into_iter().chain(OBJECTS.map(result_of)) {
            self.views.entry(view).or_default().retain(|row| !is_own(row));
        }
    }

    /// A query's result as CPYTOIMPF would write it, and its number of rows.
    pub fn export(&mut self, sql: &str) -> (Vec<u8>, usize) {
        let result = Job::default().query(sql, self).unwrap_or_else(|failure| panic!("{}: {sql}", failure.text));
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(result.columns.iter().map(|column| &column.name)).unwrap();
        for row in &result.rows {
            writer.write_record(row.iter().map(|datum| datum.shown().unwrap_or_default().into_owned())).unwrap();
        }
        (writer.into_inner().unwrap(), result.rows.len())
    }

    pub fn has_faults(&self) -> bool {
        !self.faults.is_empty()
    }

    fn add_row(&mut self, view: &str, row: CatalogRow) {
        self.add_to_view(view, &row.iter().map(|(name, value)| (*name, value.as_str())).collect::<Vec<_>>());
    }
}

//! A library before and after a vendor's upgrade, and the files that an IBM i would export of it.

use std::fs;
use std::io;
use std::path::Path;

use jiff::civil::DateTime;

use crate::demo::writer::{CatalogRow, Column, Entry, Format, Journal, NO_CYCLE, Table};
use crate::row;

pub struct Library {
    journal: Journal,
    /// Each with its header and its rows, as CSV.
    files: Vec<(Table, Vec<&'static str>)>,
    /// The end of the last extract, which the next one overlaps.
    last: Option<Entry>,
}

impl Library {
    pub const NAME: &str = "PRODLIB";
    pub const JOURNAL: &str = "PRODLIB/QSQJRN";

    pub fn starting_at(time: DateTime) -> Self {
        let mut journal = Journal::new();
        journal.set_clock(time);
        journal.entry(NO_CYCLE, "J IN");
        let files = vec![
            (table("CUSTOMER"), vec!["ID,NAME", "1,Hill Farm", "2,Corner Shop"]),
            (table("FAXLIST"), vec!["ID,NAME", "1,Harbour Works"]),
        ];
        Self { journal, files, last: None }
    }

    /// Adds a column to one table, drops the other, and creates a third.
    pub fn upgrade(&mut self) {
        let customer = table("CUSTOMER").adding(Column::char("REGION", 5).with("default = 'NORTH'"));
        let cycle = self.journal.begin();
        self.journal.alter(cycle, &customer);
        self.journal.commit(cycle);
        self.journal.insert(NO_CYCLE, &customer, row![3, "Café Müller", "SOUTH"]);
        self.journal.table_entry(NO_CYCLE, "D DT", &table("FAXLIST"));
        self.journal.table_entry(NO_CYCLE, "D CT", &table("CARRIER"));
        self.journal.insert(NO_CYCLE, &table("CARRIER"), row![1, "Night Freight"]);
        self.files = vec![
            (customer, vec!["ID,NAME,REGION", "1,Hill Farm,NORTH", "2,Corner Shop,NORTH", "3,Café Müller,SOUTH"]),
            (table("CARRIER"), vec!["ID,NAME", "1,Night Freight"]),
        ];
    }

    pub fn sequence(&self) -> u64 {
        self.journal.sequence()
    }

    pub fn write_extract(&mut self, folder: &Path) -> io::Result<()> {
        let entries: Vec<_> = self.last.take().into_iter().chain(self.journal.take()).collect();
        self.last = entries.last().cloned();
        publish(folder, &format!("{}.bin", self.sequence()), |part| Format::outfile(5).write(part, &entries))
    }

    /// The copies of the `wanted` tables, and the result of each query, which comes with its file's name and its columns.
    pub fn write_exports(
        &self,
        folder: &Path,
        queries: &[(String, Vec<&str>)],
        wanted: impl Fn(&str) -> bool,
    ) -> io::Result<()> {
        let write = |name: &str, lines: Vec<String>| {
            let name = format!("{name}.0-{0}-{0}-{1}.csv", self.sequence(), lines.len() - 1);
            publish(folder, &name, |part| fs::write(part, lines.join("\n") + "\n"))
        };
        let mut catalog = Vec::new();
        for (table, lines) in &self.files {
            catalog.extend(table.catalog_fields(1));
            catalog.extend([table.catalog_member(lines.len() - 1), table.catalog_journal(Self::JOURNAL)]);
            if wanted(&table.source()) {
                write(&table.source().replace('/', "."), lines.iter().map(|&line| line.to_owned()).collect())?;
            }
        }
        for (name, columns) in queries {
            let line = |row: &CatalogRow| {
                let value = |column: &&str| Some(row.iter().find(|(own, _)| own == column)?.1.as_str());
                Some(columns.iter().map(value).collect::<Option<Vec<_>>>()?.join(","))
            };
            write(name, [columns.join(",")].into_iter().chain(catalog.iter().filter_map(line)).collect())?;
        }
        Ok(())
    }
}

fn table(name: &str) -> Table {
    Table::new(&format!("{}/{name}", Library::NAME), [Column::packed("ID", 7, 0), Column::char("NAME", 20)])
        .key(&["ID"])
}

fn publish(folder: &Path, name: &str, write: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let part = folder.join(format!("{name}.part"));
    write(&part).and_then(|()| fs::rename(&part, folder.join(name)))
}

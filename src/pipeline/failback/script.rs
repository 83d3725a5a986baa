//! The statements of a failback, in a temporary file, so that none is seen or run unless all can be.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};

use super::Compared;
use super::changes::Change;
use crate::db2::failback::Statements;
use crate::db2::statement::Aliases;
use crate::error::{Error, Result};
use crate::pipeline::temporary::{no_room, temporary_file};
use crate::source::live::Host;

/// What an error shows of a statement.
const SHOWN: usize = 400;

pub struct Script {
    /// Each on a line, after the number of rows that it must change. No statement has a line break or its semicolon.
    in_transaction: BufReader<File>,
    /// Those that follow the commit.
    pub afterwards: Vec<String>,
}

pub(super) struct ScriptWriter<'a> {
    tables: Vec<(&'a Compared, Statements<'a>)>,
    aliases: Aliases,
    file: BufWriter<File>,
    sql: String,
}

impl<'a> ScriptWriter<'a> {
    pub fn new(tables: &'a [Compared]) -> Result<Self> {
        let prepare = |table: &'a Compared| match Statements::new(&table.map, table.blind_spots) {
            Ok(statements) => Ok((table, statements)),
            Err(cause) => Err(Error::usage(cause).at(&table.map.file)),
        };
        let tables = tables.iter().map(prepare).collect::<Result<_>>()?;
        Ok(Self { tables, aliases: Aliases::new("BACK"), file: temporary_file()?, sql: String::new() })
    }

    /// Several changes must be updates of one member.
    pub fn write(&mut self, changes: &[Change]) -> Result<()> {
        let Some(first) = changes.first() else { return Ok(()) };
        let (Compared { map, .. }, statements) = &self.tables[first.table];
        let refuse = |cause| {
            Error::refused(cause).at(format_args!("{}, row {}", map.source, map.describe_key(&map.key_of(first.row()))))
        };
        let member = map.member_of(first.row()).map_err(refuse)?;
        let (creation, table) = self.aliases.name_of(map, member).map_err(refuse)?;
        let sql = &mut self.sql;
        sql.clear();
        let made = match (&first.old, &first.new) {
            _ if changes.len() > 1 => {
                statements.swap(&table, &changes.iter().filter_map(Change::update).collect::<Vec<_>>(), sql)
            }
            (Some(old), Some(new)) => statements.update(&table, old, new, sql),
            (Some(old), None) => statements.delete(&table, old, sql),
            (None, _) => statements.insert(&table, first.row(), sql),
        };
        made.map_err(refuse)?;
        let mut lines = creation.iter().map(|sql| (0, sql)).chain([(changes.len(), &*sql)]);
        lines.try_for_each(|(rows, sql)| writeln!(self.file, "{rows} {sql}")).map_err(no_room)
    }

    pub fn finish(self, afterwards: Vec<String>) -> Result<Script> {
        let mut file = self.file.into_inner().map_err(|error| no_room(error.into_error()))?;
        file.rewind().map_err(no_room)?;
        Ok(Script { in_transaction: BufReader::with_capacity(64 << 10, file), afterwards })
    }
}

impl Script {
    /// The next statement before the commit, and how many rows it must change. `line` saves an allocation.
    pub fn next<'a>(&mut self, line: &'a mut String) -> Result<Option<(&'a str, u64)>> {
        line.clear();
        self.in_transaction.read_line(line).map_err(no_room)?;
        Ok(line.trim_end().split_once(' ').map(|(rows, sql)| (sql, rows.parse().unwrap_or(0))))
    }

    /// Changes all the rows or none, and then runs what follows the commit.
    pub async fn run(mut self, host: &Host, progress: &dyn Fn(u64)) -> Result<()> {
        let (mut transaction, mut line, mut count) = (host.begin().await?, String::new(), 0);
        while let Some((sql, wanted)) = self.next(&mut line)? {
            let error = match transaction.execute(sql).await {
                Ok(rows) if rows == wanted || wanted == 0 => {
                    count += 1;
                    progress(count);
                    continue;
                }
                Ok(rows) => Error::halted(format!(
                    "it finds {rows} rows, not {wanted}, so a row has changed since it was read. Keep applications off \
                     the source, and run again"
                )),
                Err(error) => error,
            };
            transaction.roll_back().await;
            return Err(error.at(format_args!("nothing was changed, since this statement failed: {}", shortened(sql))));
        }
        let unknown =
            |error: Error| error.at("the commit may or may not have been made. Run again, which compares anew");
        transaction.commit().await.map_err(unknown)?;
        let mut failures = Vec::new();
        for sql in &self.afterwards {
            failures.extend(host.execute(sql).await.err().map(|error| format!("\n{}: {error}", shortened(sql))));
        }
        match failures.concat().as_str() {
            "" => Ok(()),
            failures => Err(Error::halted(format!(
                "the rows are committed, but these statements failed. Remove the cause, and run again:{failures}"
            ))),
        }
    }
}

fn shortened(sql: &str) -> String {
    if sql.len() > SHOWN { format!("{}…", &sql[..sql.floor_char_boundary(SHOWN)]) } else { sql.to_owned() }
}

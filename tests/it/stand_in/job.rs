//! A database job, which runs SQL for either protocol.

use std::sync::Arc;

use super::result::{Column, Kind, ResultSet};
use super::select::{Failure, Select, cut, slice_starts, split};
use super::system::System;
use super::{CATALOG, ranges, result_of};

pub const JOB: &str = "123456/QUSER/QZDASOINIT";

#[derive(Default)]
pub struct Job {
    /// The member that `QTEMP`'s alias stands for.
    alias: Option<String>,
}

impl Job {
    /// Only a query has a result.
    pub fn run(&mut self, sql: &str, system: &mut System) -> Result<Option<Arc<ResultSet>>, Failure> {
        if is_query(sql) {
            return self.query(sql, system).map(Some);
        }
        system.statements.push(sql.to_owned());
        let alias = sql.strip_prefix("CREATE OR REPLACE ALIAS QTEMP.").and_then(|rest| rest.split_once(" FOR "));
        if let Some((_, member)) = alias {
            self.alias = Some(member.to_owned());
        }
        system.commits += usize::from(sql == "COMMIT");
        system.rollbacks += usize::from(sql == "ROLLBACK");
        Ok(None)
    }

    pub fn query(&self, sql: &str, system: &mut System) -> Result<Arc<ResultSet>, Failure> {
        system.statements.push(sql.to_owned());
        if !system.keeps_results {
            let mut result = self.evaluate(sql, system)?;
            if sql.starts_with("SELECT VARCHAR(RRN(T))") {
                system.table_rows_sent += result.rows.len().saturating_sub(1);
            }
            system.row_change_for(sql).into_iter().for_each(|change| change(&mut result.rows));
            system.make_change_after(sql);
            return Ok(Arc::new(result));
        }
        let key = (sql.to_owned(), self.alias.clone().filter(|_| sql.contains("QTEMP.")));
        if let Some(result) = system.kept_results.get(&key) {
            return Ok(result.clone());
        }
        let result = Arc::new(self.evaluate(sql, system)?);
        system.kept_results.insert(key, result.clone());
        Ok(result)
    }

    fn evaluate(&self, sql: &str, system: &System) -> Result<ResultSet, Failure> {
        let sql = &simplified(sql);
        if let Some(file) = sql.strip_prefix("SELECT * FROM ").and_then(|rest| rest.strip_suffix(" WHERE 0 = 1")) {
            let stored = system.headings.get(file).ok_or(Failure::sql("42704", &format!("{file} not found.")))?;
            let columns = stored.iter().map(|it| Column { name: it.name.clone(), kind: Kind::Stored(it.clone()) });
            return Ok(ResultSet { columns: columns.collect(), rows: Vec::new() });
        }
        let alias = self.alias.as_deref();
        let rows = ranges::select(sql, alias, system).unwrap_or_else(|| system.select(sql, alias))?;
        ResultSet::new(select_list(sql), rows)
    }
}

pub fn is_query(sql: &str) -> bool {
    sql.starts_with("SELECT ") || sql.starts_with("WITH SLICES ") || without_joins(sql).is_some()
}

/// The columns of a query that cannot be run.
pub fn describe(sql: &str) -> Result<ResultSet, Failure> {
    ResultSet::new(select_list(&simplified(sql)), Vec::new())
}

fn select_list(sql: &str) -> Vec<(&str, &str)> {
    Select::parse(cut(slice_starts(sql).1, " UNION ALL ").0).list
}

fn simplified(sql: &str) -> String {
    without_joins(sql).or_else(|| of_result(sql)).unwrap_or_else(|| sql.to_owned())
}

/// The catalog query, with its own columns and library, as a query of one view.
fn without_joins(sql: &str) -> Option<String> {
    let (list, rest) = sql.strip_prefix("WITH ")?.split_once("\nSELECT ")?.1.split_once(" FROM ")?;
    let names: Vec<_> = split(list, ",").into_iter().filter_map(|item| item.trim().rsplit([' ', '.']).next()).collect();
    let condition = rest.split_once(" WHERE C.")?.1.split_once(" AND ")?.0;
    Some(format!("SELECT {} FROM {CATALOG} WHERE {condition}", names.join(", ")))
}

/// One of `map`'s queries for objects, as a query of the view [`result_of`] the first catalog view that it reads.
fn of_result(sql: &str) -> Option<String> {
    let (list, rest) = sql.strip_prefix("SELECT ")?.split_once("\n  FROM QSYS2.")?;
    let names: Vec<_> = split(list, ",").into_iter().filter_map(|item| item.trim().rsplit([' ', '.']).next()).collect();
    let library = split(rest.split_once("\n WHERE ")?.1, " AND ")[0].split_once(" = ")?.1;
    let view = result_of(rest.split(' ').next()?);
    Some(format!("SELECT {} FROM {view} WHERE SYSTEM_TABLE_SCHEMA = {library}", names.join(", ")))
}

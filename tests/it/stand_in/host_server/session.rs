//! The statements and cursors of a job that has signed on.

use std::collections::HashMap;
use std::sync::Arc;

use super::super::job::{self, Job};
use super::super::result::ResultSet;
use super::super::select::Failure;
use super::super::system::System;
use super::cursor::{Cursor, Described};
use super::field::Field;
use super::frame::{self, Request};
use super::reply::{Data, Results, Status};

const SUPER_EXTENDED_FORMATS: usize = 0xF2;
/// N in EBCDIC.
const NO: usize = 0xD5;

#[derive(Default)]
pub struct Session {
    job: Job,
    has_formats: bool,
    is_under_commitment: bool,
    lob_threshold: usize,
    locators_given: usize,
    /// By the handle of their request block, as are the cursors.
    statements: HashMap<usize, Statement>,
    cursors: HashMap<usize, Cursor>,
    results: HashMap<usize, Results>,
}

struct Statement {
    sql: String,
    /// A query runs when it is prepared, since its types come from its values. This waits for the first open.
    outcome: Option<Result<Arc<Described>, Failure>>,
    ends_early: bool,
}

impl Session {
    pub fn reply(
        &mut self,
        request: &Request,
        system: &mut System,
        failure: Option<Failure>,
        ends_early: bool,
    ) -> Option<Vec<u8>> {
        if request.function != frame::SEND_RESULTS {
            // A prepare that fails leaves no statement behind.
            let is_prepare =
                matches!(request.function, frame::PREPARE | frame::PREPARE_AND_DESCRIBE | frame::PREPARE_AND_EXECUTE);
            if is_prepare && !self.cursors.contains_key(&request.block()) {
                self.statements.remove(&request.block());
            }
            let outcome = failure.map_or_else(|| self.answer(request, system, ends_early), Err);
            let results =
                outcome.unwrap_or_else(|failure| Results { status: Status::Failed(failure), ..Results::default() });
            self.results.insert(request.results_to_fill(), Results { function: request.function, ..results });
        }
        self.results.entry(request.results_to_send()).or_default().reply_to(request)
    }

    fn answer(&mut self, request: &Request, system: &mut System, ends_early: bool) -> Result<Results, Failure> {
        let block = request.block();
        match request.function {
            frame::SET_ATTRIBUTES => {
                self.has_formats |= request.number(0x3821) == Some(SUPER_EXTENDED_FORMATS);
                self.is_under_commitment = request.number(0x3824).map_or(self.is_under_commitment, |auto| auto == NO);
                self.lob_threshold = request.number(0x3822).unwrap_or(self.lob_threshold);
            }
            frame::CREATE_BLOCK | frame::DELETE_BLOCK => {
                self.close(block, system).ok();
                self.statements.remove(&block);
            }
            frame::CHANGE_BLOCK | frame::DELETE_RESULTS | frame::FREE_LOB => {}
            frame::PREPARE | frame::PREPARE_AND_DESCRIBE => return self.prepare(request, system, ends_early),
            frame::PREPARE_AND_EXECUTE => {
                self.prepare(request, system, false)?;
                self.execute(block, system)?;
            }
            frame::EXECUTE => self.execute(block, system)?,
            frame::EXECUTE_IMMEDIATELY => {
                let sql = sql_of(request)?;
                self.run(&sql, system)?;
                let changed_rows = usize::from(system.finds_no_row.is_none_or(|text| !sql.contains(text)));
                system.under_commitment.extend(self.is_under_commitment.then_some(sql));
                return Ok(Results { changed_rows, ..Results::default() });
            }
            frame::OPEN => return Ok(Results { description: Some(self.open(block, system)?), ..Results::default() }),
            frame::OPEN_AND_FETCH => {
                let description = Some(self.open(block, system)?);
                return Ok(Results { description, ..self.fetch(request, system, ends_early)? });
            }
            frame::FETCH => return self.fetch(request, system, ends_early),
            frame::CLOSE => self.close(block, system)?,
            frame::READ_LOB => return self.read_lob(request),
            frame::COMMIT | frame::ROLL_BACK => {
                *if request.function == frame::COMMIT { &mut system.commits } else { &mut system.rollbacks } += 1;
                system.at_commit.filter(|_| request.function == frame::COMMIT).inspect(|change| change(system));
                let holds_cursors = request.number(0x380F) == Some(1);
                if !holds_cursors {
                    system.open_queries -= self.cursors.drain().count();
                }
            }
            other => return Err(Failure::plain(&format!("The stand-in does not serve the request {other:04X}."))),
        }
        Ok(Results::default())
    }

    fn prepare(&mut self, request: &Request, system: &mut System, ends_early: bool) -> Result<Results, Failure> {
        if self.cursors.contains_key(&request.block()) {
            return Err(Failure::sql("24506", "Prepared statement in use."));
        } else if !self.has_formats {
            return Err(Failure::plain("The stand-in has only the super extended formats."));
        }
        let sql = sql_of(request)?;
        let outcome = job::is_query(&sql).then(|| self.query(&sql, system));
        let description = match &outcome {
            None => None,
            Some(Ok(query)) => Some(query.clone()),
            // Only errors of syntax, names and authority show before the query is opened.
            Some(Err(failure)) if failure.state.is_some_and(|state| state.starts_with("42")) => {
                return Err(failure.clone());
            }
            Some(Err(_)) => Some(self.describe(job::describe(&sql)?.into())),
        };
        self.statements.insert(request.block(), Statement { sql, outcome, ends_early });
        Ok(Results { description, ..Results::default() })
    }

    fn query(&mut self, sql: &str, system: &mut System) -> Result<Arc<Described>, Failure> {
        self.job.query(sql, system).map(|result| self.describe(result))
    }

    fn describe(&mut self, result: Arc<ResultSet>) -> Arc<Described> {
        let fields =
            (1..).zip(&result.columns).map(|(position, column)| Field::new(position, column, self.lob_threshold));
        let query = Described { fields: fields.collect(), first_locator: self.locators_given + 1, result };
        if query.has_locators() {
            self.locators_given += query.fields.len() * query.result.rows.len();
        }
        query.into()
    }

    fn execute(&mut self, block: usize, system: &mut System) -> Result<(), Failure> {
        let statement =
            self.statements.get(&block).ok_or_else(|| Failure::sql("07003", "Prepared statement not found."))?;
        self.run(&statement.sql.clone(), system)
    }

    fn run(&mut self, sql: &str, system: &mut System) -> Result<(), Failure> {
        if job::is_query(sql) {
            return Err(Failure::sql("07003", "A query cannot be executed."));
        }
        self.job.run(sql, system).map(drop)
    }

    fn open(&mut self, block: usize, system: &mut System) -> Result<Arc<Described>, Failure> {
        if self.cursors.contains_key(&block) {
            return Err(Failure::sql("24502", "Cursor already open."));
        }
        let statement =
            self.statements.get_mut(&block).ok_or_else(|| Failure::sql("26501", "Prepared statement not found."))?;
        let query = match (statement.outcome.take(), statement.sql.clone()) {
            (Some(outcome), _) => outcome?,
            (None, sql) if job::is_query(&sql) => self.query(&sql, system)?,
            _ => return Err(Failure::sql("07005", "Prepared statement not a query.")),
        };
        self.cursors.insert(block, Cursor::new(query.clone()));
        system.open_queries += 1;
        Ok(query)
    }

    fn fetch(&mut self, request: &Request, system: &mut System, ends_early: bool) -> Result<Results, Failure> {
        let cursor = self.cursors.get_mut(&request.block()).ok_or_else(not_open)?;
        let was_told = self.statements.get_mut(&request.block()).is_some_and(|it| std::mem::take(&mut it.ends_early));
        let block = cursor.fetch(request, ends_early || was_told);
        let status = if block.rows.is_empty() {
            Status::NoRows
        } else if !cursor.is_at_end() {
            Status::Done
        } else if cursor.query.has_locators() {
            Status::LastRows
        } else {
            self.close(request.block(), system)?;
            Status::LastRowsAndClosed
        };
        Ok(Results { status, data: Some(Data::Rows(block)), ..Results::default() })
    }

    fn close(&mut self, block: usize, system: &mut System) -> Result<(), Failure> {
        self.cursors.remove(&block).ok_or_else(not_open)?;
        system.open_queries -= 1;
        Ok(())
    }

    /// A locator lasts as long as its cursor.
    fn read_lob(&self, request: &Request) -> Result<Results, Failure> {
        let [locator, most, start] = [0x3818, 0x3819, 0x381A].map(|code_point| request.number(code_point).unwrap_or(0));
        let lob = self.cursors.values().find_map(|cursor| cursor.query.lob(locator));
        let (field, datum) = lob.ok_or_else(|| Failure::sql("0F001", "LOB locator not valid."))?;
        let (mut encoded, unit) = (Vec::new(), field.unit());
        let whole = datum.bytes().unwrap_or_else(|| {
            field.put_value(&mut encoded, datum);
            &encoded
        });
        let bytes = whole[whole.len().min(start * unit)..whole.len().min((start + most) * unit)].to_vec();
        let data =
            Data::Lob { ccsid: field.ccsid, whole_length: whole.len() / unit, length: bytes.len() / unit, bytes };
        Ok(Results { data: Some(data), ..Results::default() })
    }
}

fn sql_of(request: &Request) -> Result<String, Failure> {
    request.sql().ok_or_else(|| Failure::plain("The request has no statement that the stand-in can read."))
}

fn not_open() -> Failure {
    Failure::sql("24501", "Cursor not open.")
}

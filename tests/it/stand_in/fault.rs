//! What a test makes go wrong.

use serde_json::Value;

use super::Transport;
use super::datum::Datum;
use super::system::System;

pub type RowChange = fn(&mut Vec<Vec<Datum>>);

pub type Change = Box<dyn FnOnce(&mut System) + Send>;

pub enum Fault {
    /// Never answers, and keeps the connection open. A host server answers nothing after it either.
    Hang,
    Disconnect,
    /// An SQL error with this state and text.
    Fail(&'static str, &'static str),
    /// The fetch leaves out its last row, and says that no more follow.
    EndEarly,
    /// The query has other rows than it should.
    Rows(RowChange),
    /// Mapepire sends something else in place of the reply.
    Rewrite(Box<dyn FnOnce(Value) -> String + Send>),
    /// A host server sends these bytes in place of the frame, and leaves if they are fewer than they state.
    Damage(Box<dyn FnOnce(Vec<u8>) -> Vec<u8> + Send>),
}

impl System {
    /// Strikes once, at the next request that contains the text. A host server's requests go by their SQL, or by
    /// `connect`, `sqlopen`, `sqlmore`, `sqlclose`, `sqlexecute`, `sqllob`, `commit` and `rollback`.
    #[track_caller]
    pub fn fault(&mut self, text: &str, fault: Fault) {
        let is_foreign = match self.transport {
            Transport::Mapepire => matches!(fault, Fault::Damage(_)),
            Transport::HostServer => matches!(fault, Fault::Rewrite(_)),
        };
        assert!(!is_foreign, "this fault cannot strike over {:?}", self.transport);
        self.faults.push((text.to_owned(), fault));
    }

    /// Changes the system once the next query that contains the text has its result.
    pub fn change_after(&mut self, text: &'static str, change: impl FnOnce(&mut Self) + Send + 'static) {
        self.changes.push((text, Box::new(change)));
    }

    pub(super) fn make_change_after(&mut self, sql: &str) {
        if let Some(place) = self.changes.iter().position(|(text, _)| sql.contains(text)) {
            self.changes.remove(place).1(self);
        }
    }

    pub(super) fn fault_for(&mut self, request: &str) -> Option<Fault> {
        self.take_fault(request, false)
    }

    pub(super) fn row_change_for(&mut self, sql: &str) -> Option<RowChange> {
        if let Fault::Rows(change) = self.take_fault(sql, true)? { Some(change) } else { None }
    }

    fn take_fault(&mut self, request: &str, of_rows: bool) -> Option<Fault> {
        let strikes =
            |(text, fault): &(String, Fault)| request.contains(text) && matches!(fault, Fault::Rows(_)) == of_rows;
        Some(self.faults.remove(self.faults.iter().position(strikes)?).1)
    }
}

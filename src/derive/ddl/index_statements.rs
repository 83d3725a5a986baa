//! How the indexes of scripts find their tables.

use super::index::Index;
use super::{Entry, Script, State};
use crate::derive::Findings;
use crate::derive::declaration::{Declaration, Object};
use crate::derive::omission::Kind;
use crate::error::Result;

impl Script {
    pub(super) fn create_index(&mut self, file: &str, read: Result<Index>, line: usize) {
        match read {
            Ok(index) => {
                let index = Index { name: self.in_schema(index.name), table: self.in_schema(index.table), ..index };
                let table = self.find_surely(&index.table);
                self.indexes.create(index, file, line, table);
            }
            Err(error) => {
                let name = file.rsplit('/').next().map(str::to_owned);
                self.elsewhere
                    .push((None, Declaration { name, object: Object::Omitted(Kind::Index, error.to_string()) }));
            }
        }
    }

    pub(super) fn find_tables_of_indexes(&mut self) {
        self.schema = None;
        let mut indexes = std::mem::take(&mut self.indexes);
        indexes.find_tables(|table| self.find_surely(table));
        self.indexes = indexes;
    }

    pub(super) fn declare_indexes(&mut self, findings: &mut Findings) {
        self.find_tables_of_indexes();
        for created in std::mem::take(&mut self.indexes).finish(&mut findings.notes) {
            let (Index { name, system_name, table, .. }, declarations) = (&created.index, created.declarations());
            findings.index_names.extend(system_name.clone().map(|system_name| (system_name, name.name.clone())));
            match created.table.map(|place| &mut self.tables[place]) {
                None => self.elsewhere.extend(declarations.into_iter().map(|one| (Some(table.clone()), one))),
                Some(Entry { definition, state: state @ State::Defined, .. }) => {
                    if let Err(error) = definition.declare(declarations, created.line) {
                        *state = State::Failed;
                        findings.problems.push(error.at(&created.file));
                    }
                }
                Some(_) => {}
            }
        }
    }
}

//! The key of a physical or a logical file: its K lines, and the file's keywords that bear on them.

use super::field::unknown;
use super::specification::{Keyword, Specification, fault};
use crate::derive::access_path::Uniqueness;
use crate::derive::table::Storage;
use crate::error::Result;

#[derive(Clone, Debug, Default)]
pub struct Key {
    pub uniqueness: Uniqueness,
    pub lines: Vec<KeyLine>,
    has_altseq: bool,
}

#[derive(Clone, Debug, Default)]
pub struct KeyLine {
    pub name: String,
    pub descending: bool,
    /// The keyword that orders the field by something other than its value.
    sequence: Option<String>,
    unsigned: bool,
}

impl Key {
    /// Takes a keyword of the file, and says whether it is one of the key.
    pub fn file_keyword(&mut self, keyword: &Keyword) -> Result<bool> {
        match (keyword.name.as_str(), keyword.values.first().map(|value| value.text())) {
            ("UNIQUE", None | Some("*INCNULL")) => self.uniqueness = Uniqueness::Unique,
            ("UNIQUE", Some("*EXCNULL")) => self.uniqueness = Uniqueness::WhereNotNull,
            ("UNIQUE", Some(other)) => {
                return Err(fault(keyword.line, format!("UNIQUE({other}) is neither *INCNULL nor *EXCNULL")));
            }
            ("ALTSEQ", _) => self.has_altseq = true,
            // These order rows with equal keys, which SQL leaves to each query.
            ("FCFO" | "FIFO" | "LIFO", _) => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn add(&mut self, spec: &Specification) -> Result<()> {
        if spec.name == "*NONE" {
            return Ok(());
        }
        if self.lines.iter().any(|line| line.name == spec.name) {
            return Err(fault(spec.line, format!("key field {} is listed twice", spec.name)));
        }
        let mut line = KeyLine::plain(&spec.name, false);
        let mut has_altseq = self.has_altseq;
        for keyword in &spec.keywords {
            match keyword.name.as_str() {
                "DESCEND" => line.descending = true,
                "ABSVAL" | "DIGIT" | "ZONE" => line.sequence = Some(keyword.name.clone()),
                "NOALTSEQ" | "SIGNED" => has_altseq = false,
                "UNSIGNED" => line.unsigned = true,
                _ => return Err(unknown(keyword, "a key field")),
            }
        }
        line.sequence = line.sequence.or(has_altseq.then(|| "ALTSEQ".to_owned()));
        self.lines.push(line);
        Ok(())
    }
}

impl KeyLine {
    pub fn plain(name: impl ToString, descending: bool) -> Self {
        Self { name: name.to_string(), descending, ..Self::default() }
    }

    /// Why an index cannot give the field's order. A unique key stays unique in any order.
    pub fn other_order(&self, storage: &Storage) -> Option<String> {
        let keyword = self.sequence.as_deref().or((self.unsigned && storage.is_number()).then_some("UNSIGNED"))?;
        Some(format!("{keyword} orders {} by something other than its value", self.name))
    }
}

//! Tables from the DDS source of physical files, and what logical files add to them.

mod field;
mod key;
mod logical;
mod references;
mod specification;

use std::collections::HashMap;
use std::path::Path;

use self::field::{Attributes, ccsid, first_value, unknown, words};
use self::key::Key;
pub use self::logical::LogicalFiles;
pub use self::references::{References, table_name};
pub use self::specification::Source;
use self::specification::{Keyword, Specification, fault};
use super::access_path::{AccessPath, KeyField, Owner};
use super::omission::{Kind, Omission};
use super::table::{MAX_FIELDS, Table, plain_name};
use crate::error::Result;
use crate::name::Name;

/// A physical file with its references resolved. The table has no name yet: DDS does not hold one.
#[derive(Debug, Default)]
pub struct PhysicalFile {
    pub table: Table,
    attributes: HashMap<Name, Attributes>,
}

struct Reader<'a> {
    path: &'a Path,
    references: &'a mut References,
    file: PhysicalFile,
    reference_file: Option<&'a Keyword>,
    ccsid: Option<u32>,
    key: Key,
    key_fields: Vec<KeyField>,
    has_format: bool,
}

pub fn read(source: &Source, path: &Path, references: &mut References) -> Result<PhysicalFile> {
    let specifications = source.specifications()?;
    let mut reader = Reader {
        path,
        references,
        file: PhysicalFile::default(),
        reference_file: None,
        ccsid: None,
        key: Key::default(),
        key_fields: vec![],
        has_format: false,
    };
    if let Some((file_level, named)) = specifications.split_first() {
        file_level.keywords.iter().try_for_each(|keyword| reader.file_keyword(keyword))?;
        named.iter().try_for_each(|spec| reader.named(spec))?;
    }
    let Reader { mut file, key, key_fields: fields, .. } = reader;
    if !fields.is_empty() {
        file.table.paths.push(AccessPath { fields, ..AccessPath::ascending(Owner::PhysicalFile, [], key.uniqueness) });
    }
    Ok(file)
}

impl<'a> Reader<'a> {
    fn file_keyword(&mut self, keyword: &'a Keyword) -> Result<()> {
        match keyword.name.as_str() {
            "REF" => self.reference_file = Some(keyword),
            "CCSID" => self.ccsid = Some(ccsid(keyword)?),
            _ if self.key.file_keyword(keyword)? => {}
            _ => return Err(unknown(keyword, "the file")),
        }
        Ok(())
    }

    fn named(&mut self, spec: &Specification) -> Result<()> {
        let misplaced = !spec.conditions.is_empty()
            || !spec.location.is_empty()
            || !matches!(spec.usage.as_str(), "" | "B")
            || !matches!(spec.reference.as_str(), "" | "R");
        if misplaced {
            return Err(fault(
                spec.line,
                "it has text in columns that a physical file leaves blank: check its alignment",
            ));
        }
        if spec.name_type == "K" && spec.name == "*NONE" {
            return Ok(());
        }
        let name = plain_name(&spec.name).map_err(|cause| fault(spec.line, format!("columns 19 to 28: {cause}")))?;
        match (spec.name_type.as_str(), self.has_format) {
            ("R", false) => self.record_format(spec),
            ("R", true) => {
                Err(fault(spec.line, format!("{name} is a second record format, and a physical file has one")))
            }
            (_, false) => Err(fault(spec.line, format!("{name} comes before the record format"))),
            ("", _) => self.field(name, spec),
            ("K", _) => self.key_field(name, spec),
            (other, _) => Err(fault(spec.line, format!("{other:?} in column 17 is not understood in a physical file"))),
        }
    }

    fn record_format(&mut self, spec: &Specification) -> Result<()> {
        self.has_format = true;
        for keyword in &spec.keywords {
            match keyword.name.as_str() {
                "TEXT" => self.file.table.comment = words(keyword),
                "FORMAT" => {
                    let shared = self.references.get(first_value(keyword)?, self.path);
                    let shared = shared.map_err(|error| fault(keyword.line, error))?;
                    self.file.attributes.clone_from(&shared.attributes);
                    let table = &mut self.file.table;
                    table.fields.clone_from(&shared.table.fields);
                    table.remarks.clone_from(&shared.table.remarks);
                    table.comment = table.comment.take().or_else(|| shared.table.comment.clone());
                }
                _ => return Err(unknown(keyword, "a record format")),
            }
        }
        Ok(())
    }

    fn field(&mut self, name: Name, spec: &Specification) -> Result<()> {
        if self.file.attributes.len() == MAX_FIELDS {
            return Err(fault(spec.line, format!("the file has more than {MAX_FIELDS} fields")));
        }
        let mut attributes = Attributes::read(spec, self.referenced(name, spec)?)?;
        attributes.inherit_ccsid(self.ccsid);
        let field = attributes.field(name).map_err(|cause| fault(spec.line, format!("field {name}: {cause}")))?;
        if attributes.null_by_reference {
            // In doubt the field is nullable: that loses no value, while the opposite mistake would lose its nulls.
            self.file
                .table
                .remarks
                .push(format!("{name} is taken as nullable, like the field that it refers to: check that with DSPFFD"));
        }
        self.file.table.fields.push(field);
        match self.file.attributes.insert(name, attributes) {
            Some(_) => Err(fault(spec.line, format!("field {name} is defined twice"))),
            None => Ok(()),
        }
    }

    /// The field named by REFFLD, or of the same name; in the file named by REFFLD, or by REF, or else in this one.
    fn referenced(&mut self, own_name: Name, spec: &Specification) -> Result<Option<Attributes>> {
        let keyword = spec.keyword("REFFLD");
        if spec.reference.is_empty() {
            return keyword.map_or(Ok(None), |keyword| Err(fault(keyword.line, "REFFLD needs an R in column 29")));
        }
        let name = match keyword {
            Some(keyword) => {
                plain_name(unqualified(first_value(keyword)?)).map_err(|cause| fault(keyword.line, cause))?
            }
            None => own_name,
        };
        let file = match (keyword.and_then(|keyword| keyword.values.get(1)), self.reference_file) {
            (Some(file), _) => file.text(),
            (None, Some(keyword)) => first_value(keyword)?,
            (None, None) => "*SRC",
        };
        let (found, place) = if file == "*SRC" {
            (self.file.attributes.get(&name).cloned(), "the lines above")
        } else {
            let referenced = self.references.get(file, self.path).map_err(|error| fault(spec.line, error))?;
            self.references.note_lender(file);
            (referenced.attributes.get(&name).cloned(), file)
        };
        found.map(Some).ok_or_else(|| fault(spec.line, format!("{own_name} refers to {name}, which is not in {place}")))
    }

    fn key_field(&mut self, name: Name, spec: &Specification) -> Result<()> {
        self.key.add(spec)?;
        let table = &mut self.file.table;
        let Some((field, line)) = table.fields.iter().find(|field| field.name == name).zip(self.key.lines.last())
        else {
            return Err(fault(spec.line, format!("key field {name} is not a field of the record format")));
        };
        if let Some(cause) = line.other_order(&field.storage).filter(|_| table.omissions.is_empty()) {
            table.omissions.push(Omission::new(Kind::Sequence, table_name(self.path).unwrap_or(name), cause));
        }
        self.key_fields.push(KeyField { name, descending: line.descending });
        Ok(())
    }
}

/// `LIBRARY/FILE` without the library, or `FORMAT/FIELD` without the format.
fn unqualified(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

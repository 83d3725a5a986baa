//! The DDS of a logical file, sorted into its parts.

use crate::derive::dds::field::{first_value, unknown, words};
use crate::derive::dds::key::Key;
use crate::derive::dds::specification::{Keyword, Source, Specification, fault};
use crate::derive::declaration::Qualified;
use crate::derive::table::MAX_FIELDS;
use crate::error::{Error, Result};

/// Far more than the 32 files of a join, or any real select/omit.
const MAX_LINES: usize = 1_000;

#[derive(Default)]
pub struct Logical {
    /// Of PFILE or JFILE, in all record formats.
    pub files: Vec<Qualified>,
    pub formats: usize,
    pub is_join: bool,
    pub join_defaults: bool,
    pub dynamic_selection: bool,
    /// The file that FORMAT names.
    pub format_of: Option<Qualified>,
    /// The file that REFACCPTH names.
    pub access_path_of: Option<Qualified>,
    pub comment: Option<String>,
    pub joins: Vec<Specification>,
    pub fields: Vec<Specification>,
    pub key: Key,
    pub select_omit: Vec<Specification>,
}

impl Logical {
    /// After an error, `files` still has what came before it.
    pub fn read(&mut self, source: &Source) -> Result<()> {
        let mut specifications = source.specifications()?.into_iter();
        let file_level = specifications.next().unwrap_or_default();
        let of_file = file_level.keywords.iter().try_for_each(|keyword| self.file_keyword(keyword));
        specifications.try_for_each(|spec| self.add(spec))?;
        if self.files.is_empty() {
            return Err(Error::refused("it has neither PFILE nor JFILE"));
        }
        of_file
    }

    pub fn is_multi_format(&self) -> bool {
        self.formats > 1 || (!self.is_join && self.files.len() > 1)
    }

    fn file_keyword(&mut self, keyword: &Keyword) -> Result<()> {
        match keyword.name.as_str() {
            "DYNSLT" => self.dynamic_selection = true,
            "JDFTVAL" => self.join_defaults = true,
            "REFACCPTH" => self.access_path_of = Some(file_name(first_value(keyword)?)),
            _ if self.key.file_keyword(keyword)? => {}
            _ => return Err(unknown(keyword, "a logical file")),
        }
        Ok(())
    }

    fn add(&mut self, spec: Specification) -> Result<()> {
        if spec.name_type == "R" {
            self.formats += 1;
            return spec.keywords.iter().try_for_each(|keyword| self.format_keyword(keyword));
        }
        if self.formats > 1 {
            return Ok(());
        }
        let line = spec.line;
        let is_aligned = [&spec.conditions, &spec.location, &spec.reference].iter().all(|columns| columns.is_empty());
        if !is_aligned || !matches!(spec.usage.as_str(), "" | "B" | "I" | "N") {
            return Err(fault(line, "it has text in columns that a logical file leaves blank: check its alignment"));
        }
        match spec.name_type.as_str() {
            _ if self.formats == 0 => return Err(fault(line, format!("{} comes before the record format", spec.name))),
            "J" if self.is_join => self.joins.push(spec),
            "K" => self.key.add(&spec)?,
            "S" | "O" => self.select_omit.push(spec),
            "" if !self.select_omit.is_empty() => self.select_omit.push(spec),
            "" if self.key.lines.is_empty() => self.fields.push(spec),
            "" => return Err(fault(line, format!("{} follows the key, and has no K, S or O", spec.name))),
            other => return Err(fault(line, format!("{other:?} in column 17 is not understood here"))),
        }
        if self.fields.len() > MAX_FIELDS
            || self.joins.len() + self.key.lines.len() + self.select_omit.len() > MAX_LINES
        {
            return Err(fault(
                line,
                format!("it has over {MAX_FIELDS} fields, or over {MAX_LINES} J, K, S and O lines"),
            ));
        }
        Ok(())
    }

    fn format_keyword(&mut self, keyword: &Keyword) -> Result<()> {
        match keyword.name.as_str() {
            "PFILE" | "JFILE" => {
                self.is_join = keyword.name == "JFILE";
                self.files.extend(keyword.values.iter().map(|file| file_name(file.text())));
            }
            "FORMAT" => self.format_of = Some(file_name(first_value(keyword)?)),
            "TEXT" => self.comment = words(keyword),
            _ => return Err(unknown(keyword, "a record format")),
        }
        Ok(())
    }
}

pub fn file_name(text: &str) -> Qualified {
    let parts = text.split('/').filter(|part| !matches!(*part, "*LIBL" | "*CURLIB"));
    parts.map(str::to_owned).collect::<Vec<_>>().into()
}

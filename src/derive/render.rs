//! A table as the text of a map.

use super::map_text::{MapText, Settings};
use super::table::{Field, Literal, Storage, Table};
use crate::name::{Name, ObjectName};

pub const SIGNATURE: &str = "# Written by `jrnsync map`";
const COMMENT_WIDTH: usize = 116;

/// A table with every choice made.
pub struct Plan<'a> {
    pub table: &'a Table,
    pub source: ObjectName,
    pub target: Option<String>,
    pub ccsid: u32,
    pub key: Option<&'a [Name]>,
    pub indexes: Vec<&'a [Name]>,
}

impl Plan<'_> {
    pub fn render(&self) -> String {
        let table = self.table;
        let mut heading = format!("{SIGNATURE}. With --force it brings this map up to date, and keeps your edits.\n");
        heading.extend(table.remarks.iter().map(|remark| as_comment(remark)));
        let indexes: Vec<_> = self.indexes.iter().map(|index| list(index)).collect();
        let settings = [
            ("source", Some(quoted(&self.source.to_string()))),
            ("target", self.target.as_deref().map(quoted)),
            ("comment", table.comment.as_deref().map(quoted)),
            ("ccsid", Some(self.ccsid.to_string())),
            ("key", self.key.map(list)),
            ("indexes", (!indexes.is_empty()).then(|| format!("[{}]", indexes.join(", ")))),
            ("members", table.several_members.then(|| quoted("all"))),
        ];
        let columns = table.fields.iter().map(|field| self.column(field)).collect();
        MapText { heading, table: Settings::of(settings), columns, ..MapText::default() }.to_string()
    }

    fn column(&self, field: &Field) -> Settings {
        let yes = |flag: bool| flag.then(|| "true".to_owned());
        let (mut scale, mut format, mut length) = (None, None, None);
        match field.storage {
            Storage::Integer { scale: digits @ 1.., .. } => scale = Some(digits.to_string()),
            Storage::Date { format: name } | Storage::Time { format: name } if name != "iso" => {
                format = Some(quoted(name))
            }
            Storage::Opaque { bytes, .. } => length = Some(bytes.to_string()),
            _ => {}
        }
        let default = field.default.as_ref().and_then(|literal| match literal {
            Literal::Null => None,
            Literal::Blanks => Some(quoted("")),
            Literal::Number(number) if number.parse().is_ok_and(|whole: i64| whole.to_string() == *number) => {
                Some(number.clone())
            }
            // A TOML float would round a decimal.
            Literal::Text(text) | Literal::Number(text) => Some(quoted(text)),
            Literal::Boolean(truth) => Some(truth.to_string()),
        });
        Settings::of([
            ("name", Some(quoted(&field.name.to_string()))),
            ("type", Some(quoted(&field.storage.to_string()))),
            ("scale", scale),
            ("format", format),
            ("length", length),
            ("ccsid", field.ccsid.filter(|&ccsid| ccsid != self.ccsid).map(|ccsid| ccsid.to_string())),
            ("target", field.long_name.as_deref().map(quoted)),
            ("nullable", yes(field.nullable)),
            ("identity", yes(field.identity)),
            ("generated", field.generated.map(|kind| quoted(kind.name()))),
            ("default", default),
            ("default_null", yes(field.default == Some(Literal::Null))),
            ("skip", yes(field.skip)),
            ("comment", field.text.as_deref().or(field.heading.as_deref()).map(quoted)),
        ])
    }
}

fn list(names: &[Name]) -> String {
    format!("[{}]", names.iter().map(|name| quoted(&name.to_string())).collect::<Vec<_>>().join(", "))
}

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn as_comment(remark: &str) -> String {
    let mut lines = vec![String::from("# Note:")];
    for word in remark.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()) {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < COMMENT_WIDTH => line.extend([" ", word]),
            _ => lines.push(format!("#   {word}")),
        }
    }
    lines.join("\n") + ".\n"
}

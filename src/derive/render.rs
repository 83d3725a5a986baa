//! A table as the text of a map.

use std::collections::BTreeSet;

use super::access_path::{self, AccessPath, KeyField, Uniqueness};
use super::map_text::{Item, MapText, Settings, WIDEST_LIST};
use super::plan::Plan;
use super::table::{Check, Field, ForeignKey, Literal, Storage, View};
use crate::name::ObjectName;

pub const SIGNATURE: &str = "# Written by `jrnsync map`";
const COMMENT_WIDTH: usize = 116;

impl Plan {
    pub fn render(&self) -> String {
        let table = &self.table;
        let mut heading = format!("{SIGNATURE}. With --force it brings this map up to date, and keeps your edits.\n");
        heading.extend(table.remarks.iter().map(|remark| as_comment(remark)));
        if let Some(owner) = self.key.as_ref().filter(|key| !key.owner.is_table()).and_then(|key| key.name.as_ref()) {
            heading += &as_comment(&format!("the key is that of {owner}, which must exist and cover every row"));
        }
        // In an order that does not depend on that of the inputs.
        let omissions: BTreeSet<_> = table.omissions.iter().collect();
        heading.extend(omissions.iter().map(|omission| as_comment(&omission.to_string())));
        let settings = [
            ("source", Some(quoted(&self.source.to_string()))),
            ("target", self.target.as_deref().map(quoted)),
            ("comment", table.comment.as_deref().map(quoted)),
            ("ccsid", Some(self.ccsid.to_string())),
            ("key", self.key.as_ref().map(|key| list(key.names()))),
            ("members", table.several_members.then(|| quoted("all"))),
            ("promote_with", Some(list(["defaults", "not-null"]))),
        ];
        let lists = [
            access_path::indexes(&table.paths, self.key.as_ref()).into_iter().map(index).collect(),
            table.checks.iter().map(check).collect(),
            table.foreign_keys.iter().map(foreign_key).collect(),
            table.views.iter().map(view).collect(),
        ];
        let columns = table.fields.iter().map(|field| self.column(field)).collect();
        MapText { heading, table: Settings::of(settings), lists, columns, ..MapText::default() }.to_string()
    }

    fn column(&self, field: &Field) -> Settings {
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
            Literal::Null | Literal::Current(_) | Literal::Other(_) => None,
            Literal::Blanks => Some(quoted("")),
            Literal::Number(number) if number.parse().is_ok_and(|whole: i64| whole.to_string() == *number) => {
                Some(number.clone())
            }
            // A TOML float would round a decimal.
            Literal::Text(text) | Literal::Number(text) | Literal::Hex(text) => Some(quoted(text)),
            Literal::Boolean(truth) => Some(truth.to_string()),
        });
        let new_rows_only = field.new_rows_only && default.is_some();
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
            ("new_rows_only", yes(new_rows_only)),
            ("default_null", yes(field.default == Some(Literal::Null) && !field.new_rows_only)),
            ("default_current", yes(matches!(field.default, Some(Literal::Current(_))))),
            ("next_value", field.next_value.map(|value| value.to_string())),
            ("skip", yes(field.skip)),
            ("comment", field.text.as_deref().or(field.heading.as_deref()).map(quoted)),
        ])
    }
}

fn index(path: &AccessPath) -> Item {
    let is_plain = !path.is_unique() && path.condition.is_none() && path.fields.iter().all(|one| !one.descending);
    if is_plain && path.name.is_none() {
        return Item::new(list(path.names()));
    }
    let column = |KeyField { name, descending }: &KeyField| format!("{name}{}", if *descending { " DESC" } else { "" });
    item([
        ("name", path.name.as_deref().map(quoted)),
        ("columns", Some(list(path.fields.iter().map(column)))),
        ("where", path.condition.as_deref().map(quoted)),
        ("unique", yes(path.is_unique())),
        ("nulls_distinct", yes(path.uniqueness == Uniqueness::WhereNotNull)),
    ])
}

fn check(check: &Check) -> Item {
    item([("name", check.name.as_deref().map(quoted)), ("condition", Some(quoted(&check.condition)))])
}

fn foreign_key(key: &ForeignKey) -> Item {
    item([
        ("name", key.name.as_deref().map(quoted)),
        ("columns", Some(list(&key.columns))),
        ("references", Some(quoted(&key.parent.to_string()))),
        ("parent_key", Some(list(&key.parent_key))),
        ("on_delete", key.rules.on_delete.map(quoted)),
        ("on_update", key.rules.on_update.map(quoted)),
    ])
}

fn view(view: &View) -> Item {
    let join = |(table, on): &(_, String)| {
        format!("{{ table = {}, on = {} }}", quoted(&ObjectName::to_string(table)), quoted(on))
    };
    let joins: Vec<_> = view.joins.iter().map(join).collect();
    let columns: Vec<_> = view.columns.iter().map(|column| quoted(column)).collect();
    item([
        ("name", Some(quoted(&view.name))),
        ("comment", view.comment.as_deref().map(quoted)),
        ("join_defaults", yes(view.join_defaults)),
        ("joins", inner_list(&joins)),
        ("where", view.condition.as_deref().map(quoted)),
        ("columns", inner_list(&columns)),
    ])
}

fn item(settings: impl IntoIterator<Item = (&'static str, Option<String>)>) -> Item {
    let settings: Vec<_> = Settings::of(settings).0.iter().map(|(key, value)| format!("{key} = {value}")).collect();
    Item::new(format!("{{ {} }}", settings.join(", ")))
}

/// A list inside an item, with a line for each value if it is long.
fn inner_list(values: &[String]) -> Option<String> {
    match values.join(", ") {
        line if line.len() <= WIDEST_LIST / 2 => (!line.is_empty()).then(|| format!("[{line}]")),
        _ => Some(format!("[\n    {},\n  ]", values.join(",\n    "))),
    }
}

fn list(names: impl IntoIterator<Item = impl ToString>) -> String {
    format!("[{}]", names.into_iter().map(|name| quoted(&name.to_string())).collect::<Vec<_>>().join(", "))
}

fn yes(flag: bool) -> Option<String> {
    flag.then(|| "true".to_owned())
}

pub fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

pub fn as_comment(remark: &str) -> String {
    let mut lines = vec![String::from("# Note:")];
    for word in remark.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()) {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < COMMENT_WIDTH => line.extend([" ", word]),
            _ => lines.push(format!("#   {word}")),
        }
    }
    lines.join("\n") + ".\n"
}

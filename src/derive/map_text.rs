//! A map as its settings and comments, each as it was written, and the text that shows them with the columns aligned.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::ops::Range;

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

/// A longer cell does not push the others to the right.
const WIDEST_CELL: usize = 100;

/// A longer list has a line for each item.
pub const WIDEST_LIST: usize = 100;
/// The keys whose items are edited one by one, each with the word for an item.
pub const LISTS: [(&str, &str); 4] =
    [("indexes", "index"), ("checks", "check"), ("foreign_keys", "foreign key"), ("views", "view")];

/// Keys in lower case, each with its value in TOML.
#[derive(Clone, Default)]
pub struct Settings(pub Vec<(String, String)>);

/// An item of one of the [`LISTS`], in TOML.
#[derive(Clone)]
pub struct Item {
    /// Its name, or else its value in one spelling. Only an item that was read has one.
    pub id: String,
    pub text: String,
}

#[derive(Clone, Default)]
pub struct MapText {
    /// The comment lines that `map` writes at the top.
    pub heading: String,
    pub table: Settings,
    pub lists: [Vec<Item>; LISTS.len()],
    pub columns: Vec<Settings>,
    pub comments: BTreeMap<Place, Comments>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Key(String),
    Item(usize, String),
    Column(String),
    End,
}

#[derive(Clone, Default)]
pub struct Comments {
    pub above: Vec<String>,
    beside: Vec<String>,
}

impl Item {
    pub fn new(text: String) -> Self {
        Self { id: String::new(), text }
    }

    /// `written` is the text at its place, which for a table under `[[views]]` is only that header.
    fn read(written: &str, value: &toml::Value) -> Self {
        let name = value.as_table().into_iter().flatten().find(|(key, _)| key.eq_ignore_ascii_case("name"));
        let id = name.and_then(|(_, name)| name.as_str()).map_or_else(|| value.to_string(), str::to_uppercase);
        Self { id, text: if written.starts_with("[[") { value.to_string() } else { written.to_owned() } }
    }
}

impl Settings {
    pub fn of(settings: impl IntoIterator<Item = (&'static str, Option<String>)>) -> Self {
        Self(settings.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect())
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    /// Of a column, in upper case.
    pub fn name(&self) -> String {
        let name = self.get("name").and_then(|name| name.parse::<toml::Value>().ok());
        name.as_ref().and_then(toml::Value::as_str).unwrap_or_default().trim().to_uppercase()
    }

    /// The name, the type, the options and the comment of a column, each with its comma.
    fn cells(&self) -> [String; 4] {
        let cell_of = |key: &str| match key {
            "name" => 0,
            "type" => 1,
            "comment" => 3,
            _ => 2,
        };
        [0, 1, 2, 3].map(|cell| {
            let settings = self.0.iter().filter(|(key, _)| cell_of(key) == cell);
            settings.map(|(key, value)| format!("{key} = {value},")).collect::<Vec<_>>().join(" ")
        })
    }
}

impl MapText {
    /// Takes apart the text of a map that loads. All its comments go to `comments`.
    pub fn read(text: &str) -> Option<Self> {
        let document = DeTable::parse(text).ok()?;
        let (mut map, mut places, mut values) = (Self::default(), vec![], vec![]);
        for (key, value) in in_order(document.get_ref()) {
            if let Some(list) = LISTS.iter().position(|(name, _)| *name == key) {
                places.push((value.span().start..value.span().start, Place::Key(key)));
                for item in value.get_ref().as_array()?.iter() {
                    let value = toml::Value::deserialize(ValueDeserializer::from(item.clone())).ok()?;
                    let read = Item::read(text.get(item.span())?, &value);
                    places.push((item.span(), Place::Item(list, read.id.clone())));
                    values.push(item.span());
                    map.lists[list].push(read);
                }
                continue;
            }
            if key != "columns" {
                places.push((value.span(), Place::Key(key.clone())));
                values.push(value.span());
                map.table.0.push((key, text.get(value.span())?.to_owned()));
                continue;
            }
            places.push((value.span().start..value.span().start, Place::Key(key)));
            for column in value.get_ref().as_array()?.iter() {
                let (mut settings, mut span) = (Settings::default(), column.span());
                for (key, value) in in_order(column.get_ref().as_table()?) {
                    settings.0.push((key, text.get(value.span())?.to_owned()));
                    span.end = span.end.max(value.span().end);
                }
                places.push((span, Place::Column(settings.name())));
                map.columns.push(settings);
            }
        }
        places.sort_by_key(|(span, _)| (span.start, span.end));
        for token in Source::new(text).lex().filter(|token| token.kind() == TokenKind::Comment) {
            let span = token.span().start()..token.span().end();
            // A comment inside a list stays part of its value.
            if !values.iter().any(|value| value.contains(&span.start)) {
                map.add_comment(text, span, &places);
            }
        }
        Some(map)
    }

    /// A comment belongs to what it is inside or beside, or else to what follows it.
    fn add_comment(&mut self, text: &str, comment: Range<usize>, places: &[(Range<usize>, Place)]) {
        let (before, after) = places.split_at(places.partition_point(|(span, _)| span.start < comment.start));
        let ends_line = !text[..comment.start].rsplit('\n').next().unwrap_or_default().trim().is_empty();
        let owner = before.last().filter(|(span, _)| ends_line || span.end > comment.start);
        let place = owner.or(after.first()).map_or(Place::End, |(_, place)| place.clone());
        let comments = self.comments.entry(place).or_default();
        if ends_line { &mut comments.beside } else { &mut comments.above }.push(text[comment].trim_end().to_owned());
    }

    pub fn comment_lines(&self) -> impl Iterator<Item = &String> {
        self.comments.values().flat_map(Comments::lines)
    }
}

impl Comments {
    fn lines(&self) -> impl Iterator<Item = &String> {
        self.above.iter().chain(&self.beside)
    }
}

fn in_order<'a>(table: &'a DeTable<'a>) -> Vec<(String, &'a Spanned<DeValue<'a>>)> {
    let mut settings: Vec<_> = table.iter().map(|(key, value)| (key.get_ref().to_ascii_lowercase(), value)).collect();
    settings.sort_by_key(|(_, value)| value.span().start);
    settings
}

impl fmt::Display for MapText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.heading)?;
        let mut comments = self.comments.clone();
        let mut line = |place: Place, indent: &str, text: &str| {
            let Comments { above, beside } = comments.remove(&place).unwrap_or_default();
            above.iter().try_for_each(|comment| writeln!(f, "{indent}{comment}"))?;
            writeln!(f, "{indent}{}", beside.iter().fold(text.to_owned(), |text, comment| text + " " + comment))
        };
        for (key, value) in &self.table.0 {
            line(Place::Key(key.clone()), "", &format!("{key} = {value}"))?;
        }
        for (list, items) in self.lists.iter().enumerate().filter(|(_, items)| !items.is_empty()) {
            let (key, place) = (LISTS[list].0, |item: &Item| Place::Item(list, item.id.clone()));
            let whole = items.iter().map(|item| &*item.text).collect::<Vec<_>>().join(", ");
            let has_comments = items.iter().any(|item| self.comments.contains_key(&place(item)));
            if whole.len() <= WIDEST_LIST && !has_comments && (items.len() == 1 || !whole.contains('{')) {
                line(Place::Key(key.to_owned()), "", &format!("{key} = [{whole}]"))?;
                continue;
            }
            line(Place::Key(key.to_owned()), "", &format!("{key} = ["))?;
            items.iter().try_for_each(|item| line(place(item), "  ", &format!("{},", item.text)))?;
            line(Place::Key(String::new()), "", "]")?;
        }
        line(Place::Key("columns".to_owned()), "", "columns = [")?;
        let rows: Vec<_> = self.columns.iter().map(Settings::cells).collect();
        let width = |at: usize| {
            rows.iter().map(|row| row[at].chars().count()).filter(|&width| width <= WIDEST_CELL).max().unwrap_or(0)
        };
        let widths = [width(0), width(1), width(2), 0];
        for (column, row) in self.columns.iter().zip(&rows) {
            let mut cells = String::new();
            for (cell, width) in row.iter().zip(widths).filter(|(cell, width)| cell.len() + width > 0) {
                write!(cells, " {cell:width$}")?;
            }
            line(Place::Column(column.name()), "  ", &format!("{{{} }},", cells.trim_end().trim_end_matches(',')))?;
        }
        f.write_str("]\n")?;
        // These were at the end, or with something that is gone.
        comments.values().flat_map(Comments::lines).try_for_each(|comment| writeln!(f, "{comment}"))
    }
}

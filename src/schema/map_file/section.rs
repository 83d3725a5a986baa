//! A TOML table read key by key, in any letter case, with errors that know their line.

use std::fmt::Display;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// What is wrong with a map, and the offset in its text where that is known.
pub(super) struct MapError {
    pub(super) offset: Option<usize>,
    pub(super) message: String,
}

pub(super) type Parsed<T> = Result<T, MapError>;

/// A value, and the key that it stands under.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    key: &'static str,
    value: &'a Spanned<DeValue<'a>>,
}

pub(super) struct Section<'a> {
    offset: Option<usize>,
    settings: Vec<Setting<'a>>,
}

impl<'a> Section<'a> {
    /// Refuses a key that is not among the `known` ones. `what` names the TOML table in the message: a map or a column.
    pub(super) fn new(
        table: &'a DeTable<'a>,
        offset: Option<usize>,
        what: &str,
        known: &[&'static str],
    ) -> Parsed<Self> {
        let mut section = Self { offset, settings: Vec::new() };
        for (written, value) in table {
            let mistake = |message| MapError { offset: Some(written.span().start), message };
            let written = written.get_ref();
            let Some(key) = known.iter().find(|key| key.eq_ignore_ascii_case(written)) else {
                return Err(mistake(format!("unknown key {written:?}: {what} has {}", known.join(", "))));
            };
            if section.get(key).is_some() {
                return Err(mistake(format!("`{key}` is given twice: remove one")));
            }
            section.settings.push(Setting { key, value });
        }
        Ok(section)
    }

    pub(super) fn mistake(&self, message: impl Display) -> MapError {
        MapError { offset: self.offset, message: message.to_string() }
    }

    pub(super) fn get(&self, key: &str) -> Option<Setting<'a>> {
        self.settings.iter().find(|setting| setting.key == key).copied()
    }

    pub(super) fn require(&self, key: &str, example: &str) -> Parsed<Setting<'a>> {
        self.get(key).ok_or_else(|| self.mistake(format!("`{key}` is missing: add it, as in {key} = {example}")))
    }

    pub(super) fn flag(&self, key: &str) -> Parsed<bool> {
        self.get(key).map_or(Ok(false), |setting| {
            setting.value.get_ref().as_bool().ok_or_else(|| setting.must_be("true or false, without quotes"))
        })
    }

    pub(super) fn comment(&self) -> Parsed<Option<String>> {
        self.get("comment").map(|comment| Ok(comment.text()?.to_owned())).transpose()
    }
}

impl<'a> Setting<'a> {
    pub(super) fn mistake(self, message: impl Display) -> MapError {
        MapError { offset: Some(self.value.span().start), message: message.to_string() }
    }

    pub(super) fn must_be(self, what: impl Display) -> MapError {
        self.mistake(format!("`{}` must be {what}", self.key))
    }

    pub(super) fn text(self) -> Parsed<&'a str> {
        match self.value.get_ref().as_str() {
            Some(text) if text.contains('\0') => Err(self.must_be("free of NUL, which PostgreSQL cannot store")),
            Some(text) => Ok(text),
            None => Err(self.must_be("text in quotes")),
        }
    }

    /// Reads a value that must be one of a few words. CL's spelling with an asterisk, such as `*ISO`, is accepted too.
    pub(super) fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Parsed<T> {
        let written = self.text()?;
        let word = written.trim().trim_start_matches('*');
        let choice = choices.iter().find(|(choice, _)| choice.eq_ignore_ascii_case(word));
        choice.map(|&(_, meaning)| meaning).ok_or_else(|| {
            let words: Vec<_> = choices.iter().map(|&(word, _)| word).collect();
            self.must_be(format!("one of {}, not {written:?}", words.join(", ")))
        })
    }

    pub(super) fn number(self, most: u32) -> Parsed<u32> {
        let Some(integer) = self.value.get_ref().as_integer() else {
            return Err(self.must_be("a whole number, without quotes"));
        };
        let number = u32::from_str_radix(integer.as_str(), integer.radix()).ok().filter(|&number| number <= most);
        number.ok_or_else(|| self.must_be(format!("from 0 to {most}, not {integer}")))
    }

    /// A string, number, boolean or date, with the digits that were written.
    pub(super) fn literal(self) -> Parsed<String> {
        match self.value.get_ref() {
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Integer(integer) if integer.radix() == 10 => Ok(integer.as_str().to_owned()),
            DeValue::Float(float) => Ok(float.as_str().to_owned()),
            DeValue::Boolean(boolean) => Ok(boolean.to_string()),
            DeValue::Datetime(moment) => Ok(moment.to_string()),
            _ => Err(self.must_be("text in quotes, a decimal number, true or false")),
        }
    }

    pub(super) fn list(self, example: &str) -> Parsed<impl ExactSizeIterator<Item = Self> + use<'a>> {
        let list = self.value.get_ref().as_array().ok_or_else(|| self.must_be(format!("a list, as in {example}")))?;
        Ok(list.iter().map(move |value| Self { value, ..self }))
    }

    pub(super) fn is_section(self) -> bool {
        self.value.get_ref().is_table()
    }

    pub(super) fn section(self, what: &str, known: &[&'static str], example: &str) -> Parsed<Section<'a>> {
        let table = self.value.get_ref().as_table().ok_or_else(|| self.must_be(format!("a list, as in {example}")))?;
        Section::new(table, Some(self.value.span().start), what, known)
    }
}

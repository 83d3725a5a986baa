//! The condition of a check or an index, respelled for a map. Whether a map can hold it is for the map's parser to say.

use super::lexer::{Statements, Token};
use crate::derive::sql;
use crate::name::Name;

/// Each operator of two symbols, and its usual spelling.
const OPERATORS: [([char; 2], &str); 12] = [
    (['<', '='], "<="),
    (['>', '='], ">="),
    (['<', '>'], "<>"),
    (['!', '='], "<>"),
    (['¬', '='], "<>"),
    (['^', '='], "<>"),
    (['!', '<'], ">="),
    (['¬', '<'], ">="),
    (['!', '>'], "<="),
    (['¬', '>'], "<="),
    (['|', '|'], "||"),
    (['!', '!'], "||"),
];

#[derive(Clone, Debug)]
pub struct Condition(Vec<Token>);

impl Condition {
    pub(super) fn new(tokens: &[(usize, Token)]) -> Self {
        Self(tokens.iter().map(|(_, token)| token.clone()).collect())
    }

    /// `None` if the text is empty, or has a quote or a comment that is not closed.
    pub fn parse(text: &str) -> Option<Self> {
        Statements::new(text).next_statement().ok()?.map(|tokens| Self::new(&tokens))
    }

    /// The words that may be columns.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(name)
    }

    /// The text, with the system name that `column` gives for each name of a column.
    pub fn spelled(&self, column: impl Fn(&str) -> Option<Name>) -> Result<String, String> {
        let (mut text, mut rest) = (String::new(), &self.0[..]);
        while !rest.is_empty() {
            let (word, taken) = word(rest, &column)?;
            if !text.is_empty() && !text.ends_with('(') && !matches!(&*word, "" | ")" | ",") {
                text.push(' ');
            }
            text.push_str(&word);
            rest = &rest[taken..];
        }
        Ok(text)
    }
}

fn name(token: &Token) -> Option<&str> {
    match token {
        Token::Word(word) if !is_number(word) && !sql::KEYWORDS.contains(&word.as_str()) => Some(word),
        Token::Delimited(name) => Some(name),
        _ => None,
    }
}

fn is_number(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit())
}

/// What the first tokens spell together, and how many they are.
fn word(tokens: &[Token], column: impl Fn(&str) -> Option<Name>) -> Result<(String, usize), String> {
    use Token::{Delimited, Symbol, Text, Word};
    if let [Symbol(first), Symbol(second), ..] = tokens
        && let Some((_, operator)) = OPERATORS.iter().find(|(symbols, _)| *symbols == [*first, *second])
    {
        return Ok(((*operator).to_owned(), 2));
    }
    Ok(match tokens {
        [Word(whole), Symbol('.'), Word(fraction), ..] if is_number(whole) && is_number(fraction) => {
            (format!("{whole}.{fraction}"), 3)
        }
        [Word(whole), Symbol('.'), ..] if is_number(whole) => (whole.clone(), 2),
        [Symbol('.'), Word(fraction), ..] if is_number(fraction) => (format!("0.{fraction}"), 2),
        [Word(prefix), Text(text), ..] if prefix == "X" => (format!("X{}", sql::string(text)?), 2),
        [Word(prefix), Text(text), ..] if prefix == "N" || prefix == "G" => (sql::string(text)?, 2),
        // A column can only be one of the table, so what qualifies it says nothing.
        [qualifier, Symbol('.'), next, after @ ..]
            if name(qualifier).is_some() && name(next).is_some() && !matches!(after, [Symbol('('), ..]) =>
        {
            (String::new(), 2)
        }
        [first @ Word(function), Symbol('('), ..] if name(first).is_some() => (format!("{function}("), 2),
        [Word(word), ..] if word == "CONCAT" => ("||".to_owned(), 1),
        [first @ Word(word), ..] => (name(first).and_then(column).map_or_else(|| word.clone(), sql::identifier), 1),
        [Delimited(name), ..] => {
            (sql::identifier(column(name).ok_or_else(|| format!("{name:?} is no column of the table"))?), 1)
        }
        [Text(text), ..] => (sql::string(text)?, 1),
        [Symbol(symbol), ..] => (symbol.to_string(), 1),
        [] => (String::new(), 0),
    })
}

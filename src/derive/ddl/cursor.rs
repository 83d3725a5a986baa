//! Reads a statement's tokens from left to right.

use super::lexer::Token;
use crate::derive::declaration::Qualified;
use crate::error::{Error, Result};

/// SQL allows 128 characters.
const MAX_IDENTIFIER: usize = 256;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    rest: &'a [(usize, Token)],
    last_line: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(statement: &'a [(usize, Token)]) -> Self {
        Self { rest: statement, last_line: statement.last().map_or(1, |(line, _)| *line) }
    }

    pub fn line(&self) -> usize {
        self.rest.first().map_or(self.last_line, |(line, _)| *line)
    }

    pub fn peek(&self) -> Option<&'a Token> {
        self.rest.first().map(|(_, token)| token)
    }

    pub fn advance(&mut self) -> Option<&'a Token> {
        self.rest.split_off_first().map(|(_, token)| token)
    }

    /// Takes the words and symbols of `phrase`, which blanks separate, if all of them come next.
    pub fn eat(&mut self, phrase: &str) -> bool {
        let mut ahead = *self;
        let matches = phrase.split(' ').all(|word| ahead.advance().is_some_and(|token| token.is(word)));
        if matches {
            *self = ahead;
        }
        matches
    }

    pub fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    pub fn sees(mut self, phrases: &[&str]) -> bool {
        self.eat_any(phrases)
    }

    pub fn expect(&mut self, phrase: &str) -> Result<()> {
        if self.eat(phrase) { Ok(()) } else { Err(self.unexpected(phrase)) }
    }

    pub fn fault(&self, cause: impl std::fmt::Display) -> Error {
        Error::refused(format!("line {}: {cause}", self.line()))
    }

    pub fn unexpected(&self, expected: &str) -> Error {
        match self.peek() {
            Some(token) => self.fault(format!("{token} is not understood here; expected {expected}")),
            None => self.fault(format!("the statement ends too early; expected {expected}")),
        }
    }

    pub fn identifier(&mut self) -> Result<String> {
        match self.peek() {
            Some(Token::Word(name) | Token::Delimited(name))
                if !name.trim().is_empty() && name.chars().count() <= MAX_IDENTIFIER =>
            {
                self.advance();
                Ok(name.trim_end().to_owned())
            }
            _ => Err(self.unexpected("a name")),
        }
    }

    /// The parts of a name, in SQL naming (`A.B`) or system naming (`A/B`).
    pub fn path(&mut self) -> Result<Vec<String>> {
        let mut parts = vec![self.identifier()?];
        while self.eat_any(&[".", "/"]) {
            parts.push(self.identifier()?);
        }
        Ok(parts)
    }

    pub fn qualified(&mut self) -> Result<Qualified> {
        self.path().map(Qualified::from)
    }

    pub fn number(&mut self) -> Result<u32> {
        let number = match self.peek() {
            Some(Token::Word(digits)) => digits.parse().ok(),
            _ => None,
        };
        let number = number.ok_or_else(|| self.unexpected("a number"))?;
        self.advance();
        Ok(number)
    }

    pub fn text(&mut self) -> Result<&'a str> {
        self.eat_any(&["N", "G"]);
        let Some(Token::Text(text)) = self.peek() else { return Err(self.unexpected("a string")) };
        self.advance();
        Ok(text)
    }

    /// Passes what is in parentheses, if one comes next.
    pub fn skip_group(&mut self) -> Result<()> {
        let start = *self;
        let mut depth = usize::from(self.eat("("));
        while depth > 0 {
            let token = self.advance().ok_or_else(|| start.fault("a parenthesis that opens here is never closed"))?;
            depth = depth + usize::from(token.is("(")) - usize::from(token.is(")"));
        }
        Ok(())
    }

    /// The tokens that were taken after `start`.
    pub fn since(&self, start: Self) -> &'a [(usize, Token)] {
        &start.rest[..start.rest.len() - self.rest.len()]
    }

    /// Takes what is in the parentheses that come next, if any.
    pub fn group(&mut self) -> Result<&'a [(usize, Token)]> {
        let start = *self;
        self.skip_group()?;
        Ok(if let [_, inside @ .., _] = self.since(start) { inside } else { &[] })
    }

    /// Reads `( item, item … )`.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect("(")?;
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        if self.eat(")") { Ok(items) } else { Err(self.unexpected("a comma or a closing parenthesis")) }
    }
}

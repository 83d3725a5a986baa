//! SQL text to statements of tokens.

use std::fmt;
use std::iter::Peekable;
use std::str::Chars;

use crate::derive::table::is_name_char;
use crate::error::{Error, Result};

/// Far more than a table of 8,000 columns needs. Tokens past it are dropped, so that a long INSERT costs no memory.
const MAX_TOKENS: usize = 1_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Token {
    /// A keyword, an ordinary identifier or a number, in upper case.
    Word(String),
    Delimited(String),
    Text(String),
    Symbol(char),
}

impl Token {
    pub fn is(&self, expected: &str) -> bool {
        match self {
            Self::Word(word) => word == expected,
            Self::Symbol(symbol) => expected.chars().eq([*symbol]),
            _ => false,
        }
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(word) => write!(f, "{word:.128}"),
            Self::Delimited(name) => write!(f, "\"{name:.128}\""),
            Self::Text(text) => write!(f, "'{text:.40}'"),
            Self::Symbol(symbol) => write!(f, "{symbol:?}"),
        }
    }
}

/// Tokens with their lines.
pub type Statement = Vec<(usize, Token)>;

pub struct Statements<'a> {
    rest: Peekable<Chars<'a>>,
    line: usize,
    /// The width of the sequence number and date at the start of every line, if the member was copied with them.
    margin: usize,
}

impl<'a> Statements<'a> {
    pub fn new(text: &'a str) -> Self {
        let numbered = |line: &str| line.trim().is_empty() || line.bytes().take_while(u8::is_ascii_digit).count() >= 12;
        let margin = if text.lines().all(numbered) { 12 } else { 0 };
        let mut this = Self { rest: text.chars().peekable(), line: 1, margin };
        this.skip_margin();
        this
    }

    fn skip_margin(&mut self) {
        for _ in 0..self.margin {
            self.rest.next_if(char::is_ascii_digit);
        }
    }

    fn take(&mut self) -> Option<char> {
        let c = self.rest.next()?;
        if c == '\n' {
            self.line += 1;
            self.skip_margin();
        }
        Some(c)
    }

    fn eat(&mut self, expected: char) -> bool {
        self.rest.next_if_eq(&expected).is_some()
    }

    pub fn token(&mut self) -> Result<Option<(usize, Token)>> {
        while let Some(c) = self.take() {
            let line = self.line;
            let unclosed = |what| Error::refused(format!("line {line}: the {what} that starts here is never closed"));
            let token = match c {
                '-' if self.eat('-') => {
                    while self.take().is_some_and(|c| c != '\n') {}
                    continue;
                }
                '/' if self.eat('*') => {
                    self.skip_comment().ok_or_else(|| unclosed("comment"))?;
                    continue;
                }
                '\'' => Token::Text(self.quoted(c).ok_or_else(|| unclosed("string"))?),
                '"' => Token::Delimited(self.quoted(c).ok_or_else(|| unclosed("quoted name"))?),
                _ if c.is_whitespace() || c.is_control() || c == '\u{feff}' => continue,
                _ if is_name_char(c) => {
                    let mut word = String::from(c);
                    word.extend(std::iter::from_fn(|| self.rest.next_if(|&c| is_name_char(c))));
                    Token::Word(word.to_ascii_uppercase())
                }
                _ => Token::Symbol(c),
            };
            return Ok(Some((line, token)));
        }
        Ok(None)
    }

    fn skip_comment(&mut self) -> Option<()> {
        let mut depth = 1_usize;
        while depth > 0 {
            match self.take()? {
                '*' if self.eat('/') => depth -= 1,
                '/' if self.eat('*') => depth += 1,
                _ => {}
            }
        }
        Some(())
    }

    fn quoted(&mut self, quote: char) -> Option<String> {
        let mut text = String::new();
        loop {
            match self.take()? {
                c if c == quote && !self.eat(quote) => return Some(text),
                '\r' | '\n' => {}
                c => text.push(c),
            }
        }
    }

    /// The next statement, up to its semicolon. Those inside the body of a routine or a block do not end it.
    pub fn next_statement(&mut self) -> Result<Option<Statement>> {
        let mut statement = Statement::new();
        let mut depth = 0_usize;
        let mut after_end = false;
        while let Some((line, token)) = self.token()? {
            if after_end && ["IF", "WHILE", "LOOP", "FOR", "REPEAT"].iter().any(|word| token.is(word)) {
                depth += 1;
            } else if token.is("END") {
                depth = depth.saturating_sub(1);
            } else if !after_end && (token.is("BEGIN") || token.is("CASE")) && can_have_body(&statement, &token) {
                depth += 1;
            }
            after_end = token.is("END") && can_have_body(&statement, &token);
            match token.is(";") && depth == 0 {
                true if statement.is_empty() => {}
                true => return Ok(Some(statement)),
                false if statement.len() < MAX_TOKENS => statement.push((line, token)),
                false => {}
            }
        }
        match statement.first() {
            Some((line, _)) if depth > 0 => {
                Err(Error::refused(format!("line {line}: this statement's BEGIN has no END")))
            }
            first => Ok(first.is_some().then_some(statement)),
        }
    }
}

pub fn is_routine(statement: &[(usize, Token)]) -> bool {
    let mut words = statement.iter().map(|(_, token)| token).take(4);
    words.next().is_some_and(|first| first.is("CREATE") || first.is("ALTER"))
        && words
            .find(|word| !word.is("OR") && !word.is("REPLACE"))
            .is_some_and(|kind| ["PROCEDURE", "FUNCTION", "TRIGGER"].iter().any(|routine| kind.is(routine)))
}

fn can_have_body(statement: &[(usize, Token)], next: &Token) -> bool {
    is_routine(statement) || statement.first().map_or(next, |(_, first)| first).is("BEGIN")
}

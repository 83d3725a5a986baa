//! Refuses a text that is too large to be a map, before the TOML parser spends memory on it.

use toml_parser::Source;
use toml_parser::lexer::TokenKind;

use super::section::{MapError, Parsed};

/// 500 bytes for each of the 8,000 columns that IBM i allows.
pub const MAX_BYTES: usize = 4 << 20;
/// A column with every key has about 100.
const MAX_TOKENS: usize = 1_000_000;
/// The parser takes a kilobyte for a table, which two bytes can open. A column opens up to three.
const MAX_OPENINGS: usize = 40_000;

pub fn too_long() -> String {
    format!("a map has at most {} MiB: move this file out of the folder, or shorten its comments", MAX_BYTES >> 20)
}

pub(super) fn check(text: &str) -> Parsed<()> {
    use TokenKind::{Dot, LeftCurlyBracket, LeftSquareBracket};
    if text.len() > MAX_BYTES {
        return Err(MapError { offset: None, message: too_long() });
    }
    let mut openings = 0;
    for (count, token) in Source::new(text).lex().enumerate() {
        openings += usize::from(matches!(token.kind(), Dot | LeftCurlyBracket | LeftSquareBracket));
        if count > MAX_TOKENS || openings > MAX_OPENINGS {
            let message = "this is more than the map of a table with the 8,000 columns that IBM i allows: move this \
                           file out of the folder";
            return Err(MapError { offset: Some(token.span().start()), message: message.to_owned() });
        }
    }
    Ok(())
}

//! An expression's text as tokens.

use std::fmt;

/// The longer of two that start alike comes first.
const SYMBOLS: [&str; 15] = ["<>", "!=", "<=", ">=", "||", "=", "<", ">", "+", "-", "*", "(", ")", ",", "."];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Token {
    /// A keyword or a name, in upper case.
    Word(String),
    /// A name in double quotes.
    Delimited(String),
    Number(String),
    Text(String),
    Hex(Vec<u8>),
    Symbol(&'static str),
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(text) | Self::Number(text) => write!(f, "{text:.128}"),
            Self::Delimited(text) | Self::Text(text) => write!(f, "{:?}", &text[..text.floor_char_boundary(128)]),
            Self::Hex(bytes) => write!(f, "X'{:.40}'", hex::encode_upper(bytes)),
            Self::Symbol(symbol) => f.write_str(symbol),
        }
    }
}

pub(super) fn tokens(text: &str) -> Result<Vec<Token>, String> {
    let (mut tokens, mut rest) = (Vec::new(), text.trim_start());
    while !rest.is_empty() {
        let (token, after) = first_token(rest)?;
        tokens.push(token);
        rest = after.trim_start();
    }
    Ok(tokens)
}

fn first_token(text: &str) -> Result<(Token, &str), String> {
    let take_while = |is_part: fn(char) -> bool| text.split_at(text.find(|c| !is_part(c)).unwrap_or(text.len()));
    if let Some(rest) = text.strip_prefix('\'') {
        quoted(rest, '\'').map(|(text, rest)| (Token::Text(text), rest))
    } else if let Some(rest) = text.strip_prefix('"') {
        quoted(rest, '"').map(|(name, rest)| (Token::Delimited(name), rest))
    } else if let Some(rest) = text.strip_prefix(['X', 'x']).and_then(|rest| rest.strip_prefix('\'')) {
        let (digits, rest) = quoted(rest, '\'')?;
        Ok((Token::Hex(hex::decode(digits).map_err(|_| "X'…' takes two hex digits a byte")?), rest))
    } else if text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit()) {
        let (number, rest) = take_while(|c| c == '.' || is_name_char(c));
        match number.replacen('.', "", 1).bytes().all(|byte| byte.is_ascii_digit()) && number.len() <= 65 {
            true => Ok((Token::Number(number.to_owned()), rest)),
            false => Err(format!("{number:.80} is not a decimal number of up to 63 digits")),
        }
    } else if text.starts_with(is_name_char) {
        let (word, rest) = take_while(is_name_char);
        Ok((Token::Word(word.to_uppercase()), rest))
    } else if text.starts_with('/') {
        Err("a division has other digits in PostgreSQL than in Db2".to_owned())
    } else if text.starts_with("--") {
        Err("it has a comment: move that out of the quotes".to_owned())
    } else {
        let found = SYMBOLS.iter().find_map(|&symbol| Some((Token::Symbol(symbol), text.strip_prefix(symbol)?)));
        found.ok_or_else(|| format!("{:?} has no meaning here", &text[..text.ceil_char_boundary(1)]))
    }
}

/// `#`, `$` and `@` have national stand-ins.
fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || "_#$@£§¥".contains(c)
}

/// Reads up to the closing quote. A doubled one stands for itself.
fn quoted(mut rest: &str, quote: char) -> Result<(String, &str), String> {
    let mut text = String::new();
    loop {
        let (part, after) = rest.split_once(quote).ok_or_else(|| format!("a {quote} is never closed"))?;
        text += part;
        let Some(after) = after.strip_prefix(quote) else { return Ok((text, after)) };
        text.push(quote);
        rest = after;
    }
}

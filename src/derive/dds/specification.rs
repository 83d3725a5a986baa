//! The fixed columns of DDS source: lines to specifications with their keywords.

use std::iter::repeat_n;

use crate::derive::input::LOGICAL;
use crate::error::{Error, Result};

const LINE_WIDTH: usize = 80;
const COMMENT: usize = 6;
const NAME_TYPE: usize = 16;
const KEYWORDS: usize = 44;
/// The widest run of sequence number and date that is looked for before column 1.
const MAX_MARGIN: usize = 24;
/// IBM i allows 5,000 characters in a statement.
const MAX_KEYWORD_TEXT: usize = 10_000;

/// One named line with the keywords that follow it. The first of a file has no name: it holds the file's keywords.
#[derive(Debug, Default)]
pub struct Specification {
    pub line: usize,
    /// Column 17: `R`, `K`, `J`, `S`, `O`, or nothing for a field.
    pub name_type: String,
    pub name: String,
    pub reference: String,
    pub length: String,
    pub data_type: String,
    pub decimals: String,
    pub usage: String,
    /// Columns 8 to 16 and 18, which a database file leaves blank.
    pub conditions: String,
    /// Columns 39 to 44, likewise.
    pub location: String,
    pub keywords: Vec<Keyword>,
}

impl Specification {
    pub fn keyword(&self, name: &str) -> Option<&Keyword> {
        self.keywords.iter().find(|keyword| keyword.name == name)
    }
}

#[derive(Debug)]
pub struct Keyword {
    pub line: usize,
    pub name: String,
    pub values: Vec<Value>,
}

#[derive(Debug)]
pub enum Value {
    Word(String),
    Quoted(String),
    Hex(String),
}

impl Value {
    pub fn text(&self) -> &str {
        let (Self::Word(text) | Self::Quoted(text) | Self::Hex(text)) = self;
        text
    }
}

pub fn fault(line: usize, cause: impl std::fmt::Display) -> Error {
    Error::refused(format!("line {line}: {cause}"))
}

/// DDS source, with the place of its columns.
pub struct Source<'a> {
    text: &'a str,
    /// Where column 17 is in a line. Sequence numbers and dates push it right; trimmed lines pull it left.
    name_type_at: usize,
}

impl<'a> Source<'a> {
    /// `None` unless the text has a record format line.
    pub fn recognize(text: &'a str) -> Option<Self> {
        let places = text.lines().filter_map(record_line_place);
        places.min_by_key(|place| place.abs_diff(NAME_TYPE)).map(|name_type_at| Self { text, name_type_at })
    }

    /// The 80 columns of each line that is neither blank nor a comment.
    fn lines(&self) -> impl Iterator<Item = (usize, Vec<char>)> {
        let (missing, margin) =
            (NAME_TYPE.saturating_sub(self.name_type_at), self.name_type_at.saturating_sub(NAME_TYPE));
        let columns = move |line: &str| -> Vec<char> {
            // A transfer in text mode can end with Ctrl-Z, and editors leave colour codes in comments and margins.
            let shown = line.chars().skip(margin).map(|c| if c.is_control() && c != '\t' { ' ' } else { c });
            repeat_n(' ', missing).chain(shown).chain(repeat_n(' ', LINE_WIDTH)).take(LINE_WIDTH).collect()
        };
        let is_code = |line: &[char]| line[COMMENT] != '*' && line[COMMENT..].iter().any(|c| !c.is_whitespace());
        (1..).zip(self.text.lines().map(columns)).filter(move |(_, line)| is_code(line))
    }

    pub fn specifications(&self) -> Result<Vec<Specification>> {
        let mut specifications = vec![];
        let mut current = Specification { line: 1, ..Specification::default() };
        let mut pending = KeywordText::default();
        for (number, line) in self.lines() {
            if line[..KEYWORDS].contains(&'\t') {
                return Err(fault(number, "a tab hides which column the text is in: replace tabs with blanks"));
            }
            if line[COMMENT..KEYWORDS].iter().any(|c| !c.is_whitespace()) {
                pending.finish(&mut current)?;
                specifications.push(std::mem::replace(&mut current, positional(number, &line)));
            }
            if pending.add(number, &line[KEYWORDS..])? {
                pending.finish(&mut current)?;
            }
        }
        pending.finish(&mut current)?;
        specifications.push(current);
        Ok(specifications)
    }

    /// What kind of file this is, if it is not a physical one. It needs no valid syntax, which differs by kind.
    pub fn other_kind(&self) -> Option<&'static str> {
        const PRINTER: [&str; 5] = ["SPACEA(", "SPACEB(", "SKIPA(", "SKIPB(", "ENDPAGE"];
        const DISPLAY: [&str; 5] = ["DSPSIZ(", "DSPATR(", "SFLCTL(", "OVERLAY", "INDARA"];
        let mut placed = false;
        for (number, line) in self.lines() {
            let keywords = String::from_iter(&line[KEYWORDS..]).to_ascii_uppercase();
            let unquoted = keywords.split('\'').next().unwrap_or_default();
            let has = |names: &[&str]| unquoted.split(' ').any(|word| names.iter().any(|name| word.starts_with(name)));
            if has(&["PFILE(", "JFILE("]) {
                return Some(LOGICAL);
            }
            let fixed = positional(number, &line);
            let is_place = |c: char| c.is_ascii_digit() || c == ' ' || c == '+';
            placed |=
                has(&PRINTER) || has(&DISPLAY) || (!fixed.location.is_empty() && fixed.location.chars().all(is_place));
        }
        placed.then_some("a display or printer file")
    }
}

/// Where the `R` is, if this is a record format line: ten blanks, `R`, a blank, and a name alone in its columns.
fn record_line_place(line: &str) -> Option<usize> {
    let line: Vec<char> = line.chars().take(MAX_MARGIN + KEYWORDS).collect();
    (NAME_TYPE - 5..=NAME_TYPE + MAX_MARGIN).find(|&at| {
        let Some([blanks @ .., 'R' | 'r', ' ', first]) = line.get(at - 10..at + 3) else { return false };
        let margin = &line[..at.saturating_sub(NAME_TYPE)];
        blanks.iter().all(|&c| c == ' ')
            && !first.is_whitespace()
            && (at == NAME_TYPE || line[at - 11] != '*')
            && margin.iter().all(|&c| c.is_ascii_digit() || " ./-".contains(c))
            && line.iter().take(at + KEYWORDS - NAME_TYPE).skip(at + 2).skip_while(|&&c| c != ' ').all(|&c| c == ' ')
    })
}

fn positional(number: usize, line: &[char]) -> Specification {
    let columns = |first: usize, last: usize| String::from_iter(&line[first - 1..last]).trim().to_ascii_uppercase();
    Specification {
        line: number,
        name_type: columns(17, 17),
        name: columns(19, 28),
        reference: columns(29, 29),
        length: columns(30, 34),
        data_type: columns(35, 35),
        decimals: columns(36, 37),
        usage: columns(38, 38),
        conditions: columns(7, 16) + &columns(18, 18),
        location: columns(39, 44),
        keywords: vec![],
    }
}

/// The keyword columns of a line and its continuations, joined. Each character keeps its line.
#[derive(Default)]
struct KeywordText {
    characters: Vec<(usize, char)>,
    skip_blanks: bool,
    quoted: bool,
    in_parentheses: bool,
}

impl KeywordText {
    /// Adds a line's columns 45 to 80, and says whether the text is complete.
    fn add(&mut self, line: usize, columns: &[char]) -> Result<bool> {
        let columns = String::from_iter(columns);
        let columns = if self.skip_blanks { columns.trim_start() } else { &columns };
        let continued = columns.trim_end().strip_suffix(['+', '-']);
        self.skip_blanks = columns.trim_end().ends_with('+');
        for c in continued.unwrap_or(columns).chars() {
            match c {
                '\'' => self.quoted = !self.quoted,
                '(' | ')' if !self.quoted => self.in_parentheses = c == '(',
                _ => {}
            }
            self.characters.push((line, c));
        }
        match self.characters.first() {
            Some((first, _)) if self.characters.len() > MAX_KEYWORD_TEXT => {
                Err(fault(*first, format!("this keyword does not end within {MAX_KEYWORD_TEXT} characters")))
            }
            _ => Ok(continued.is_none() && !self.quoted && !self.in_parentheses),
        }
    }

    fn finish(&mut self, owner: &mut Specification) -> Result<()> {
        let mut rest = std::mem::take(self).characters.into_iter().peekable();
        let is_word = |(_, c): &(usize, char)| !c.is_whitespace() && !"()'".contains(*c);
        while let Some((line, first)) = rest.find(|(_, c)| !c.is_whitespace()) {
            let mut name = String::from(first);
            name.extend(std::iter::from_fn(|| rest.next_if(is_word)).map(|(_, c)| c));
            name.make_ascii_uppercase();
            let unclosed = || fault(line, format!("{name} has a quote or parenthesis that is not closed by column 80"));
            let (mut values, mut is_hex) = (vec![], false);
            if rest.next_if(|(_, c)| *c == '(').is_some() {
                loop {
                    match rest.find(|(_, c)| !c.is_whitespace()).ok_or_else(unclosed)?.1 {
                        ')' => break,
                        '\'' => {
                            let mut text = String::new();
                            loop {
                                let (_, c) = rest.next().ok_or_else(unclosed)?;
                                if c == '\'' && rest.next_if(|(_, c)| *c == '\'').is_none() {
                                    break;
                                }
                                text.push(c);
                            }
                            values.push(if std::mem::take(&mut is_hex) {
                                Value::Hex(text)
                            } else {
                                Value::Quoted(text)
                            });
                        }
                        prefix @ ('X' | 'x' | 'G' | 'g') if rest.peek().is_some_and(|(_, c)| *c == '\'') => {
                            is_hex = prefix.eq_ignore_ascii_case(&'X')
                        }
                        first => {
                            let mut word = String::from(first);
                            word.extend(std::iter::from_fn(|| rest.next_if(is_word)).map(|(_, c)| c));
                            values.push(Value::Word(word.to_ascii_uppercase()));
                        }
                    }
                }
            }
            owner.keywords.push(Keyword { line, name, values });
        }
        Ok(())
    }
}

//! The CRTDTAARA commands of CL source.

use std::collections::HashMap;
use std::path::Path;

use super::{DataArea, column_type};
use crate::derive::{Findings, input};
use crate::name::Name;

const COMMAND: &str = "CRTDTAARA";
/// Those that can be given by position.
const PARAMETERS: [&str; 4] = ["DTAARA", "TYPE", "LEN", "VALUE"];

/// Whether it is CL that may create a data area.
pub fn recognize(path: &Path, text: &str) -> bool {
    let starts_program = |line: &str| line.split_whitespace().take(2).any(|word| word.eq_ignore_ascii_case("PGM"));
    text.as_bytes().windows(COMMAND.len()).any(|word| word.eq_ignore_ascii_case(COMMAND.as_bytes()))
        && (input::has_extension(path, &["cl", "clp", "clle", "dtaara"]) || text.lines().any(starts_program))
}

/// A command that depends on variables is no mistake, so it costs only a note.
pub fn read(origin: &str, text: &str, findings: &mut Findings) {
    for (line, statement) in statements(text) {
        let origin = format!("{origin}, line {line}");
        match parameters(&statement).map(|parameters| data_area(&origin, &parameters)) {
            Some(Ok(Some(area))) => findings.data_areas.push(area),
            Some(Ok(None)) => findings.passed_over.push(format!("{origin} creates a temporary or DDM data area")),
            Some(Err(cause)) => findings
                .notes
                .push(format!("{origin}: the data area gets no map, since {cause}. Map it from QSYS2.DATA_AREA_INFO")),
            None => {}
        }
    }
}

/// Each with its first line: continuations joined, comments gone, and in upper case outside quotes.
fn statements(text: &str) -> Vec<(usize, String)> {
    let (mut statements, mut joined, mut first, mut trims) = (Vec::new(), String::new(), None, false);
    for (line, number) in text.lines().chain([""]).zip(1..) {
        let line = if trims { line.trim() } else { line.trim_end() };
        let (start, continued) = (*first.get_or_insert(number), line.strip_suffix(['+', '-']));
        joined += continued.unwrap_or(line);
        trims = line.ends_with('+');
        if continued.is_none() {
            statements.push((start, plain(&std::mem::take(&mut joined))));
            first = None;
        }
    }
    statements
}

fn plain(statement: &str) -> String {
    let (mut out, mut rest, mut quote) = (String::new(), statement, None);
    while let Some(letter) = rest.chars().next() {
        // In LIB/*ALL, the two characters start no comment.
        let is_apart = out.is_empty() || out.ends_with([' ', ')']) || rest.starts_with("/* ");
        if quote.is_none()
            && is_apart
            && let Some(comment) = rest.strip_prefix("/*")
        {
            rest = comment.split_once("*/").unwrap_or_default().1;
            out.push(' ');
            continue;
        }
        quote = after(quote, letter);
        out.push(if quote.is_some() { letter } else { letter.to_ascii_uppercase() });
        rest = &rest[letter.len_utf8()..];
    }
    out
}

/// The quote that is open after a character.
fn after(quote: Option<char>, letter: char) -> Option<char> {
    match quote {
        None => matches!(letter, '\'' | '"').then_some(letter),
        Some(open) => (open != letter).then_some(open),
    }
}

/// Each character outside quotes, with its offset.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut quote = None;
    text.char_indices().filter(move |&(_, letter)| {
        quote = after(quote, letter);
        quote.is_none()
    })
}

/// Those of the statement's CRTDTAARA, which may stand inside another command, as in MONMSG … EXEC(CRTDTAARA …).
fn parameters(statement: &str) -> Option<HashMap<&str, &str>> {
    let is_command = |&(at, _): &(usize, char)| {
        let before = &statement[..at];
        statement[at..].strip_prefix(COMMAND).is_some_and(|rest| rest.starts_with(' '))
            && (before.is_empty() || before.ends_with([' ', '(', ':']) || before.ends_with("QSYS/"))
    };
    let rest = &statement[unquoted(statement).find(is_command)?.0 + COMMAND.len()..];
    let (mut words, mut start, mut depth) = (Vec::new(), 0, 0u32);
    for (at, letter) in unquoted(rest).chain([(rest.len(), ' ')]) {
        match (letter, depth) {
            (' ' | ')', 0) => {
                words.extend(rest.get(start..at).filter(|word| !word.is_empty()));
                start = at + 1;
                if letter == ')' {
                    break;
                }
            }
            ('(', _) => depth += 1,
            (')', _) => depth -= 1,
            _ => {}
        }
    }
    let named = words.into_iter().enumerate().map(|(place, word)| {
        let (keyword, value) = word.strip_suffix(')').and_then(|word| word.split_once('(')).unwrap_or(("", word));
        (if keyword.is_empty() { PARAMETERS.get(place).copied().unwrap_or_default() } else { keyword }, value.trim())
    });
    Some(named.collect())
}

fn data_area(origin: &str, parameters: &HashMap<&str, &str>) -> Result<Option<DataArea>, String> {
    let required = |keyword| parameters.get(keyword).copied().ok_or(format!("it has no {keyword}"));
    let (qualified, area_type) = (required("DTAARA")?, required("TYPE")?);
    let (library, name) = qualified.split_once('/').unwrap_or(("*CURLIB", qualified));
    if library == "QTEMP" || area_type == "*DDM" {
        return Ok(None);
    }
    let stated = parameters.get("LEN").copied();
    if [name, area_type, stated.unwrap_or_default()].iter().any(|value| value.contains('&')) {
        return Err("a variable gives its name, type or length".to_owned());
    }
    let size = match (stated, area_type) {
        (_, "*LGL") => "1",
        (Some(size), _) => size,
        (None, _) if parameters.contains_key("VALUE") => return Err("its LEN is left to its VALUE".to_owned()),
        (None, "*DEC") => "15 5",
        (None, _) => "32",
    };
    let numbers: Result<Vec<u32>, _> = size.split_whitespace().map(str::parse).collect();
    let column_type = match numbers.as_deref() {
        Ok(&[length]) => column_type(area_type, length, 0)?,
        Ok(&[length, decimals]) => column_type(area_type, length, decimals)?,
        _ => return Err(format!("LEN({size}) is no length")),
    };
    let text = parameters.get("TEXT").and_then(|text| text.strip_prefix('\'')?.strip_suffix('\''));
    Ok(Some(DataArea {
        origin: origin.to_owned(),
        library: (!library.starts_with(['*', '&'])).then(|| Name::typed(library)).transpose()?,
        name: Name::typed(name)?,
        column_type,
        text: text.map(|text| text.trim().replace("''", "'").replace('\0', " ")).filter(|text| !text.is_empty()),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "PGM /* CRTDTAARA DTAARA(GONE) TYPE(*LGL) */
        DLTF FILE(LIB/*ALL)
        MONMSG MSGID(CPF9801) EXEC(crtdtaara dtaara(&LIB/next#) type(*dec) +
            len(9 2) text('Clerk''s (next) number'))
  MAKE: QSYS/CRTDTAARA PROD/RATE *DEC (7 3) 1.5 /* by position */
        CRTDTAARA DTAARA(NOTES) TYPE(*CHAR)
        CRTDTAARA DTAARA(OPEN) TYPE(*LGL) VALUE('1')
        SNDMSG MSG('CRTDTAARA DTAARA(SAID) TYPE(*LGL)')
        CRTDTAARA DTAARA(QTEMP/WORK) TYPE(*CHAR) LEN(5)
        CRTDTAARA DTAARA(&NAME) TYPE(*CHAR) LEN(5)
        CRTDTAARA DTAARA(SHORT) TYPE(*CHAR) VALUE('é')
        CRTDTAARA DTAARA(LONG) TYPE(*CHAR) LEN(2001)";

    #[test]
    fn commands_are_found_wherever_cl_allows_them() {
        let mut findings = Findings::default();
        read("a.clle", SOURCE, &mut findings);
        let shown =
            |area: &DataArea| format!("{}/{} {}", area.library.unwrap_or_default(), area.name, area.column_type);
        let areas: Vec<_> = findings.data_areas.iter().map(shown).collect();
        assert_eq!(areas, ["/NEXT# packed(9,2)", "PROD/RATE packed(7,3)", "/NOTES char(32)", "/OPEN boolean"]);
        assert_eq!(findings.data_areas[0].text.as_deref(), Some("Clerk's (next) number"));
        assert_eq!((findings.passed_over.len(), findings.notes.len()), (1, 3));
        assert!(findings.notes[0].starts_with("a.clle, line 10: "), "{:?}", findings.notes);
    }

    #[test]
    fn source_that_is_cut_anywhere_gives_no_other_area() {
        for (end, _) in SOURCE.char_indices() {
            let mut findings = Findings::default();
            read("a.clle", &SOURCE[..end], &mut findings);
            let names = findings.data_areas.iter().map(|area| area.name.to_string());
            assert!(names.clone().all(|name| name != "GONE" && name != "SAID"), "{:?}", names.collect::<Vec<_>>());
        }
    }
}

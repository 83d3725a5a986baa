//! Results on stdout, in words that are safe for a terminal.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::sync::OnceLock;

use crate::error::{Error, Result};
use crate::name::is_unprintable;

/// `println!` that does not panic when stdout is closed or full.
macro_rules! say {
    () => { $crate::cli::output::write(format_args!("\n")) };
    ($($words:tt)*) => { $crate::cli::output::write(format_args!("{}\n", format_args!($($words)*))) };
}
pub(crate) use say;

/// JSON escapes only the lowest control characters, and a terminal acts on others too.
pub fn say_json(value: &serde_json::Value) {
    say!("{}", printable_lines(&format!("{value:#}")));
}

static FAILURE: OnceLock<io::Error> = OnceLock::new();

pub fn write(words: fmt::Arguments<'_>) {
    if !is_closed()
        && let Err(error) = io::stdout().write_fmt(words)
    {
        FAILURE.get_or_init(|| error);
    }
}

/// Whether stdout takes no more, so that a long listing can stop.
pub fn is_closed() -> bool {
    FAILURE.get().is_some()
}

/// A reader that left early, such as `head`, is no failure. A full disk is.
pub fn finish() -> Result<()> {
    match FAILURE.get() {
        Some(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::usage(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// The text on one line, with whatever a terminal would act on spelled as in JSON.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => escaped.push_str("\\n"),
            '\r' => escaped.push_str("\\r"),
            '\t' => escaped.push_str("\\t"),
            c if is_unprintable(c) => escaped.push_str(&format!("\\u{:04x}", u32::from(c))),
            c => escaped.push(c),
        }
    }
    Cow::Owned(escaped)
}

/// [`printable`] for a text whose line breaks are meant.
pub fn printable_lines(text: &str) -> String {
    text.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// `1234567` as `1,234,567`.
pub fn thousands(number: impl Display) -> String {
    let plain = number.to_string();
    let start = usize::from(plain.starts_with('-'));
    let end = start + plain.bytes().skip(start).take_while(u8::is_ascii_digit).count();
    let mut grouped = String::new();
    for (at, c) in plain.char_indices() {
        if at > start && at < end && (end - at).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(c);
    }
    grouped
}

/// Such as `A/B, A/C and 7 more`.
pub fn some_names(names: &[impl Display]) -> String {
    first_names(names, 2)
}

pub fn first_names(names: &[impl Display], most: usize) -> String {
    let shown = names.iter().take(most).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    if names.len() > most { format!("{shown} and {} more", thousands(names.len() - most)) } else { shown }
}

/// As many of the lines as suit one heading of a report.
pub fn shortened(lines: impl Iterator<Item = String>) -> Vec<String> {
    const MOST_LINES: usize = 6;
    let mut lines: Vec<_> = lines.collect();
    if lines.len() > MOST_LINES {
        let more = lines.split_off(MOST_LINES - 1).len();
        lines.push(format!("and {} more, which --json lists", thousands(more)));
    }
    lines
}

/// Aligned columns under a heading. Cells are made [`printable`], and a column of numbers is set to the right.
pub struct Table {
    heading: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(heading: impl IntoIterator<Item = impl Display>) -> Self {
        Self { heading: cells(heading), rows: Vec::new() }
    }

    pub fn row(&mut self, row: impl IntoIterator<Item = impl Display>) {
        self.rows.push(cells(row));
    }
}

fn cells(row: impl IntoIterator<Item = impl Display>) -> Vec<String> {
    row.into_iter().map(|cell| printable(&cell.to_string()).into_owned()).collect()
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let layout = |(at, heading): (usize, &String)| {
            let mut column = self.rows.iter().filter_map(|row| row.get(at));
            let width = column.clone().chain([heading]).map(|cell| cell.chars().count()).max().unwrap_or(0);
            (width, column.all(|cell| cell.chars().all(|c| c.is_ascii_digit() || ",.-".contains(c))))
        };
        let columns: Vec<(usize, bool)> = self.heading.iter().enumerate().map(layout).collect();
        for (number, row) in [&self.heading].into_iter().chain(&self.rows).enumerate() {
            let mut line = String::new();
            for (cell, &(width, numbers)) in row.iter().zip(&columns) {
                let padding = " ".repeat(width - cell.chars().count());
                line.extend(if numbers { [&padding, cell, "  "] } else { [cell, &padding, "  "] });
            }
            write!(f, "{}{}", if number == 0 { "" } else { "\n" }, line.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("é\x1b[2J\u{9b}\n\u{202e}"), "é\\u001b[2J\\u009b\\n\\u202e");
        assert_eq!(printable_lines("a\r\nb"), "a\\r\nb");
    }

    #[test]
    fn digits_are_grouped_in_threes() {
        assert_eq!([0, 999, 1000, -123_456].map(thousands), ["0", "999", "1,000", "-123,456"]);
        assert_eq!(thousands("1234567.1234"), "1,234,567.1234");
    }

    #[test]
    fn text_is_set_to_the_left_and_numbers_to_the_right() {
        let mut table = Table::new(["Table", "Rows", "State"]);
        table.row(["LIB/ÖRDERS", "12,000", "proven"]);
        table.row(["A\tB", "7", ""]);
        assert_eq!(table.to_string(), "Table         Rows  State\nLIB/ÖRDERS  12,000  proven\nA\\tB             7");
    }
}

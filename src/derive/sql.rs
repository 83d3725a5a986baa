//! Names and constants as the conditions and views of a map spell them.

/// The words that mean something in a condition.
pub const KEYWORDS: [&str; 19] = [
    "AND", "AS", "ASC", "BETWEEN", "CASE", "CONCAT", "DESC", "ELSE", "END", "FALSE", "IN", "IS", "LIKE", "NOT", "NULL",
    "OR", "THEN", "TRUE", "WHEN",
];

pub fn identifier(name: impl ToString) -> String {
    let name = name.to_string();
    let is_letter = |c: char| c.is_ascii_uppercase() || "#$@".contains(c);
    let is_plain = name.starts_with(is_letter) && name.chars().all(|c| is_letter(c) || c.is_ascii_digit() || c == '_');
    if is_plain && !KEYWORDS.contains(&name.as_str()) { name } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

pub fn named(value: &str, name: &str) -> String {
    format!("{value} AS {}", identifier(name))
}

pub fn string(text: &str) -> Result<String, String> {
    if text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(format!("the constant '{text}' is not UTF-8: save the source as UTF-8"));
    }
    Ok(format!("'{}'", text.replace('\'', "''")))
}

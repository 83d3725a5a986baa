//! Quoting, so that names and text stay text in SQL.

use std::fmt::Display;

use crate::name::ObjectName;

/// A string constant.
pub fn string(text: impl Display) -> String {
    format!("'{}'", text.to_string().replace('\'', "''"))
}

/// A delimited identifier. A system name that needs quotes carries them itself, and they are not doubled.
pub fn identifier(name: impl Display) -> String {
    let name = name.to_string();
    let bare = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(&name);
    format!("\"{}\"", bare.replace('"', "\"\""))
}

pub fn qualified(object: ObjectName) -> String {
    format!("{}.{}", identifier(object.library), identifier(object.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_in_names_stay_text() {
        assert_eq!(string("A'; --"), "'A''; --'");
        assert_eq!(identifier("A\"; --"), "\"A\"\"; --\"");
        assert_eq!(identifier("\""), "\"\"\"\"");
        assert_eq!(qualified("LIB#/\"Mixed\"".parse().unwrap()), "\"LIB#\".\"Mixed\"");
    }
}

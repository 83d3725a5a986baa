//! The system names that IBM i gives to SQL names.

use std::collections::{HashMap, HashSet};

use crate::derive::table::{is_name_char, plain_name};
use crate::name::Name;

/// The system name that an SQL name is by itself: plain if it can be, otherwise in quotes. `None` if it is too long.
pub fn as_system_name(sql_name: &str) -> Option<Name> {
    let plain = plain_name(sql_name).ok().filter(|name| name.to_string() == sql_name && !sql_name.contains('.'));
    plain.or_else(|| format!("\"{sql_name}\"").parse().ok().filter(|_| !sql_name.contains([' ', '*', '?', '\'', '"'])))
}

/// Makes names as the system does: five characters, and the first number that is free.
#[derive(Default)]
pub struct Generator {
    taken: HashSet<Name>,
    last_numbers: HashMap<String, u32>,
}

impl Generator {
    pub fn avoiding(taken: impl IntoIterator<Item = Name>) -> Self {
        Self { taken: taken.into_iter().collect(), ..Self::default() }
    }

    pub fn name_for(&mut self, sql_name: &str) -> Name {
        let lead = sql_name.starts_with(|c: char| c.is_ascii_digit() || c == '_' || !is_name_char(c)).then_some('Q');
        let characters = sql_name.chars().map(|c| if is_name_char(c) && c.len_utf16() == 1 { c } else { '_' });
        let stem: String = lead.into_iter().chain(characters).chain(['_'; 5]).take(5).collect();
        let stem = stem.to_ascii_uppercase();
        let number = self.last_numbers.entry(stem.clone()).or_default();
        loop {
            *number += 1;
            let name = Name::from_units(format!("{stem}{number:05}").encode_utf16());
            if self.taken.insert(name) || *number >= 99_999 {
                return name;
            }
        }
    }
}

//! Carries a person's edits of a map over to the map that the definition gives now.
//!
//! An edit is whatever differs from the base: the map that the definition gave last time.

use std::collections::{HashMap, HashSet};

use super::map_text::{MapText, Settings};
use super::render::SIGNATURE;

/// How the bytes are read. An edit of these was for the field as it was, so a new definition overrules it.
const LAYOUT: [&str; 4] = ["type", "scale", "format", "length"];
const DEFAULTS: [&str; 2] = ["default", "default_null"];
/// People leave these out on purpose.
const OPTIONAL: [&str; 4] = ["key", "indexes", "target", "skip"];

pub struct Merged {
    pub text: String,
    /// How it differs from the existing map.
    pub changes: Vec<String>,
    /// How it differs from the draft.
    pub edits: Vec<String>,
    /// The existing map is the draft, but for settings that an earlier release did not write.
    pub is_as_good: bool,
}

/// `None` unless both are maps.
pub fn merge(base: Option<&str>, existing: &str, draft: &str) -> Option<Merged> {
    let heading = draft.split_inclusive('\n').take_while(|line| line.starts_with('#')).collect();
    let (mut existing, draft) = (MapText::read(existing)?, MapText::read(draft)?);
    let base = base.and_then(MapText::read);
    let written: HashSet<_> = base.iter().flat_map(MapText::comment_lines).chain(draft.comment_lines()).collect();
    for comments in existing.comments.values_mut() {
        comments.above.retain(|line| !written.contains(line) && !line.starts_with(SIGNATURE));
    }
    let merged = MapText {
        heading,
        table: settings(base.as_ref().map(|base| &base.table), &existing.table, &draft.table),
        columns: columns(base.as_ref(), &existing, &draft),
        comments: existing.comments.clone(),
    };
    let (changes, edits) = (differences(&existing, &merged), differences(&draft, &merged));
    let is_newer = |key: &str| DEFAULTS.contains(&key) || key == "generated";
    let adds_newer =
        |change: &Difference| matches!(change, Difference::Setting { key, old: None, .. } if is_newer(key));
    Some(Merged {
        is_as_good: edits.is_empty() && changes.iter().all(adds_newer) && merged.comment_lines().next().is_none(),
        text: merged.to_string(),
        changes: changes.iter().map(|change| change.words("in place of")).collect(),
        edits: edits.iter().map(|edit| edit.words("where the definition gives")).collect(),
    })
}

fn by_name(map: &MapText) -> HashMap<String, &Settings> {
    map.columns.iter().map(|column| (column.name(), column)).collect()
}

/// In the draft's order. A column that was added by hand follows the one that it followed before.
fn columns(base: Option<&MapText>, existing: &MapText, draft: &MapText) -> Vec<Settings> {
    let (in_base, in_existing, in_draft) = (base.map(by_name).unwrap_or_default(), by_name(existing), by_name(draft));
    let (mut added, mut previous) = (HashMap::<_, Vec<_>>::new(), None);
    for column in &existing.columns {
        match column.name() {
            name if in_draft.contains_key(&name) => previous = Some(name),
            name if base.is_none() || in_base.contains_key(&name) => {}
            _ => added.entry(previous.clone()).or_default().push(column.clone()),
        }
    }
    let mut columns = added.remove(&None).unwrap_or_default();
    for column in &draft.columns {
        let name = column.name();
        match (in_base.get(&name).copied(), in_existing.get(&name)) {
            (base, Some(existing)) => columns.push(settings(base, existing, column)),
            (None, None) => columns.push(column.clone()),
            (Some(_), None) => {}
        }
        columns.extend(added.remove(&Some(name)).unwrap_or_default());
    }
    columns
}

fn settings(base: Option<&Settings>, existing: &Settings, draft: &Settings) -> Settings {
    let choose = |key: &str| {
        let (own, new) = (existing.get(key), draft.get(key));
        let is_layout = LAYOUT.contains(&key);
        match base.map(|base| base.get(key)) {
            Some(old) if same(own, old) || (is_layout && !same(old, new)) => new,
            Some(_) => own,
            None if is_layout => new,
            // An outdated one of these merges rows or garbles text. CCSID 37 may only have been assumed.
            None if (key == "key" && own.is_some()) || (key == "ccsid" && new != Some("37")) => new.or(own),
            None if OPTIONAL.contains(&key) => own,
            None => own.or(new),
        }
    };
    let chosen = keys(draft, existing).filter_map(|key| Some((key.to_owned(), choose(key)?.to_owned())));
    let mut merged = Settings(chosen.collect());
    // The two exclude each other.
    if DEFAULTS.iter().all(|key| merged.get(key).is_some()) {
        merged.0.retain(|(key, _)| !DEFAULTS.contains(&key.as_str()) || existing.get(key).is_some());
    }
    merged
}

fn keys<'a>(one: &'a Settings, other: &'a Settings) -> impl Iterator<Item = &'a str> {
    one.keys().chain(other.keys().filter(|key| one.get(key).is_none()))
}

/// However they are quoted and spaced.
fn same(one: Option<&str>, other: Option<&str>) -> bool {
    let value = |text: Option<&str>| text?.parse::<toml::Value>().ok();
    one == other || value(one).is_some_and(|one| Some(one) == value(other))
}

enum Difference<'a> {
    Setting { column: Option<String>, key: &'a str, old: Option<&'a str>, new: Option<&'a str> },
    Added(String),
    Removed(String),
    Order,
}

fn differences<'a>(old: &'a MapText, new: &'a MapText) -> Vec<Difference<'a>> {
    let of = |column: Option<String>, old: &'a Settings, new: &'a Settings| {
        let differing = keys(new, old).filter(|key| !same(old.get(key), new.get(key)));
        differing.map(move |key| Difference::Setting {
            column: column.clone(),
            key,
            old: old.get(key),
            new: new.get(key),
        })
    };
    let (in_old, in_new) = (by_name(old), by_name(new));
    let mut found: Vec<_> = of(None, &old.table, &new.table).collect();
    let (staying, gone): (Vec<_>, _) =
        old.columns.iter().map(Settings::name).partition(|name| in_new.contains_key(name));
    found.extend(gone.into_iter().map(Difference::Removed));
    for column in &new.columns {
        match in_old.get(&column.name()) {
            Some(old) => found.extend(of(Some(column.name()), old, column)),
            None => found.push(Difference::Added(column.name())),
        }
    }
    if !new.columns.iter().map(Settings::name).filter(|name| in_old.contains_key(name)).eq(staying) {
        found.push(Difference::Order);
    }
    found
}

impl Difference<'_> {
    fn words(&self, versus: &str) -> String {
        match self {
            Self::Setting { column, key, old, new } => {
                let column = column.as_ref().map(|name| format!("column {name}: ")).unwrap_or_default();
                let new = new.map_or_else(|| format!("no {key}"), |new| format!("{key} = {new}"));
                format!("{column}{new}{}", old.map(|old| format!(", {versus} {old}")).unwrap_or_default())
            }
            Self::Added(name) => format!("column {name} added"),
            Self::Removed(name) => format!("column {name} removed"),
            Self::Order => "the columns in another order".to_owned(),
        }
    }
}

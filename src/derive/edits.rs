//! Carries a person's edits of a map over to the map that the definition gives now.
//!
//! An edit is whatever differs from the base: the map that the definition gave last time.

use std::collections::{HashMap, HashSet};

use super::map_text::{Item, LISTS, MapText, Settings};
use super::render::SIGNATURE;
use super::sift;
use crate::schema::TableMap;

/// How the bytes are read. An edit of these was for the field as it was, so a new definition overrules it.
const LAYOUT: [&str; 4] = ["type", "scale", "format", "length"];
const DEFAULTS: [&str; 3] = ["default", "default_null", "default_current"];
/// A map reads the journal as well without these, and earlier releases did not write them.
const ADDITIONS: [&str; 7] =
    ["default", "new_rows_only", "default_null", "default_current", "next_value", "generated", "promote_with"];
/// People leave these out on purpose.
const OPTIONAL: [&str; 3] = ["key", "target", "skip"];

pub struct Merged {
    pub text: String,
    /// How it differs from the existing map.
    pub changes: Vec<String>,
    /// How it differs from the draft.
    pub edits: Vec<String>,
    /// The existing map is the draft, but for notes, next values and settings that an earlier release did not write.
    pub is_as_good: bool,
}

/// `None` unless both are maps.
pub fn merge(base: Option<&str>, existing: &str, draft: &str) -> Option<Merged> {
    let heading_of =
        |text: &str| text.split_inclusive('\n').take_while(|line| line.starts_with('#')).collect::<String>();
    let (heading, base_heading) = (heading_of(draft), base.map(heading_of));
    let (mut existing, draft) = (MapText::read(existing)?, MapText::read(draft)?);
    let base = base.and_then(MapText::read);
    let written: HashSet<_> = base.iter().flat_map(MapText::comment_lines).chain(draft.comment_lines()).collect();
    for comments in existing.comments.values_mut() {
        comments.above.retain(|line| !written.contains(line) && !line.starts_with(SIGNATURE));
    }
    let notes_differ = base_heading.is_some_and(|old| old != heading);
    let mut merged = MapText {
        heading,
        lists: std::array::from_fn(|list| {
            items(base.as_ref().map(|base| &*base.lists[list]), &existing.lists[list], &draft.lists[list])
        }),
        table: settings(base.as_ref().map(|base| &base.table), &existing.table, &draft.table),
        columns: columns(base.as_ref(), &existing, &draft),
        comments: existing.comments.clone(),
    };
    let unsuited = drop_unsuited(&mut merged, &existing);
    let (mut changes, edits) = (differences(&existing, &merged), differences(&draft, &merged));
    changes.extend(notes_differ.then_some(Difference::Notes));
    let adds_newer = |change: &Difference| match change {
        Difference::Setting { key, old, .. } => *key == "next_value" || (old.is_none() && ADDITIONS.contains(key)),
        other => matches!(other, Difference::Notes),
    };
    Some(Merged {
        is_as_good: edits.is_empty() && changes.iter().all(adds_newer) && merged.comment_lines().next().is_none(),
        text: merged.to_string(),
        changes: changes.iter().map(|change| change.words("in place of")).collect(),
        edits: edits.iter().map(|edit| edit.words("where the definition gives")).chain(unsuited).collect(),
    })
}

/// A part of a merged map that comes from the draft.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum New {
    Item(usize, usize),
    Setting(usize, &'static str),
}

/// Takes out what the draft adds and an edit rules out, such as a view of a column that was skipped. Returns the causes.
fn drop_unsuited(merged: &mut MapText, existing: &MapText) -> Vec<String> {
    if TableMap::parse(&merged.to_string(), "").is_ok() {
        return vec![];
    }
    let (mut parts, in_existing) = (vec![], by_name(existing));
    for (at, column) in merged.columns.iter().enumerate() {
        let own = in_existing.get(&column.name());
        let is_new = |key: &&str| column.get(key).is_some() && own.is_some_and(|own| own.get(key).is_none());
        parts.extend(ADDITIONS.into_iter().filter(is_new).map(|key| New::Setting(at, key)));
    }
    for (list, items) in merged.lists.iter().enumerate() {
        let own: HashSet<_> = existing.lists[list].iter().map(|item| &item.text).collect();
        parts.extend((0..items.len()).filter(|&at| !own.contains(&items[at].text)).map(|at| New::Item(list, at)));
    }
    let without = |map: &MapText, dropped: &dyn Fn(&New) -> bool| {
        let mut map = map.clone();
        // From the end, so that the places of the others hold.
        for part in parts.iter().rev().filter(|part| dropped(part)) {
            match *part {
                New::Item(list, at) => drop(map.lists[list].remove(at)),
                New::Setting(at, key) => map.columns[at].0.retain(|(own, _)| own != key),
            }
        }
        map
    };
    let with_only = |kept: &[New]| {
        let kept: HashSet<_> = kept.iter().collect();
        without(merged, &|part| !kept.contains(part)).to_string()
    };
    let refused: HashMap<_, _> = sift::refused(&parts, with_only).into_iter().flatten().collect();
    *merged = without(merged, &|part| refused.contains_key(part));
    parts.iter().filter_map(|part| Some(format!("left out for an edit: {}", refused.get(part)?))).collect()
}

fn by_id(items: &[Item]) -> HashMap<&str, &Item> {
    items.iter().map(|item| (&*item.id, item)).collect()
}

/// In the draft's order, and then those that were added by hand.
fn items(base: Option<&[Item]>, existing: &[Item], draft: &[Item]) -> Vec<Item> {
    let (in_base, in_existing, in_draft) = (by_id(base.unwrap_or_default()), by_id(existing), by_id(draft));
    let is_edited = |own: &Item| in_base.get(&*own.id).is_none_or(|old| !same(Some(&old.text), Some(&own.text)));
    let derived = draft.iter().filter_map(|new| match in_existing.get(&*new.id) {
        Some(&own) if is_edited(own) || same(Some(&own.text), Some(&new.text)) => Some(own),
        Some(_) => Some(new),
        // Every release has written the plain indexes, so a map that lacks one had it removed.
        None if in_base.contains_key(&*new.id) || (base.is_none() && new.text.starts_with('[')) => None,
        None => Some(new),
    });
    let added = existing.iter().filter(|own| !in_draft.contains_key(&*own.id) && is_edited(own));
    derived.chain(added).cloned().collect()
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
    // They exclude each other.
    if DEFAULTS.iter().filter(|key| merged.get(key).is_some()).count() > 1 {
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
    Setting {
        column: Option<String>,
        key: &'a str,
        old: Option<&'a str>,
        new: Option<&'a str>,
    },
    /// With the word for its kind, and what became of it.
    Item(&'static str, &'a str, &'static str),
    Notes,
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
    for (((_, word), old), new) in LISTS.into_iter().zip(&old.lists).zip(&new.lists) {
        let (in_old, in_new) = (by_id(old), by_id(new));
        let gone = old.iter().filter(|item| !in_new.contains_key(&*item.id));
        found.extend(gone.map(|item| Difference::Item(word, &item.id, "removed")));
        found.extend(new.iter().filter_map(|item| match in_old.get(&*item.id) {
            None => Some(Difference::Item(word, &item.id, "added")),
            Some(old) if same(Some(&old.text), Some(&item.text)) => None,
            Some(_) => Some(Difference::Item(word, &item.id, "altered")),
        }));
    }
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
            Self::Item(kind, id, fate) => format!("{kind} {id} {fate}"),
            Self::Notes => "the notes at the top".to_owned(),
            Self::Added(name) => format!("column {name} added"),
            Self::Removed(name) => format!("column {name} removed"),
            Self::Order => "the columns in another order".to_owned(),
        }
    }
}

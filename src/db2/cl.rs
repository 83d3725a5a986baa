//! CL commands for an operator to run. A name that is unknown, or not safe in CL, becomes words to replace.

use crate::name::ObjectName;
use crate::schema::TableMap;

const JOURNAL: &str = "LIBRARY/JOURNAL";
const FILE: &str = "LIBRARY/FILE";
const DATA_AREA: &str = "LIBRARY/DATA_AREA";
/// What comes before a data area's value in an entry: 52 bytes at its creation, and at a change what the entry says.
const AREA_HEADER: usize = 100;

fn name_or(name: impl Into<Option<ObjectName>>, placeholder: &str) -> String {
    name.into().filter(ObjectName::is_plain).map_or(placeholder.to_owned(), |name| name.untyped().into())
}

/// Where an extract starts.
#[derive(Clone, Copy)]
pub enum Start {
    Oldest,
    /// Which entry that is, only the operator knows.
    AfterFailback,
    /// The receiver and the number of the last entry that was read, so that the overlap proves that none is missed.
    At(Option<ObjectName>, u64),
}

impl Start {
    pub(super) fn receiver(self) -> Option<ObjectName> {
        if let Self::At(receiver, _) = self { receiver.filter(ObjectName::is_plain) } else { None }
    }

    pub(super) fn sequence(self) -> Option<String> {
        match self {
            Self::Oldest => None,
            Self::AfterFailback => Some("FIRST_ENTRY_AFTER_THE_FAILBACK".to_owned()),
            Self::At(_, sequence) => Some(sequence.to_string()),
        }
    }
}

/// The lines of a DSPJRN command with room for the maps' rows.
pub fn extract<'a>(journal: Option<ObjectName>, start: Start, maps: impl Iterator<Item = &'a TableMap>) -> [String; 3] {
    let lengths = match lengths(maps) {
        Some((data, indicators)) => format!("ENTDTALEN(*VARLEN {data} 200) NULLINDLEN(*VARLEN {indicators} 50)"),
        // With no map to go by, only the system knows what is long enough.
        None => "ENTDTALEN(*CALC) NULLINDLEN(*CALC)".to_owned(),
    };
    let range = start.receiver().map_or("*CURCHAIN".to_owned(), |receiver| format!("{receiver} *CURRENT"));
    let from = start.sequence().unwrap_or("*FIRST".to_owned());
    [
        format!("DSPJRN JRN({}) RCVRNG({range}) FROMENTLRG({from})", name_or(journal, JOURNAL)),
        "JRNCDE((R) (C) (F) (D) (J) (E)) OUTPUT(*OUTFILE) OUTFILFMT(*TYPE5) OUTFILE(XFER/ENTRIES)".to_owned(),
        lengths,
    ]
}

/// ENTDTALEN and NULLINDLEN, which share what the header leaves of a record.
fn lengths<'a>(maps: impl Iterator<Item = &'a TableMap>) -> Option<(usize, usize)> {
    let needs = maps.map(|map| match map.source.is_data_area() {
        true => (AREA_HEADER + map.width(), 0),
        false => (map.width(), map.columns.len()),
    });
    let (width, columns) = needs.reduce(|most, need| (most.0.max(need.0), most.1.max(need.1)))?;
    let indicators = columns.clamp(50, TableMap::MOST_INDICATORS);
    Some((width.clamp(200, TableMap::OUTFILE_ROOM - indicators), indicators))
}

/// A map of which [`extract`] has to cut replicated columns, and the bytes that it has room for.
pub fn too_wide<'a>(mut maps: impl Iterator<Item = &'a TableMap> + Clone) -> Option<(&'a TableMap, usize)> {
    let (room, _) = lengths(maps.clone())?;
    Some((maps.find(|map| map.needed_width() > room)?, room))
}

pub fn stop_minimizing(journal: Option<ObjectName>) -> String {
    format!("CHGJRN JRN({}) JRNRCV(*GEN) MINENTDTA(*NONE)", name_or(journal, JOURNAL))
}

pub fn activate_journal(journal: ObjectName) -> String {
    format!("CHGJRN JRN({}) JRNSTATE(*ACTIVE)", name_or(journal, JOURNAL))
}

pub fn stop_caching(journal: ObjectName) -> String {
    format!("CHGJRN JRN({}) JRNCACHE(*NO)", name_or(journal, JOURNAL))
}

pub fn keep_receivers(journal: ObjectName) -> String {
    format!("CHGJRN JRN({}) DLTRCV(*NO)", name_or(journal, JOURNAL))
}

pub fn start_journaling(table: ObjectName, journal: impl Into<Option<ObjectName>>) -> String {
    if table.is_data_area() {
        let (area, journal) = (name_or(table, DATA_AREA), name_or(journal, JOURNAL));
        return format!("STRJRNOBJ OBJ({area}) OBJTYPE(*DTAARA) JRN({journal}) IMAGES(*BOTH)");
    }
    format!("STRJRNPF FILE({}) JRN({}) IMAGES(*BOTH) OMTJRNE(*OPNCLO)", name_or(table, FILE), name_or(journal, JOURNAL))
}

pub fn end_journaling(table: ObjectName) -> String {
    match table.is_data_area() {
        true => format!("ENDJRNOBJ OBJ({}) OBJTYPE(*DTAARA)", name_or(table, DATA_AREA)),
        false => format!("ENDJRNPF FILE({})", name_or(table, FILE)),
    }
}

pub fn journal_both_images(table: ObjectName) -> String {
    format!("CHGJRNOBJ OBJ(({} *FILE)) ATR(*IMAGES) IMAGES(*BOTH)", name_or(table, FILE))
}

pub fn restore_receiver(receiver: ObjectName) -> String {
    let receiver = name_or(receiver, "LIBRARY/RECEIVER");
    let (library, name) = receiver.split_once('/').unwrap_or_default();
    format!("RSTOBJ OBJ({name}) SAVLIB({library}) DEV(DEVICE) OBJTYPE(*JRNRCV)")
}

/// `None` if the name is not safe in CL: these commands are run as printed, so none may hold a placeholder.
pub fn delete_receiver(receiver: ObjectName) -> Option<String> {
    receiver.is_plain().then(|| format!("DLTJRNRCV JRNRCV({receiver})"))
}

pub fn start_host_server() -> String {
    "STRHOSTSVR SERVER(*DATABASE)".to_owned()
}

pub fn enable_profile() -> String {
    "CHGUSRPRF USRPRF(PROFILE) STATUS(*ENABLED)".to_owned()
}

/// Lets a profile read the journal. If its name is not safe in CL, the operator picks it from a list instead.
pub fn grant_journal(journal: ObjectName) -> String {
    if !journal.is_plain() {
        return "WRKJRN".to_owned();
    }
    format!("GRTOBJAUT OBJ({journal}) OBJTYPE(*JRN) USER(PROFILE) AUT(*OBJOPR *READ *EXECUTE *OBJEXIST)")
}

//! The names that an entry holds in its data rather than in its header.

use crate::journal::{Entry, EntryType};
use crate::name::{Name, ObjectName};
use crate::schema::CodePage;

const FILE_RENAMED: EntryType = EntryType(*b"DFN");
const FILE_MOVED: EntryType = EntryType(*b"DFM");

/// Sets `related`, and the member of an F entry whose header has none. Every other field must be filled already.
pub fn read_data_names(entry: &mut Entry, code_page: CodePage) {
    let data = &entry.data;
    let name = |index: usize| data.get(index * 10..index * 10 + 10).map_or(Name::BLANK, |bytes| code_page.name(bytes));
    let or = |given: Name, header| if given.is_blank() { header } else { given };
    entry.related = match entry.kind {
        EntryType::PR | EntryType::NR => ObjectName::new(name(1), name(0)),
        // DDL data begins with file, library, member, new file, new library. Only what changed need be there.
        FILE_RENAMED | FILE_MOVED if !(name(3).is_blank() && name(4).is_blank()) => {
            ObjectName::new(or(name(4), entry.table.library), or(name(3), entry.table.name))
        }
        // The old name and the new, of which the header has one.
        EntryType::EM | EntryType::EN => [0, 3]
            .map(|first| ObjectName::new(or(name(first + 1), entry.table.library), or(name(first), entry.table.name)))
            .into_iter()
            .find(|&other| other != entry.table.untyped())
            .unwrap_or_default(),
        _ => ObjectName::default(),
    };
    let lacks_member = entry.kind.code() == b'F' && entry.member.is_blank();
    if lacks_member && entry.table == ObjectName::new(name(1), name(0)) {
        entry.member = name(2);
    }
    entry.type_names();
}

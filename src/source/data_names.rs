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
    entry.related = match entry.kind {
        EntryType::PR | EntryType::NR => ObjectName::new(name(1), name(0)),
        // DDL data begins with file, library, member, new file, new library. Only what changed need be there.
        FILE_RENAMED | FILE_MOVED if !(name(3).is_blank() && name(4).is_blank()) => {
            let or = |new: Name, old| if new.is_blank() { old } else { new };
            ObjectName::new(or(name(4), entry.table.library), or(name(3), entry.table.name))
        }
        _ => ObjectName::default(),
    };
    let lacks_member = entry.kind.code() == b'F' && entry.member.is_blank();
    if lacks_member && entry.table == ObjectName::new(name(1), name(0)) {
        entry.member = name(2);
    }
}

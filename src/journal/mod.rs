//! What an entry, an entry type and a position are.

mod data_area;
mod effect;
mod entry;
mod entry_type;
mod packing;
mod position;
mod time;

pub use data_area::{AreaValue, Unreadable};
pub use effect::Effect;
pub use entry::{Entries, Entry, Job, Minimized};
pub use entry_type::EntryType;
pub use packing::Packed;
pub use position::{Point, Position};
pub use time::JournalTime;

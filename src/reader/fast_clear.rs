//! Tells the entries that accompany a fast clear from a real end of journaling or a real removal of a member.
//!
//! To clear or alter a table under commitment control, IBM i swaps its member, and so ends and restarts journaling:
//! once after `F CH`, and again when the change is undone. An undoing can also bring an `F MD` that means nothing.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::journal::{Entry, EntryType};
use crate::name::ObjectName;

/// The tables whose member is being swapped, each until its next `F JM`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Swaps(BTreeMap<ObjectName, Swap>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Swap {
    /// After `F CH`. The attempt can fail, and then no swap follows.
    Attempted {
        job: u32,
    },
    Begun,
    Undoing,
}

impl Swaps {
    pub fn undoing(&mut self, tables: impl IntoIterator<Item = ObjectName>) {
        self.0.extend(tables.into_iter().map(|table| (table, Swap::Undoing)));
    }

    /// Follows the swaps, and says whether the entry only accompanies one and must be ignored.
    pub fn is_part_of_swap(&mut self, entry: &Entry) -> bool {
        match entry.kind {
            EntryType::CH => {
                self.0.insert(entry.table, Swap::Attempted { job: entry.job.number });
                true
            }
            EntryType::EJ | EntryType::EF | EntryType::JF | EntryType::JM => {
                let swap = self.0.get_mut(&entry.table);
                let swapping = swap.is_some();
                if let Some(swap @ Swap::Attempted { .. }) = swap {
                    *swap = Swap::Begun;
                }
                if entry.kind == EntryType::JM {
                    self.0.remove(&entry.table);
                }
                entry.ignore_on_apply.unwrap_or(swapping)
            }
            _ if self.0.is_empty() => false,
            EntryType::MD => self.0.get(&entry.table) == Some(&Swap::Undoing),
            // The job's `F CH` led to no swap. Forget it, or a later, real end of journaling would be ignored.
            EntryType::SU | EntryType::RB | EntryType::CM => {
                self.0.retain(|_, swap| *swap != Swap::Attempted { job: entry.job.number });
                false
            }
            EntryType::CG | EntryType::CR => {
                self.0.remove(&entry.table);
                false
            }
            _ => false,
        }
    }
}

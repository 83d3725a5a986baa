//! Where to go on once receivers that the replica needs are gone.
//!
//! Going on means loading every table anew. From another system, or one that was restored from an old save, that would
//! destroy the very rows that a failover needs. So it takes evidence that this is the same journal, further on.

use super::chain::{Chain, Receiver};
use super::journal::LiveJournal;
use super::start::{Bookmark, Start};
use crate::error::Result;

impl LiveJournal {
    /// The oldest receiver that is left, if the bookmark's does not lead there. With `is_vouched`, a person has said
    /// that this is the right journal.
    pub async fn start_after_loss(&self, bookmark: Bookmark, is_vouched: bool) -> Result<Option<Start>> {
        let chain = Chain::read(&self.host, self.name).await?;
        chain.attached()?;
        Ok(first_after_loss(&chain.0, bookmark, is_vouched).map(|receiver| Start::Receiver(receiver.name)))
    }
}

fn first_after_loss(chain: &[Receiver], bookmark: Bookmark, is_vouched: bool) -> Option<&Receiver> {
    let left = chain.chunk_by(|one, next| one.is_readable() && one.next == Some(next.name)).next_back()?;
    let (older, first) = (&chain[..chain.len() - left.len()], left.first()?);
    let has_bookmark =
        |receiver: &Receiver| Some(receiver.name) == bookmark.receiver && receiver.holds(bookmark.sequence);
    let is_later = first.attached_at >= Some(bookmark.time);
    let is_same_chain = first.previous.is_some()
        && first.first > bookmark.sequence
        && (older.iter().any(has_bookmark) || !older.iter().any(Receiver::is_readable));
    (is_later && (is_same_chain || is_vouched)).then_some(first)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::journal::JournalTime;
    use crate::name::ObjectName;

    fn name(number: u64) -> ObjectName {
        format!("L/R{number}").parse().unwrap()
    }

    /// Receiver n has the entries, and the times, from 100 n on.
    fn chain(numbers: &[u64]) -> Vec<Receiver> {
        let receiver = |&number: &u64| Receiver {
            name: name(number),
            status: "ONLINE".into(),
            first: number * 100,
            last: number * 100 + 99,
            attached_at: Some(JournalTime(number as i64 * 100)),
            detached_at: None,
            previous: Some(name(number - 1)),
            next: Some(name(number + 1)),
            pending: None,
        };
        numbers.iter().map(receiver).collect()
    }

    fn start(chain: &[Receiver], is_vouched: bool) -> Option<u64> {
        let bookmark = Bookmark { receiver: Some(name(3)), sequence: 350, time: JournalTime(350) };
        first_after_loss(chain, bookmark, is_vouched).map(|receiver| receiver.first / 100)
    }

    #[test]
    fn deleted_and_freed_receivers_are_passed() {
        assert_eq!(
            [&[5, 6][..], &[2, 3, 5], &[3, 4, 5]].map(|left| start(&chain(left), false)),
            [Some(5), Some(5), None]
        );
        let mut freed = chain(&[3, 4, 5]);
        freed[1].status = "FREED".into();
        assert_eq!(start(&freed, false), Some(5));
    }

    #[test]
    fn a_journal_that_may_be_another_or_restored_needs_a_persons_word() {
        let (mut new, mut renumbered) = (chain(&[5]), chain(&[5]));
        (new[0].previous, renumbered[0].first) = (None, 201);
        for other in [new, renumbered, chain(&[1, 5])] {
            assert_eq!((start(&other, false), start(&other, true).is_some()), (None, true));
        }
        assert_eq!(start(&chain(&[1, 2]), true), None);
    }
}

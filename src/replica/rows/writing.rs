//! Writes the rows of a batch: first on trust and, only if the replica surprises, again with care.
//!
//! Plain inserts, updates and deletes are about twice as fast as statements that find out what was there. Their counts
//! and the key's unique index prove that each change found what it expected, so no repair goes unseen. If a row
//! meets another that may yet leave the key, a third pass lets it [wait](super::duplicates).

use futures_util::FutureExt;
use hashbrown::{HashMap, HashSet};
use tokio_postgres::Client;

use super::Binding;
use super::cascades::CascadeChecks;
use super::duplicates::Duplicates;
use super::ordered::RowWriter;
use super::requests::{Answer, Requests};
use super::{folding, sets};
use crate::replica::failure::Failure;
use crate::transformer::{Action, Repair};

/// A step that writes rows.
#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub binding: &'a Binding,
    pub action: &'a Action,
    /// The table has needed repairs lately, so trust would only waste a try.
    pub careful: bool,
}

impl Write<'_> {
    /// Whether it can set off a foreign key's action. A key can refer only to columns that have a unique index.
    pub(super) fn can_cascade(&self) -> bool {
        let Binding { map, definition, .. } = self.binding;
        match self.action {
            Action::Row(change) if change.new.is_some() => {
                definition.cascades_updates && (change.moves_row() || definition.has_second_unique(map))
            }
            Action::Row(_) | Action::Clear { .. } => definition.cascades,
            _ => false,
        }
    }
}

/// Each is slower than the one before, and is tried only if that fails.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Trusting,
    Careful,
    /// Rows wait while their keys are taken.
    Deferring,
}

/// Returns the repairs, each with the index of its write, in order.
pub async fn write(
    client: &Client,
    writes: &[Write<'_>],
    cascades: &CascadeChecks,
) -> Result<Vec<(usize, Repair)>, Failure> {
    for Write { binding, action, .. } in writes {
        binding.grow(|| match action {
            Action::Set(set) => sets::rows(set, false).count(),
            Action::Row(change) => change.takes_key().into(),
            _ => 0,
        });
    }
    let folded = folding::write(client, writes, cascades).await?;
    let left = writes.iter().copied().enumerate().filter(|(_, write)| !folded.contains(&write.binding.oid()));
    let (indexes, writes): (Vec<_>, Vec<_>) = left.unzip();
    if writes.is_empty() {
        return Ok(Vec::new());
    }
    let mut waiting: Vec<_> =
        writes.iter().map(|write| write.binding).filter(|bound| bound.has_duplicates.get()).collect();
    waiting.sort_by_key(|binding| binding.map.source);
    waiting.dedup_by_key(|binding| binding.map.source);
    // A rollback since they were last written has dropped the table in which their rows waited.
    for binding in &waiting {
        Duplicates::new(client, binding).open().await?;
    }
    let answers = match waiting.is_empty() {
        true => attempt_each_mode(client, &writes, cascades).await?,
        false => attempt(client, &writes, cascades, Mode::Deferring).await?,
    };
    let mut repairs = Vec::new();
    for (write, answer) in answers {
        if let Answer::Repaired(found) = answer {
            repairs.extend(found.into_iter().map(|repair| (indexes[write], repair)));
        }
    }
    repairs.sort_by_key(|(write, repair)| (*write, repair.sequence));
    Ok(repairs)
}

async fn attempt_each_mode(
    client: &Client,
    writes: &[Write<'_>],
    cascades: &CascadeChecks,
) -> Result<Vec<(usize, Answer)>, Failure> {
    let (saved, mut outcome) = tokio::join!(biased; client.batch_execute("SAVEPOINT trust"), attempt(client, writes, cascades, Mode::Trusting));
    saved?;
    for mode in [Mode::Careful, Mode::Deferring] {
        match &outcome {
            Ok(answers) if answers.iter().any(|(_, answer)| matches!(answer, Answer::Surprised)) => {}
            Err(Failure::Rejected(_)) => {}
            _ => break,
        }
        client.batch_execute("ROLLBACK TO trust").await?;
        outcome = attempt(client, writes, cascades, mode).await;
    }
    let answers = outcome?;
    // Sent with whatever comes next. Left in place, savepoints would nest deeper with each part of a large transaction.
    _ = client.batch_execute("RELEASE trust").now_or_never();
    Ok(answers)
}

async fn attempt<'a>(
    client: &'a Client,
    writes: &'a [Write<'a>],
    cascades: &'a CascadeChecks,
    mode: Mode,
) -> Result<Vec<(usize, Answer)>, Failure> {
    let mut requests = Requests::new();
    let may_pass = passing_duplicates(writes);
    for index in sending_order(writes) {
        let Write { binding, action, careful } = writes[index];
        let careful = careful || mode != Mode::Trusting || !binding.definition.guards_key(&binding.map);
        cascades.send(client, Write { binding, action, careful }, requests.of(index)).await?;
        match action {
            Action::Set(set) if mode == Mode::Deferring => {
                sets::write_deferring(client, binding, set, &mut requests).await?
            }
            Action::Set(set) if careful => sets::write_carefully(client, binding, set, &mut requests).await?,
            Action::Set(set) => sets::write_trusting(client, binding, set, &mut requests).await?,
            Action::Row(change) => {
                // An answer that nobody takes holds up those behind it, so nothing else may be waited for meanwhile.
                if !binding.row_statements.initialized() {
                    requests.drain().await?;
                }
                let writer = RowWriter::new(client, binding).await?;
                let may_wait = mode == Mode::Deferring && (may_pass[index] || binding.has_duplicates.get());
                if let Some(rrn) = change.rrn.filter(|_| may_wait) {
                    requests.drain().await?;
                    requests.send(binding, writer.write_deferring(change, rrn)).await?;
                    requests.drain().await?;
                } else if careful {
                    requests.send(binding, writer.write_carefully(change, may_pass[index])).await?;
                    if change.moves_row() {
                        requests.drain().await?;
                    }
                } else {
                    requests.send(binding, writer.write_trusting(change)).await?;
                }
            }
            &Action::Clear { member, after_rrn } => {
                let cleared =
                    async move { sets::clear(client, binding, member, after_rrn).await.map(|()| Answer::AsExpected) };
                requests.send(binding, cleared).await?;
            }
            Action::EndTransaction if binding.has_duplicates.get() => {
                let repairs = requests.run(binding, Duplicates::new(client, binding).finish()).await?;
                requests.send(binding, async { Ok(Answer::Repaired(repairs)) }).await?;
            }
            Action::Check(_) | Action::EndTransaction | Action::Adopt | Action::State(_) => {}
        }
    }
    requests.finish().await
}

/// For each write, whether a row that has its new key may still leave that key in the same transaction. Any other
/// duplicate is a repair at once, and waiting would only make that slow.
fn passing_duplicates(writes: &[Write]) -> Vec<bool> {
    // For each table whose transaction is known to end, the keys that its later changes start from.
    let (mut later, mut may_pass) = (HashMap::<_, HashSet<&[u8]>>::new(), vec![false; writes.len()]);
    for (write, may_pass) in writes.iter().zip(&mut may_pass).rev() {
        let table = write.binding.map.source;
        match write.action {
            Action::EndTransaction => drop(later.insert(table, HashSet::new())),
            Action::Row(change) => {
                let new_key = change.new.as_ref().filter(|_| change.takes_key() && change.rrn.is_some());
                let keys = later.get_mut(&table);
                *may_pass = new_key.is_some_and(|(key, _)| keys.as_ref().is_none_or(|keys| keys.contains(&key[..])));
                keys.into_iter().for_each(|keys| keys.extend(change.old_key.as_deref()));
            }
            _ => drop(later.remove(&table)),
        }
    }
    may_pass
}

/// A COPY waits for all before it, so it goes first where it is its table's only write.
fn sending_order(writes: &[Write]) -> Vec<usize> {
    let mut per_table = HashMap::<_, usize>::new();
    let has_rows =
        |write: &&Write| !matches!(write.action, Action::EndTransaction) || write.binding.has_duplicates.get();
    writes.iter().filter(has_rows).for_each(|write| *per_table.entry(write.binding.map.source).or_default() += 1);
    let goes_first = |&index: &usize| match &writes[index] {
        Write { binding, action: Action::Set(set), .. } => {
            per_table[&binding.map.source] == 1 && sets::wants_copy(binding, set)
        }
        _ => false,
    };
    let (first, rest): (Vec<_>, Vec<_>) = (0..writes.len()).partition(goes_first);
    [first, rest].concat()
}

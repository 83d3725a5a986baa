//! Writes the feed's changes in the transaction that applies them, and hands them to the user's procedure.

use hashbrown::HashSet;
use tokio::sync::OnceCell;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Statement};

use super::blocks::{self, Block};
use crate::error::ErrorKind;
use crate::replica::connect::copy_in;
use crate::replica::failure::Failure;
use crate::replica::sql::{identifier, literal};
use crate::transformer::{FeedChange, FeedSettings, Procedure};

const RESERVE: &str =
    "UPDATE jrnsync.subscriptions SET last_change = last_change + $2 WHERE name = $1 RETURNING last_change - $2";

/// Numbers can restart within the transaction, so the latest change is the one.
const REPAIRED: &str = "
SELECT max(block_end) AS block_end, max(position) AS position
FROM jrnsync.changes, json_extract_path_text(change::json, 'sequence') sequence
WHERE subscription = $1 AND block_end > $2 AND sequence IN (SELECT unnest($3)) GROUP BY sequence";
/// The action is a change's last field.
const RELABELLED: &str = r#"regexp_replace(change, '"applied"}$', '"repaired"}')"#;

/// A record's changes and their undo entries nest like brackets, so a pair is two neighbours at one depth. This is
/// done here, since the first of the two may have left memory long ago. It has no join, which the planner, blind to rows
/// this new, would make quadratic.
const UNDONE: &str = "
WITH new AS (
  SELECT *, bool_or(undoes) OVER (PARTITION BY cycle) AS has_undo
  FROM jrnsync.changes WHERE subscription = $1 AND block_end > $2 AND cycle <> 0),
nested AS (
  SELECT block_end, position, undoes, cycle, c.*, undoes::int + sum(CASE WHEN undoes THEN -1 ELSE 1 END)
         OVER (PARTITION BY cycle, c.table, member, record ORDER BY position) AS depth
  FROM new, json_to_record(change::json) c (\"table\" text, member text, record text, operation text)
  WHERE has_undo AND operation <> 'clear'),
paired AS (
  SELECT block_end, position,
         operation <> ALL ($3) OR CASE WHEN undoes THEN NOT lag(undoes) OVER w ELSE lead(undoes) OVER w END AS gone
  FROM nested WINDOW w AS (PARTITION BY cycle, \"table\", member, record, depth ORDER BY position))
SELECT block_end, position FROM paired WHERE gone";

/// The procedure has had them, and nobody else wants them.
const DISCARD: &str = "DELETE FROM jrnsync.change_blocks WHERE subscription = $1 AND position > $2
                       AND NOT EXISTS (SELECT FROM jrnsync.subscribers WHERE subscription = $1)";

/// The feed's part of the writer's open transaction. After a failure the writer resumes, with a new one.
pub struct Outbox {
    pub settings: FeedSettings,
    /// The entries of this batch that needed a repair. A batch with changes for the feed has one numbering.
    repaired: HashSet<u64>,
    parts: Vec<StagedPart>,
    has_undo: bool,
    copy: OnceCell<Statement>,
}

struct StagedPart {
    /// The position before its first change.
    start: i64,
    highest_sequence: u64,
}

impl Outbox {
    pub fn new(settings: FeedSettings) -> Self {
        Self { settings, repaired: HashSet::new(), parts: Vec::new(), has_undo: false, copy: OnceCell::new() }
    }

    pub fn repaired(&mut self, sequence: u64) {
        self.repaired.insert(sequence);
    }

    /// Takes the changes of a batch whose rows are written, or those that go ahead of their rows.
    pub async fn stage(
        &mut self,
        client: &Client,
        subscription: &str,
        changes: Vec<FeedChange>,
    ) -> Result<(), Failure> {
        let repaired = std::mem::take(&mut self.repaired);
        if !repaired.is_empty() {
            self.relabel_earlier(client, subscription, repaired.clone(), &changes).await?;
        }
        if changes.is_empty() {
            return Ok(());
        }
        let action = |change: &FeedChange| match change.skipped {
            true => "skipped-stale",
            false if self.settings.instead_of_tables => "feed-only",
            false if repaired.contains(&change.sequence) => "repaired",
            false => "applied",
        };
        let staged = async {
            let parameters: [(&(dyn ToSql + Sync), Type); 2] =
                [(&subscription, Type::TEXT), (&(changes.len() as i64), Type::INT8)];
            let copy = self.copy.get_or_try_init(|| client.prepare(blocks::COPY));
            let (reserved, copy) = tokio::try_join!(biased; client.query_typed_one(RESERVE, &parameters), copy)?;
            let before = reserved.try_get::<_, i64>(0)?;
            let write = |block: Block, out: &mut Vec<u8>| block.write(subscription, action, out);
            copy_in(client, copy, blocks::COLUMNS, blocks::blocks(&changes, before), write).await.map(|()| before)
        };
        let before = staged.await.map_err(|error| blame("the change feed cannot be written", error.into()))?;
        let highest_sequence = changes.iter().map(|change| change.sequence).fold(0, u64::max);
        self.parts.push(StagedPart { start: before, highest_sequence });
        self.has_undo |= changes.iter().any(|change| change.undoes);
        Ok(())
    }

    /// For changes that went ahead of their rows, and for rows that waited for their keys until the transaction ended.
    async fn relabel_earlier(
        &self,
        client: &Client,
        subscription: &str,
        mut repaired: HashSet<u64>,
        changes: &[FeedChange],
    ) -> Result<(), Failure> {
        changes.iter().for_each(|change| _ = repaired.remove(&change.sequence));
        let first_part = |&lowest| self.parts.iter().find(|part| part.highest_sequence >= lowest);
        if let Some(StagedPart { start, .. }) = repaired.iter().min().and_then(first_part) {
            let sequences: Vec<_> = repaired.iter().map(u64::to_string).collect();
            let parameters: [(&(dyn ToSql + Sync), Type); 3] =
                [(&subscription, Type::TEXT), (start, Type::INT8), (&sequences, Type::TEXT_ARRAY)];
            client.execute_typed(&blocks::replace(REPAIRED, RELABELLED), &parameters).await?;
        }
        Ok(())
    }

    /// Call just before the commit.
    pub async fn close(&mut self, client: &Client, subscription: &str) -> Result<(), Failure> {
        let Some(&StagedPart { start, .. }) = std::mem::take(&mut self.parts).first() else { return Ok(()) };
        let operations: Vec<_> = self.settings.operations.iter().map(|operation| operation.name()).collect();
        let parameters: [(&(dyn ToSql + Sync), Type); 3] =
            [(&subscription, Type::TEXT), (&start, Type::INT8), (&operations, Type::TEXT_ARRAY)];
        if std::mem::take(&mut self.has_undo) {
            client.execute_typed(&blocks::replace(UNDONE, "NULL"), &parameters).await?;
        }
        if let Some(procedure) = &self.settings.procedure {
            let failed = format!(
                "the feed's procedure {procedure} failed, so nothing of that transaction is applied. Correct it, or \
                 name another with `jrnsync feed on`, and run again"
            );
            let called = client.batch_execute(&calls(procedure, subscription, start)).await;
            called.map_err(|error| blame(&failed, error.into()))?;
            client.execute_typed(DISCARD, &parameters[..2]).await?;
        }
        Ok(())
    }
}

/// Calls the procedure for each change after `start`, with no round trip between them.
fn calls(procedure: &Procedure, subscription: &str, start: i64) -> String {
    let body = format!(
        "DECLARE lines text; line text; c jsonb; detail text;
         BEGIN
           FOR lines IN SELECT change FROM jrnsync.change_blocks WHERE subscription = {} AND position > {start}
                        ORDER BY position LOOP
             FOREACH line IN ARRAY string_to_array(lines, chr(10)) LOOP
               c := line::jsonb;
               CALL {}.{}(c);
             END LOOP;
           END LOOP;
         EXCEPTION WHEN OTHERS OR assert_failure THEN
           GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
           RAISE USING ERRCODE = SQLSTATE, MESSAGE = format('entry %s (%s of %s): %s', c->>'sequence', c->>'operation',
                                                            c->>'table', concat_ws('. ', SQLERRM, nullif(detail, '')));
         END",
        literal(subscription),
        identifier(&procedure.schema),
        identifier(&procedure.name),
    );
    format!("DO {}", literal(&body))
}

/// A rejection that names no table: the run finds the transaction, applies all before it, and makes no table stale.
fn blame(what: &str, failure: Failure) -> Failure {
    let cause = match failure {
        Failure::Rejected(rejection) => rejection.cause,
        Failure::Replica(error) if error.kind() == ErrorKind::Usage => error.to_string(),
        Failure::Replica(error) => return Failure::Replica(error.at("the change feed")),
        passing => return passing,
    };
    Failure::rejected(format!("{what}: {cause}"))
}

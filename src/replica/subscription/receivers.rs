//! The receivers that each subscription has passed, and when it finished with them.

use std::cell::{Cell, RefCell};

use serde::Deserialize;
use serde_json::json;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use crate::reader::{LastEntry, PassedReceiver};
use crate::replica::failure::Failure;
use crate::replica::subscription::format;

/// Far fewer than the 10,000 names that the system goes through before it uses one again.
const KEPT: usize = 1000;

/// A name that comes again replaces its earlier bearer, which the system must have deleted.
const PASS: &str = "
INSERT INTO jrnsync.receivers (subscription, receiver, number, passed)
SELECT DISTINCT ON (passed->>'receiver') $1, passed->>'receiver',
       place + (SELECT coalesce(max(number), 0) FROM jrnsync.receivers WHERE subscription = $1), passed
FROM unnest($2) WITH ORDINALITY new (passed, place) ORDER BY passed->>'receiver', place DESC
ON CONFLICT (subscription, receiver) DO UPDATE SET number = excluded.number, passed = excluded.passed, finished_at = NULL";

const FORGET: &str = "
DELETE FROM jrnsync.receivers WHERE subscription = $1
AND number <= (SELECT number FROM jrnsync.receivers WHERE subscription = $1 ORDER BY number DESC OFFSET $2 LIMIT 1)";

/// A cycle's id is the number of its start, which may lie before the first of its entries that was seen.
const FINISH: &str = "
WITH oldest AS (
  SELECT min(ARRAY[(start#>>'{position,numbering}')::numeric, least(cycle, (start#>>'{position,sequence}')::numeric)]) AS start
  FROM jrnsync.open_cycles WHERE subscription = $1
), tried AS (
  SELECT receiver, number, passed,
         coalesce(start >= ARRAY[passed#>>'{next,numbering}', passed#>>'{next,sequence}']::numeric[], true) AS is_free
  FROM jrnsync.receivers, oldest WHERE subscription = $1 AND finished_at IS NULL
), finished AS (
  UPDATE jrnsync.receivers SET finished_at = clock_timestamp()
  WHERE subscription = $1 AND receiver IN (SELECT receiver FROM tried WHERE is_free)
)
SELECT passed, is_free FROM tried ORDER BY number";

/// The writer's side. It is shared with a request in flight, hence the cells.
#[derive(Default)]
pub struct Finishing {
    /// No passed receiver waits for an open cycle, so most commits need no statement.
    is_settled: Cell<bool>,
    /// By the open transaction.
    finished: RefCell<Vec<PassedReceiver>>,
}

impl Finishing {
    /// Must follow the statements that store the open cycles.
    pub async fn record(&self, client: &Client, subscription: &str, passed: &[PassedReceiver]) -> Result<(), Failure> {
        if passed.is_empty() && self.is_settled.get() {
            return Ok(());
        }
        let passed: Vec<_> = passed.iter().map(|passed| json!(passed)).collect();
        let name = || (&subscription as _, Type::TEXT);
        let (pass, forget, finish) =
            ([name(), (&passed as _, Type::JSONB_ARRAY)], [name(), (&(KEPT as i64) as _, Type::INT8)], [name()]);
        let (_, _, rows) = tokio::try_join!(biased;
            client.execute_typed(PASS, &pass), client.execute_typed(FORGET, &forget), client.query_typed(FINISH, &finish))?;
        self.is_settled.set(true);
        for row in rows {
            match row.try_get(1)? {
                true => self.finished.borrow_mut().push(serde_json::from_value(row.try_get(0)?)?),
                false => self.is_settled.set(false),
            }
        }
        Ok(())
    }

    pub fn take_finished(&self) -> Vec<PassedReceiver> {
        self.finished.take()
    }
}

/// A subscription's way through its journal's receivers.
#[derive(Debug, Deserialize)]
pub struct ReceiverHistory {
    pub subscription: String,
    pub last_entry: Option<LastEntry>,
    pub promoted: bool,
    /// Oldest first.
    pub steps: Vec<ReceiverRecord>,
}

#[derive(Debug, Deserialize)]
pub struct ReceiverRecord {
    pub passed: PassedReceiver,
    /// `None` while a cycle that began in the receiver, or before it, is open.
    pub finished_at: Option<jiff::Timestamp>,
}

const TRAILS: &str = "
SELECT jsonb_build_array(clock_timestamp(), ARRAY(
  SELECT jsonb_build_object('subscription', name, 'last_entry', head, 'promoted', promoted_at IS NOT NULL, 'steps', ARRAY(
    SELECT to_jsonb(r) FROM jrnsync.receivers r WHERE subscription = name ORDER BY number))
  FROM jrnsync.subscriptions ORDER BY name))";

impl ReceiverHistory {
    /// The replica's clock and every subscription's trail, as of one snapshot.
    pub async fn read_all(client: &Client) -> Result<(jiff::Timestamp, Vec<Self>), Failure> {
        if !format::exists(client).await? {
            return Ok(Default::default());
        }
        Ok(serde_json::from_value(client.query_typed_one(TRAILS, &[]).await?.try_get(0)?)?)
    }

    /// Whether older steps may have been forgotten.
    pub fn is_full(&self) -> bool {
        self.steps.len() >= KEPT
    }
}

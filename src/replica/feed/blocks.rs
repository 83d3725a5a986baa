//! Changes as they are stored: many to a row, which PostgreSQL compresses. A row and an index entry for each change would
//! cost more than applying it. The view `jrnsync.changes` takes the blocks apart.

use bytes::BytesMut;
use tokio_postgres::types::{ToSql, Type};

use crate::schema::Cell;
use crate::transformer::FeedChange;

/// A subscriber's page must have room for a whole block.
const MOST_CHANGES: usize = 100;
/// lz4 looks no further back than this.
const ENOUGH_BYTES: usize = 64 << 10;

pub const COPY: &str =
    "COPY jrnsync.change_blocks (subscription, position, size, undoing, change) FROM STDIN (FORMAT binary)";
pub const COLUMNS: usize = 5;

pub struct Block<'a> {
    /// The position of its last change.
    end: i64,
    changes: &'a [FeedChange],
}

/// For the changes that follow the position `end`.
pub fn blocks(mut rest: &[FeedChange], mut end: i64) -> impl Iterator<Item = Block<'_>> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let has_room = |change: &&FeedChange| {
            bytes += change.bytes();
            bytes - change.bytes() < ENOUGH_BYTES
        };
        let size = rest.iter().take(MOST_CHANGES).take_while(has_room).count();
        let changes = rest.split_off(..size).filter(|_| size > 0)?;
        end += size as i64;
        Some(Block { end, changes })
    })
}

impl Block<'_> {
    /// Appends its cells for [`COPY`].
    pub fn write(&self, subscription: &str, action: impl Fn(&FeedChange) -> &'static str, out: &mut Vec<u8>) {
        let Self { end, changes } = self;
        for value in [subscription.as_bytes(), &end.to_be_bytes(), &(changes.len() as i32).to_be_bytes()] {
            Cell::Value(value).write(out);
        }
        let (undoing, mut array) = (Vec::from_iter(changes.iter().map(|change| change.undoes)), BytesMut::new());
        let has_undo = undoing.contains(&true) && undoing.to_sql(&Type::BOOL_ARRAY, &mut array).is_ok();
        if has_undo { Cell::Value(&array) } else { Cell::Null }.write(out);
        let lines = || changes.iter().map(|change| change.json(action(change)));
        let length = lines().flatten().map(<[u8]>::len).sum::<usize>() + changes.len() - 1;
        out.extend((length as i32).to_be_bytes());
        for line in lines() {
            line.into_iter().for_each(|part| out.extend_from_slice(part));
            out.push(b'\n');
        }
        out.pop();
    }
}

/// A statement that replaces uncommitted changes of the subscription `$1`. `chosen` is a query for their `block_end` and
/// `position`, and `replacement` an expression of `change`. NULL removes one, and those before it in its block move up.
///
/// It has no join, which the planner, blind to rows this new, would make quadratic.
pub fn replace(chosen: &str, replacement: &str) -> String {
    format!(
        "WITH rewritten AS MATERIALIZED (
           SELECT chosen.block_end, block.*
           FROM (SELECT block_end, array_agg(position) AS positions FROM ({chosen}) picked GROUP BY block_end) chosen,
           LATERAL (
             SELECT count(*) AS size, array_agg(undoes ORDER BY position) AS undoing,
                    string_agg(line, chr(10) ORDER BY position) AS lines
             FROM (SELECT position, undoes, CASE WHEN position = ANY (positions) THEN {replacement} ELSE change END AS line
                   FROM jrnsync.changes c WHERE subscription = $1 AND c.block_end = chosen.block_end) replaced
             WHERE line IS NOT NULL) block),
         emptied AS (
           DELETE FROM jrnsync.change_blocks
           WHERE subscription = $1 AND position = ANY (ARRAY(SELECT block_end FROM rewritten WHERE size = 0)))
         INSERT INTO jrnsync.change_blocks (subscription, position, size, undoing, change)
         SELECT $1, * FROM rewritten WHERE size > 0 ON CONFLICT (subscription, position)
         DO UPDATE SET (size, undoing, change) = (excluded.size, excluded.undoing, excluded.change)"
    )
}

//! Runs the rules' statements: a transaction a table, so that few locks are held at once and one table's trouble stays
//! its own.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio_postgres::Client;
use tokio_postgres::error::{DbError, Severity, SqlState};

use super::rule::{Kind, Rule, State};
use crate::replica::failure::{Failure, describe};

/// While an ALTER waits for a table, so does everyone else. So the tables that are free come first, with next to no
/// wait, and the others share one allowance.
const FIRST_WAIT: Duration = Duration::from_millis(5);
const ALL_WAITS: Duration = Duration::from_secs(20);
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// Autovacuum gives way after a second.
const SHORTEST_WAIT: Duration = Duration::from_millis(1200);

const IN_FLIGHT: usize = 32;
const LOCKED: &str = "another session keeps the table locked; pg_locks shows which";

pub(super) async fn put_in_force(client: &Client, rules: &mut [Rule]) -> Result<(), Failure> {
    // A foreign key locks its parent too, which must not cost the table its other rules.
    let together = |one: &Rule, next: &Rule| one.table == next.table && next.kind != Kind::ForeignKey;
    let tries = stream::iter(rules.chunk_by_mut(together)).map(|group| async {
        attempt(client, group, FIRST_WAIT).await?;
        Ok::<_, Failure>(group)
    });
    let mut groups: Vec<_> = tries.buffer_unordered(IN_FLIGHT).try_collect().await?;
    groups.retain(|group| group.iter().any(|rule| statements(rule).is_some()));
    let (started, count) = (Instant::now(), groups.len());
    for (done, group) in groups.into_iter().enumerate() {
        let left = ALL_WAITS.saturating_sub(started.elapsed());
        if left > FIRST_WAIT {
            let share = left.div_f64((count - done) as f64);
            attempt(client, group, share.clamp(SHORTEST_WAIT, LONGEST_WAIT).min(left)).await?;
        }
        settle(group, &State::Blocked(LOCKED.to_owned()));
    }
    Ok(())
}

/// Leaves pending only what has to wait for a lock.
async fn attempt(client: &Client, group: &mut [Rule], wait: Duration) -> Result<(), Failure> {
    match run(client, group, wait).await? {
        Some(State::Blocked(_)) if group.len() > 1 => {
            for one in group.chunks_mut(1) {
                let Some(state) = run(client, one, wait).await? else { break };
                settle(one, &state);
            }
        }
        Some(state) => settle(group, &state),
        None => {}
    }
    Ok(())
}

/// `None` if a lock was in the way.
async fn run(client: &Client, group: &[Rule], wait: Duration) -> Result<Option<State>, Failure> {
    let sql: String = group.iter().filter_map(statements).collect();
    if sql.is_empty() {
        return Ok(Some(State::InForce));
    }
    // The statements of one message are one transaction.
    let outcome = client.batch_execute(&format!("SET LOCAL lock_timeout = {}; {sql}", wait.as_millis())).await;
    Ok(match unless_refused(outcome)? {
        Ok(()) => Some(State::InForce),
        Err(refusal) if [SqlState::LOCK_NOT_AVAILABLE, SqlState::T_R_DEADLOCK_DETECTED].contains(refusal.code()) => {
            None
        }
        Err(refusal) => Some(State::Blocked(describe(&refusal))),
    })
}

/// Tells a statement that the server refused from a connection that is lost.
pub(super) fn unless_refused<T>(outcome: Result<T, tokio_postgres::Error>) -> Result<Result<T, Box<DbError>>, Failure> {
    match outcome {
        Ok(answer) => Ok(Ok(answer)),
        Err(error) => match error.as_db_error().filter(|refusal| refusal.parsed_severity() == Some(Severity::Error)) {
            Some(refusal) => Ok(Err(Box::new(refusal.clone()))),
            None => Err(error.into()),
        },
    }
}

fn statements(rule: &Rule) -> Option<&str> {
    match &rule.state {
        State::Pending(sql) => Some(sql),
        _ => None,
    }
}

fn settle(group: &mut [Rule], state: &State) {
    group.iter_mut().filter(|rule| statements(rule).is_some()).for_each(|rule| rule.state = state.clone());
}

//! What the source and the writer tell the thread that owns the state, and what they ask of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::mpsc;

use jiff::Timestamp;
use tokio::sync::oneshot;

use super::queue::Queued;
use crate::error::{Error, Result};
use crate::journal::Position;
use crate::name::ObjectName;
use crate::pipeline::input::Input;
use crate::pipeline::metrics::ReplicaFacts;
use crate::reader::{History, LastEntry};
use crate::schema::Maps;
use crate::verdict::{Halt, HaltReason};

/// Messages are handled in order, so an answer takes in all that its asker has sent before.
#[derive(Clone)]
pub struct StateHandle(pub mpsc::Sender<Message>);

pub enum Message {
    SourceReport(Vec<SourceEvent>, SourceProgress, oneshot::Sender<SourceReply>),
    SourceConnection(Result<()>),
    TargetConnection(Result<()>),
    /// Raises a halt, or ends it.
    Halt(HaltReason, Option<Error>),
    Maps(Maps),
    /// Whether another process is the writer.
    Standby(bool),
    /// The replica has committed, and the run goes on.
    Committed(Option<LastEntry>),
    /// The replica's verdict has been read.
    Facts(ReplicaFacts),
    /// What the replica holds between runs.
    Replica {
        history: History,
        applied_at: Option<Timestamp>,
    },
    /// A run over these extracts has ended, or was refused. It follows the `Replica` message of that run.
    RunEnded(Vec<Queued>, Option<Error>),
    /// Asks for the extracts to apply now, in journal order.
    NextRun(oneshot::Sender<Vec<Queued>>),
    Outstanding(oneshot::Sender<Outstanding>),
}

/// An extract is known by its path. A poll of a live host has its number in place of one.
pub enum SourceEvent {
    /// With the time at which it was known to exist.
    Read(PathBuf, Input, Timestamp),
    Unreadable(PathBuf, Error),
    Gone(PathBuf),
    AllGone,
    Alive(Timestamp),
}

/// How much of the source has been read. The default is that of a source that has never answered.
#[derive(Clone, Copy, Default)]
pub struct SourceProgress {
    /// What was new at the start of the process has been read, so the lag is known.
    pub has_started: bool,
    /// No extract is unread that could belong before those in the queue.
    pub is_complete: bool,
    /// A file is still being uploaded.
    pub is_receiving: bool,
    /// Entries that the source is known to have, beyond those that were read.
    pub unfetched: u64,
}

pub struct SourceReply {
    /// Found applied since the last reply.
    pub applied: Vec<PathBuf>,
    /// The queue had no room for these, and wants them now.
    pub read_again: Vec<PathBuf>,
    /// What counted as applied so far no longer does: the position is new, or went back, or a standby took over.
    pub start_over: bool,
    /// The extracts in the queue.
    pub waiting: usize,
    /// The replica's last entry. The outer `None` stands for a replica that has not been read yet.
    pub last_entry: Option<Option<LastEntry>>,
    /// When the replica last moved its position.
    pub applied_at: Option<Timestamp>,
    /// This process is connected as the writer, so a position that went back would have been noticed.
    pub is_writer: bool,
    /// The tables whose maps want the contents of LOBs.
    pub lob_tables: BTreeSet<ObjectName>,
}

/// All that is known and not applied: what a promotion now would lose.
pub struct Outstanding {
    pub extracts: Vec<Input>,
    /// Entries that the source is known to have, beyond those of `extracts`.
    pub unfetched: u64,
    /// All entries that are known and not applied, as `jrnsync_lag_entries` counts them.
    pub entries: u64,
    /// The highest position at which this process has seen the replica.
    pub highest_position: Option<Position>,
    /// Files that cannot be read, or can never be applied, each with the cause.
    pub unreadable: BTreeMap<PathBuf, String>,
    /// Those that could be read after all, since the last answer.
    pub replaced: Vec<PathBuf>,
    pub halts: Vec<Halt>,
    /// The source has been read to its end, and nothing waits or was refused. A source that has gone down since does
    /// not change that, since that is when a failover is needed.
    pub is_caught_up: bool,
}

impl StateHandle {
    pub fn send(&self, message: Message) {
        // It fails only while the process ends.
        _ = self.0.send(message);
    }

    pub async fn ask<T>(&self, question: impl FnOnce(oneshot::Sender<T>) -> Message) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.send(question(reply));
        answer.await.map_err(|_| Error::halted("sync is ending"))
    }

    pub async fn report(&self, events: Vec<SourceEvent>, progress: SourceProgress) -> Result<SourceReply> {
        self.ask(|reply| Message::SourceReport(events, progress, reply)).await
    }
}

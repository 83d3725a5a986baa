//! The steps of a table's life, and how often each is taken.

use fastrand::Rng;

use crate::simulation::history::{Action, History, Setup, Step};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Happening {
    /// The jobs' daily work at the source.
    Work(Action),
    Event(Event),
    Operation(Operation),
}

/// What else happens at the source.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    Alter,
    Restore,
    Reorganize,
    EndJournaling,
    StartJournaling,
    ShiftKeys,
    Refill,
    /// An entry that changes no row, such as that of LABEL ON.
    Harmless,
    UnknownEntry,
    EnterStandby,
    LeaveStandby,
}

/// What the operator does, or lets happen, at the replica. A verdict follows each.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    CatchUp,
    Until,
    /// An extract is lost, and the next is applied with `--allow-gap`, or with no flag.
    Gap,
    /// The same, with `--require-overlap`.
    RefusedGap,
    /// The extract that was lost arrives after all.
    Late,
    Repeat,
    Damaged,
    /// A map is removed, and the next extract is applied without it.
    RemoveMap,
    /// Every map is put in place as the source now needs it, and the next extract is applied.
    ReturnMaps,
    /// A map is put in place for an ALTER that is yet to happen, and the next extract is applied.
    MapAhead,
    Mark,
    Load,
    Verify,
    Repair,
    DropTable,
    /// A table is replaced by an older copy of itself.
    ReplaceTable,
    /// A table is retired, and taken up again by the next run.
    RetireTable,
    /// The subscription is retired, and a new one of its name starts on its tables, somewhere in the journal.
    RetireSubscription,
    /// A failover, work on the replica, a failback that may be incomplete, and `rejoin`.
    Rejoin,
    SyncStopped,
    SyncKilled,
    /// Somebody changes a row of the replica, which the source then updates. Only where before-images are checked.
    StrayWrite,
}

/// The work that can go on while a table is being read.
pub const ROW_WORK: [(Action, usize); 7] = [
    (Action::Insert, 20),
    (Action::Update, 36),
    (Action::Delete, 8),
    (Action::Commit, 20),
    (Action::Rollback, 4),
    (Action::Savepoint, 3),
    (Action::EndSavepoint, 4),
];

const OTHER_WORK: [(Action, usize); 4] =
    [(Action::FastClear, 3), (Action::ClearMember, 2), (Action::SwitchReceiver, 1), (Action::Noise, 2)];

const EVENTS: [(Event, usize); 11] = [
    (Event::Alter, 4),
    (Event::Restore, 2),
    (Event::Reorganize, 3),
    (Event::EndJournaling, 3),
    (Event::StartJournaling, 5),
    (Event::ShiftKeys, 6),
    (Event::Refill, 3),
    (Event::Harmless, 6),
    (Event::UnknownEntry, 1),
    (Event::EnterStandby, 3),
    (Event::LeaveStandby, 8),
];

const OPERATIONS: [(Operation, usize); 21] = [
    (Operation::CatchUp, 16),
    (Operation::Until, 6),
    (Operation::Gap, 8),
    (Operation::RefusedGap, 4),
    (Operation::Late, 6),
    (Operation::Repeat, 5),
    (Operation::Damaged, 3),
    (Operation::RemoveMap, 5),
    (Operation::ReturnMaps, 7),
    (Operation::MapAhead, 5),
    (Operation::Mark, 3),
    (Operation::Load, 9),
    (Operation::Verify, 7),
    (Operation::Repair, 5),
    (Operation::DropTable, 2),
    (Operation::ReplaceTable, 2),
    (Operation::RetireTable, 2),
    (Operation::RetireSubscription, 3),
    (Operation::Rejoin, 5),
    (Operation::SyncStopped, 2),
    (Operation::SyncKilled, 2),
];

pub fn history(seed: u64) -> History<Happening> {
    let random = &mut Rng::with_seed(seed);
    let work = [&ROW_WORK[..], &OTHER_WORK].concat();
    let mut steps = Vec::new();
    for _ in 0..random.usize(3..=7) {
        for _ in 0..random.usize(..12) {
            steps.push(match random.u8(..7) {
                0 => pick(&EVENTS, Happening::Event, random),
                _ => pick(&work, Happening::Work, random),
            });
        }
        steps.push(pick(&OPERATIONS, Happening::Operation, random));
    }
    // The numbers only rise, so that a position names one entry.
    let setup = Setup { seed, first_sequence: 1000, indicators: true, restarts: false };
    if setup.checks_before_images() {
        let action = Happening::Operation(Operation::StrayWrite);
        steps.insert(random.usize(..=steps.len()), Step { action, seed: random.u64(..) });
    }
    History { setup, steps }
}

fn pick<A: Copy>(weights: &[(A, usize)], kind: fn(A) -> Happening, random: &mut Rng) -> Step<Happening> {
    let Step { action, seed } = Step::random(weights, random);
    Step { action: kind(action), seed }
}

/// The name of each event and operation, as it is counted.
pub fn kinds() -> impl Iterator<Item = String> {
    let events = EVENTS.into_iter().map(|(event, _)| Happening::Event(event));
    let operations = OPERATIONS.into_iter().map(|(operation, _)| operation).chain([Operation::StrayWrite]);
    events.chain(operations.map(Happening::Operation)).map(|kind| format!("{kind:?}"))
}

//! Decides whether a table is proven.
//!
//! A table starts in doubt. Only [`TableState::prove`] lifts that, and only three events lead there, each of which makes
//! or finds every row equal to the source's: a clear, a load and a verify. From then on the journal keeps the two equal,
//! for as long as no entry is missed, each finds the row that it expects, and the replica's table is the same one.
//! Whatever breaks that chain is a [`Doubt`], and a doubt stays until the next proof.

use serde::{Deserialize, Serialize};

use super::{CopyEnd, CopyFacts, CopyStart, Ddl, DdlEvent, Doubt, Mark, MarkedBy, Remedy, Stale};
use crate::journal::Position;
use crate::reader::{LastEntry, MappedAt};

/// All that is known of one table. [`Self::apply`] is the only way to change it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableState {
    /// The first break in the chain since the last proof. Later ones often follow from it.
    doubt: Option<Doubt>,
    /// Entries may have been missed since the last proof.
    has_missed: bool,
    baseline: Option<Baseline>,
    /// The loaded copy is ahead of the position until this is reached.
    copy_end: Option<CopyEnd>,
    journaling: Journaling,
    stale: Option<Stale>,
    /// A `load` is replacing the rows, so changes are held as for a stale table.
    loading: bool,
    mark: Option<Mark>,
    /// By which a `verify` notices a doubt that came after its comparison.
    doubts_since_mark: u64,
    /// Why the held changes may be incomplete.
    gap: Option<HeldGap>,
    /// Rows have been applied or loaded under its stored map.
    used: bool,
    /// jrnsync created the replica's table, and so may reshape it while it is empty.
    created: bool,
    /// It has never had a map, or entries were skipped since it last had one.
    #[serde(default)]
    lacks_map: bool,
    /// Its doubt, or a later proof, accounts for all that was skipped up to here.
    #[serde(default)]
    mapped_at: Option<MappedAt>,
    #[serde(default, skip_serializing_if = "Ddl::is_default")]
    ddl: Ddl,
    /// Why the catalog says that it cannot be replicated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    obstacle: Option<String>,
}

/// The part of the journal that the last proof accounts for, whether or not its entries were ever read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Baseline {
    through: Position,
    /// This cycle and later ones may have committed after the proof.
    oldest_cycle: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Journaling {
    Active,
    Ended,
    /// The entry that started it again may have been lost.
    EndedBeforeGap,
    /// Format 1 did not record it for a stale table, so only the held changes tell.
    Unrecorded,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct HeldGap {
    cause: Doubt,
    /// A copy that began after the mark has whatever was missed.
    before_mark: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Doubt(Doubt),
    /// Every row is gone at this commit, at the source and in the replica, or a data area's one row is written anew.
    Cleared(Position),
    /// The rows are now those of a copy, with the held changes on top, as of `position`.
    Loaded {
        copy: CopyFacts,
        position: Option<LastEntry>,
        has_rows: bool,
    },
    /// Every row equalled that of a copy with the held changes on top, when the state was `compared`.
    Verified {
        copy: CopyFacts,
        compared: Box<TableState>,
    },
    CopyEndReached,
    RowsApplied,
    JournalingEnded,
    /// An entry says that journaling started.
    JournalingStarted,
    /// The entry with this number is a change, which only a journaled table has.
    JournalingSeen(u64),
    Stale(Stale),
    /// The held changes have been applied.
    Resumed,
    Marked(Mark),
    /// The subscription's first entry has come.
    FirstEntry(Position),
    /// A writer that stands at this position has its map.
    Mapped(Option<MappedAt>),
    /// It has no map, and its changes up to this commit are held for a copy.
    HeldUnmapped(Position),
    Ddl(DdlEvent),
    Obstacle(Option<String>),
    Unmarked,
    LoadStarted,
    LoadAbandoned,
    /// The subscription was promoted, and now starts again with no position.
    Rejoined {
        by_rrn: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum TableVerdict {
    Proven,
    Unproven(Doubt),
    Stale(String),
}

impl Default for TableState {
    fn default() -> Self {
        Self {
            doubt: Some(Doubt::NotLoaded),
            has_missed: false,
            baseline: None,
            copy_end: None,
            journaling: Journaling::Active,
            stale: None,
            loading: false,
            mark: None,
            doubts_since_mark: 0,
            gap: None,
            used: false,
            created: false,
            lacks_map: true,
            mapped_at: None,
            ddl: Ddl::default(),
            obstacle: None,
        }
    }
}

impl TableState {
    pub fn apply(&mut self, event: &Event) {
        match event {
            Event::Doubt(doubt) => self.raise(doubt),
            &Event::Cleared(through) => {
                self.copy_end = None;
                let doubt = self.ddl.may_be_missed().then_some(Doubt::DefinitionMissed);
                self.prove(doubt, Some(Baseline { through, oldest_cycle: None }));
            }
            Event::Loaded { copy, position, has_rows } => {
                if self.journaling == Journaling::Unrecorded {
                    self.journaling = if copy.end_journaling { Journaling::Ended } else { Journaling::Active };
                }
                // With no mark, the copy may lack changes that the rows it replaces had.
                let unmarked = self.copy_start() == CopyStart::Unknown && self.doubt.is_some();
                let doubt = self.doubt_of(copy).or(unmarked.then_some(Doubt::CopyUnmarked));
                self.prove(doubt.or_else(|| copy.outdated.clone()), self.baseline_of(copy));
                self.copy_end = copy.end.filter(|end| !end.is_reached(*position));
                (self.stale, self.loading, self.mark, self.used) = (None, false, None, *has_rows);
                self.ddl.reload();
            }
            Event::Verified { copy, compared } => {
                let undisturbed = (self.mark, self.doubts_since_mark) == (compared.mark, compared.doubts_since_mark);
                if self.mark.is_some() && undisturbed && self.applies_changes() {
                    // With no mark, a table that still equals an older copy has been quiet, if no entry was missed.
                    let was_quiet = self.copy_start() == CopyStart::Unknown && !self.has_missed;
                    let outdated = copy.outdated.clone().filter(|_| !was_quiet);
                    let baseline = self.baseline_of(copy).filter(|_| copy.outdated.is_none());
                    self.prove(self.doubt_of(copy).or(outdated), baseline);
                    self.copy_end = self.copy_end.filter(|_| copy.end.is_none());
                }
            }
            Event::CopyEndReached => self.copy_end = None,
            Event::RowsApplied => self.used = true,
            Event::JournalingEnded => {
                self.raise(&Doubt::JournalingEnded);
                self.journaling = Journaling::Ended;
            }
            Event::JournalingStarted => self.journaling = Journaling::Active,
            &Event::JournalingSeen(sequence) => {
                if self.journaling == Journaling::Ended {
                    self.raise(&Doubt::JournalingUnseen(sequence));
                }
                self.journaling = Journaling::Active;
            }
            Event::Stale(stale) => {
                self.stale = Some(stale.clone());
                if self.is_stale_at_alter() && self.copy_end.is_some() {
                    self.ddl.meet_copy();
                }
            }
            Event::Resumed => {
                // A clear among the held changes may be older than the gap, and then proves nothing.
                self.doubt = self.doubt.take().or_else(|| self.gap.as_ref().map(|gap| gap.cause.clone()));
                (self.stale, self.loading) = (None, false);
            }
            &Event::Marked(mark) => {
                self.has_missed |= mark.at.is_some() && self.may_have_been_skipped();
                self.set_mark(Some(mark));
                // Every copy has a mark, and in standby the changes since then cannot be held.
                mark.at.and_then(|at| at.standby).inspect(|&since| self.raise(&Doubt::Standby(since)));
            }
            &Event::FirstEntry(first) => {
                self.mark.iter_mut().for_each(|mark| mark.first_entry = Some(first));
                self.copy_end.and_then(|end| end.falls_short_of(first)).inspect(|doubt| self.raise(doubt));
            }
            Event::Mapped(at) => self.get_map(at.as_ref()),
            &Event::HeldUnmapped(position) => self.mapped_at = Some(MappedAt { position, open_cycles: [].into() }),
            &Event::Ddl(event) => self.ddl.apply(event),
            Event::Obstacle(obstacle) => {
                if obstacle.is_some() && self.obstacle.is_none() {
                    self.raise(&Doubt::Obstacle);
                }
                self.obstacle.clone_from(obstacle);
            }
            Event::Unmarked => self.set_mark(None),
            Event::LoadStarted => self.loading = true,
            Event::LoadAbandoned => self.loading = false,
            &Event::Rejoined { by_rrn } => {
                let reason = "the subscription has rejoined, and the source's record numbers are no longer the replica's. \
                              `mark`, copy and `load` it";
                let stale = by_rrn.then(|| Stale { reason: reason.to_owned(), remedy: Remedy::Load });
                let (doubt, created) = (Some(Doubt::Rejoined), self.created);
                let journaling = if self.is_journaled() { Journaling::Active } else { Journaling::EndedBeforeGap };
                *self = Self { doubt, has_missed: true, journaling, stale, used: true, created, ..Self::default() };
            }
        }
        if !self.holds_changes() {
            (self.gap, self.doubts_since_mark) = (None, 0);
        }
    }

    /// Starts a new chain, unless the evidence itself is in doubt, or no journal follows the table.
    fn prove(&mut self, doubt: Option<Doubt>, baseline: Option<Baseline>) {
        self.doubt = doubt.or((!self.is_journaled()).then_some(Doubt::JournalingEnded));
        if self.doubt.is_none() {
            (self.baseline, self.has_missed) = (baseline.or(self.baseline), false);
        }
    }

    fn raise(&mut self, doubt: &Doubt) {
        // A rejoin only says that nobody has compared the rows yet.
        self.doubt.take_if(|first| *first == Doubt::Rejoined && matches!(doubt, Doubt::Differences { .. }));
        self.doubt.get_or_insert_with(|| doubt.clone());
        self.has_missed |= doubt.is_gap();
        self.doubts_since_mark += u64::from(self.mark.is_some());
        if doubt.is_gap() && self.gap_since_mark().is_none() {
            self.gap = Some(HeldGap { cause: doubt.clone(), before_mark: false });
        }
        if matches!(doubt, Doubt::Gap { .. }) {
            self.ddl.pass_gap();
        }
        match doubt {
            Doubt::Unmapped => self.lacks_map = true,
            Doubt::TableCreated => self.created = true,
            Doubt::TableReplaced => self.created = false,
            Doubt::Gap { .. } if self.journaling == Journaling::Ended => self.journaling = Journaling::EndedBeforeGap,
            _ => {}
        }
    }

    /// Entries of a table that the replica does not know yet are skipped with no event.
    fn may_have_been_skipped(&self) -> bool {
        self.lacks_map && self.doubt.is_some()
    }

    fn get_map(&mut self, at: Option<&MappedAt>) {
        self.has_missed |= at.is_some() && self.may_have_been_skipped();
        let (true, Some(at)) = (std::mem::take(&mut self.lacks_map), at) else { return };
        // A proof and a mark that still hold each rely on every entry after them, and on the cycles that were open.
        let proof = self.doubt.is_none().then_some(self.baseline);
        let mark = self.mark.filter(|_| self.gap_since_mark().is_none());
        let mark = mark.map(|mark| Some(Baseline { through: mark.at?.position, oldest_cycle: mark.oldest_cycle }));
        let bound = |baseline: Baseline| match baseline.oldest_cycle {
            Some(sequence) if baseline.through < at.position => Position { sequence, ..baseline.through },
            _ => baseline.through,
        };
        let position = proof.into_iter().chain(mark).map(|start| start.map(bound)).fold(Some(at.position), Option::min);
        if position > self.mapped_at.as_ref().map(|earlier| earlier.position) {
            self.mapped_at = position.map(|position| MappedAt { position, ..at.clone() });
        }
    }

    fn set_mark(&mut self, mark: Option<Mark>) {
        (self.mark, self.doubts_since_mark) = (mark, 0);
        let copy_is_to_come = mark.is_some_and(|mark| mark.by != MarkedBy::FileCopy);
        self.gap.iter_mut().for_each(|gap| gap.before_mark = copy_is_to_come);
    }

    /// Why a copy with the held changes on top may differ from the source.
    fn doubt_of(&self, copy: &CopyFacts) -> Option<Doubt> {
        let gap = || self.gap_since_mark().map(|gap| Doubt::CopyAcrossGap(gap.clone().into()));
        copy.too_early.clone().or_else(gap).or(copy.key_change.map(Doubt::KeyChangeOverCopy))
    }

    fn baseline_of(&self, copy: &CopyFacts) -> Option<Baseline> {
        let Mark { at, oldest_cycle, .. } = self.mark?;
        match self.copy_start() {
            CopyStart::WhileStale => copy.barrier.map(|through| Baseline { through, oldest_cycle: None }),
            _ => at.map(|at| Baseline { through: at.position, oldest_cycle }),
        }
    }
}

/// Questions, which change nothing.
impl TableState {
    pub fn verdict(&self) -> TableVerdict {
        const LOADING: &str = "a load is under way; if it was interrupted, the next run puts the table back";
        let doubt = self.obstacle.clone().map(Doubt::Text).or_else(|| self.doubt.clone());
        match (&self.stale, doubt.or(self.copy_end.map(Doubt::CopyEndAhead))) {
            _ if self.loading => TableVerdict::Stale(LOADING.to_owned()),
            (Some(stale), _) => TableVerdict::Stale(self.obstacle.as_ref().unwrap_or(&stale.reason).clone()),
            (None, Some(doubt)) => TableVerdict::Unproven(doubt),
            (None, None) => TableVerdict::Proven,
        }
    }

    /// Whether the last proof accounts for an entry, so that it does not matter if that was never applied.
    pub fn covers(&self, position: Position, cycle: u64) -> bool {
        self.baseline.is_some_and(|Baseline { through, oldest_cycle }| {
            let had_ended = position.numbering < through.numbering || oldest_cycle.is_none_or(|oldest| cycle < oldest);
            position <= through && had_ended
        })
    }

    pub fn mapped_at(&self) -> Option<&MappedAt> {
        self.mapped_at.as_ref()
    }

    pub fn applies_changes(&self) -> bool {
        self.stale.is_none() && !self.loading
    }

    pub fn holds_changes(&self) -> bool {
        self.mark.is_some() || !self.applies_changes()
    }

    /// Its staleness, apart from a running `load`.
    pub fn stale(&self) -> Option<&Stale> {
        self.stale.as_ref()
    }

    pub fn is_stale_at_alter(&self) -> bool {
        self.stale.as_ref().is_some_and(|stale| stale.remedy == Remedy::Correction { at_alter: true })
    }

    /// The entry of the last ALTER, if the table lacks nothing but a map for it.
    pub fn awaited_alter(&self) -> Option<u64> {
        self.ddl.alter().filter(|_| self.is_stale_at_alter() && self.doubt.is_none() && !self.is_being_copied())
    }

    pub fn ddl(&self) -> &Ddl {
        &self.ddl
    }

    pub fn is_loading(&self) -> bool {
        self.loading
    }

    pub fn has_obstacle(&self) -> bool {
        self.obstacle.is_some()
    }

    /// Whether the event that was just applied has started a new chain.
    pub fn is_proven_by(&self, event: &Event) -> bool {
        matches!(event, Event::Cleared(_) | Event::Loaded { .. } | Event::Verified { .. }) && self.doubt.is_none()
    }

    pub fn mark(&self) -> Option<Mark> {
        self.mark
    }

    /// Whether a `load` or `verify` is at work on it, or was until it died.
    pub fn is_being_copied(&self) -> bool {
        self.loading || self.mark.is_some_and(|mark| mark.by != MarkedBy::Operator)
    }

    pub fn copy_start(&self) -> CopyStart {
        match self.mark {
            None => CopyStart::Unknown,
            Some(Mark { by: MarkedBy::Operator | MarkedBy::LiveCopy, .. }) => CopyStart::AfterMark,
            // Changes from before the mark are held only for a table that was stale by then.
            Some(Mark { held_before: 1.., .. }) => CopyStart::WhileStale,
            Some(Mark { at: None, .. }) => CopyStart::BeforeFirstExtract,
            Some(_) => CopyStart::Unknown,
        }
    }

    /// Until this is reached, the table has some changes already, and repairs are expected.
    pub fn copy_end(&self) -> Option<CopyEnd> {
        self.copy_end
    }

    pub fn gap_since_mark(&self) -> Option<&Doubt> {
        self.gap.as_ref().filter(|gap| !gap.before_mark).map(|gap| &gap.cause)
    }

    pub fn has_gap_before_mark(&self) -> bool {
        self.gap.as_ref().is_some_and(|gap| gap.before_mark)
    }

    pub fn is_journaled(&self) -> bool {
        self.journaling == Journaling::Active
    }

    pub fn is_used(&self) -> bool {
        self.used
    }

    pub fn is_created(&self) -> bool {
        self.created
    }
}

impl TableVerdict {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Proven => "proven",
            Self::Unproven(_) => "unproven",
            Self::Stale(_) => "stale",
        }
    }

    pub fn reason(&self) -> Option<String> {
        match self {
            Self::Proven => None,
            Self::Unproven(doubt) => Some(doubt.to_string()),
            Self::Stale(reason) => Some(reason.clone()),
        }
    }
}

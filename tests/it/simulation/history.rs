//! What happens in one trial, as steps that still make sense when others are taken away.

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Insert,
    Update,
    Delete,
    Commit,
    Rollback,
    Savepoint,
    EndSavepoint,
    FastClear,
    ClearMember,
    SwitchReceiver,
    /// A restart of the numbers or a clock set back, whichever the history has.
    Upset,
    /// A hole in the numbers, some time passing, or an entry that means nothing.
    Noise,
    /// One run of `catch-up`.
    Deliver,
}

const WEIGHTS: [(Action, usize); 13] = [
    (Action::Insert, 26),
    (Action::Update, 22),
    (Action::Delete, 9),
    (Action::Commit, 12),
    (Action::Rollback, 4),
    (Action::Savepoint, 5),
    (Action::EndSavepoint, 6),
    (Action::FastClear, 4),
    (Action::ClearMember, 1),
    (Action::SwitchReceiver, 1),
    (Action::Upset, 1),
    (Action::Noise, 4),
    (Action::Deliver, 2),
];

/// An action that the source's state does not allow at that moment does nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step<A = Action> {
    pub action: A,
    /// Decides the details: who, which row, what values.
    pub seed: u64,
}

impl<A: Copy> Step<A> {
    pub fn random(weights: &[(A, usize)], random: &mut Rng) -> Self {
        let actions: Vec<A> = weights.iter().flat_map(|&(action, weight)| vec![action; weight]).collect();
        Self { action: actions[random.usize(..actions.len())], seed: random.u64(..) }
    }
}

#[derive(Clone, Debug)]
pub struct History<A = Action> {
    pub setup: Setup,
    pub steps: Vec<Step<A>>,
}

#[derive(Clone, Copy, Debug)]
pub struct Setup {
    pub seed: u64,
    pub first_sequence: u64,
    /// Nulls and minimized entries occur, so `*TYPE1` and `*TYPE2` cannot.
    pub indicators: bool,
    /// Numbers restart, or else the clock goes back. With both, some extracts could not be put in order.
    pub restarts: bool,
}

impl History {
    pub fn random(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let restarts = random.bool();
        let first_sequence = match random.u8(..8) {
            0 => i64::MAX as u64 - 50,
            1 | 2 if restarts => 1,
            _ => random.u64(1000..1_000_000),
        };
        let setup = Setup { seed, first_sequence, indicators: random.bool(), restarts };
        let steps = (0..random.usize(20..200)).map(|_| Step::random(&WEIGHTS, &mut random)).collect();
        Self { setup, steps }
    }
}

impl<A: Copy> History<A> {
    /// Takes away ever shorter runs of steps for as long as the history fails, and gives the last failure.
    pub fn shrink<F>(mut self, mut failure: F, try_out: impl Fn(&Self) -> Result<(), F>) -> F {
        let mut length = self.steps.len();
        while length > 0 {
            let mut start = 0;
            while start < self.steps.len() {
                let mut smaller = self.clone();
                smaller.steps.drain(start..self.steps.len().min(start + length));
                match try_out(&smaller) {
                    Err(found) => (self, failure) = (smaller, found),
                    Ok(()) => start += length,
                }
            }
            length /= 2;
        }
        failure
    }
}

impl Setup {
    pub fn checks_before_images(self) -> bool {
        !self.seed.is_multiple_of(2)
    }
}

//! Limits the rows that several copies fetch together, to spare the production system.

use std::num::NonZeroU32;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

pub struct Pace {
    rows_a_second: NonZeroU32,
    /// When the rows so far are paid for.
    paid_at: Mutex<Instant>,
}

impl Pace {
    pub fn new(rows_a_second: NonZeroU32) -> Self {
        Self { rows_a_second, paid_at: Mutex::new(Instant::now()) }
    }

    /// Comes after so many rows were fetched, and before the next are.
    pub(super) async fn wait(&self, rows: usize) {
        let now = Instant::now();
        if let Some(until) = Some(self.pay(rows, now)).filter(|&until| until > now) {
            sleep_until(until).await;
        }
    }

    /// Idle time earns a second's rows at most.
    fn pay(&self, rows: usize, now: Instant) -> Instant {
        let mut paid_at = self.paid_at.lock().unwrap_or_else(PoisonError::into_inner);
        let earliest = now.checked_sub(Duration::from_secs(1)).unwrap_or(now);
        *paid_at = earliest.max(*paid_at) + Duration::from_secs(rows as u64) / self.rows_a_second.get();
        *paid_at
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_add_up_and_a_pause_earns_one_second() {
        let pace = Pace::new(100.try_into().unwrap());
        let (start, seconds) = (*pace.paid_at.lock().unwrap(), Duration::from_secs);
        assert_eq!([200, 100].map(|rows| pace.pay(rows, start)), [start + seconds(2), start + seconds(3)]);
        assert_eq!(pace.pay(300, start + seconds(60)), start + seconds(62));
    }
}

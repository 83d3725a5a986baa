//! Sends requests without waiting for each answer, so that a batch costs few round trips.

use std::collections::VecDeque;

use futures_util::FutureExt;
use futures_util::future::{LocalBoxFuture, MaybeDone, maybe_done};

use crate::replica::failure::Failure;

/// Bounds the memory of requests in flight.
const WINDOW: usize = 4096;
const BETWEEN_WRITES: usize = 32;

pub struct Pipe<'a, T> {
    sent: VecDeque<MaybeDone<LocalBoxFuture<'a, Result<T, Failure>>>>,
    answers: Vec<T>,
}

impl<'a, T> Pipe<'a, T> {
    pub fn new() -> Self {
        Self { sent: VecDeque::new(), answers: Vec::new() }
    }

    /// Queues a request. tokio-postgres sends on a future's first poll, so requests leave in the order of these calls.
    pub async fn send(&mut self, request: impl Future<Output = Result<T, Failure>> + 'a) -> Result<(), Failure> {
        if self.sent.len() == WINDOW {
            self.receive(WINDOW / 2).await?;
        }
        let mut request = maybe_done(request.boxed_local());
        _ = futures_util::poll!(&mut request);
        self.sent.push_back(request);
        // The connection's task shares this thread, and the server would wait until every request is built.
        if self.sent.len().is_multiple_of(BETWEEN_WRITES) {
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Waits until every request so far has succeeded.
    pub async fn drain(&mut self) -> Result<(), Failure> {
        self.receive(self.sent.len()).await
    }

    /// Every answer, in order, or the first failure.
    pub async fn finish(mut self) -> Result<Vec<T>, Failure> {
        self.drain().await?;
        Ok(self.answers)
    }

    async fn receive(&mut self, count: usize) -> Result<(), Failure> {
        for mut request in self.sent.drain(..count) {
            (&mut request).await;
            if let MaybeDone::Done(answer) = request {
                self.answers.push(answer?);
            }
        }
        Ok(())
    }
}

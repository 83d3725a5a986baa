//! Delivers the change feed to a reader, at least once and in order.

mod broker;

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
pub use broker::{Address, Broker};

use crate::error::{Error, ErrorKind, Result};
use crate::replica::{Failure, Feed, Target, Watchdog};

/// How often a follower that has read everything looks for more.
const POLL: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const PAUSES: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(250))
    .with_max_delay(LONGEST_PAUSE)
    .without_max_times();

pub enum Reading {
    /// A subscriber's unread changes, which are then read.
    Consume(String),
    /// The same, with its cursor left as it is.
    Peek(String),
    /// Every change that is kept.
    All,
}

/// Where changes go.
pub trait Sink {
    /// Returns true once the changes are safely with their receiver, and false if that wants no more.
    async fn deliver(&mut self, changes: &[String]) -> Result<bool>;
}

pub struct Delivery {
    pub target: Target,
    pub subscription: String,
    pub reading: Reading,
    /// Wait for new changes, and outlast a replica or a broker that is away.
    pub follow: bool,
    /// How long the replica may be silent before a second connection asks what it is doing.
    pub patience: Duration,
}

impl Delivery {
    pub async fn run(&self, sink: &mut impl Sink) -> Result<()> {
        let (mut pauses, mut last) = (PAUSES.build(), None);
        loop {
            match self.attempt(sink, &mut pauses, &mut last).await {
                Err(error) if self.follow && error.kind() == ErrorKind::Unreachable => {
                    tracing::warn!("trying again: {error}");
                    tokio::time::sleep(pauses.next().unwrap_or(LONGEST_PAUSE)).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// The cursor is read anew for each connection, since after a failover both it and the changes may have moved back.
    async fn attempt(
        &self,
        sink: &mut impl Sink,
        pauses: &mut ExponentialBackoff,
        last: &mut Option<Watchdog>,
    ) -> Result<()> {
        let failed = |failure: Failure| failure.into_error(&self.target);
        let (feed, watchdog) = self.connect(last.as_ref()).await.map_err(failed)?;
        let watchdog = last.insert(watchdog);
        let end = watchdog.watch(feed.end()).await.map_err(failed)?;
        let mut cursor = watchdog.watch(self.start(&feed)).await.map_err(failed)?;
        while self.follow || cursor < end {
            match watchdog.watch(feed.page(cursor)).await.map_err(failed)? {
                Some(page) => {
                    if !sink.deliver(&page.changes).await? {
                        break;
                    }
                    if let Reading::Consume(subscriber) = &self.reading {
                        watchdog.watch(feed.consume(subscriber, &page)).await.map_err(failed)?;
                    }
                    cursor = page.last;
                }
                None if self.follow => tokio::time::sleep(POLL).await,
                None => break,
            }
            *pauses = PAUSES.build();
        }
        Ok(())
    }

    async fn connect(&self, last: Option<&Watchdog>) -> Result<(Feed, Watchdog), Failure> {
        let client = self.target.connect().await?;
        let opening = async {
            let feed = Feed::open(client, &self.subscription).await?;
            let backend = feed.take_over_from(last.map(Watchdog::backend)).await?;
            Ok((feed, Watchdog::new(backend, self.target.clone(), self.patience)))
        };
        let silent = |_| Failure::Replica(Error::unreachable("no answer in time (--target-timeout)"));
        tokio::time::timeout(self.patience.max(Duration::from_secs(2)), opening).await.map_err(silent)?
    }

    async fn start(&self, feed: &Feed) -> Result<i64, Failure> {
        match &self.reading {
            Reading::Consume(subscriber) => {
                feed.claim(subscriber).await?;
                feed.subscribe(subscriber).await
            }
            Reading::Peek(subscriber) => feed.cursor(subscriber).await?.ok_or_else(|| unknown(subscriber).into()),
            Reading::All => Ok(0),
        }
    }
}

pub fn unknown(subscriber: &str) -> Error {
    Error::usage(format!("there is no subscriber {subscriber:?}. `jrnsync feed` lists them"))
}

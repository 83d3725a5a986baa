//! Connections for everything but the writer, whose advisory lock must never pass to another borrower.

use std::error::Error as _;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use deadpool_postgres::{Connect, Manager, ManagerConfig, Pool, PoolError, RecyclingMethod, Runtime};
use futures_util::future::BoxFuture;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::task::JoinHandle;
use tokio_postgres::{Client, Config, NoTls};

use super::{Connection, Target};
use crate::error::{Error, Result};

const SIZE: usize = 8;

/// How long an idle connection has to prove itself alive before another replaces it.
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);

impl Target {
    /// Connects when asked for a connection. `pool.get().await?` fails with the words of [`Self::connect`].
    pub fn pool(&self) -> Result<Pool> {
        let config = ManagerConfig { recycling_method: RecyclingMethod::Verified };
        let builder = Pool::builder(Manager::from_connect(Config::new(), self.clone(), config));
        let pool = builder.max_size(SIZE).runtime(Runtime::Tokio1).recycle_timeout(Some(CHECK_TIMEOUT)).build();
        pool.map_err(|error| Error::unreachable(format!("cannot pool connections to the replica {self}: {error}")))
    }
}

impl Connect for Target {
    fn connect(&self, _: &Config) -> BoxFuture<'_, Result<(Client, JoinHandle<()>), tokio_postgres::Error>> {
        Box::pin(async move {
            match self.open().await {
                // The pool aborts the handle that it is given, which drops the task.
                Ok(Connection { client, task }) => Ok((client, tokio::spawn(task.join()))),
                Err(error) => {
                    let stream = tokio::io::join(Failing(error), tokio::io::sink());
                    let failure = Config::new().user(self.user()).connect_raw(stream, NoTls).await;
                    failure.map(|(client, _)| (client, tokio::spawn(async {})))
                }
            }
        })
    }
}

/// The pool's error type has no constructor, so ours gets into it as the failure of a stream.
struct Failing(Error);

impl AsyncRead for Failing {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context<'_>, _: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Err(io::Error::other(self.0.clone())))
    }
}

impl From<PoolError> for Error {
    fn from(error: PoolError) -> Self {
        let cause = if let PoolError::Backend(backend) = &error { backend.source() } else { None };
        Self::unreachable(cause.map_or_else(|| format!("cannot connect to the replica: {error}"), ToString::to_string))
    }
}

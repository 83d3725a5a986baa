use tokio::runtime::Runtime;
use tokio_postgres::{Client, Error, NoTls, SimpleQueryMessage};

/// A session that stays open: quicker than `psql` for many queries, and able to hold locks between them.
pub struct Connection {
    runtime: Runtime,
    client: Client,
}

impl Connection {
    #[track_caller]
    pub fn open(url: &str) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (client, connection) = runtime.block_on(tokio_postgres::connect(url, NoTls)).unwrap();
        runtime.spawn(connection);
        Self { runtime, client }
    }

    /// The first column of each row.
    #[track_caller]
    pub fn query(&self, statements: &str) -> Vec<String> {
        self.try_query(statements).unwrap()
    }

    pub fn try_query(&self, statements: &str) -> Result<Vec<String>, Error> {
        let first_value = |message| match message {
            SimpleQueryMessage::Row(row) => row.try_get(0).ok().flatten().map(str::to_owned),
            _ => None,
        };
        Ok(self.runtime.block_on(self.client.simple_query(statements))?.into_iter().filter_map(first_value).collect())
    }
}

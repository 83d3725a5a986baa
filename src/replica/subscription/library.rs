//! What a subscription that follows libraries stores of them, so that any later process can carry on with no folder.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio_postgres::Client;
use tokio_postgres::types::{Json, Type};

use super::{Stored, Subscription, format};
use crate::name::{Name, ObjectName};
use crate::replica::failure::Failure;
use crate::schema::Selection;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Library {
    pub selection: Selection,
    /// False if a person fetches the catalog and the copies.
    pub is_live: bool,
    pub journal: Option<ObjectName>,
    /// The address of the host whose journal the position was last seen to follow.
    pub system: Option<String>,
    /// The libraries whose catalog has been read.
    pub listed: BTreeSet<Name>,
}

/// A table of such a library.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    /// The map that it is to follow, until it does.
    pub next_map: Option<String>,
    /// Its map is a person's, and the catalog does not change it.
    pub is_overridden: bool,
    /// The derived map that the person's was last found beside, by which a later change of the record shows.
    pub overridden_map: Option<String>,
    /// As the catalog counted them.
    pub rows: u64,
    /// Its mark was set by `sync`, which therefore ends it too.
    pub is_marked: bool,
}

/// How the loads and audits are getting on. It means nothing once the `sync` that stored it has ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CopyProgress {
    pub running: Vec<RunningCopy>,
    /// The tables that need a load, those being loaded included.
    pub to_load: usize,
    pub rows_left: u64,
    pub seconds_left: Option<u64>,
    /// The window, while it is closed.
    pub waits_for: Option<String>,
    /// The tables whose copy keeps failing, each with the last cause.
    pub failing: BTreeMap<ObjectName, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunningCopy {
    pub table: ObjectName,
    pub is_audit: bool,
    pub rows: u64,
    pub expected_rows: u64,
}

impl Library {
    pub fn unlisted(&self) -> impl Iterator<Item = Name> {
        self.selection.libraries.difference(&self.listed).copied()
    }

    /// Writes nothing, and takes a database that has no such subscription.
    pub async fn read(client: &Client, subscription: &str) -> Result<Option<Self>, Failure> {
        if !format::is_current(client).await? {
            return Ok(None);
        }
        Ok(Stored::read(client, subscription, Some(ObjectName::default())).await?.and_then(|stored| stored.library))
    }

    /// In the open transaction, which must hold the fence. With `None`, no library is followed any more.
    pub async fn store(library: Option<Self>, subscription: &mut Subscription) -> Result<(), Failure> {
        let sql = "UPDATE jrnsync.subscriptions SET library = $2 WHERE name = $1";
        let parameters = [(&subscription.name as _, Type::TEXT), (&library.as_ref().map(Json) as _, Type::JSONB)];
        subscription.client.execute_typed(sql, &parameters).await?;
        subscription.library = library;
        Ok(())
    }
}

impl CopyProgress {
    pub(super) async fn read(client: &Client, subscription: &str, stored: &Stored) -> Result<Self, Failure> {
        if stored.library.is_none() {
            return Ok(Self::default());
        }
        let query = "SELECT progress FROM jrnsync.copies WHERE subscription = $1";
        let row = client.query_typed_opt(query, &[(&subscription, Type::TEXT)]).await?;
        Ok(row.map(|row| row.try_get(0)).transpose()?.map(|Json(progress)| progress).unwrap_or_default())
    }

    /// It has a row of its own, and so never waits for the writer's.
    pub async fn store(&self, subscription: &Subscription) -> Result<(), Failure> {
        let sql = "INSERT INTO jrnsync.copies VALUES ($1, $2) ON CONFLICT (subscription) DO UPDATE SET progress = $2";
        subscription
            .client
            .execute_typed(sql, &[(&subscription.name, Type::TEXT), (&json!(self), Type::JSONB)])
            .await?;
        Ok(())
    }
}

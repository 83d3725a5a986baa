//! Makes the high-water marks cover rows that the journal has not shown: those that were there before jrnsync, before
//! format 2, or before their column was called an identity.

use futures_util::future::try_join_all;
use hashbrown::HashSet;

use crate::name::ObjectName;
use crate::replica::failure::Failure;
use crate::replica::rows::Binding;
use crate::replica::subscription::{Subscription, high_water};
use crate::schema::TableMap;

/// The tables that this connection knows to be covered.
#[derive(Default)]
pub struct Measured(HashSet<(ObjectName, u32)>);

impl Measured {
    pub fn lacks(&self, binding: &Binding) -> bool {
        !self.0.contains(&key(binding)) && binding.map.identities().next().is_some()
    }

    /// No transaction may be open, since it would keep a lock on each table.
    pub async fn add(&mut self, subscription: &Subscription, bindings: &[&Binding]) -> Result<(), Failure> {
        let marks = high_water::read(subscription).await?;
        let is_covered = |Binding { map, definition, .. }: &Binding| {
            let mut marks = map.identities().map(|field| marks.get(&(map.source, map.source_name(field))));
            marks.all(|mark| mark.is_some_and(|mark| mark.covers == Some(definition.storage.oid)))
        };
        measure(subscription, bindings.iter().copied().filter(|binding| !is_covered(binding))).await?;
        self.0.extend(bindings.iter().copied().map(key));
        Ok(())
    }
}

/// Measures a table whose map has taken over from `old`, if it has an identity that `old` did not follow.
pub async fn after_adoption(subscription: &Subscription, old: &TableMap, binding: &Binding) -> Result<(), Failure> {
    let new = &binding.map;
    let is_followed = |field| old.identities().any(|known| old.source_name(known) == new.source_name(field));
    let is_news = old.target != new.target || !new.identities().all(is_followed);
    measure(subscription, is_news.then_some(binding).into_iter()).await
}

async fn measure(subscription: &Subscription, bindings: impl Iterator<Item = &Binding>) -> Result<(), Failure> {
    let client = subscription.client();
    let measuring = bindings.map(|bound| high_water::measure(&client, &bound.map, &bound.table, &bound.definition));
    let marks: Vec<_> = try_join_all(measuring).await?.into_iter().flatten().collect();
    high_water::cover(subscription, &marks).await
}

fn key(binding: &Binding) -> (ObjectName, u32) {
    (binding.map.source, binding.definition.storage.oid)
}

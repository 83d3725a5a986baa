//! Takes a promotion's rules out of force. The journal has no use for them, and they would reject or repeat its changes.

use tokio_postgres::types::Type;

use super::rule::{Kind, Rule, State};
use super::table::Table;
use super::{Promoter, enforcing};
use crate::replica::failure::Failure;
use crate::replica::sql::{identifier, literal, table_name};
use crate::replica::subscription::Stored;
use crate::schema::{Field, TargetTable};

/// The comment that tells a foreign key that promotion has added from one of the DBA's.
pub(super) const ADDED: &str = "Added by jrnsync promote";

/// Also those that another subscription's promotion has pointed at these tables.
const FOREIGN_KEYS: &str = "
SELECT nspname::text, relname::text, conname::text
FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE contype = 'f' AND (conrelid = ANY ($1) OR confrelid = ANY ($1)) AND obj_description(k.oid, 'pg_constraint') = $2
ORDER BY 1, 2, 3";

impl Promoter {
    /// The rules that are in force, each pending with the statements that remove it. Foreign keys come first, since
    /// they may rest on an index that goes.
    pub async fn removals(&self, stored: &Stored) -> Result<Vec<Rule>, Failure> {
        let client = self.subscription.client();
        let tables = Table::all(&client, stored).await?;
        let (oids, mut rules) = (Vec::from_iter(tables.iter().map(|table| table.found.oid)), Vec::new());
        for row in client.query_typed(FOREIGN_KEYS, &[(&oids, Type::OID_ARRAY), (&ADDED, Type::TEXT)]).await? {
            let (table, name) = (TargetTable { schema: row.try_get(0)?, table: row.try_get(1)? }, row.try_get(2)?);
            let sql = drop_constraint(&table, name);
            rules.push(Rule::new(table, Kind::ForeignKey, name, String::new(), State::Pending(sql)));
        }
        for table in &tables {
            // In a table of the DBA's, a generator cannot be told from one of theirs. It does the journal no harm.
            let is_created = stored.tables.get(&table.map.source).is_some_and(|own| own.state.is_created());
            let generators = table.map.identities().filter(|_| is_created);
            rules.extend(generators.filter_map(|field| generator(table, field, self.subscription.name())));
            let others = self.rules_within(table, &mut Default::default()).into_iter();
            rules.extend(others.filter_map(|rule| Some(Rule { state: State::Pending(rule.removal.clone()?), ..rule })));
        }
        Ok(rules)
    }

    /// Leaves each of the [removals](Self::removals) done, or blocked with its cause.
    pub async fn take_out_of_force(&self, rules: &mut [Rule]) -> Result<(), Failure> {
        let (keys, others) = rules.split_at_mut(rules.partition_point(|rule| rule.kind == Kind::ForeignKey));
        enforcing::put_in_force(&self.subscription.client(), keys).await?;
        enforcing::put_in_force(&self.subscription.client(), others).await
    }
}

pub(super) fn drop_constraint(table: &TargetTable, name: &str) -> String {
    format!("ALTER TABLE {} DROP CONSTRAINT {};", table_name(table), identifier(name))
}

/// The numbers that it has given stay in the high-water mark.
fn generator(table: &Table, field: &Field, subscription: &str) -> Option<Rule> {
    let column = table.column(field).ok()?;
    let (sequence, alter) = (column.sequence.as_ref()?, format!("ALTER TABLE {} ALTER", table.sql_name()));
    let removal = match column.default {
        None => format!("{alter} {} DROP IDENTITY;", identifier(&field.name)),
        Some(_) => format!("{alter} {} DROP DEFAULT; DROP SEQUENCE {sequence};", identifier(&field.name)),
    };
    let sql = format!(
        "INSERT INTO jrnsync.high_water_marks AS m SELECT {}, {}, {}, last_value - (NOT is_called)::int FROM {sequence}
         ON CONFLICT (subscription, source_table, source_column) DO UPDATE SET value = greatest(m.value, excluded.value);
         {removal}",
        literal(subscription),
        literal(&table.map.source.to_string()),
        literal(&table.map.source_name(field))
    );
    Some(Rule::new(table.name().clone(), Kind::Generator, &field.name, String::new(), State::Pending(sql)))
}

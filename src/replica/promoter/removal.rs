//! Takes a promotion's rules out of force. The journal has no use for them, and they would reject or repeat its changes.

use std::collections::HashSet;

use tokio_postgres::types::Type;

use super::rule::{Kind, Rule, State};
use super::table::Table;
use super::{Promoter, enforcing};
use crate::replica::failure::Failure;
use crate::replica::sql::{identifier, literal, table_name};
use crate::replica::subscription::{Stored, format};
use crate::schema::{Field, TargetTable};

/// Also those that another subscription's promotion has pointed at these tables.
const FOREIGN_KEYS: &str = "
SELECT nspname::text, relname::text, conname::text
FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid JOIN pg_namespace n ON n.oid = relnamespace
WHERE contype = 'f' AND (conrelid = ANY ($1) OR confrelid = ANY ($1))
  AND (conrelid, conname::text) IN (SELECT relation::oid, name FROM jrnsync.added_rules WHERE kind = $2)
ORDER BY 1, 2, 3";

/// Has the rule's own transaction note that promotion added it, since one of the DBA's may look just the same.
pub(super) fn record(rule: &mut Rule, subscription: &str) {
    if let (State::Pending(sql), false) = (&mut rule.state, rule.is_in_place) {
        let values = [subscription, &table_name(&rule.table), rule.kind.name(), &rule.name].map(literal).join(", ");
        *sql += &format!(" INSERT INTO jrnsync.added_rules VALUES ({values}) ON CONFLICT DO NOTHING;");
    }
}

impl Promoter {
    /// The rules that promotion has added, each pending with the statements that remove it. Foreign keys come first,
    /// since they may rest on an index that goes.
    pub async fn removals(&self, stored: &Stored) -> Result<Vec<Rule>, Failure> {
        let (client, subscription, mut rules) = (self.subscription.client(), self.subscription.name(), Vec::new());
        // A promotion in format 1 adds only generators, which do the journal no harm.
        if !format::is_current(&client).await? {
            return Ok(rules);
        }
        let tables = Table::all(&client, stored).await?;
        let (oids, kind) = (Vec::from_iter(tables.iter().map(|table| table.found.oid)), Kind::ForeignKey);
        for row in client.query_typed(FOREIGN_KEYS, &[(&oids, Type::OID_ARRAY), (&kind.name(), Type::TEXT)]).await? {
            let (table, name) = (TargetTable { schema: row.try_get(0)?, table: row.try_get(1)? }, row.try_get(2)?);
            let sql = drop_constraint(&table, name);
            rules.push(Rule::new(table, kind, name, String::new(), State::Pending(sql)));
        }
        let query = "SELECT relation::oid, kind, name FROM jrnsync.added_rules WHERE subscription = $1";
        let (rows, mut added) = (client.query_typed(query, &[(&subscription, Type::TEXT)]).await?, HashSet::new());
        for row in &rows {
            added.insert((row.try_get::<_, u32>(0)?, row.try_get::<_, &str>(1)?, row.try_get::<_, &str>(2)?));
        }
        for table in &tables {
            let generators = table.map.identities().map(|field| generator(table, field, subscription));
            for rule in generators.chain(self.rules_within(table, &mut Default::default())) {
                let is_added = added.contains(&(table.found.oid, rule.kind.name(), &rule.name));
                rules.extend(match &rule.removal {
                    // The names of a unique key's triggers and index are jrnsync's own.
                    Some(sql) if is_added || rule.kind == Kind::Unique => {
                        Some(Rule { state: State::Pending(sql.clone()), ..rule })
                    }
                    // It would stay with a column that has been renamed.
                    None if is_added && table.map.fields.iter().any(|field| table.column(field).is_err()) => {
                        rule.obstacle().is_some().then_some(rule)
                    }
                    _ => None,
                });
            }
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
fn generator(table: &Table, field: &Field, subscription: &str) -> Rule {
    let (column, alter) =
        (table.column(field), format!("ALTER TABLE {} ALTER {}", table.sql_name(), identifier(&field.name)));
    let removal = column.as_ref().ok().and_then(|column| {
        let sequence = column.sequence.as_ref()?;
        let removal = match column.default {
            None => format!("{alter} DROP IDENTITY;"),
            Some(_) => format!("{alter} DROP DEFAULT; DROP SEQUENCE {sequence};"),
        };
        Some(format!(
            "INSERT INTO jrnsync.high_water_marks AS m SELECT {}, {}, {}, last_value - (NOT is_called)::int FROM {sequence}
             ON CONFLICT (subscription, source_table, source_column) DO UPDATE SET value = greatest(m.value, excluded.value);
             {removal}",
            literal(subscription),
            literal(&table.map.source.to_string()),
            literal(&table.map.source_name(field))
        ))
    });
    Rule { removal, ..table.rule(Kind::Generator, &field.name, String::new(), column.map(|_| State::InForce)) }
}

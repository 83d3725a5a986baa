//! Makes a unique key bind at once, where a unique index would have to be built first.
//!
//! A trigger does it: see `trigger.sql`. The DBA can build the real index later, and it then takes the trigger's place.

mod key;

use key::Key;

use super::rule::{Kind, Names, Rule, State, digest, object_name};
use super::table::Table;
use crate::replica::expression;
use crate::replica::sql::{identifier, list, literal, names};
use crate::schema::Index;

pub(super) fn rules(table: &Table, subscription: &str, names: &mut Names) -> Vec<Rule> {
    let unique = table.map.indexes.iter().filter(|index| index.unique);
    unique.map(|index| rule(table, index, subscription, names)).collect()
}

fn rule(table: &Table, index: &Index, subscription: &str, taken: &mut Names) -> Rule {
    let condition = index.condition.as_ref().map(|condition| expression::condition(&table.map, "", condition));
    let columns = list(index.fields.iter().map(|&field| table.map.fields[field].name.clone()), "_");
    // The digest must not change when the table moves to another schema.
    let selection = index.condition.as_ref().map(|it| digest(&expression::condition_without_functions(&table.map, it)));
    let words = [Some(&*table.name().table), Some(&columns), selection.as_deref(), Some("key")];
    let name = taken.claim(index.name.as_deref(), &words.into_iter().flatten().collect::<Vec<_>>());
    let selected = condition.map(|condition| format!(" WHERE {condition}")).unwrap_or_default();
    let definition = format!("UNIQUE ({}){selected}", names(&table.map, &index.fields));
    let key = match Key::new(table, index) {
        Ok(key) => key,
        Err(state) => return table.rule(Kind::Unique, &name, definition, Err(state)),
    };
    // Neither a view nor an index that PostgreSQL has named is called so.
    let real_index = match index.name {
        Some(_) => object_name(&[&table.name().table, &name, "uidx"]),
        None => object_name(&[&name, "uidx"]),
    };
    let trigger = Trigger { function: object_name(&[&table.map.source.to_string(), &name, subscription]), name, key };
    let has_index = table.found.unique_indexes.contains_key(&real_index);
    let drop_index =
        has_index.then(|| format!("DROP INDEX {}.{};", identifier(&table.name().schema), identifier(&real_index)));
    let removal = trigger.removal().into_iter().chain(drop_index).reduce(|first, second| first + &second);
    if has_index || trigger.key.is_implied() {
        let state = trigger.removal().map_or(State::InForce, State::Pending);
        return Rule { is_in_place: true, removal, ..table.rule(Kind::Unique, &trigger.name, definition, Ok(state)) };
    }
    let validation = format!(
        "CREATE UNIQUE INDEX {}{} ON {} {}{selected}",
        if table.is_partitioned() { "" } else { "CONCURRENTLY " },
        identifier(&real_index),
        table.sql_name(),
        trigger.key.indexed()
    );
    let rule = Rule { removal, ..table.rule(Kind::Unique, &trigger.name, definition, Ok(trigger.installation())) };
    rule.broken_by(table.breach(trigger.key.duplicates(), "true".to_owned()), validation)
}

struct Trigger<'a> {
    name: String,
    /// In the schema `jrnsync`. It also tells this key's rows in `unique_keys` from others.
    function: String,
    key: Key<'a>,
}

impl Trigger<'_> {
    fn function(&self) -> String {
        format!("jrnsync.{}()", identifier(&self.function))
    }

    /// One for inserts and deletes, and one for the updates that matter.
    fn names(&self) -> [String; 2] {
        ["unique", "unique_update"].map(|suffix| object_name(&[&self.name, suffix]))
    }

    fn body(&self) -> String {
        let key = &self.key;
        format!(
            include_str!("trigger.sql"),
            rule = literal(&self.function),
            name = literal(&self.name),
            old_digest = key.digest("OLD."),
            new_digest = key.digest("NEW."),
            is_overpadded = key.is_overpadded("NEW."),
            count_old = key.count_into("holders", "OLD."),
            count_new = key.count_into("holders", "NEW."),
            columns = literal(&key.listed("").replace('"', "")),
            values = key.listed("NEW."),
        )
    }

    fn installation(&self) -> State {
        let (table, body, [rows, updates]) = (self.key.table, self.body(), self.names());
        // The body names the table, so it is out of date once that has moved.
        if [&rows, &updates].iter().all(|&name| table.found.triggers.get(name) == Some(&body)) {
            return State::InForce;
        }
        if !table.found.may_add_function {
            return State::Blocked("this role lacks CREATE on the schema jrnsync".to_owned());
        }
        let (name, function, rows, updates) =
            (table.sql_name(), self.function(), identifier(&rows), identifier(&updates));
        // PL/pgSQL would find a wrong type or a lack of rights only at an application's first write.
        let trial = format!(
            "SELECT {}, ({}) FROM {name} new WHERE false;
             INSERT INTO jrnsync.unique_keys SELECT '', '' WHERE false ON CONFLICT (rule, digest) DO UPDATE SET rule = excluded.rule;
             DELETE FROM jrnsync.unique_keys WHERE false;",
            self.key.digest("NEW."),
            self.key.count("NEW.")
        );
        // The function runs code that the table's owner can replace, so it must have no more rights than that role.
        let hand_over = match (table.found.may_hand_over, &table.found.owner) {
            (true, owner) => format!(
                "GRANT USAGE ON SCHEMA jrnsync TO {owner}; GRANT SELECT, INSERT, UPDATE, DELETE ON jrnsync.unique_keys TO {owner};
                 ALTER FUNCTION {function} OWNER TO {owner};"
            ),
            (false, _) => String::new(),
        };
        // Its owner's rights let it see every row, whoever writes. The planner must not trust a table to stay small.
        State::Pending(format!(
            "{} DROP FUNCTION IF EXISTS {function} CASCADE;
             CREATE FUNCTION {function} RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
               SET search_path = pg_catalog, pg_temp SET enable_seqscan = off SET jit = off AS {};
             REVOKE ALL ON FUNCTION {function} FROM PUBLIC;
             CREATE TRIGGER {rows} AFTER INSERT OR DELETE ON {name} FOR EACH ROW EXECUTE FUNCTION {function};
             CREATE TRIGGER {updates} AFTER UPDATE ON {name} FOR EACH ROW WHEN ({}) EXECUTE FUNCTION {function};
             {hand_over} {trial}",
            expression::create_functions(&table.name().schema, &self.key.index.condition),
            literal(&body),
            self.key.may_change()
        ))
    }

    /// `None` if the table does not have it.
    fn removal(&self) -> Option<String> {
        self.names().iter().any(|name| self.key.table.found.triggers.contains_key(name)).then(|| {
            let (function, rule) = (self.function(), literal(&self.function));
            format!("DROP FUNCTION IF EXISTS {function} CASCADE; DELETE FROM jrnsync.unique_keys WHERE rule = {rule};")
        })
    }
}

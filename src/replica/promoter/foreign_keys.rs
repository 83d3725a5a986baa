//! Foreign keys. One is put in force only where PostgreSQL's own does just what the source's did.

use std::collections::{BTreeMap, BTreeSet};

use tokio_postgres::types::Type;

use super::rule::{Kind, Names, Rule, State};
use super::table::Table;
use crate::name::ObjectName;
use crate::replica::failure::Failure;
use crate::replica::sql::{self, identifier, list};
use crate::replica::subscription::{Stored, Subscription};
use crate::schema::{ForeignKey, ReferentialRule};

/// The first that can set only some columns to NULL.
const POSTGRESQL_15: u32 = 150_000;

/// The tables that foreign keys may refer to.
pub(super) struct Parents<'a> {
    own: BTreeMap<ObjectName, &'a Table>,
    others: Vec<OtherTable>,
}

struct OtherTable {
    table: Table,
    subscription: String,
    is_promoted: bool,
}

impl<'a> Parents<'a> {
    pub async fn find(subscription: &Subscription, tables: &'a [Table]) -> Result<Self, Failure> {
        let own: BTreeMap<_, _> = tables.iter().map(|table| (table.map.source, table)).collect();
        let parents = tables.iter().flat_map(|table| &table.map.foreign_keys).map(|key| key.parent);
        let wanted: BTreeSet<_> = parents.filter(|parent| !own.contains_key(parent)).collect();
        let sources: Vec<_> = wanted.iter().map(ToString::to_string).collect();
        let (client, mut others) = (subscription.client(), Vec::new());
        let query = "SELECT DISTINCT subscription FROM jrnsync.tables WHERE source_table = ANY ($1) ORDER BY 1";
        for row in client.query_typed(query, &[(&sources, Type::TEXT_ARRAY)]).await? {
            let name: &str = row.try_get(0)?;
            let mut stored = Stored::read(&client, name, None).await?.unwrap_or_default();
            stored.tables.retain(|source, _| wanted.contains(source));
            let is_promoted = stored.promoted_at.is_some();
            let tables = Table::all(&client, &stored).await?.into_iter();
            others.extend(tables.map(|table| OtherTable { table, subscription: name.to_owned(), is_promoted }));
        }
        Ok(Self { own, others })
    }

    fn get(&self, source: ObjectName) -> Result<&Table, State> {
        if let Some(own) = self.own.get(&source) {
            return Ok(own);
        }
        let mut others = self.others.iter().filter(|other| other.table.map.source == source);
        Err(State::LeftOut(match (others.next(), others.next()) {
            (None, _) => format!("its parent {source} is not replicated"),
            (Some(other), None) if other.is_promoted => return Ok(&other.table),
            // Its action would delete rows, and its check reject the other journal.
            (Some(other), None) => format!(
                "subscription {:?} still writes its parent {source}. Promote that, and then this one again",
                other.subscription
            ),
            (Some(one), Some(other)) => format!(
                "subscriptions {:?} and {:?} both have a {source}, so its parent is not known",
                one.subscription, other.subscription
            ),
        }))
    }
}

pub(super) fn rules(table: &Table, parents: &Parents, names: &mut Names) -> Vec<Rule> {
    let rule = |key: &ForeignKey| {
        let columns = list(key.fields.iter().map(|&field| table.map.fields[field].name.clone()), "_");
        let name = names.claim(key.name.as_deref(), &[&table.name().table, &columns, "fkey"]);
        let link = parents.get(key.parent).and_then(|parent| Link::new(table, key, parent));
        match link.and_then(|link| Ok((link.definition()?, link))) {
            Ok((definition, link)) => {
                let rule = table.rule(Kind::ForeignKey, &name, definition.clone(), link.state(&name, &definition));
                let mut breach = table.breach(link.orphans(), "true".to_owned());
                breach.reads.push(link.parent.found.oid);
                table.validating(rule, &name, breach)
            }
            Err(state) => {
                let definition =
                    format!("FOREIGN KEY ({}) REFERENCES {}", sql::names(&table.map, &key.fields), key.parent);
                table.rule(Kind::ForeignKey, &name, definition, Err(state))
            }
        }
    };
    table.map.foreign_keys.iter().map(rule).collect()
}

/// A foreign key whose columns are known at both ends.
struct Link<'a> {
    child: &'a Table,
    key: &'a ForeignKey,
    parent: &'a Table,
    /// Positions in the parent's `fields`.
    parent_key: Vec<usize>,
}

impl<'a> Link<'a> {
    fn new(child: &'a Table, key: &'a ForeignKey, parent: &'a Table) -> Result<Self, State> {
        let parent_key = key.parent_fields(&parent.map).map_err(State::LeftOut)?;
        let (columns, parent_columns) = (child.columns(&key.fields)?, parent.columns(&parent_key)?);
        for (place, (column, parent_column)) in columns.into_iter().zip(parent_columns).enumerate() {
            let (field, parent_field) = (&child.map.fields[key.fields[place]], &parent.map.fields[parent_key[place]]);
            let sources = field.column.zip(parent_field.column);
            let why =
                if !sources.is_some_and(|(own, other)| child.map.columns[own].pads_like(&parent.map.columns[other])) {
                    "keep their trailing blanks differently"
                } else if column.base == "numeric" && parent_column.base.starts_with("int") {
                    "are a numeric and an integer, which PostgreSQL does not link"
                } else {
                    continue;
                };
            return Err(State::LeftOut(format!("{} and {}.{} {why}", field.name, parent.name(), parent_field.name)));
        }
        Ok(Self { child, key, parent, parent_key })
    }

    fn definition(&self) -> Result<String, State> {
        let Self { child, key, parent, parent_key } = self;
        Ok(format!(
            "FOREIGN KEY ({}) REFERENCES {} ({}) ON DELETE {} ON UPDATE {}",
            sql::names(&child.map, &key.fields),
            parent.sql_name(),
            sql::names(&parent.map, parent_key),
            self.action(key.on_delete, self.child.found.server_version >= POSTGRESQL_15)?,
            self.action(key.on_update, false)?
        ))
    }

    fn action(&self, rule: ReferentialRule, takes_columns: bool) -> Result<String, State> {
        let (map, fields) = (&self.child.map, &self.key.fields);
        let is_nullable = |field: &usize| map.fields[*field].column.is_some_and(|column| map.columns[column].nullable);
        let nullable: Vec<_> = fields.iter().copied().filter(is_nullable).collect();
        let lacks_default =
            !map.promote_with.defaults && fields.iter().any(|&field| map.fields[field].default.is_some());
        let left_out = |why: &str| Err(State::LeftOut(why.to_owned()));
        Ok(match rule {
            ReferentialRule::NoAction => "NO ACTION".to_owned(),
            ReferentialRule::Restrict => "RESTRICT".to_owned(),
            ReferentialRule::Cascade => "CASCADE".to_owned(),
            ReferentialRule::SetDefault if lacks_default => {
                return left_out("set-default needs \"defaults\" in `promote_with`");
            }
            ReferentialRule::SetDefault => "SET DEFAULT".to_owned(),
            ReferentialRule::SetNull if nullable.len() == fields.len() => "SET NULL".to_owned(),
            ReferentialRule::SetNull if nullable.is_empty() => return left_out("set-null needs a nullable column"),
            // Db2 leaves the other columns as they are.
            ReferentialRule::SetNull if takes_columns => format!("SET NULL ({})", sql::names(map, &nullable)),
            ReferentialRule::SetNull => {
                return left_out(
                    "PostgreSQL can set only some of its columns to NULL on a delete alone, and from release 15",
                );
            }
        })
    }

    fn state(&self, name: &str, definition: &str) -> Result<State, State> {
        let Self { child, key, parent, parent_key } = self;
        let mut constraints = child.found.constraints.iter();
        let own = constraints.find(|(_, own)| own.parent == parent.found.oid && child.is_on(&key.fields, &own.columns));
        if let Some((own, _)) = own.filter(|_| !child.found.constraints.contains_key(name)) {
            return Err(State::LeftOut(format!("the table has a foreign key of its own on these columns, {own}")));
        }
        if !parent.found.unique_indexes.values().any(|index| parent.is_on(parent_key, &index.columns)) {
            return Err(State::LeftOut(format!(
                "it needs an index that takes time to build. Run CREATE UNIQUE INDEX CONCURRENTLY ON {} ({}) once the \
                 replica is promoted, and then promote again",
                parent.sql_name(),
                sql::names(&parent.map, parent_key)
            )));
        }
        match child.add_constraint(name, 'f', definition, "") {
            State::Pending(_) if child.is_partitioned() && child.found.server_version < 180_000 => {
                Err(State::LeftOut("PostgreSQL before 18 would read all of a partitioned table to add it".to_owned()))
            }
            State::Pending(_) if !parent.found.may_refer => {
                Err(State::Blocked(format!("this role lacks REFERENCES on {}", parent.name())))
            }
            state => Ok(state),
        }
    }

    /// The rows that refer to no parent.
    fn orphans(&self) -> String {
        let column = |table: &Table, field: usize| identifier(&table.map.fields[field].name);
        let given = self.key.fields.iter().map(|&field| format!("c.{} IS NOT NULL", column(self.child, field)));
        let pairs = self.key.fields.iter().zip(&self.parent_key);
        let equal =
            pairs.map(|(&own, &other)| format!("p.{} = c.{}", column(self.parent, other), column(self.child, own)));
        format!(
            "(SELECT * FROM {} c WHERE {} AND NOT EXISTS (SELECT FROM {} p WHERE {})) orphans",
            self.child.sql_name(),
            list(given, " AND "),
            self.parent.sql_name(),
            list(equal, " AND ")
        )
    }
}

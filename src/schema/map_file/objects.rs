//! What a map says beyond its table's rows: indexes, constraints and views.

use std::collections::HashSet;

use super::names::default_name;
use super::positions::{MAX_INDEX_FIELDS, Positions};
use super::section::{Parsed, Section, Setting};
use crate::name::ObjectName;
use crate::schema::constraints::{Check, ForeignKey, Index, PromoteWith, ReferentialRule};
use crate::schema::expression::{Expression, Scope};
use crate::schema::table_map::TableMap;
use crate::schema::view::{Join, View};

const INDEXES: &str = "[[\"CUSTNO\", \"PLACED\"]]";
const CHECKS: &str = "[{ condition = \"QTY >= 0\" }]";
const FOREIGN_KEYS: &str = "[{ columns = [\"ORDNO\"], references = \"PRODLIB/ORDHDR\" }]";
const VIEWS: &str = "[{ name = \"ORDL01\", where = \"QTY > 0\" }]";
const JOINS: &str = "[{ table = \"PRODLIB/ORDHDR\", on = \"T1.ORDNO = T2.ORDNO\" }]";
const NAMES: &str = "[\"ORDNO\", \"LINE\"]";

const RULES: [(&str, ReferentialRule); 5] = [
    ("no-action", ReferentialRule::NoAction),
    ("restrict", ReferentialRule::Restrict),
    ("cascade", ReferentialRule::Cascade),
    ("set-null", ReferentialRule::SetNull),
    ("set-default", ReferentialRule::SetDefault),
];

/// As in a join logical file.
const MAX_JOINS: usize = 255;

/// Completes a map that has its columns.
pub(super) fn add(map: TableMap, section: &Section, positions: &Positions) -> Parsed<TableMap> {
    let reader = Reader { map: &map, scope: std::cell::OnceCell::new(), positions };
    let mut names = HashSet::from([map.target.table.clone()]);
    let view = |view| {
        reader.view(view).and_then(|read| match names.insert(read.name.clone()) {
            true => Ok(read),
            false => Err(view.mistake(format!("the table or another view is called {:?} too: rename one", read.name))),
        })
    };
    let indexes = each(section, "indexes", INDEXES, |index| reader.index(index))?;
    let checks = each(section, "checks", CHECKS, |check| reader.check(check))?;
    let foreign_keys = each(section, "foreign_keys", FOREIGN_KEYS, |key| reader.foreign_key(key))?;
    let views = each(section, "views", VIEWS, view)?;
    let kinds = [("defaults", true), ("not-null", false)];
    let with = each(section, "promote_with", "[\"defaults\", \"not-null\"]", |kind| kind.choice(&kinds))?;
    let promote_with = PromoteWith { defaults: with.contains(&true), not_null: with.contains(&false) };
    Ok(TableMap { indexes, checks, foreign_keys, views, promote_with, ..map })
}

fn each<'a, T>(
    section: &Section<'a>,
    key: &str,
    example: &str,
    read: impl FnMut(Setting<'a>) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    section.get(key).map_or(Ok(Vec::new()), |list| list.list(example)?.map(read).collect())
}

fn text(section: &Section, key: &str) -> Parsed<Option<String>> {
    section.get(key).map(|setting| Ok(setting.text()?.trim().to_owned())).transpose()
}

fn table(setting: Setting) -> Parsed<ObjectName> {
    ObjectName::typed(setting.text()?).map_err(|cause| setting.mistake(cause))
}

struct Reader<'a> {
    map: &'a TableMap,
    /// Most maps have no condition.
    scope: std::cell::OnceCell<Scope<'a>>,
    positions: &'a Positions,
}

impl Reader<'_> {
    fn condition(&self, setting: Setting) -> Parsed<Expression> {
        let (scope, text) = (self.scope.get_or_init(|| Scope::new(self.map)), setting.text()?);
        let start = &text[..text.floor_char_boundary(80)];
        scope.condition(text).map_err(|cause| setting.mistake(format!("in {start:?}, {cause}")))
    }

    fn index(&self, setting: Setting) -> Parsed<Index> {
        if !setting.is_section() {
            return self.index_columns(setting);
        }
        let index = setting.section("an index", &["name", "columns", "where", "unique", "nulls_distinct"], INDEXES)?;
        Ok(Index {
            name: text(&index, "name")?,
            condition: index.get("where").map(|condition| self.condition(condition)).transpose()?,
            unique: index.flag("unique")?,
            nulls_distinct: index.flag("nulls_distinct")?,
            ..self.index_columns(index.require("columns", NAMES)?)?
        })
    }

    fn index_columns(&self, names: Setting) -> Parsed<Index> {
        if names.list(INDEXES)?.len() == 0 {
            return Err(names.mistake("an index has no column: name one, or remove the index"));
        }
        let mut descends = Vec::new();
        let fields = self.positions.of(names, "an index", 0, |written| {
            let split = written.rsplit_once(' ').filter(|_| !self.positions.has(written));
            let split =
                split.filter(|(_, order)| ["ASC", "DESC"].iter().any(|known| known.eq_ignore_ascii_case(order)));
            descends.push(split.is_some_and(|(_, order)| order.eq_ignore_ascii_case("DESC")));
            split.map_or(written, |(name, _)| name.trim_end())
        })?;
        let descending = fields.iter().zip(descends).filter(|(_, descends)| *descends).map(|(&field, _)| field);
        Ok(Index { descending: descending.collect(), fields, ..Index::default() })
    }

    fn check(&self, setting: Setting) -> Parsed<Check> {
        let check = setting.section("a check", &["name", "condition"], CHECKS)?;
        let condition = check.require("condition", "\"QTY >= 0\"")?;
        Ok(Check { name: text(&check, "name")?, condition: self.condition(condition)?, text: condition.text()?.into() })
    }

    fn foreign_key(&self, setting: Setting) -> Parsed<ForeignKey> {
        let known = ["name", "columns", "references", "parent_key", "on_delete", "on_update"];
        let key = setting.section("a foreign key", &known, FOREIGN_KEYS)?;
        let fields = self.positions.of(key.require("columns", NAMES)?, "a foreign key", 0, |name| name)?;
        let parent_key = each(&key, "parent_key", NAMES, |name| Ok(name.text()?.trim().to_owned()))?;
        if fields.is_empty() || ![0, fields.len()].contains(&parent_key.len()) {
            let count = format!("from 1 to {MAX_INDEX_FIELDS} `columns`");
            return Err(key.mistake(format!("a foreign key needs {count}, and as many in any `parent_key`")));
        }
        let rule = |name| key.get(name).map_or(Ok(ReferentialRule::NoAction), |rule| rule.choice(&RULES));
        Ok(ForeignKey {
            name: text(&key, "name")?,
            fields,
            parent: table(key.require("references", "\"PRODLIB/ORDHDR\"")?)?,
            parent_key,
            on_delete: rule("on_delete")?,
            on_update: rule("on_update")?,
        })
    }

    fn view(&self, setting: Setting) -> Parsed<View> {
        let known = ["name", "columns", "where", "joins", "join_defaults", "comment"];
        let section = setting.section("a view", &known, VIEWS)?;
        let name = section.require("name", "\"ORDL01\"")?.text()?.trim();
        let join = |setting: Setting| {
            let join = setting.section("a join", &["table", "on"], JOINS)?;
            let on = join.require("on", "\"T1.ORDNO = T2.ORDNO\"")?.text()?.to_owned();
            Ok(Join { table: table(join.require("table", "\"PRODLIB/ORDHDR\"")?)?, on })
        };
        let view = View {
            name: default_name(name),
            comment: section.comment()?,
            joins: each(&section, "joins", JOINS, join)?,
            join_defaults: section.flag("join_defaults")?,
            columns: each(&section, "columns", NAMES, |column| Ok(column.text()?.to_owned()))?,
            condition: text(&section, "where")?,
        };
        let cause = match view.joins.len() {
            _ if view.name.is_empty() => Some("its name is empty".to_owned()),
            0 => view.check(self.map, &[]).err(),
            count => (count > MAX_JOINS).then(|| format!("it has more than {MAX_JOINS} joins")),
        };
        cause.map_or(Ok(view), |cause| Err(section.mistake(format!("view {}: {cause}", name.escape_debug()))))
    }
}

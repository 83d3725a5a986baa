//! The query for the rows in which a staged copy `s` and its table `t` differ, as far as a statement can mend that.

use super::selection::Selected;
use crate::replica::expression;
use crate::replica::loader::STAGED;
use crate::replica::sql::{list, table_name};
use crate::schema::{Generated, TableMap, ValueType};

pub(super) fn query(map: &TableMap, fields: &[Selected], is_copy_empty: bool) -> String {
    let uniques: Vec<_> = map.indexes.iter().filter(|index| index.unique).collect();
    let side = |table: &str| {
        let values = fields.iter().enumerate().map(|(place, field)| format!("{} AS f{place}", field.expression));
        let selections = uniques.iter().enumerate().map(|(place, index)| {
            let condition = index.condition.as_ref().map(|it| expression::condition_without_functions(map, it));
            format!("({}) IS TRUE AS u{place}", condition.as_deref().unwrap_or("true"))
        });
        format!("SELECT {}, true AS found FROM {table}", list(values.chain(selections), ", "))
    };
    let record = |side: &str| {
        let values = fields.iter().enumerate().map(|(place, field)| field.sent(&format!("{side}.f{place}")));
        let selections = (0..uniques.len()).map(|place| format!("{side}.u{place}"));
        format!("CASE WHEN {side}.found THEN record_send(ROW({})) END", list(values.chain(selections), ", "))
    };
    let differs = |(place, field)| match map.generated(field) {
        Some(Generated::Expression) => None,
        // Nothing here generates a row change timestamp, so a new row may have none.
        Some(_) => Some(format!("(t.f{place} IS NOT NULL AND s.f{place} IS DISTINCT FROM t.f{place})")),
        None => Some(format!("s.f{place} IS DISTINCT FROM t.f{place}")),
    };
    let compared = map.fields.iter().enumerate().filter(|(place, it)| it.column.is_some() && !map.key.contains(place));
    let (copy, table) = (side(STAGED), side(&table_name(&map.target)));
    // Then the table's index gives the order, and nothing has to be sorted.
    if is_copy_empty {
        let key = list(map.key.iter().map(|place| format!("f{place}")), ", ");
        return format!("SELECT NULL::bytea, {} FROM ({table}) t ORDER BY {key}", record("t"));
    }
    let sides = match map.by_rrn() && !map.source.is_data_area() {
        true => without_equal_rows(map, fields, &copy, &table),
        false => format!("s AS ({copy}), t AS ({table})"),
    };
    format!(
        "WITH {sides} SELECT {}, {} FROM s FULL JOIN t ON {} WHERE {}
         ORDER BY t.found IS NOT NULL, s.found IS NULL, {}",
        record("s"),
        record("t"),
        same_key(map),
        list(["s.found IS NULL OR t.found IS NULL".to_owned()].into_iter().chain(compared.filter_map(differs)), " OR "),
        list(map.key.iter().map(|place| format!("coalesce(s.f{place}, t.f{place})")), ", "),
    )
}

fn same_key(map: &TableMap) -> String {
    list(map.key.iter().map(|place| format!("s.f{place} = t.f{place}")), " AND ")
}

/// No INSERT can choose its record number, so a row is equal to one with its values anywhere in its member. Those that
/// have the same number too are paired first.
fn without_equal_rows(map: &TableMap, fields: &[Selected], copy: &str, table: &str) -> String {
    let counts = |&place: &usize| match (&map.fields[place], map.generated(&map.fields[place])) {
        (field, _) if field.column.is_none() => Some(place) == map.member_field(),
        (field, Some(generated)) => generated != Generated::Expression && field.value_type != ValueType::Timestamp,
        (_, None) => true,
    };
    let value =
        |place: usize| if fields[place].is_numeric { format!("trim_scale(f{place})") } else { format!("f{place}") };
    let values = list((0..fields.len()).filter(counts).map(value), ", ");
    let (key, same_key) = (list(map.key.iter().map(|place| format!("f{place}")), ", "), same_key(map));
    let steps = |(own, other, rows)| {
        [
            format!("all_{own} AS NOT MATERIALIZED (SELECT *, ROW({values})::text COLLATE \"C\" AS vals FROM ({rows}) {own})"),
            format!(
                "moved_{own} AS (SELECT *, row_number() OVER (PARTITION BY vals ORDER BY {key}) AS nth FROM all_{own} {own}
                   WHERE NOT EXISTS (SELECT FROM all_{other} {other} WHERE {same_key} AND s.vals = t.vals))"
            ),
            format!(
                "{own} AS (SELECT * FROM moved_{own} {own}
                   WHERE NOT EXISTS (SELECT FROM moved_{other} {other} WHERE s.vals = t.vals AND s.nth = t.nth))"
            ),
        ]
    };
    let [of_copy, of_table] = [("s", "t", copy), ("t", "s", table)].map(steps);
    list(of_copy.into_iter().zip(of_table).flat_map(<[String; 2]>::from), ", ")
}

//! The order of changes, against a source that checks every constraint at the end of each statement.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::*;
use crate::schema::row::cells;

const PARTS: usize = 1;
const USES: usize = 0;

/// CODE is unique unless it is NULL. BOSS refers to PARTS, and in PARTS, OTHER refers to USES.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Row {
    code: Option<i32>,
    boss: Option<i32>,
    other: Option<i32>,
}

type Tables = [BTreeMap<i32, Row>; 2];

fn map(name: &str, is_nullable: bool, more_keys: &str) -> Arc<TableMap> {
    let text = format!(
        "source = 'L/{name}'\nkey = ['ID']
         indexes = [{{ columns = ['CODE'], unique = true, nulls_distinct = true }}]
         foreign_keys = [{{ columns = ['BOSS'], references = 'L/PARTS' }}, {more_keys}]
         columns = [{{ name = 'ID', type = 'integer' }}, {{ name = 'CODE', type = 'integer', nullable = true }},
                    {{ name = 'BOSS', type = 'integer', nullable = {is_nullable} }},
                    {{ name = 'OTHER', type = 'integer', nullable = true }}]"
    );
    Arc::new(TableMap::parse(&text, name).unwrap())
}

fn encode(id: i32, Row { code, boss, other }: Row) -> Vec<u8> {
    let mut row = Vec::new();
    for value in [Some(id), code, boss, other] {
        value.map(i32::to_be_bytes).as_ref().map_or(Cell::Null, |bytes| Cell::Value(bytes)).write(&mut row);
    }
    Cell::Value(&[1]).write(&mut row);
    row
}

fn decode(row: &[u8]) -> (i32, Row) {
    let number =
        |cell| if let Cell::Value(bytes) = cell { bytes.try_into().ok().map(i32::from_be_bytes) } else { None };
    let values: Vec<_> = cells(row).map(number).collect();
    (values[0].unwrap(), Row { code: values[1], boss: values[2], other: values[3] })
}

fn is_valid(tables: &Tables) -> bool {
    let has = |table: usize, id: Option<i32>| id.is_none_or(|id| tables[table].contains_key(&id));
    tables.iter().all(|rows| {
        let mut codes = BTreeSet::new();
        rows.values()
            .all(|row| row.code.is_none_or(|code| codes.insert(code)) && has(PARTS, row.boss) && has(USES, row.other))
    })
}

/// Makes the changes in the order that they are given. Returns the statements, and the most rows that one has.
fn fail_back(maps: &[Arc<TableMap>; 2], mut source: Tables, replica: &Tables) -> Result<(usize, usize)> {
    let (mut changes, mut tables) = (Changes::new()?, Vec::new());
    for (table, map) in maps.iter().enumerate() {
        let row = |tables: &Tables, id| Some(encode(id, *tables[table].get(&id)?));
        let ids: BTreeSet<_> = source[table].keys().chain(replica[table].keys()).copied().collect();
        let mut all: Vec<_> =
            ids.into_iter().map(|id| Change { table, old: row(&source, id), new: row(replica, id) }).collect();
        all.sort_by_key(|change| change.new.is_some());
        let mut compared = Compared::new(map.clone(), BlindSpots::default(), changes.end());
        all.iter()
            .filter(|change| change.old != change.new)
            .try_for_each(|change| compared.add(change, &mut changes))?;
        tables.push(compared);
    }
    let (mut statements, mut most_rows) = (0, 0);
    order::put_in_order(&tables, &Constraints::new(&tables), &mut changes, |statement| {
        for Change { table, old, new } in statement {
            let (id, rows) = (decode(old.as_ref().or(new.as_ref()).unwrap()).0, &mut source[*table]);
            assert_eq!(
                rows.remove(&id),
                old.as_deref().map(|old| decode(old).1),
                "the old values are not the source's"
            );
            rows.extend(new.as_deref().map(decode));
        }
        assert!(statement.len() == 1 || statement.iter().all(|change| change.update().is_some()));
        assert!(is_valid(&source), "{statement:?} leads to {source:?}");
        (statements, most_rows) = (statements + 1, most_rows.max(statement.len()));
        Ok(())
    })?;
    assert_eq!(source, *replica);
    Ok((statements, most_rows))
}

fn random_tables(random: &mut Rng) -> Tables {
    let ids = [USES, PARTS].map(|_| (0..7).filter(|_| random.u8(..4) > 0).collect::<Vec<_>>());
    [USES, PARTS].map(|table| {
        let mut codes: Vec<_> = (0..7).map(Some).chain([None]).collect();
        random.shuffle(&mut codes);
        let mut pick = |parent: usize| random.choice(&ids[parent]).copied().filter(|_| random.u8(..4) > 0);
        let row = |(&id, code)| (id, Row { code, boss: pick(PARTS), other: pick(USES).filter(|_| table == PARTS) });
        ids[table].iter().zip(codes).map(row).collect()
    })
}

#[test]
fn any_state_is_reached_from_any_other_if_foreign_keys_can_be_null() {
    let maps = [map("USES", true, ""), map("PARTS", true, "{ columns = ['OTHER'], references = 'L/USES' }")];
    let mut with_swaps = 0;
    for seed in 0..1500 {
        let random = &mut Rng::with_seed(seed);
        let outcome = fail_back(&maps, random_tables(random), &random_tables(random));
        with_swaps += usize::from(outcome.unwrap_or_else(|error| panic!("seed {seed}: {error}")).1 > 1);
    }
    assert!(with_swaps > 100, "{with_swaps}");
}

fn rows(rows: impl IntoIterator<Item = (i32, Option<i32>, Option<i32>)>) -> BTreeMap<i32, Row> {
    rows.into_iter().map(|(id, code, boss)| (id, Row { code, boss, other: None })).collect()
}

#[test]
fn a_chain_takes_one_statement_a_row_and_a_ring_is_one_statement_up_to_its_limit() {
    let maps = [map("USES", true, ""), map("PARTS", true, "")];
    let coded = |count, code: &dyn Fn(i32) -> i32| [rows([]), rows((0..count).map(|id| (id, Some(code(id)), None)))];
    assert_eq!(fail_back(&maps, coded(200, &|id| id), &coded(200, &|id| id + 1)), Ok((200, 1)));
    let chain = [rows([]), rows((0..200).map(|id| (id, None, Some((id + 1).min(199)))))];
    assert_eq!(fail_back(&maps, Tables::default(), &chain), Ok((200, 1)));
    assert_eq!(fail_back(&maps, chain, &Tables::default()), Ok((200, 1)));
    let ring = |count| fail_back(&maps, coded(count, &|id| id), &coded(count, &|id| (id + 1) % count));
    assert_eq!(ring(1000), Ok((1, 1000)));
    assert!(ring(1001).unwrap_err().to_string().contains("1001 changes wait for each other"));
}

#[test]
fn a_cycle_with_no_null_to_break_it_is_refused_with_its_rows() {
    let maps = [map("USES", false, ""), map("PARTS", true, "")];
    let with_part = |id| [rows([(9, None, Some(id))]), rows([(id, Some(5), None)])];
    let error = fail_back(&maps, with_part(1), &with_part(2)).unwrap_err().to_string();
    for row in ["L/PARTS, row ID=1", "L/PARTS, row ID=2", "L/USES, row ID=9"] {
        assert!(error.contains(row), "{error}");
    }
}

//! Damaged definitions give maps that load, or messages that name the file. PROPTEST_CASES makes the search deeper.

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;

const PIECES: [&str; 28] = [
    "'",
    "\"",
    "(",
    ")",
    ",",
    ";",
    "+",
    "-",
    "/*",
    "--",
    "\n",
    "\t",
    "\0",
    " ",
    "R",
    "K",
    "S",
    "J",
    " X'",
    "*NULL",
    "0",
    "99999",
    "4294967295",
    "é",
    "𝄞",
    " BEGIN ",
    " DROP COLUMN ",
    " REFFLD(T) ",
];

#[derive(Clone, Debug)]
enum Damage {
    Insert(Index, &'static str),
    Overwrite(Index, &'static str),
    Byte(Index, u8),
    Remove(Index, usize),
    Repeat(Index, usize),
    Cut(Index),
}

impl Damage {
    fn apply(&self, bytes: &mut Vec<u8>) {
        let span = |at: &Index, length: usize| {
            let start = at.index(bytes.len() + 1);
            start..bytes.len().min(start + length)
        };
        let (range, replacement) = match self {
            Self::Insert(at, piece) => (span(at, 0), piece.as_bytes().to_vec()),
            Self::Overwrite(at, piece) => (span(at, piece.len()), piece.as_bytes().to_vec()),
            Self::Byte(at, byte) => (span(at, 1), vec![*byte]),
            Self::Remove(at, length) => (span(at, *length), vec![]),
            Self::Repeat(at, length) => (span(at, 0), bytes[span(at, *length)].to_vec()),
            Self::Cut(at) => (span(at, bytes.len()), vec![]),
        };
        bytes.splice(range, replacement);
    }
}

fn damaged(sample: impl Into<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let (at, piece) = (any::<Index>, || select(&PIECES[..]));
    let damage = prop_oneof![
        3 => (at(), piece()).prop_map(|(at, piece)| Damage::Insert(at, piece)),
        6 => (at(), piece()).prop_map(|(at, piece)| Damage::Overwrite(at, piece)),
        6 => (at(), any::<u8>()).prop_map(|(at, byte)| Damage::Byte(at, byte)),
        2 => (at(), 1..120_usize).prop_map(|(at, length)| Damage::Remove(at, length)),
        2 => (at(), 1..120_usize).prop_map(|(at, length)| Damage::Repeat(at, length)),
        1 => at().prop_map(Damage::Cut),
    ];
    let sample = sample.into();
    prop::collection::vec(damage, 1..4).prop_map(move |damages| {
        let mut bytes = sample.clone();
        damages.iter().for_each(|damage| damage.apply(&mut bytes));
        bytes
    })
}

fn check(bytes: &[u8]) {
    let findings = derive(&[("T.pf", bytes)]);
    for problem in &findings.problems {
        assert!(problem.to_string().contains("T.pf"), "{problem}");
    }
    for draft in &findings.drafts {
        let folder = tempfile::tempdir().unwrap();
        Folder::read(folder.path()).save(std::slice::from_ref(draft), false).unwrap();
        crate::schema::Maps::load(folder.path()).unwrap();
    }
}

/// Damage to what is built on tables costs none of them its map.
fn check_beside(tables: &[(&str, String)], name: &str, bytes: &[u8], maps: usize) {
    let files: Vec<_> = tables.iter().map(|(name, text)| (*name, text.as_bytes())).chain([(name, bytes)]).collect();
    let findings = derive(&files);
    assert!(findings.drafts.len() >= maps, "{:?}", findings.problems);
    for problem in &findings.problems {
        assert!(problem.to_string().contains(name), "{problem}");
    }
    let folder = tempfile::tempdir().unwrap();
    Folder::read(folder.path()).save(&findings.drafts, false).unwrap();
    crate::schema::Maps::load(folder.path()).unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn damaged_dds_is_mapped_or_named(bytes in damaged(dds::ITEMS)) {
        check(&bytes);
    }

    #[test]
    fn a_damaged_logical_file_is_carried_over_or_named(
        bytes in prop_oneof![damaged(logical::simple()), damaged(logical::join())]
    ) {
        check_beside(&logical::physical_files(), "L.lf", &bytes, 2);
    }

    #[test]
    fn damaged_constraints_are_carried_over_or_named(bytes in damaged(constraints::ORDERS)) {
        check(&bytes);
    }

    #[test]
    fn a_damaged_export_of_objects_is_carried_over_or_named(
        bytes in select(&catalog_objects::EXPORTS[..]).prop_flat_map(damaged)
    ) {
        check_beside(&[("fields.csv", exports::CATALOG.to_owned())], "objects.csv", &bytes, 3);
    }

    #[test]
    fn damaged_ddl_is_mapped_or_named(bytes in damaged(ddl::ORDERS)) {
        check(&bytes);
    }

    #[test]
    fn a_damaged_catalog_is_mapped_or_named(bytes in damaged(exports::CATALOG)) {
        check(&bytes);
    }

    #[test]
    fn a_damaged_dspffd_outfile_is_mapped_or_named(bytes in damaged(exports::outfile())) {
        check(&bytes);
    }
}

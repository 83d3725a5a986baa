use writer::{Record, Value};

use super::*;
use crate::schema::{Image, TableMap};

fn map(table: &Table) -> TableMap {
    TableMap::parse(&table.map(), "stock.toml").unwrap()
}

/// Each row, with how many invalid values it has.
pub async fn copy(host: &Host, table: &Table) -> Result<Vec<(Vec<u8>, usize)>> {
    let mut copy = TableCopy::open(host.clone(), map(table).into()).await?;
    let mut rows = Vec::new();
    loop {
        let (mut row, mut invalid_values) = (Vec::new(), Vec::new());
        if !copy.read(&mut row, &mut invalid_values).await? {
            return Ok(rows);
        }
        rows.push((row, invalid_values.len()));
    }
}

/// What the same records give when they come through the journal.
pub fn journaled(table: &Table, member: &str, records: &[Record]) -> Vec<(Vec<u8>, usize)> {
    let map = map(table);
    let decode = |record @ Record { image, nulls, rrn, .. }: &Record| {
        let data = [&image[..], &record.contents()].concat();
        let (mut row, mut invalid_values) = (Vec::new(), Vec::new());
        let image = Image { data: &data, nulls: nulls.as_bytes(), member: member.parse().unwrap(), rrn: *rrn };
        map.decode_row(&image, &mut row, &mut invalid_values).unwrap();
        (row, invalid_values.len())
    };
    records.iter().map(decode).collect()
}

async fn a_copy_gives_the_rows_that_the_journal_would() {
    let columns = [
        (Column::char("ITEM#", 8), Value::from(" BOLT")),
        (Column::varchar("NOTE", 20), "M8  ".into()),
        (Column::varchar("EMPTY", 3), "".into()),
        (Column::date("SECRET").with("skip = true"), "2001-01-01".into()),
        (Column::packed("PRICE", 31, 2), "-12345678901234567890123456789.01".into()),
        (Column::zoned("INVALID", 3, 0), Value::hex("404040")),
        (Column::bigint("BIG"), i64::MIN.into()),
        (Column::raw("NAN", "double", 8), Value::hex("7FF8000000000000")),
        (Column::raw("WORD", "vargraphic(3)", 8).with("ccsid = 1200"), Value::hex("0002 65E5 672C 0000")),
        (Column::date("DUE"), "9999-12-31".into()),
        (Column::raw("AT", "time", 8), "24.00.00".into()),
        (Column::raw("STAMP", "timestamp(12)", 32), "2026-03-14-07.00.41.660736123456".into()),
        (Column::raw("OK", "boolean", 1), Value::hex("F1")),
    ];
    let (columns, values): (Vec<_>, Vec<_>) =
        columns.into_iter().map(|(column, value)| (column.nullable(), value)).unzip();
    let table = Table::new("SHOP/STOCK", columns);
    let records = [table.record(3, &values), table.record(4, &vec![Value::Null; values.len()])];
    let server = StandIn::start();
    server.system().set_rows(&table, "STOCK", &records);
    let rows = copy(&host(&server), &table).await.unwrap();
    assert_eq!(rows, journaled(&table, "STOCK", &records));
    assert_eq!((rows[0].1, rows[1].1), (1, 0));
    assert_eq!((asked(&server, "WITH CS"), asked(&server, "SECRET")), (1, 0));
}

async fn columns_too_wide_for_hex_come_in_slices() {
    let graphic = Column::raw("WORD", "graphic(4001)", 8002).with("ccsid = 1200");
    let table = Table::new("SHOP/STOCK", [Column::varchar("NOTE", 20_000), graphic]);
    let note = |length| "ABCDEFG".chars().cycle().take(length).collect::<String>();
    let word = || Value::hex(&format!("{}672C", "65E5".repeat(4000)));
    let records = [0, 8000, 8001, 20_000].map(|length| table.record(1, &[note(length).as_str().into(), word()]));
    let server = StandIn::start();
    server.system().set_rows(&table, "STOCK", &records);
    assert!(copy(&host(&server), &table).await.unwrap() == journaled(&table, "STOCK", &records));
    assert_eq!(asked(&server, "AS CLOB(16000)"), 1);
    assert_eq!(asked(&server, "VARBINARY(SUBSTR(\"NOTE\""), usize::from(server.transport == Transport::HostServer));
}

async fn members_are_copied_as_the_map_says_or_refused_by_name() {
    let server = StandIn::start();
    let (own, old) = ([stock().record(1, row!["BOLT", 1])], [stock().record(1, row!["NUT", 2])]);
    server.system().set_rows(&stock(), "STOCK", &own);
    server.system().set_rows(&stock(), "Y2025", &old);
    let (host, all, one) = (host(&server), stock().with("members = 'all'"), stock().with("members = 'Y2025'"));
    let both = [journaled(&all, "STOCK", &own), journaled(&all, "Y2025", &old)].concat();
    assert_eq!(copy(&host, &all).await.unwrap(), both);
    assert_eq!(copy(&host, &one).await.unwrap(), journaled(&one, "Y2025", &old));
    for table in [stock(), stock().with("members = 'Y2024'")] {
        assert_fails(copy(&host, &table).await, ErrorKind::Halted, "STOCK, Y2025");
    }
}

async fn a_map_may_cut_up_a_flat_record_but_must_fit_it() {
    let server = StandIn::start();
    let flat = Table::new("SHOP/STOCK", [Column::char("STOCK", 6)]);
    let records = [flat.record(1, row!["NUT042"])];
    server.system().set_rows(&flat, "STOCK", &records);
    let (host, cut) = (host(&server), Table::new("SHOP/STOCK", [Column::char("ITEM", 3), Column::zoned("QTY", 3, 0)]));
    assert_eq!(copy(&host, &cut).await.unwrap(), journaled(&cut, "STOCK", &records));
    assert_fails(copy(&host, &stock()).await, ErrorKind::Usage, "6 bytes, and the map describes 12");
    assert_fails(copy(&host, &Table::new("SHOP/NONE", [Column::date("DUE")])).await, ErrorKind::Halted, "SHOP/NONE");
}

async fn a_program_described_file_is_copied_whether_or_not_the_catalog_lists_it() {
    let server = StandIn::start();
    let flat = Table::new("SHOP/STOCK", [Column::char("K00001", 3), Column::char("F00001", 9000)]);
    let records = [flat.record(7, row!["NUT", "M042"])];
    server.system().set_rows(&flat, "STOCK", &records);
    // As many columns as SQL shows, but not the same ones.
    let cut = Table::new("SHOP/STOCK", [Column::char("KIND", 1).with("skip = true"), Column::char("REST", 9002)]);
    let (host, named) = (host(&server), cut.with("members = 'STOCK'"));
    assert!(copy(&host, &cut).await.unwrap() == journaled(&cut, "STOCK", &records));
    server.system().clear_view("QSYS2.SYSCOLUMNS2");
    assert!(copy(&host, &cut).await.unwrap() == journaled(&cut, "STOCK", &records));
    assert_fails(copy(&host, &stock()).await, ErrorKind::Usage, "9003 bytes, and the map describes 12");
    server.system().clear_view("QSYS2.SYSPARTITIONSTAT");
    assert_fails(copy(&host, &cut).await, ErrorKind::Halted, "name the member");
    assert!(copy(&host, &named).await.unwrap() == journaled(&named, "STOCK", &records));

    let described = Table::new("SHOP/OTHER", [Column::zoned("QTY", 3, 0)]);
    server.system().set_rows(&described, "OTHER", &[]);
    server.system().clear_view("QSYS2.SYSCOLUMNS2");
    assert_fails(copy(&host, &described).await, ErrorKind::Halted, "not program-described");
}

async fn a_rowid_is_copied_as_the_bytes_that_the_journal_has() {
    let with = |id: Column| Table::new("SHOP/STOCK", [id, Column::char("ITEM", 4)]);
    let (source, mapped) = (with(Column::raw("ID", "rowid", 42)), with(Column::raw("ID", "varbinary(40)", 42)));
    let id = Value::hex(&format!("001A{}{}", "C1".repeat(26), "00".repeat(14)));
    let (server, records) = (StandIn::start(), [source.record(1, &[id, "BOLT".into()])]);
    server.system().set_rows(&source, "STOCK", &records);
    assert_eq!(copy(&host(&server), &mapped).await.unwrap(), journaled(&mapped, "STOCK", &records));
}

async fn a_copy_is_refused_if_a_rule_may_hide_any_of_it() {
    let server = StandIn::start();
    server.system().set_rows(&stock(), "STOCK", &[stock().record(1, row!["BOLT", 1])]);
    server.system().add_control(&stock(), "UNUSED", None, false);
    server.system().add_control(&Table::new("SHOP/OTHER", []), "ELSEWHERE", None, true);
    let host = host(&server);
    server.system().fault("SYSCONTROLS", Fault::Fail("42501", "Not authorized."));
    assert_fails(copy(&host, &stock()).await, ErrorKind::Halted, "QSYS2.SYSCONTROLS must tell");

    let mut begun = TableCopy::open(host.clone(), map(&stock()).into()).await.unwrap();
    server.system().add_control(&stock(), "HIDE_QTY", Some("QTY"), true);
    assert!(begun.read(&mut Vec::new(), &mut Vec::new()).await.unwrap());
    assert_fails(begun.read(&mut Vec::new(), &mut Vec::new()).await, ErrorKind::Halted, "mask HIDE_QTY on QTY");

    let without = Table::new("SHOP/STOCK", [Column::char("ITEM", 8), Column::packed("QTY", 7, 0).with("skip = true")]);
    assert_eq!(copy(&host, &without).await.unwrap().len(), 1);
    server.system().add_control(&stock(), "OWN_ROWS", None, true);
    assert_fails(copy(&host, &without).await, ErrorKind::Halted, "because of the row permission OWN_ROWS.");
}

async fn a_copy_that_is_broken_off_is_never_taken_for_the_table() {
    let server = StandIn::start();
    let records: Vec<_> = (1..=30_000).map(|rrn| stock().record(rrn, row!["BOLT", 1])).collect();
    server.system().set_rows(&stock(), "STOCK", &records);
    let host = host(&server);
    assert_eq!(copy(&host, &stock()).await.unwrap().len(), 30_000);
    for fault in [Fault::EndEarly, Fault::Disconnect, Fault::Fail("57033", "Row in use.")] {
        server.system().fault("sqlmore", fault);
        let host = host.clone();
        let copied = tokio::spawn(async move { copy(&host, &stock()).await });
        assert_fails(copied.await.unwrap(), ErrorKind::Unreachable, "SHOP/STOCK");
    }
}

async fn a_data_area_is_read_as_its_bytes() {
    use crate::demo::writer::DataArea;
    let server = StandIn::start();
    let (rate, open) = (DataArea::decimal("SHOP/RATE", 6, 2, "-0.50"), DataArea::logical("SHOP/OPEN", true));
    server.system().add_data_area("SHOP/RATE", ["*DEC", "6", "2", "-,50"], &[]);
    server.system().add_data_area("SHOP/OPEN", ["*LGL", "1", "", "1"], &[]);
    for area in [rate, open] {
        assert_eq!(host(&server).read_data_area(&map(&area.table)).await.unwrap(), area.bytes);
    }
    let missing = DataArea::logical("SHOP/GONE", true);
    assert_fails(host(&server).read_data_area(&map(&missing.table)).await, ErrorKind::Halted, "no such data area");
}

stand_in::over_both! {
    async:
    a_copy_gives_the_rows_that_the_journal_would,
    columns_too_wide_for_hex_come_in_slices,
    members_are_copied_as_the_map_says_or_refused_by_name,
    a_map_may_cut_up_a_flat_record_but_must_fit_it,
    a_program_described_file_is_copied_whether_or_not_the_catalog_lists_it,
    a_rowid_is_copied_as_the_bytes_that_the_journal_has,
    a_copy_is_refused_if_a_rule_may_hide_any_of_it,
    a_copy_that_is_broken_off_is_never_taken_for_the_table,
    a_data_area_is_read_as_its_bytes,
}

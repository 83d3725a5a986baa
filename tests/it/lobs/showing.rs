use super::*;

#[test]
fn inspect_shows_the_start_of_a_lob_and_its_json_all_of_it() {
    let (site, mut journal, long) = (Site::new(&[&letters()]), Journal::new(), "x".repeat(5000));
    journal.insert(NO_CYCLE, &letters(), row![1, long.clone()]);
    let (csv, outfile) = (site.file_as(Format::Csv, journal.entries()), site.file(journal.entries()));
    on_replica(&site, &["inspect", &csv]).run().exits(0).says("x'… (5,000 characters)").never_says(&long[..100]);
    assert_eq!(on_replica(&site, &["inspect", &csv, "--json"]).run().json()["entries"][0]["after"]["BODY"], long);
    on_replica(&site, &["inspect", &outfile])
        .run()
        .says("problem: column BODY: its contents are missing")
        .never_says("BODY=");
}

#[test]
fn the_undo_script_restores_a_short_lob_and_names_a_long_one() {
    let table = letters().adding(Column::lob("META", Lob::Xml));
    let (site, mut journal) = (Site::new(&[&table]), Journal::new());
    let mut undo = |body: String| {
        let cycle = journal.begin();
        journal.update(cycle, &table.record(1, row![1, body, "<a/>"]), row![1, "new", "<b/>"]);
        journal.commit(cycle);
        on_replica(
            &site,
            &["inspect", &site.file_as(Format::Csv, &journal.take()), "--undo", "--cycle", &cycle.id.to_string()],
        )
        .run()
    };
    undo("it's".into()).exits(0).says(
        r#"SET "BODY" = 'it''s', "META" = XMLPARSE(DOCUMENT '<a/>' PRESERVE WHITESPACE) WHERE "ID" = 1 AND "BODY" = 'new';"#,
    );
    undo("x".repeat(16_001)).exits(5).says("NOT REVERSED").says("BODY has 16001 bytes");
}

#[test]
fn the_change_feed_has_the_contents_before_and_after() {
    let (site, mut journal) = proven(&letters());
    on_replica(&site, &["feed", "on"]).run().exits(0);
    let long = "x".repeat(100_000);
    let first = journal.insert(NO_CYCLE, &letters(), row![1, "draft"]);
    journal.update(NO_CYCLE, &first, row![1, long.clone()]);
    export(&site, &journal.take(), &[]).exits(0);
    let bodies = site.select("change::json #>> '{before,body}', change::json #>> '{after,body}' FROM jrnsync.changes");
    assert!(bodies == [format!("draft|{long}"), "|draft".to_owned()]);
}

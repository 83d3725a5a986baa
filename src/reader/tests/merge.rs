use super::*;

/// Each entry of the stream as `numbering:number`, with its file.
fn drain(mut merge: Merge) -> Result<Vec<(String, String)>> {
    let mut given = Vec::new();
    while let Some((part, entry)) = merge.next()? {
        given.push((format!("{}:{}", part.numbering, entry.sequence), part.name().to_owned()));
        assert!(given.len() < 100, "the stream does not end");
    }
    Ok(given)
}

fn merged(extracts: &[&str]) -> Result<Vec<(String, String)>> {
    drain(merge(&plan(History::default(), extracts), extracts))
}

fn order(extracts: &[&str]) -> String {
    merged(extracts).unwrap().into_iter().map(|(position, _)| position).collect::<Vec<_>>().join(" ")
}

#[test]
fn extracts_come_in_journal_order_and_their_overlaps_once() {
    assert_eq!(order(&["8; 9", "", "3; 4; 5", "1; 2; 3; 4", "3; 4"]), "0:1 0:2 0:3 0:4 0:5 0:8 0:9");
    assert_eq!(order(&["1; 4; 6", "2 table=B; 3 table=B; 7 table=B"]), "0:1 0:2 0:3 0:4 0:6 0:7");
}

#[test]
fn the_segments_of_one_file_are_merged_too() {
    assert_eq!(order(&["20; 21; 22; 21; 22; 23; 1 @30; 2"]), "0:20 0:21 0:22 0:23 1:1 1:2");
}

#[test]
fn of_two_copies_the_one_from_the_richer_format_is_read() {
    let [type1, type4, type5] = ["1", "1 ignore=false", "1 in=R1"];
    assert_eq!(merged(&[type4, type1]).unwrap()[0].1, "file0");
    assert_eq!(merged(&[type1, type5, type4]).unwrap()[0].1, "file1");
}

#[test]
fn different_entries_with_one_number_halt_the_run() {
    for other in ["2 RDL", "2 cycle=9", "2 table=B"] {
        let words = "file0 and file1 hold different entries with the number 2";
        assert_fails(merged(&["1; 2", other]), ErrorKind::Halted, words);
    }
}

#[test]
fn a_file_that_changed_since_its_survey_halts_the_run() {
    let plan = plan(History::default(), &["1; 2; 3"]);
    for changed in ["", "2; 3; 4", "1; 2", "1; 2; 2", "1; 3; 2"] {
        assert_fails(drain(merge(&plan, &[changed])), ErrorKind::Halted, "file0: the file changed while it was read");
    }
    assert_eq!(drain(merge(&plan, &["1; 2; 3; 4"])).unwrap().len(), 3);
}

#[test]
fn a_stream_goes_on_where_an_earlier_one_stopped_unless_the_file_is_another() {
    const LONG: &str = "1; 2; 3; 4";
    let survey = |script| Arc::new(Survey::of("file", stream(script)).unwrap());
    let plan = |surveys: &[Arc<Survey>]| Plan::new(History::default(), surveys, |_| true);
    let first = [survey(LONG)];
    let rest = |mut later: Merge| {
        let mut earlier = merge(&plan(&first), &[LONG]);
        (0..3).for_each(|_| assert!(earlier.next().unwrap().is_some()));
        later.continue_from(earlier);
        drain(later).map(|given| given.into_iter().map(|(position, _)| position).collect::<Vec<_>>().join(" "))
    };
    let with_next = |long| merge(&plan(&[survey("4; 5"), long]), &["4; 5", LONG]);
    assert_eq!(rest(with_next(first[0].clone())).unwrap(), "0:3 0:4 0:5");
    assert_eq!(rest(with_next(survey(LONG))).unwrap(), "0:1 0:2 0:3 0:4 0:5");
    let replaced = Merge::new(&plan(&first), |_| Err(crate::error::Error::refused("replaced")));
    assert_fails(rest(replaced), ErrorKind::Refused, "replaced");
}

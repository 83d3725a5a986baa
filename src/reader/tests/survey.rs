use super::*;
use crate::journal::Minimized;
use crate::reader::survey::Segment;

fn segments(script: &str) -> Vec<Segment> {
    Survey::of("file", stream(script)).unwrap().segments
}

#[test]
fn a_segment_ends_where_the_numbers_stop_rising() {
    let found = segments("5 @50; 9 @20; 12 @30; 12; 1; 2");
    let places: Vec<_> =
        found.iter().map(|part| (part.offset, part.entries, part.span.first, part.span.last)).collect();
    assert_eq!(places, [(0, 3, 5, 12), (3, 1, 12, 12), (4, 2, 1, 2)]);
    let Segment { first_time, last_time, span, .. } = found[0];
    assert_eq!([first_time, last_time, span.earliest, span.latest], [50.0, 30.0, 20.0, 50.0].map(seconds));
    assert!(segments("").is_empty());
}

#[test]
fn each_table_has_its_last_image_alter_and_cut_change() {
    let script = "1 bytes=30; 2 RUP bytes=20; 3 RDL; 4 DCG subtype=0; 5 DCG bytes=108; 6 DCG subtype=8; 7 FCB;
                  8 CCM table=B";
    let tables = segments(script).remove(0).tables;
    let facts = tables[&object("A")];
    assert_eq!((facts.last_image, facts.longest_image, facts.minimized), (Some(2), 30, false));
    assert_eq!((facts.last_alter, facts.last_cut_change, tables.len()), (Some(4), Some(5), 1));
}

#[test]
fn only_images_minimized_by_field_count_as_images() {
    let mut minimized = entries("1 bytes=5; 2 bytes=5; 3 bytes=90");
    (minimized[0].minimized, minimized[2].minimized) = (Minimized::Fields, Minimized::File);
    let survey = Survey::of("file", Box::new(Stream(minimized.into_iter()))).unwrap();
    let facts = survey.segments[0].tables[&object("A")];
    assert_eq!((facts.last_image, facts.longest_image, facts.minimized), (Some(2), 5, true));
}

#[test]
fn a_segment_lies_in_the_receivers_that_its_entries_or_their_neighbours_name() {
    let names = |script| segments(script).pop().unwrap().receiver_names();
    assert_eq!(names("1 in=R1; 2 JNR names=R2; 3 JPR in=R2 names=R1; 4"), ["R1", "R2"].map(object));
    assert_eq!(names("5 in=R1; 1"), [object("R1")]);
    assert_eq!(names("1; 2 JNR names=R2; 3 JPR names=R1"), ["R2", "R1"].map(object));
    assert_eq!(names("1 JPR names=R0; 2 DFN names=B; 3 JNR names=R2"), []);
}

#[test]
fn the_lag_counts_from_the_first_commit_that_is_pending() {
    let script = "1 cycle=1; 2 JPR; 3 RUB; 4 RUP; 5 CCM cycle=1; 6 @5.999999; 7 @6; 8 CRB";
    let commits = segments(script).remove(0).commits;
    let after = |position| commits.first(|sequence| sequence > position);
    assert_eq!(
        [0, 4, 5, 6, 7].map(after),
        [Some(4.0), Some(5.0), Some(5.0), Some(6.0), None].map(|time| time.map(seconds))
    );
}

#[test]
fn the_surveys_of_two_ranges_join_to_that_of_the_whole() {
    let script = "5 cycle=2 bytes=30 in=R1; 6 CSC cycle=6; 7 cycle=6 bytes=9 table=B; 8 DCG subtype=0; 9 cycle=2; 10 DCG bytes=9;
                  11 CCM cycle=6; 12 JNR names=R2; 13 JPR in=R2 names=R1; 14 in=R3; 1 JPR in=R4; 2; 3 CCM cycle=1";
    let (all, whole) = (entries(script), segments(script));
    let survey = |range: &[Entry]| Survey::of("file", Box::new(Stream(Vec::from(range).into_iter()))).unwrap();
    for cut in 1..all.len() {
        let joined = survey(&all[..cut]).join(survey(&all[cut..])).map(|survey| survey.segments);
        assert_eq!(joined.as_ref(), (all[cut].sequence > 1).then_some(&whole), "{cut}");
    }
}

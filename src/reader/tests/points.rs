use super::*;
use crate::journal::Point;

fn locate(runs: &[&str], extract: &str, point: Point) -> Result<Option<Position>> {
    let plan = plan(after(runs), &[extract]);
    plan.locate(point, || merge(&plan, &[extract]))
}

fn time(time: f64) -> Point {
    Point::Time(seconds(time))
}

#[test]
fn a_number_is_found_in_the_numbering_that_has_it_or_else_in_the_newest() {
    let found = |sequence| locate(&[], "100; 110; 1 @200; 9", Point::Sequence(sequence)).unwrap().unwrap();
    assert_eq!([105, 9, 500].map(found), [at(0, 105), at(1, 9), at(1, 500)]);
    assert_eq!(locate(&["100; 1 @200"], "", Point::Sequence(7)), Ok(Some(at(1, 7))));
}

#[test]
fn a_time_stands_for_the_last_entry_at_or_before_it() {
    let found = |point| locate(&[], "10; 11; 12 @11; 13 @20", time(point)).unwrap();
    assert_eq!([9.0, 11.0, 19.0, 99.0].map(found), [None, Some(at(0, 12)), Some(at(0, 12)), Some(at(0, 13))]);
}

#[test]
fn a_point_that_occurs_twice_is_refused() {
    assert_fails(locate(&[], "5; 100; 1 @200; 9", Point::Sequence(7)), ErrorKind::Usage, "the numbers restart");
    assert_fails(locate(&[], "10; 20; 21 @12; 40", time(15.0)), ErrorKind::Usage, "the clock goes back");
}

#[test]
fn a_point_behind_the_position_is_refused_and_the_position_itself_is_not() {
    for point in [Point::Sequence(19), time(19.0)] {
        assert_fails(locate(&["10; 20"], "20; 30", point), ErrorKind::Usage, "already past that, at entry 20");
    }
    assert_eq!(locate(&["10; 20"], "20; 30", Point::Sequence(20)), Ok(Some(at(0, 20))));
    assert_eq!(locate(&["10; 20"], "30", time(20.0)), Ok(None));
    assert_eq!(locate(&["10; 20 @20.5"], "20; 30", time(20.0)), Ok(Some(at(0, 20))));
}

#[test]
fn a_time_after_the_clock_went_back_can_lie_ahead_of_the_position() {
    assert_eq!(locate(&["10 @5000; 20"], "21 @1500; 30", time(1505.0)), Ok(Some(at(0, 21))));
}

#[test]
fn the_backlog_counts_overlaps_once_and_no_more_than_there_are_entries() {
    let plan = plan(after(&["1; 2; 3"]), &["1; 2", "2; 3; 4; 5", "5; 6; 7", "6", "100; 200"]);
    let left = [Some(3), Some(4), Some(7), Some(199), Some(200), None];
    assert_eq!(left.map(|reached| plan.entries_after(reached.map(|sequence| at(0, sequence)))), [6, 5, 2, 1, 0, 8]);
}

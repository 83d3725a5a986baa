use super::entry;
use crate::transformer::arrivals::Arrivals;
use crate::transformer::fold::Fold;

/// Among this many keys, about ten pairs share all 32 bits of their hash.
#[test]
fn keys_with_the_same_hash_stay_apart() {
    let mut fold = Fold::default();
    for key in 0..300_000u32 {
        fold.put(1, &key.to_be_bytes(), true, None);
    }
    assert_eq!(fold.take().unwrap().changes().count(), 300_000);
}

#[test]
fn moves_are_followed_up_to_a_limit_that_leaving_rows_make_room_under() {
    let mut arrivals = Arrivals::default();
    let (mover, other) = (entry(7, "RUP rrn=1"), entry(8, "RUP rrn=2"));
    (0..200_000u32).for_each(|key| arrivals.arrive(&mover, &key.to_be_bytes(), true));
    assert!(arrivals.unsure);
    let followed = (0..200_000u32).filter_map(|key| arrivals.leave(&other, &key.to_be_bytes())).count();
    assert!((140_000..160_000).contains(&followed), "{followed}");
    (0..140_000u32).for_each(|key| arrivals.arrive(&mover, &key.to_be_bytes(), true));
    assert_eq!(arrivals.leave(&other, &139_999u32.to_be_bytes()), Some(7));
}

use crate::transformer::fold::Fold;

/// Among this many keys, about ten pairs share all 32 bits of their hash.
#[test]
fn keys_with_the_same_hash_stay_apart() {
    let mut fold = Fold::default();
    for key in 0..300_000u32 {
        fold.put(1.into(), &key.to_be_bytes(), true, None);
    }
    assert_eq!(fold.take().unwrap().changes().count(), 300_000);
}

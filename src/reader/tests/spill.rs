use super::*;
use crate::reader::spill::Log;

fn nowhere(budget: usize) -> Spill {
    Spill::new("/no/such/folder".into(), budget)
}

fn contents(log: &Log, spill: &mut Spill) -> Vec<Vec<u8>> {
    (0..=log.sealed_chunks()).map(|chunk| log.chunk(chunk, spill, &mut Vec::new()).unwrap().to_vec()).collect()
}

fn log(script: &str, spill: &mut Spill) -> Log {
    let mut log = Log::default();
    entries(script).iter().for_each(|entry| log.push(entry, spill));
    log
}

#[test]
fn a_cycle_that_cannot_spill_halts_and_names_the_way_out() {
    let mut reader = Reader::resume(ReaderState::default(), Vec::new(), nowhere(10_000)).unwrap();
    let [small, large] = entries("1 cycle=1 bytes=100; 2 cycle=1 bytes=10000").try_into().unwrap();
    assert_eq!(read(&mut reader, &small), None);
    assert_fails(reader.read(at(0, 2), &large), ErrorKind::Halted, "cannot spill large open cycles to /no/such/folder");
}

#[test]
fn a_cycle_gives_its_memory_back_however_it_ends() {
    for end in ["CCM", "CRB", "CSC"] {
        let mut reader = Reader::resume(ReaderState::default(), Vec::new(), nowhere(10_000)).unwrap();
        let script = format!("1 cycle=1 bytes=3000; 2 {end} cycle=1;").repeat(10);
        assert_eq!(entries(&script).iter().filter_map(|entry| read(&mut reader, entry)).count(), 10);
    }
}

#[test]
fn a_log_is_cut_into_chunks_of_about_a_quarter_of_a_megabyte() {
    let mut spill = nowhere(AMPLE);
    let log = log(&"1 bytes=100000;".repeat(7), &mut spill);
    let entries: Vec<_> = contents(&log, &mut spill).iter().map(|chunk| chunk.len() / 100_000).collect();
    assert_eq!(entries, [3, 3, 1]);
}

#[test]
fn memory_is_counted_to_the_byte_as_logs_grow_spill_and_end() {
    let mut spill = Spill::new(std::env::temp_dir(), 0);
    let mut spilled = log("1 bytes=300000; 2 bytes=10; 3 bytes=5000", &mut spill);
    let held = log("1 bytes=300000; 2 bytes=10; 3 bytes=5000", &mut spill);
    spilled.move_to_file(&mut spill).unwrap();
    assert!(spill.over_budget());
    spill.release(&held);
    assert!(!spill.over_budget());
}

#[test]
fn logs_share_one_file_which_goes_when_the_last_of_them_ends() {
    let folder = tempfile::tempdir().unwrap();
    let mut spill = Spill::new(folder.path().to_owned(), 0);
    let mut logs = ["1 bytes=10", "2 bytes=300000", "3 bytes=30"].map(|script| log(script, &mut spill));
    logs.iter_mut().for_each(|log| log.seal(&mut spill));
    let expected = logs.each_ref().map(|log| contents(log, &mut spill));
    logs.iter_mut().for_each(|log| log.move_to_file(&mut spill).unwrap());
    // The file has no name, so its folder is empty, and can go while the file serves on.
    std::fs::remove_dir(folder.path()).unwrap();
    for (log, expected) in logs.iter().zip(expected) {
        assert!(contents(log, &mut spill) == expected);
        spill.release(log);
    }
    assert_fails(log("4", &mut spill).move_to_file(&mut spill), ErrorKind::Halted, "--spill-dir");
}

#[test]
fn the_file_shrinks_when_large_cycles_end_beside_small_ones_that_stay_open() {
    let mut spill = Spill::new(std::env::temp_dir(), 0);
    let mut open = Vec::new();
    for round in 1..=5 {
        let [mut large, mut small] =
            ["9 bytes=900000".to_owned(), format!("{round} bytes=100")].map(|script| log(&script, &mut spill));
        small.seal(&mut spill);
        let expected = contents(&small, &mut spill);
        [&mut large, &mut small].into_iter().for_each(|log| log.move_to_file(&mut spill).unwrap());
        assert!(spill.file_size() > 900_000);
        spill.release(&large);
        open.push((small, expected));
        assert!(spill.file_size() < 2000, "{}", spill.file_size());
        assert!(open.iter().all(|(log, expected)| contents(log, &mut spill) == *expected));
    }
}

#[test]
fn a_file_that_cannot_be_replaced_by_a_smaller_one_serves_on() {
    let folder = tempfile::tempdir().unwrap();
    let mut spill = Spill::new(folder.path().to_owned(), 0);
    let [mut large, mut small] = ["1 bytes=300000", "2 bytes=10"].map(|script| log(script, &mut spill));
    [&mut large, &mut small].into_iter().for_each(|log| log.move_to_file(&mut spill).unwrap());
    let expected = contents(&small, &mut spill);
    std::fs::remove_dir(folder.path()).unwrap();
    spill.release(&large);
    assert!(spill.file_size() > 300_000 && contents(&small, &mut spill) == expected);
}

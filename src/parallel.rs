//! Shares work between cores.

use std::sync::Mutex;

/// The results, in the order of the items. Each thread takes the next item when it is free, so one that shares its core holds
/// up no other. The caller is one of the threads, so it does no harm if no more can be started.
pub fn map<T: Send, R: Send>(items: Vec<T>, threads: usize, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let mut results: Vec<_> = items.iter().map(|_| None).collect();
    let queue = Mutex::new(items.into_iter().zip(&mut results));
    let next = || queue.lock().ok()?.next();
    let take_turns = || std::iter::from_fn(next).for_each(|(item, result)| *result = Some(work(item)));
    std::thread::scope(|scope| {
        (1..threads).for_each(|_| _ = std::thread::Builder::new().spawn_scoped(scope, take_turns));
        take_turns();
    });
    results.into_iter().flatten().collect()
}

/// So many threads at most, and no more than there are cores.
pub fn threads(most: usize) -> usize {
    match most {
        0 | 1 => 1,
        _ => std::thread::available_parallelism().map_or(1, |cores| most.min(cores.get())),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn results_keep_the_order_of_their_items_with_any_number_of_threads() {
        for threads in [0, 1, 3, 200] {
            assert_eq!(super::map((0..100).collect(), threads, |n| n * 2), Vec::from_iter((0..200).step_by(2)));
        }
    }
}

//! Sharing work among the threads of the caller's rayon pool, when that pays.

use std::sync::Mutex;

use rayon::prelude::*;

/// Multiply-adds below which waking another thread costs more than it saves.
const WORK_PER_THREAD: usize = 1 << 20;
/// A caller from outside the pool has to wait for every thread, and then be woken itself.
const WORK_PER_THREAD_FROM_OUTSIDE: usize = 1 << 22;

/// How many of the current pool's threads to use for this many multiply-adds.
pub fn threads_for(work: usize) -> usize {
    if work < 2 * WORK_PER_THREAD {
        return 1;
    }
    let each = rayon::current_thread_index().map_or(WORK_PER_THREAD_FROM_OUTSIDE, |_| WORK_PER_THREAD);
    (work / each).clamp(1, rayon::current_num_threads())
}

/// Runs many short threaded steps, which come to `work` multiply-adds, from within the pool.
pub fn in_pool<R: Send>(work: usize, steps: impl FnOnce() -> R + Send) -> R {
    if threads_for(work) == 1 { steps() } else { rayon::scope(|_| steps()) }
}

/// What a pass over one entry costs, in the multiply-adds of a matrix product.
const WORK_PER_ENTRY: usize = 32;

/// How many of the current pool's threads to use for a pass over this many entries.
pub fn threads_for_pass(entries: usize) -> usize {
    threads_for(entries * WORK_PER_ENTRY)
}

/// `work` of each share, in order.
///
/// Rayon's iterators are compiled afresh for every closure and scalar type, which came to an eighth of all the code.
/// This is small.
pub fn in_parallel<S: Send, R: Send>(
    shares: impl IntoIterator<Item = S>,
    work: impl Fn(S) -> R + Sync,
) -> Vec<R> {
    const UNPOISONED: &str = "each slot is locked once";
    let slots: Vec<_> = shares.into_iter().map(|share| Mutex::new((Some(share), None))).collect();
    for_each_index(slots.len(), &|index| {
        let mut slot = slots[index].lock().expect(UNPOISONED);
        slot.1 = slot.0.take().map(&work);
    });
    slots.into_iter().filter_map(|slot| slot.into_inner().expect(UNPOISONED).1).collect()
}

#[inline(never)]
fn for_each_index(count: usize, work: &(dyn Fn(usize) + Sync)) {
    if count > 1 { (0..count).into_par_iter().for_each(work) } else { (0..count).for_each(work) }
}

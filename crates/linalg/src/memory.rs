//! Large allocations. Faulting in fresh memory, page by page, costs more than a pass of arithmetic over it.

/// A vector of default values. Real zeros come from the system untouched, so they cost nothing until used.
pub fn zeroed<T: Clone + Default>(length: usize) -> Vec<T> {
    let entries = vec![T::default(); length];
    prefer_huge_pages(entries.as_ptr(), length);
    entries
}

/// An empty vector with room for this many entries.
pub fn reserved<T>(capacity: usize) -> Vec<T> {
    let entries = Vec::with_capacity(capacity);
    prefer_huge_pages(entries.as_ptr(), capacity);
    entries
}

/// Asks glibc to keep freed arrays of up to 32 MB for reuse, which saves an iterative solve up to a quarter of its
/// time. It affects the whole process, so it is for a program to call, once, and not for a library.
#[allow(unsafe_code)]
pub fn keep_freed() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (setting, bytes) in [(libc::M_MMAP_THRESHOLD, 32 << 20), (libc::M_TRIM_THRESHOLD, 256 << 20)] {
        // SAFETY: these settings change only when the allocator returns memory to the system.
        unsafe { libc::mallopt(setting, bytes) };
    }
}

pub(crate) use pages::{fault_in, prefer_huge_pages};

#[cfg(target_os = "linux")]
mod pages {
    use std::ops::Range;

    use rayon::prelude::*;

    const HUGE_PAGE: usize = 2 << 20;

    /// Asks for huge pages behind a fresh allocation.
    pub fn prefer_huge_pages<T>(start: *const T, length: usize) {
        advise(huge_pages(start, length), libc::MADV_HUGEPAGE);
    }

    /// Has all threads fault in an allocation that one thread is about to fill.
    pub fn fault_in<T>(start: *const T, length: usize) {
        let pages = huge_pages(start, length);
        if pages.len() > 2 && rayon::current_num_threads() > 1 {
            pages.into_par_iter().for_each(|page| advise(page..page + 1, libc::MADV_POPULATE_WRITE));
        }
    }

    /// The numbers of the huge pages that lie wholly within an allocation.
    fn huge_pages<T>(start: *const T, length: usize) -> Range<usize> {
        start.addr().div_ceil(HUGE_PAGE)..(start.addr() + length * size_of::<T>()) / HUGE_PAGE
    }

    #[allow(unsafe_code)]
    fn advise(pages: Range<usize>, advice: libc::c_int) {
        if !pages.is_empty() {
            let start = std::ptr::without_provenance_mut(pages.start * HUGE_PAGE);
            // SAFETY: neither kind of advice changes the contents or the validity of any memory. A refusal costs
            // only speed.
            unsafe { libc::madvise(start, pages.len() * HUGE_PAGE, advice) };
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod pages {
    pub fn prefer_huge_pages<T>(_: *const T, _: usize) {}
    pub fn fault_in<T>(_: *const T, _: usize) {}
}

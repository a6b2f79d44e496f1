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

/// Leads glibc to keep freed arrays for reuse, which saves an iterative solve up to a quarter of its time. Call it
/// once, as a program starts.
///
/// glibc maps each large block afresh until it has seen one freed. It then recycles blocks up to that size, which can
/// be at most 32 MB, and holds on to twice as much in all.
pub fn keep_freed() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(31 << 20)));
}

/// Asks Linux to back a fresh allocation with huge pages.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) fn prefer_huge_pages<T>(start: *const T, length: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
    let bytes = (length * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if bytes > 0 {
        // SAFETY: the range lies within one allocation, and this advice changes neither its contents nor
        // its validity. A refusal costs only speed.
        unsafe {
            libc::madvise(start.wrapping_byte_add(skipped).cast_mut().cast(), bytes, libc::MADV_HUGEPAGE)
        };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn prefer_huge_pages<T>(_: *const T, _: usize) {}

//! doa.

pub(super) fn register(registry: crate::Registry) -> crate::Registry {
    registry
}

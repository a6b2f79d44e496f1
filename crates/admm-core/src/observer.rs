//! Watching a run from outside.

use std::ops::ControlFlow;

use crate::Step;

/// Sees each iteration, and may stop the run. Any closure with the signature of `observe` is one.
pub trait Observer: Send {
    /// Called after each iteration, counted from one. `Break` ends the run as interrupted.
    fn observe(&mut self, iteration: usize, step: &Step) -> ControlFlow<()>;
}

impl<F: FnMut(usize, &Step) -> ControlFlow<()> + Send> Observer for F {
    fn observe(&mut self, iteration: usize, step: &Step) -> ControlFlow<()> {
        self(iteration, step)
    }
}

/// The observer that does nothing.
#[derive(Debug, Clone, Copy)]
pub struct Silent;

impl Observer for Silent {
    fn observe(&mut self, _: usize, _: &Step) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

//! How much a matrix file may expand to. Axes, target sets and inheritance each multiply what is written.

use std::cell::Cell;
use std::fmt::Debug;

const MOST_MIB: usize = 32;

#[derive(Default)]
pub(crate) struct Budget(Cell<usize>);

impl Budget {
    pub fn spend(&self, bytes: usize) -> Result<(), String> {
        self.0.set(self.0.get().saturating_add(bytes));
        if self.0.get() > MOST_MIB << 20 {
            return Err(format!("with its variants spelt out, the file passes the limit of {MOST_MIB} MiB"));
        }
        Ok(())
    }

    pub fn spend_on(&self, value: &impl Debug, copies: usize) -> Result<(), String> {
        self.spend(format!("{value:?}").len().saturating_mul(copies))
    }
}

//! An op's endless, numbered sequence of random cases. Case `n` depends on nothing but the run's
//! seed, the op, `n` and which cells work, so jobs, filters and shards cannot change it.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use sha2::{Digest, Sha256};

use super::{CellState, CellStates, Support, sizes, strategies};
use crate::case::{Case, Layout, Value};
use crate::op::{Domain, Op};

/// A definition whose rules reject this many draws in a row needs an `adjust`.
const MOST_DRAWS: usize = 1000;
/// A definition may cut a huge extent back. If it always does, the case is drawn like any other.
const MOST_HUGE_DRAWS: usize = 40;

pub struct Stream {
    op: &'static Op,
    seed: u64,
    keys: Vec<Option<BoxedStrategy<Value>>>,
    sizes: BoxedStrategy<sizes::Sizes>,
    unlimited_extents: usize,
}

impl Stream {
    pub fn new(op: &'static Op, seed: u64) -> Self {
        Self {
            op,
            seed,
            keys: op.keys.iter().map(strategies::of_key).collect(),
            sizes: sizes::strategy(),
            unlimited_extents: sizes::count_unlimited(&Case::simplest(op)),
        }
    }

    fn key(&self, purpose: &str, number: u64) -> [u8; 32] {
        Sha256::digest(format!("{purpose} {} {} {number}", self.seed, self.op.name)).into()
    }

    /// Case `number` of each subject, with the subjects that share it. Most share one.
    pub fn cases(
        &self,
        number: u64,
        cells: &[(String, Case)],
        support: &[Support],
    ) -> Vec<(Case, Vec<usize>)> {
        let mut drawn: Option<(&Case, Case)> = None;
        let mut cases: Vec<(Case, Vec<usize>)> = Vec::new();
        for (subject, support) in support.iter().enumerate() {
            let Some((probe, states)) = self.choose_cell(number, cells, support) else { continue };
            let same_cell = drawn.take().filter(|(other, _)| std::ptr::eq(*other, probe));
            let (_, case) = drawn.insert(same_cell.unwrap_or_else(|| (probe, self.draw(number, probe))));
            let case = case.clone().within(states);
            match cases.iter_mut().find(|(other, _)| *other == case) {
                Some((_, subjects)) => subjects.push(subject),
                None => cases.push((case, vec![subject])),
            }
        }
        cases
    }

    /// An op's first cases are in its simplest cell, with each extent in turn above 65,535.
    /// Such cases cost too much for chance to reach every extent of every op.
    fn huge_extent(&self, number: u64) -> Option<usize> {
        Some(number as usize).filter(|number| *number < self.unlimited_extents)
    }

    /// The cell of case `number`: the first that works, in a sequence that all subjects share.
    fn choose_cell<'a>(
        &self,
        number: u64,
        cells: &'a [(String, Case)],
        support: &'a Support,
    ) -> Option<(&'a Case, &'a CellStates)> {
        let working = |(name, probe): &'a (String, Case)| {
            support.get(name).filter(|states| states.is_drawn).map(|states| (probe, states))
        };
        if self.huge_extent(number).is_some() {
            return cells.iter().find_map(working);
        }
        let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &self.key("cell", number));
        let tries = std::iter::repeat_with(|| &cells[(rng.next_u64() % cells.len() as u64) as usize]);
        let suits = |(_, probe): &&(String, Case)| !number.is_multiple_of(3) || (self.op.favoured)(probe);
        tries.take(8 * cells.len()).filter(suits).chain(cells).find_map(working)
    }

    /// Further dense cases of a cell whose probe fails.
    pub fn around<'a>(&'a self, probe: &'a Case) -> impl Iterator<Item = Case> + 'a {
        // These numbers come after those of any run, and differ from cell to cell.
        let first =
            u64::from_le_bytes(*self.key(&probe.cell(), 0).first_chunk().expect("SHA-256 has 32 bytes"));
        (first >> 2 | 1 << 62..)
            .map(|number| self.draw(number, probe).within(&CellStates::new(CellState::Fails)))
    }

    /// Case `number` in the cell of `probe`, before its layouts are held to what works.
    pub fn draw(&self, number: u64, probe: &Case) -> Case {
        let mut runner = seeded(&self.key("case", number));
        let mut broken_rule = String::new();
        for attempt in 0..MOST_DRAWS {
            let huge = self.huge_extent(number).filter(|_| attempt < MOST_HUGE_DRAWS);
            let mut case = probe.clone();
            for (value, strategy) in case.values.iter_mut().zip(&self.keys) {
                if let Some(strategy) = strategy {
                    *value = sample(strategy, &mut runner);
                }
            }
            sample(&self.sizes, &mut runner).apply(&mut case, huge);
            (self.op.adjust)(&mut case);
            case.keep_layouts(|_, _| true);
            match case.check() {
                Ok(()) if huge.is_some() && !sizes::has_huge(&case) => {}
                Ok(()) => return case,
                Err(rule) => broken_rule = rule,
            }
        }
        panic!("no draw in {} meets the rule: {broken_rule}", probe.cell())
    }
}

pub(super) fn seeded(key: &[u8]) -> TestRunner {
    let config = Config { failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, key))
}

pub(super) fn sample<S: Strategy>(strategy: &S, runner: &mut TestRunner) -> S::Value {
    strategy.new_tree(runner).expect("no strategy rejects most of its values").current()
}

impl Case {
    /// Makes each operand dense whose layout is in a cell that does not work.
    fn within(mut self, states: &CellStates) -> Self {
        self.keep_layouts(|operand, layout| {
            layout.classes().all(|class| states.of_layout(operand, class) == CellState::Works)
        });
        self
    }

    /// Dense, with an output of its own, on the op's simplest family of data.
    pub(crate) fn plain(mut self) -> Self {
        self.keep_layouts(|_, _| false);
        for position in ["alias", "data"].into_iter().filter_map(|key| self.op.position(key)) {
            self.values[position] = self.op.keys[position].simplest.clone();
        }
        self
    }

    fn keep_layouts(&mut self, keep: impl Fn(&str, Layout) -> bool) {
        for (position, key) in self.op.keys.iter().enumerate() {
            if let (Domain::Layout { operand }, Value::Layout(layout)) = (&key.domain, &self.values[position])
                && !(self.takes_layout(operand) && keep(operand, *layout))
            {
                self.values[position] = Value::Layout(Layout::DENSE);
            }
        }
        if self.option("alias").is_some_and(|operand| !self.may_alias(operand)) {
            self.set("alias", "none");
        }
    }
}

//! Nodes that give other bytes when they are computed in one call, as those that a backend fuses do.
//!
//! Nothing here knows a backend's patterns. They are found by bisection, once for each device.
//!
//! A fused run may differ from its nodes' own results by twice as much as those move when every node's output is put at
//! an end of its bound.

use std::collections::BTreeSet;
use std::ops::Range;

use ggml_harness_backends::trace::Lost;
use ggml_harness_oracle::judge::Judgement;
use ggml_harness_oracle::traced::{Held, chain_like, fused_judgement, nudged};
use ggml_harness_vocabulary::Verdict;

use super::dataflow::Dataflow;
use super::memory::{self, Saved};
use super::step::extent;
use super::walk::Walk;
use crate::runner::locked;

/// For each graph. A backend has some twenty patterns, for a few types each.
const MOST_SEARCHES: usize = 64;
const NUDGED_ROUNDS: usize = 4;

/// Each node's op, with the types of its first operand and of its output.
type Pattern = Vec<[String; 3]>;

#[derive(Default)]
pub(super) struct Fusions(BTreeSet<Pattern>);

fn pattern(flow: &Dataflow, run: Range<usize>) -> Pattern {
    let nodes = flow.computing(run).map(|index| &flow.nodes[index]);
    let first_type =
        |node: &ggml_harness_vocabulary::TracedNode| node.operands().next().map(|it| it.type_name.clone());
    nodes
        .map(|node| [node.op.clone(), first_type(node).unwrap_or_default(), node.output.type_name.clone()])
        .collect()
}

impl Fusions {
    /// Cuts a graph before each computing node, except within a known pattern. So a run keeps the views at
    /// its end, which some patterns need.
    pub fn runs(&self, flow: &Dataflow) -> Vec<Range<usize>> {
        let end = flow.nodes.len();
        let (all, mut cuts) = (pattern(flow, 0..end), flow.computing(0..end).map(Some).collect::<Vec<_>>());
        for known in &self.0 {
            for (start, _) in all.windows(known.len()).enumerate().filter(|(_, window)| window == known) {
                cuts[start + 1..start + known.len()].fill(None);
            }
        }
        let cuts: Vec<usize> = cuts.into_iter().flatten().chain([end]).collect();
        cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }
}

/// A number from 1 to `last` that `holds` where the one before does not. It holds at `last` and not at 0.
/// Small numbers are tried first, since they are cheap and likely.
fn boundary(last: usize, mut holds: impl FnMut(usize) -> Result<bool, Lost>) -> Result<usize, Lost> {
    let (mut low, mut high) = (0, last);
    while high - low > 1 {
        let middle = (2 * low + 1).min(low.midpoint(high));
        if holds(middle)? { high = middle } else { low = middle }
    }
    Ok(high)
}

impl Walk<'_, '_> {
    /// Learns patterns until the graph's runs give the same bytes as the graph in one call.
    pub fn find_fusions(&mut self, start: &Saved, in_one_call: &[Option<Held>]) -> Result<(), Lost> {
        let whole = 0..self.flow.nodes.len();
        for _ in 0..MOST_SEARCHES {
            let runs = self.runs();
            if runs.len() == 1 || self.results_of(start, &runs)? == in_one_call {
                return Ok(());
            }
            let last = boundary(runs.len() - 1, |last| {
                Ok(self.in_one_call(start, runs[last].end)? != self.results_of(start, &runs[..=last])?)
            })?;
            let (apart, end) = (self.results_of(start, &runs[..=last])?, runs[last].end);
            let joined = boundary(last, |joined| {
                let first = last - joined;
                Ok(self.results_of(
                    start,
                    &[&runs[..first], std::slice::from_ref(&(runs[first].start..end))].concat(),
                )? != apart)
            })?;
            locked(&self.device.fusions).0.insert(pattern(&self.flow, runs[last - joined].start..end));
        }
        let why = "the graph gives other bytes in one call than node by node, and no short runs explain that";
        self.log().add(&self.place(whole), None, Judgement::new(Verdict::Uncovered, why), || None);
        Ok(())
    }

    pub fn find_unsteady_node(&mut self, start: &Saved) -> Result<(), Lost> {
        /// A race does not show in every run.
        const TRIES: usize = 4;
        let runs = Fusions::default().runs(&self.flow);
        let count = boundary(runs.len(), |count| {
            let end = runs[count - 1].end;
            let first = self.in_one_call(start, end)?;
            (1..TRIES).try_fold(false, |differs, _| Ok(differs || self.in_one_call(start, end)? != first))
        })?;
        let why =
            "in one call, the graph gives different bytes from the same inputs, at this node or before it";
        let judgement = Judgement::new(Verdict::Nondeterministic, why);
        self.log().add(&self.place(runs[count - 1].clone()), None, judgement, || None);
        Ok(())
    }

    /// Judges each node of a run, and then the run in one call. The graph goes on from the result of that.
    pub fn judge_run(&mut self, run: Range<usize>, counts_nodes: bool) -> Result<(), Lost> {
        let steps: Vec<usize> = self.flow.computing(run.clone()).collect();
        if let [only] = steps[..] {
            return self.step(only, run, counts_nodes, false).map(drop);
        }
        let (before, results) =
            (Saved::of(self.channel, &self.flow.destroyed(run.clone()))?, self.flow.results(run.clone()));
        let stepped = steps.iter().map(|&index| self.step(index, index..index + 1, counts_nodes, true));
        let stepped: Vec<_> = stepped.collect::<Result<_, _>>()?;
        let apart = memory::read_all(self.channel, &results)?;
        before.restore(self.channel)?;
        self.compute(run.clone())?;
        self.checksums.retain(|_, (writer, _)| !run.contains(writer));
        let together = memory::read_all(self.channel, &results)?;
        if together == apart || stepped.iter().any(|it| it.is_wrong) {
            return Ok(());
        }

        let mut rounds = Vec::new();
        for round in 0..NUDGED_ROUNDS {
            before.restore(self.channel)?;
            for (&index, stepped) in steps.iter().zip(&stepped) {
                self.compute(index..index + 1)?;
                self.nudge(index, &stepped.bounds, round)?;
            }
            rounds.push(memory::read_all(self.channel, &results)?);
        }
        before.restore(self.channel)?;
        self.compute(run.clone())?;

        let of_result = |position: usize| {
            let nudged: Vec<&Held> = rounds.iter().filter_map(|round| round[position].as_ref()).collect();
            Some(fused_judgement(
                together[position].as_ref()?,
                apart[position].as_ref()?,
                &nudged,
                self.device.judge.codebooks,
            ))
        };
        let judgements = (0..results.len()).filter_map(of_result);
        let Some(mut judgement) = judgements.max_by_key(|it| it.verdict) else { return Ok(()) };
        if let Some(mismatch) = judgement.mismatch.take() {
            judgement.message = format!(
                "each of these nodes is right alone, so fusion or aliasing is the cause. In one call the result is wrong{}",
                extent(&judgement, mismatch.wrong_elements)
            );
        }
        let nodes: Vec<_> = steps.iter().map(|&index| &self.flow.nodes[index]).collect();
        self.log().add(&self.place(run), chain_like(&nodes), judgement, || None);
        Ok(())
    }

    /// Moves each element of a node's output to an end of its bound.
    fn nudge(&mut self, index: usize, bounds: &[f32], round: usize) -> Result<(), Lost> {
        let region = self.flow.written[&index].clone();
        let has_bounds = region.is_dense() && bounds.len() == region.shape().iter().product::<usize>();
        let output = if has_bounds { memory::read(self.channel, &region)? } else { None };
        let bytes = output.and_then(|output| nudged(&output, bounds, round, index));
        bytes.map_or(Ok(()), |bytes| self.channel.write(region.tensor.id, 0, &bytes))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_finds_every_boundary_and_an_early_one_in_few_tries() {
        for (last, wanted) in (1..40).flat_map(|last| (1..=last).map(move |wanted| (last, wanted))) {
            assert_eq!(boundary(last, |number| Ok(number >= wanted)), Ok(wanted));
        }
        let mut tried = Vec::new();
        let holds = |number| {
            tried.push(number);
            Ok(number >= 3)
        };
        assert_eq!((boundary(5000, holds), tried), (Ok(3), vec![1, 3, 2]));
    }
}

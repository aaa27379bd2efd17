//! The way through one graph.

use std::collections::BTreeMap;
use std::ops::Range;

use ggml_harness_backends::cancel::Cancel;
use ggml_harness_backends::trace::{Channel, HeldGraph, Lost};
use ggml_harness_oracle::judge::Judgement;
use ggml_harness_oracle::traced::{Decoded, Held};
use ggml_harness_vocabulary::Verdict;

use super::TracedDevice;
use super::dataflow::Dataflow;
use super::log::{Log, Place};
use super::memory::{self, Saved};

pub(super) struct Walk<'w, 'a> {
    pub flow: Dataflow<'w>,
    pub channel: &'w mut Channel,
    pub device: &'w mut TracedDevice<'a>,
    pub log: &'w mut Log<'a>,
    device_name: &'w str,
    cancel: &'w Cancel,
    /// The nodes of the last computation, which are to blame if the program ends.
    last_computed: Range<usize>,
    /// By the owner of the memory, the node that last wrote it and a checksum of what it wrote.
    pub checksums: BTreeMap<u64, (usize, u32)>,
    /// The graph's first node with a NaN or an infinity, with how it came by it, and its last such node.
    pub non_finite: Option<(usize, String, usize)>,
}

pub(super) fn judge_graph<'a>(
    graph: &mut HeldGraph,
    device: &mut TracedDevice<'a>,
    log: &mut Log<'a>,
    cancel: &Cancel,
) {
    log.begin_graph();
    let HeldGraph { nodes, channel, device: described, .. } = graph;
    let (flow, last_computed, (checksums, non_finite)) = (Dataflow::new(nodes), 0..0, Default::default());
    let device_name = &described.name;
    let mut walk =
        Walk { flow, channel, device, log, device_name, cancel, last_computed, checksums, non_finite };
    if let Err(lost) = walk.graph()
        && !cancel.is_requested()
    {
        let place = walk.place(walk.last_computed.clone());
        match lost {
            Lost::Ended => walk.log.ended_at(&place),
            Lost::Failed(status) => {
                let judgement = Judgement::new(Verdict::Error, format!("computing gave the status {status}"));
                walk.log.add(&place, None, judgement, || None);
            }
        }
    }
}

impl<'w> Walk<'w, '_> {
    pub fn place(&self, run: Range<usize>) -> Place<'w> {
        let indices = self.flow.computing(run).collect();
        Place {
            variant: self.device.variant.clone(),
            device: self.device_name,
            nodes: self.flow.nodes,
            indices,
        }
    }

    pub fn compute(&mut self, run: Range<usize>) -> Result<(), Lost> {
        self.last_computed = run.clone();
        self.channel.compute(run)
    }

    fn graph(&mut self) -> Result<(), Lost> {
        let whole = 0..self.flow.nodes.len();
        let steps: Vec<usize> = self.flow.computing(whole.clone()).collect();
        match steps[..] {
            _ if steps.is_empty() || self.cancel.is_requested() => return self.compute(whole),
            [only] => return self.step(only, whole, true, false).map(drop),
            _ => {}
        }
        self.narrow_writes()?;
        let start = Saved::of(self.channel, &self.flow.destroyed(whole.clone()))?;
        let runs = self.device.fusions.runs(&self.flow);
        for run in runs.iter().take_while(|_| !self.cancel.is_requested()) {
            self.judge_run(run.clone(), true)?;
        }
        self.report_non_finite(steps[steps.len() - 1]);

        let results = self.flow.results(whole.clone());
        let stepped = memory::read_all(self.channel, &results)?;
        if self.results_of(&start, &[whole.clone()])? == stepped || self.cancel.is_requested() {
            return Ok(());
        }
        drop(stepped);
        self.find_fusions(&start)?;
        start.restore(self.channel)?;
        for run in self.device.fusions.runs(&self.flow) {
            if runs.contains(&run) { self.compute(run)? } else { self.judge_run(run, false)? }
        }
        start.restore(self.channel)?;
        self.compute(whole)
    }

    /// Computes these runs, which follow one another from the graph's start, and reads what they leave.
    pub fn results_of(&mut self, start: &Saved, runs: &[Range<usize>]) -> Result<Vec<Option<Held>>, Lost> {
        start.restore(self.channel)?;
        runs.iter().try_for_each(|run| self.compute(run.clone()))?;
        memory::read_all(self.channel, &self.flow.results(0..runs.last().map_or(0, |last| last.end)))
    }

    /// A node that writes a few rows of a cache names all of it. The rows are known if its indices are an input.
    fn narrow_writes(&mut self) -> Result<(), Lost> {
        for (index, node) in
            self.flow.nodes.iter().enumerate().filter(|(_, it)| it.op == "SET_ROWS" && it.computes())
        {
            if let Some(decoded) = Decoded::new(node)
                && let Some(ids) = decoded.indices()
                && self.flow.written.values().all(|it| it.tensor.root != ids.tensor.root)
                && let Some((narrowed, _)) =
                    memory::read(self.channel, ids)?.and_then(|ids| decoded.narrowed(&ids))
            {
                self.flow.written.insert(index, narrowed.output);
            }
        }
        Ok(())
    }

    /// No op promises anything once its values are out of range, but the graph's result is then spoilt.
    fn report_non_finite(&mut self, last_step: usize) {
        if let Some((first, how, last)) = self.non_finite.take() {
            self.log.note_non_finite(&self.place(first..first + 1), &how, last == last_step);
        }
    }
}

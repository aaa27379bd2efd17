//! The way through one graph.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use ggml_harness_backends::cancel::Cancel;
use ggml_harness_backends::trace::{Channel, HeldGraph, Lost};
use ggml_harness_oracle::judge::Judgement;
use ggml_harness_oracle::traced::{Decoded, Held};
use ggml_harness_vocabulary::Verdict;

use super::TracedDevice;
use super::dataflow::Dataflow;
use super::fusion::Fusions;
use super::log::{Log, Place};
use super::memory::{self, Saved};
use crate::runner::locked;

const STATUS_ABORTED: i64 = 1;

pub(super) struct Walk<'w, 'a> {
    pub flow: Dataflow<'w>,
    pub channel: &'w mut Channel,
    pub device: &'w TracedDevice<'a>,
    log: &'w Mutex<Log<'a>>,
    /// The program's graphs are counted from 1.
    number: u64,
    device_name: &'w str,
    cancel: &'w Cancel,
    /// The nodes of the last computation, which are to blame if the program ends.
    last_computed: Range<usize>,
    /// By the owner of the memory, the node that last wrote it and a checksum of what it wrote.
    pub checksums: BTreeMap<u64, (usize, u32)>,
    /// The nodes that have a NaN or an infinity, each with how it came by it.
    pub non_finite: BTreeMap<usize, String>,
}

pub(super) fn judge_graph<'a>(
    graph: &mut HeldGraph,
    device: &TracedDevice<'a>,
    log: &Mutex<Log<'a>>,
    cancel: &Cancel,
) {
    let number = locked(log).begin_graph();
    let HeldGraph { nodes, channel, device: described, .. } = graph;
    let (flow, last_computed, (checksums, non_finite)) = (Dataflow::new(nodes), 0..0, Default::default());
    let device_name = &described.name;
    let mut walk = Walk {
        flow,
        channel,
        device,
        log,
        number,
        device_name,
        cancel,
        last_computed,
        checksums,
        non_finite,
    };
    if let Err(lost) = walk.graph()
        && !cancel.is_requested()
    {
        let place = walk.place(walk.last_computed.clone());
        match lost {
            Lost::Ended => walk.log().ended_at(&place),
            // The program has asked for the stop.
            Lost::Failed(STATUS_ABORTED) => {}
            Lost::Failed(status) => {
                let judgement = Judgement::new(Verdict::Error, format!("computing gave the status {status}"));
                walk.log().add(&place, None, judgement, || None);
            }
        }
    }
}

impl<'w, 'a> Walk<'w, 'a> {
    pub fn log(&self) -> MutexGuard<'w, Log<'a>> {
        locked(self.log)
    }

    pub fn place(&self, run: Range<usize>) -> Place<'w> {
        let indices = self.flow.computing(run).collect();
        Place {
            variant: self.device.variant.clone(),
            device: self.device_name,
            graph: self.number,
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
            [only] => return self.step(only, whole, true, false).map(|_| self.report_non_finite(false)),
            _ => {}
        }
        // A function of the program's own may keep a state, so it must be called only once.
        if steps.iter().any(|index| self.flow.nodes[*index].is_custom()) {
            Fusions::default().runs(&self.flow).into_iter().try_for_each(|run| self.judge_run(run, true))?;
            self.report_non_finite(true);
            return Ok(());
        }
        self.narrow_writes()?;
        let start = Saved::of(self.channel, &self.flow.destroyed(whole.clone()))?;
        let runs = self.runs();
        for run in runs.iter().take_while(|_| !self.cancel.is_requested()) {
            self.judge_run(run.clone(), true)?;
        }
        self.report_non_finite(true);

        let stepped = memory::read_all(self.channel, &self.flow.results(whole.clone()))?;
        let in_one_call = self.in_one_call(&start, whole.end)?;
        if in_one_call == stepped || self.cancel.is_requested() {
            return Ok(());
        }
        drop(stepped);
        let mut is_steady = self.in_one_call(&start, whole.end)? == in_one_call;
        if is_steady {
            self.find_fusions(&start, &in_one_call)?;
            start.restore(self.channel)?;
            for run in self.runs() {
                if runs.contains(&run) { self.compute(run)? } else { self.judge_run(run, false)? }
            }
            is_steady = self.in_one_call(&start, whole.end)? == in_one_call;
        }
        if !is_steady {
            self.find_unsteady_node(&start)?;
            self.in_one_call(&start, whole.end)?;
        }
        Ok(())
    }

    pub fn runs(&self) -> Vec<Range<usize>> {
        locked(&self.device.fusions).runs(&self.flow)
    }

    /// Computes the nodes before `end` as the program would, and reads what they leave.
    pub fn in_one_call(&mut self, start: &Saved, end: usize) -> Result<Vec<Option<Held>>, Lost> {
        self.results_of(start, std::slice::from_ref(&(0..end)))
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

    /// No op promises anything once its values are out of range, but a model's result is then spoilt. A graph
    /// of one node is a test's, which may want just that.
    fn report_non_finite(&self, is_a_model: bool) {
        let (nodes, Some((&first, how))) = (self.flow.nodes, self.non_finite.first_key_value()) else {
            return;
        };
        let outputs = nodes.iter().filter(|it| it.output.is_output).map(|it| it.output.root);
        let last = self.flow.written.values().next_back().map(|it| it.tensor.root);
        let results: Vec<u64> = outputs.chain(last).collect();
        let spoils_result = self.non_finite.keys().any(|index| results.contains(&nodes[*index].output.root));
        self.log().note_non_finite(&self.place(first..first + 1), how, is_a_model && spoils_result);
    }
}

//! What a run of a graph's nodes destroys, and what it leaves for others.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ggml_harness_oracle::traced::{Decoded, Region};
use ggml_harness_vocabulary::{TracedNode, TracedTensor};

pub(super) struct Dataflow<'a> {
    pub nodes: &'a [TracedNode],
    /// What each computing node writes, by its index.
    pub written: BTreeMap<usize, Region>,
    /// The nodes that may also change their operands, as an optimiser does and an unknown op might.
    unruly: BTreeSet<usize>,
    /// By the owner of the memory, each computing node that reads it, and through which view.
    readers: BTreeMap<u64, Vec<(usize, &'a TracedTensor)>>,
}

impl<'a> Dataflow<'a> {
    pub fn new(nodes: &'a [TracedNode]) -> Self {
        let (mut written, mut readers) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
        for (index, node) in nodes.iter().enumerate().filter(|(_, node)| node.computes()) {
            written.insert(index, (&node.output).into());
            // A cast names itself as its destination.
            for operand in node.operands().filter(|it| it.id != node.output.id && !it.shape.contains(&0)) {
                readers.entry(operand.root).or_default().push((index, operand));
            }
        }
        let is_unruly =
            |index: &usize| nodes[*index].op == "OPT_STEP_ADAMW" || Decoded::new(&nodes[*index]).is_none();
        Self { nodes, unruly: written.keys().copied().filter(is_unruly).collect(), written, readers }
    }

    pub fn computing(&self, run: Range<usize>) -> impl Iterator<Item = usize> + Clone + use<'_> {
        self.written.range(run).map(|(index, _)| *index)
    }

    /// The memory that the run's own nodes bring into being.
    fn made_in(&self, run: Range<usize>) -> BTreeSet<u64> {
        let outputs = self.computing(run).map(|index| &self.nodes[index].output);
        outputs.filter(|output| output.root == output.id).map(|output| output.id).collect()
    }

    /// What must be put back before the run is computed again. That is all that it writes, or a kernel which
    /// leaves an output unwritten would find the right bytes there.
    pub fn destroyed(&self, run: Range<usize>) -> Vec<Region> {
        let (made, writes) = (self.made_in(run.clone()), self.written.range(run.clone()).map(|(_, it)| it));
        let (mut fresh, state): (Vec<&Region>, _) = writes.partition(|it| made.contains(&it.tensor.root));
        // The allocator gives the same memory to many nodes.
        fresh.sort_by_key(|it| (it.tensor.buffer, it.tensor.address, Reverse(it.tensor.span())));
        let mut covered = (0, 0);
        fresh.retain(|Region { tensor, .. }| {
            let end = (tensor.buffer, tensor.address + tensor.span() as u64);
            let is_new = covered < end;
            covered = covered.max(end);
            is_new
        });
        // A GPU's kernel may keep scratch data past the end of its output, where an input may have been.
        let on_gpu = fresh
            .iter()
            .map(|it| &it.tensor)
            .filter(|it| it.buffer != 0 && !it.buffer_type.starts_with("CPU"));
        let with_scratch: BTreeSet<u64> = on_gpu.map(|it| it.buffer).collect();
        let at_risk = self.computing(run).flat_map(|index| {
            let is_unruly = self.unruly.contains(&index);
            let operands =
                self.nodes[index].operands().filter(|it| !made.contains(&it.root) && !it.shape.contains(&0));
            operands.filter(|it| is_unruly || with_scratch.contains(&it.buffer)).collect::<Vec<_>>()
        });
        let inputs: BTreeMap<u64, &TracedTensor> = at_risk.map(|it| (it.id, it)).collect();
        fresh.into_iter().chain(state).cloned().chain(inputs.into_values().map(Region::from)).collect()
    }

    /// What the run leaves for later nodes and for the program, each with the last node that wrote it. A fused
    /// kernel need not write anything else.
    pub fn results(&self, run: Range<usize>) -> Vec<(usize, Region)> {
        let (nodes, made) = (self.nodes, self.made_in(0..self.nodes.len()));
        let last_writers: BTreeMap<u64, usize> =
            self.computing(run.clone()).map(|it| (nodes[it].output.root, it)).collect();
        let outputs: BTreeSet<u64> =
            nodes.iter().filter(|it| it.output.is_output).map(|it| it.output.root).collect();
        let mut results = Vec::new();
        for (&index, region) in self.written.range(run.clone()) {
            let root = region.tensor.root;
            let readers = self.readers.get(&root).into_iter().flatten().filter(|(reader, _)| *reader > index);
            if !made.contains(&root) {
                results.push((index, region.clone()));
            } else if last_writers[&root] != index {
            } else if readers.clone().next().is_none() || outputs.contains(&root) {
                results.push((index, region.clone()));
            } else {
                let later = readers.filter(|(reader, _)| *reader >= run.end);
                let views: BTreeMap<u64, &TracedTensor> = later.map(|(_, view)| (view.id, *view)).collect();
                results.extend(views.into_values().map(|view| (index, view.into())));
            }
        }
        results.retain(|(index, Region { tensor, .. })| {
            let mut later = self.written.range(*index..run.end).map(|(_, it)| &it.tensor);
            !later.any(|other| other.root != tensor.root && other.overlaps(tensor))
        });
        results
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tensor(id: u64, address: u64) -> TracedTensor {
        let (shape, strides) = ([4, 1, 1, 1], [1, 4, 4, 4]);
        TracedTensor {
            id,
            root: id,
            address,
            block_len: 1,
            block_bytes: 1,
            shape,
            strides,
            type_name: "i8".to_owned(),
            ..TracedTensor::default()
        }
    }

    /// `2 = f(1)`, `3 = f(2)` in the memory of 1, `4 = f(3, 9)`, and 4 copied into a view of the cache 8.
    fn graph() -> Vec<TracedNode> {
        let node = |output, sources: &[TracedTensor]| TracedNode {
            op: if sources.len() == 2 { "ADD" } else { "SQR" }.to_owned(),
            output,
            sources: sources.iter().cloned().map(Some).collect(),
            ..TracedNode::default()
        };
        let [input, a, b, c, weight] =
            [(1, 0), (2, 4), (3, 0), (4, 8), (9, 100)].map(|(id, at)| tensor(id, at));
        let view = TracedTensor { root: 8, ..tensor(5, 200) };
        vec![
            node(a.clone(), &[input]),
            node(b.clone(), &[a]),
            node(c.clone(), &[b, weight]),
            node(view, &[c]),
        ]
    }

    #[test]
    fn a_run_destroys_what_it_writes_and_shared_memory_is_saved_once() {
        let nodes = graph();
        let ids =
            |run| Dataflow::new(&nodes).destroyed(run).iter().map(|it| it.tensor.id).collect::<Vec<_>>();
        assert_eq!((ids(0..4), ids(0..1), ids(1..3)), (vec![3, 2, 4, 5], vec![2], vec![3, 4]));
    }

    #[test]
    fn an_intermediate_that_only_the_run_reads_is_no_result() {
        let nodes = graph();
        let ids =
            |run| Dataflow::new(&nodes).results(run).iter().map(|(_, it)| it.tensor.id).collect::<Vec<_>>();
        assert_eq!((ids(0..2), ids(0..3), ids(0..4)), (vec![3], vec![4], vec![5]));
    }
}

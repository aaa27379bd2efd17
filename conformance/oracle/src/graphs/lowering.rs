//! Turns a script into a worker's program.

use std::collections::{BTreeMap, BTreeSet};

use ggml_harness_vocabulary::{Arg, GraphStep, Program, Route, Side, Slot, Step};

use super::script::{Id, Joint, Kind, Pass, Script};
use crate::args;
use crate::formats::Type;
use crate::numbers::Shape;
use crate::op::Graph;

/// How a script is run. Each departure from the real way takes one possible cause of a fault away.
#[derive(Clone)]
pub(super) struct Mode {
    /// The computation pauses at these joints, so the node before can be read and cannot be fused.
    pub observed: BTreeSet<Joint>,
    /// No tensor's memory is used again.
    pub keeps_memory: bool,
    /// Each pass has new backends and a new allocator.
    pub starts_afresh: bool,
    pub route: Route,
}

impl Mode {
    pub fn real(script: &Script) -> Self {
        Self { observed: BTreeSet::new(), keeps_memory: false, starts_afresh: false, route: script.route }
    }

    pub fn observing_all(script: &Script) -> Self {
        let observed = script.passes.iter().flat_map(|pass| pass.joints().into_values()).collect();
        Self { observed, ..Self::real(script) }
    }

    /// How it departs from the real way. A recording finds its answers by this.
    pub fn name(&self, script: &Script) -> String {
        let departures = [
            (self.keeps_memory, "keeps_memory"),
            (self.starts_afresh, "starts_afresh"),
            (self.route != script.route && self.route == Route::Alone(Side::Host), "host_alone"),
            (self.route != script.route && self.route == Route::Alone(Side::Device), "device_alone"),
        ];
        let departures = departures.into_iter().filter(|(applies, _)| *applies).map(|(_, it)| it.to_owned());
        let joints = self.observed.iter().map(|(writer, reader)| format!("{writer}>{reader}"));
        departures.chain(joints).collect::<Vec<_>>().join(" ")
    }
}

pub(super) struct Lowered {
    pub program: Program,
    /// Each pass's nodes.
    pub nodes: Vec<BTreeMap<Slot, Id>>,
}

fn new_tensor(program: &mut Program, ty: Type, [n0, n1, n2, n3]: Shape) -> Slot {
    program.call("ggml_new_tensor_4d", args![ty, n0, n1, n2, n3])
}

pub(super) fn lower(script: &Script, mode: &Mode) -> Lowered {
    let mut program = Program::default();
    let open = Step::Graph(GraphStep::Open { route: mode.route, threads: script.threads });
    program.push(open.clone());
    for resident in &script.residents {
        let slot = new_tensor(&mut program, resident.tensor.ty, resident.tensor.shape);
        let name = if resident.is_weight { "weight" } else { "state" };
        program.push(Step::data(slot, name, resident.tensor.bytes.clone()));
        program.push(Step::Graph(GraphStep::Reside {
            slot,
            side: resident.side,
            is_weight: resident.is_weight,
        }));
    }

    // As in llama.cpp, a graph that is the same as the last is computed again with new inputs.
    let is_new = |index: &usize| {
        mode.starts_afresh || *index == 0 || script.passes[index - 1].values != script.passes[*index].values
    };
    for step in [GraphStep::Estimate, GraphStep::Reserve].into_iter().filter(|_| !mode.starts_afresh) {
        for index in (0..script.passes.len()).filter(is_new) {
            graph(&mut program, script, &script.passes[index], mode);
            program.push(Step::Graph(step));
        }
    }

    let (mut nodes, mut slots) = (Vec::new(), BTreeMap::new());
    for (index, pass) in script.passes.iter().enumerate() {
        if mode.starts_afresh {
            program.push(open.clone());
        }
        if is_new(&index) {
            slots = graph(&mut program, script, pass, mode);
            program.push(Step::Graph(GraphStep::Allocate));
        }
        for (id, &slot) in &slots {
            if let (Kind::Input(name), Some(tensor)) = (&pass[*id].kind, pass.inputs.get(id)) {
                program.push(Step::data(slot, name, tensor.bytes.clone()));
            }
        }
        if let Some(at_call) = script.interrupt.filter(|_| !mode.starts_afresh) {
            program.push(Step::Graph(GraphStep::Interrupt { at_call }));
        }
        program.push(Step::Graph(GraphStep::Compute));
        nodes.push(pass.nodes().map(|(id, _)| (slots[&id], id)).collect());
    }
    Lowered { program, nodes }
}

fn graph(program: &mut Program, script: &Script, pass: &Pass, mode: &Mode) -> BTreeMap<Id, Slot> {
    program.push(Step::Graph(GraphStep::Begin { lasting_slots: script.residents.len() }));
    let mut writer = Writer { program, pass, mode, slots: BTreeMap::new() };
    let joints = if mode.observed.is_empty() { BTreeMap::new() } else { pass.joints() };
    for (id, node) in pass.nodes() {
        let slot = writer.slot(id);
        let pauses = joints.get(&id).is_some_and(|joint| mode.observed.contains(joint));
        let step = GraphStep::Node { slot, pinned: node.pinned, pauses, is_output: pass.is_result(id) };
        writer.program.push(Step::Graph(step));
    }
    writer.slots
}

struct Writer<'a> {
    program: &'a mut Program,
    pass: &'a Pass,
    mode: &'a Mode,
    slots: BTreeMap<Id, Slot>,
}

impl Writer<'_> {
    /// Makes a value when it is first needed, since an input that no node reads would get no memory.
    fn slot(&mut self, id: Id) -> Slot {
        if let Some(&slot) = self.slots.get(&id) {
            return slot;
        }
        let value = &self.pass[id];
        let slot = match &value.kind {
            Kind::Resident(index) => return Slot(*index),
            Kind::Scratch => new_tensor(self.program, value.ty, value.shape),
            Kind::Input(_) => {
                let slot = new_tensor(self.program, value.ty, value.shape);
                self.program.call("ggml_set_input", args![slot]);
                slot
            }
            Kind::View { of, function, numbers } => {
                let of = Arg::from(self.slot(*of));
                self.program
                    .call(*function, [of].into_iter().chain(numbers.iter().copied().map(Arg::from)).collect())
            }
            Kind::Node(node) => {
                let operands: Vec<_> =
                    node.operands.iter().map(|&(name, id)| (name, self.slot(id))).collect();
                (node.computation().call)(&node.case, &mut Graph::new(self.program, &operands, false))
            }
        };
        let is_kept = self.mode.keeps_memory || self.pass.node(id).is_some_and(|node| node.is_output);
        if is_kept && value.root == id {
            self.program.call("ggml_set_output", args![slot]);
        }
        self.slots.insert(id, slot);
        slot
    }
}

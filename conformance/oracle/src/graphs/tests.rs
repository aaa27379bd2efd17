//! The judge of graphs, against executions that the references themselves compute.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ggml_harness_vocabulary::{Answer, Note, Outcome, Output, Slot};

use super::agreement::disagreement;
use super::contents::{Contents, zeros};
use super::execution::{Execution, Started};
use super::lowering::Mode;
use super::nodes::{NodeVerdicts, judge_nodes};
use super::script::{GraphNode, Id, Kind, Script};
use crate::case::Case;
use crate::formats::Codebooks;
use crate::generate::{Stream, probes};
use crate::judge::{Judge, Judges, Node};
use crate::numbers::{Precision, Tensor};
use crate::op::Draw;

fn precision() -> &'static Precision {
    Precision::named("cpu").unwrap()
}

fn script(keys: &str) -> Script {
    Script::new(&format!("GRAPH({keys})").parse().unwrap(), &Codebooks::default())
}

fn ranked(odds: &Tensor) -> Vec<f64> {
    let ranks = |row: &[f64]| {
        let mut order: Vec<usize> = (0..row.len()).collect();
        order.sort_by(|&a, &b| row[b].total_cmp(&row[a]));
        order.into_iter().map(|index| index as f64)
    };
    odds.rows().flat_map(ranks).collect()
}

/// An execution in which every node is read. `spoil` may change a node's values, and later nodes get those.
fn ideal(script: &Script, spoil: impl Fn(usize, &GraphNode, &mut [f64])) -> Execution {
    let codebooks = Codebooks::default();
    let mut residents: Vec<Tensor> = script.residents.iter().map(|it| it.tensor.clone()).collect();
    let mut execution = Execution::default();
    for (index, pass) in script.passes.iter().enumerate() {
        let (mut memory, mut started) = (pass.inputs.clone(), Started::default());
        for (id, node) in pass.nodes() {
            let seen = |id: Id| {
                let root = &pass[pass[id].root];
                let whole = match root.kind {
                    Kind::Resident(index) => residents[index].clone(),
                    _ => {
                        memory.get(&pass[id].root).cloned().unwrap_or(zeros(root.ty, root.shape, &codebooks))
                    }
                };
                Contents::exactly(Cow::Owned(whole)).seen_as(&pass[id], &codebooks)
            };
            let operands = node.operands.iter().map(|&(name, id)| (name, seen(id))).collect();
            let judged = Node::with_operands(node.case.clone(), node.computation(), operands);
            let mut values: Vec<f64> = match node.case.op.name {
                "ARGSORT" => ranked(&seen(node.operands[0].1).tensor),
                _ => judged.expected(precision()).values.iter().map(|it| it.value).collect(),
            };
            spoil(index, node, &mut values);
            let tensor = Tensor::from_values(pass[id].ty, pass[id].shape, &values);
            let (type_name, shape, bytes) = (tensor.ty.name().to_owned(), tensor.shape, tensor.bytes.clone());
            let (slot, strides) = (Slot(0), pass[id].strides);
            started
                .readings
                .insert(id, Output { slot, root: None, type_name, shape, strides, offset: 0, memory: bytes });
            match pass[pass[id].root].kind {
                Kind::Resident(index) => residents[index] = tensor,
                _ => drop(memory.insert(pass[id].root, tensor)),
            }
        }
        execution.passes.push(started);
    }
    execution
}

/// Judges `execution` as if the nodes of these ops had been fused into their readers.
fn judge_hiding(script: &Script, execution: &Execution, hidden: &[&str]) -> NodeVerdicts {
    let mut seen = execution.clone();
    for (pass, started) in script.passes.iter().zip(&mut seen.passes) {
        started
            .readings
            .retain(|&id, _| pass.is_result(id) || !hidden.contains(&pass.node(id).unwrap().case.op.name));
    }
    let judge = Judge { precision: precision(), defects: Vec::new(), codebooks: &Codebooks::default() };
    let judges = Judges { device_name: "", device: judge.clone(), host: judge, passes_modelled_nodes: true };
    judge_nodes(script, &judges, &seen, execution)
}

fn first_wrong(script: &Script, verdicts: &NodeVerdicts) -> Option<(usize, usize)> {
    let wrong = verdicts.wrong.as_ref()?;
    Some((wrong.pass, script.passes[wrong.pass].node(wrong.id)?.number))
}

#[test]
fn every_block_computed_rightly_passes_and_agrees_with_itself() {
    for model in ["llama", "llama_flash", "moe", "whisper", "whisper_flash", "rwkv"] {
        for drive in ["decode", "batch", "resize"].into_iter().skip(model.starts_with("whisper").into()) {
            let script =
                script(&format!("model={model},drive={drive},layers=2,tokens=5,group=2,head_size=32"));
            let verdicts = judge_hiding(&script, &ideal(&script, |_, _, _| ()), &[]);
            assert_eq!(
                (first_wrong(&script, &verdicts), disagreement(&script, &verdicts)),
                (None, None),
                "{model} {drive}"
            );
        }
    }
}

#[test]
fn a_small_fault_in_any_node_is_traced_to_that_node_alone() {
    let script = script("model=llama,type=f32,cache=f32,drive=decode,tokens=2,head_size=32");
    for (_, faulty) in script.passes[2].nodes() {
        let execution = ideal(&script, |pass, node, values| {
            if pass == 2 && node.number == faulty.number {
                values.iter_mut().for_each(|value| *value *= 1.001);
            }
        });
        assert_eq!(first_wrong(&script, &judge_hiding(&script, &execution, &[])), Some((2, faulty.number)));
    }
}

#[test]
fn a_fused_node_may_round_otherwise_and_may_not_be_wrong() {
    let script = script("model=llama,type=f32,head_size=32");
    let scaled = |factor: f64| {
        let execution = ideal(&script, |_, node, values| {
            if node.case.op.name == "RMS_NORM" {
                values.iter_mut().for_each(|value| *value *= factor);
            }
        });
        first_wrong(&script, &judge_hiding(&script, &execution, &["RMS_NORM"]))
    };
    // GraphNode 1 is the first norm, and node 2 the product that reads it.
    assert_eq!((scaled(1.0 + 5e-7), scaled(1.0 + 5e-5)), (None, Some((0, 2))));
}

#[test]
fn a_fused_choice_of_experts_is_still_judged() {
    let script = script("model=moe,type=f32,tokens=3");
    let hidden = ["SOFT_MAX", "ARGSORT", "SUM_ROWS", "CLAMP"];
    let verdicts = judge_hiding(&script, &ideal(&script, |_, _, _| ()), &hidden);
    assert!(verdicts.wrong.is_none() && !verdicts.is_inconclusive);
    let execution =
        ideal(&script, |_, node, values| values[0] += f64::from(node.case.op.name == "DIV") / 100.0);
    let wrong = judge_hiding(&script, &execution, &hidden).wrong.unwrap();
    assert_eq!(script.passes[0].node(wrong.id).unwrap().case.op.name, "DIV");
}

#[test]
fn a_sequence_that_sees_its_neighbour_disagrees_though_every_node_is_right() {
    let mut script = script("model=llama,drive=batch,tokens=4,head_size=32");
    let shared = &mut script.passes[1];
    let mask = shared.values.iter().position(|value| value.kind == Kind::Input("mask")).unwrap();
    let open = zeros(shared.values[mask].ty, shared.values[mask].shape, &Codebooks::default());
    shared.inputs.insert(Id(mask), open);
    let verdicts = judge_hiding(&script, &ideal(&script, |_, _, _| ()), &[]);
    assert!(verdicts.wrong.is_none());
    assert!(disagreement(&script, &verdicts).unwrap().contains("token 0 differs between passes 1 and 2"));
}

#[test]
fn random_graphs_have_the_fused_chains_and_stay_right_when_nodes_are_left_out() {
    let op = crate::ops::named("GRAPH").unwrap();
    let (stream, probe) = (Stream::new(op, 7), &probes(op)[0]);
    let mut joints = BTreeMap::new();
    for number in 0..60 {
        let mut case: Case = stream.draw(number, probe);
        assert_eq!(case.to_string().parse::<Case>().unwrap(), case);
        let smaller = case.subset("nodes").smaller();
        case.set("nodes", crate::case::Value::Subset(smaller[number as usize % smaller.len()]));
        let script = Script::new(&case, &Codebooks::default());
        let numbers: Vec<usize> = script.passes[0].nodes().map(|(_, node)| node.number).collect();
        assert_eq!(numbers, case.subset("nodes").members().collect::<Vec<_>>());
        assert!(judge_hiding(&script, &ideal(&script, |_, _, _| ()), &[]).wrong.is_none(), "{case}");
        script.passes[0].joints().into_values().for_each(|joint| *joints.entry(joint).or_insert(0) += 1);
    }
    for joint in
        [("RMS_NORM", "MUL"), ("MUL", "ROPE"), ("ROPE", "SET_ROWS"), ("MUL_MAT", "SWIGLU"), ("ADD", "ADD")]
    {
        assert!(joints.get(&joint).is_some_and(|&count| count >= 3), "{joint:?} in {joints:?}");
    }
}

#[test]
fn a_node_is_a_valid_case_whose_operands_have_the_types_and_shapes_that_it_has_in_the_graph() {
    let (op, codebooks) = (crate::ops::named("GRAPH").unwrap(), Codebooks::default());
    let (stream, mut checked) = (Stream::new(op, 3), std::collections::BTreeSet::new());
    for (number, probe) in (0..).zip(probes(op)) {
        let script = Script::new(&stream.draw(number, &probe), &codebooks);
        let pass = script.passes.last().unwrap();
        for (_, node) in pass.nodes().filter(|(_, node)| checked.insert(node.case.to_string())) {
            assert_eq!(node.case.to_string().parse::<Case>().unwrap(), node.case);
            let drawn = (node.computation().inputs)(&node.case, &mut Draw::new(0, &codebooks));
            let alone: BTreeMap<_, _> = drawn.iter().map(|(name, it)| (name, (it.ty, it.shape))).collect();
            let in_graph = node.operands.iter().map(|&(name, id)| (name, (pass[id].ty, pass[id].shape)));
            assert_eq!(alone, in_graph.collect(), "{}", node.case);
        }
    }
    assert!(checked.len() > 500, "{}", checked.len());
}

#[test]
fn a_change_comes_after_three_equal_passes_and_alters_the_graph() {
    for case in crate::ops::named("GRAPH").unwrap().always() {
        let script = Script::new(&case, &Codebooks::default());
        let repeats: Vec<bool> = script.passes.windows(2).map(|it| it[0].values == it[1].values).collect();
        assert_eq!(repeats, [true, true, false, true, true], "{case}");
    }
}

#[test]
fn a_replay_with_the_old_parameters_is_wrong() {
    let keys = "nodes=0-13,width=32,change=parameter,seed=2";
    let mut stale = script(keys);
    stale.passes[3].values = stale.passes[2].values.clone();
    let verdicts = judge_hiding(&script(keys), &ideal(&stale, |_, _, _| {}), &[]);
    assert_eq!(verdicts.wrong.map(|it| it.pass), Some(3));
}

#[test]
fn a_reservation_is_held_to_the_estimates_only_if_every_graph_has_one() {
    let script = script("nodes=0-3,width=32");
    let is_broken = |estimates: &[u64]| {
        let estimated = estimates.iter().map(|&bytes| Note::Estimated { device: "CPU".into(), bytes });
        let reserved = [256, 512].map(|bytes| Note::Reserved { device: "CPU".into(), bytes });
        let notes = estimated.chain(reserved).collect();
        let answer = Answer { outcome: Outcome::Computed { outputs: Vec::new() }, notes };
        Execution::of(&script, &Mode::real(&script), &mut |_, _| Ok(answer.clone())).unwrap().broken.is_some()
    };
    assert_eq!([&[256, 512][..], &[256, 256], &[256], &[]].map(is_broken), [false, true, false, false]);
}

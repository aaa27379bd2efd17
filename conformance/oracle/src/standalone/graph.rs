//! The program of a whole graph: its passes, through the allocator or the scheduler.

use std::collections::BTreeMap;
use std::fmt::Write;

use ggml_harness_vocabulary::{Arg, Finding, GraphStep, Route, Side, Slot, Step};

use super::{Parts, Setting, Written, call, check_size, literals};
use crate::graphs::Exhibit;

fn name(slot: Slot) -> String {
    format!("t[{}]", slot.0)
}

fn side(side: Option<Side>) -> &'static str {
    match side {
        Some(Side::Device) => "DEVICE",
        Some(Side::Host) => "HOST",
        None => "EITHER",
    }
}

/// Gives the statements of `main`, which count what is `wrong`.
pub(super) fn write(
    parts: &mut Parts,
    exhibit: &Exhibit,
    setting: &Setting,
    finding: Option<&Finding>,
) -> Written<String> {
    check_size(&exhibit.program, exhibit.checks.iter().map(|check| &*check.expected))?;
    parts.needs(include_str!("graph.c"));
    let mut checks = String::new();
    for check in &exhibit.checks {
        let Some(count) = parts.count_of_wrong("node", check.expected.shape, &check.expected) else {
            continue;
        };
        let (tensor, report) = (name(check.slot), format!("that is {}", check.name));
        writeln!(checks, "    if (pass == {} && node == {tensor} && {count}) {{", check.pass)?;
        writeln!(checks, "        wrong += puts({report:?}) >= 0;\n    }}")?;
    }
    let shows_it = exhibit.was_cut_short || exhibit.has_wrong_node && !checks.is_empty();
    if finding.is_some() && !shows_it {
        return Err(
            "the graph failed in a way that no one node's limits show, so it cannot be written as C".into()
        );
    }
    let about =
        "Limits follow from the operands that this device gave the node, so they are not for another device.";
    writeln!(
        parts.arrays,
        "\n// {about}\nstatic void check(const struct ggml_tensor * node) {{\n    (void) node;\n{checks}}}"
    )?;
    statements(parts, exhibit, setting)
}

fn statements(parts: &mut Parts, exhibit: &Exhibit, setting: &Setting) -> Written<String> {
    let mut text = "    ctx = ggml_init((struct ggml_init_params) {1 << 24, NULL, true});\n".to_owned();
    let (mut calls, mut pass) = (Vec::<&[Arg]>::new(), 0);
    // The array of each tensor that is still to be filled, and the nodes that are read after a pass.
    let (mut data, mut results) = (BTreeMap::new(), Vec::new());
    let steps = exhibit.program.steps();
    let mut is_skipped = false;
    for (number, step) in steps.iter().enumerate() {
        // A graph that is built only to estimate its memory has no part in any result.
        if let Step::Graph(GraphStep::Begin { .. }) = step {
            let ends = |it: &&Step| {
                matches!(it, Step::Graph(GraphStep::Estimate | GraphStep::Reserve | GraphStep::Allocate))
            };
            is_skipped = steps[number..].iter().find(ends) == Some(&Step::Graph(GraphStep::Estimate));
        }
        let start = || {
            let set = |(slot, array): (&Slot, &String)| {
                format!("    ggml_backend_tensor_set({0}, {array}, 0, ggml_nbytes({0}));\n", name(*slot))
            };
            format!("    fill_compute_memory();\n{}", data.iter().map(set).collect::<String>())
        };
        match *step {
            _ if is_skipped => {}
            Step::Call { ref function, ref args } => {
                let (call, gives_tensor) = call(setting.header, function, args, name)?;
                let result = if gives_tensor { name(Slot(calls.len())) + " = " } else { String::new() };
                writeln!(text, "    {result}{call};")?;
                calls.push(args);
            }
            Step::Data { slot, name: role, ref bytes, tiling: None } => {
                let array = format!("{role}_{number}");
                parts.arrays += &literals::array(&array, calls[slot.0].first(), bytes);
                data.insert(slot, array);
            }
            Step::Graph(GraphStep::Open { route, threads }) => text += &open(parts, route, threads, setting)?,
            Step::Graph(GraphStep::Reside { slot, side: on, is_weight }) => {
                let array = data.remove(&slot).ok_or("a weight has no data")?;
                writeln!(text, "    reside({}, {array}, {}, {is_weight});", name(slot), side(Some(on)))?;
            }
            Step::Graph(GraphStep::Begin { lasting_slots }) => {
                calls.truncate(lasting_slots);
                (data, results) = Default::default();
                text += "\n    begin_graph();\n";
            }
            Step::Graph(GraphStep::Node { slot, pinned, pauses, is_output }) => {
                writeln!(text, "    add_node({}, {}, {pauses});", name(slot), side(pinned))?;
                results.extend(Some(slot).filter(|_| is_output && !pauses));
            }
            Step::Graph(GraphStep::Reserve) => text += "    reserve_graph();\n",
            Step::Graph(GraphStep::Allocate) => text += "    allocate_graph();\n",
            Step::Graph(GraphStep::Interrupt { at_call }) => {
                parts.needs(include_str!("interrupt.c"));
                writeln!(text, "{}    interrupt({at_call});", start())?;
            }
            Step::Graph(GraphStep::Compute) => {
                writeln!(text, "    pass = {pass};\n{}    compute();", start())?;
                results.iter().try_for_each(|&slot| writeln!(text, "    check({});", name(slot)))?;
                pass += 1;
            }
            ref other => return Err(format!("{other:?} cannot be written as C").into()),
        }
    }
    Ok(text)
}

fn open(parts: &mut Parts, route: Route, threads: usize, setting: &Setting) -> Written<String> {
    let opened =
        |side: &str, call: &str| format!("    backends[{side}] = with_threads({call}, {threads});\n");
    let mut device = "ggml_backend_dev_init(device, NULL)";
    let Route::Scheduler { pipelined } = route else {
        return Ok(opened("DEVICE", device)
            + "    allocator = ggml_gallocr_new(ggml_backend_get_default_buffer_type(backends[DEVICE]));\n");
    };
    if setting.judges.device_name == "CPU" {
        parts.needs(setting.second_cpu);
        device = "open_cpu_apart(device)";
    }
    let host = opened("HOST", "ggml_backend_init_by_type(GGML_BACKEND_DEVICE_TYPE_CPU, NULL)");
    let offloads = if setting.offloads_ops { ", true" } else { "" };
    Ok(format!(
        "{}{host}    ggml_backend_buffer_type_t types[] = {{ggml_backend_get_default_buffer_type(backends[DEVICE]), ggml_backend_dev_host_buffer_type(device)}};
    types[HOST] = types[HOST] ? types[HOST] : ggml_backend_get_default_buffer_type(backends[HOST]);
    scheduler = ggml_backend_sched_new(backends, types, 2, GRAPH_SIZE, {pipelined}{offloads});\n",
        opened("DEVICE", device)
    ))
}

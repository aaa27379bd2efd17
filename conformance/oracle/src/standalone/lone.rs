//! The program of one op or chain: its tensors between guards, computed once.

use std::fmt::Write;

use ggml_harness_vocabulary::{Arg, Finding, GRADIENT, GRADIENT_SOURCE, Slot, Step, Verdict};

use super::{Parts, Setting, Written, call, check_size, literals};
use crate::lone::LoneNode;

/// The parts of `main`, in order.
struct Text<'a> {
    parts: &'a mut Parts,
    graph: String,
    uploads: String,
    checks: String,
}

fn name(slot: Slot) -> String {
    format!("t{}", slot.0)
}

/// Gives the statements of `main`, which count what is `wrong`.
pub(super) fn write(
    parts: &mut Parts,
    prepared: &LoneNode,
    setting: &Setting,
    finding: Option<&Finding>,
) -> Written<String> {
    let (case, expected) = (&prepared.node.case, prepared.reference(setting.judges.device.precision));
    check_size(&prepared.program, expected.outputs())?;
    parts.needs(include_str!("guards.c"));
    let mut text = Text { parts, graph: String::new(), uploads: String::new(), checks: String::new() };
    let checks_inputs = finding.is_some_and(|finding| finding.verdict == Verdict::OutOfBounds);
    let alias = text.add_steps(prepared, setting.header, checks_inputs)?;
    let Text { parts, graph, uploads, mut checks } = text;
    for (slot, expected) in prepared.outputs.iter().zip(expected.outputs()) {
        let count = parts.count_of_wrong(&name(*slot), case.whole_shape(None, expected.shape), expected);
        count.iter().try_for_each(|count| writeln!(checks, "    wrong += {count};"))?;
    }
    // Any other rule on the whole output has no limits to print, so the program looks for the value that broke it.
    let mismatch = finding.and_then(|finding| finding.mismatch.as_ref());
    if let Some(mismatch) = mismatch.filter(|at| at.bound == "none" && expected.ranking.is_none()) {
        let index =
            mismatch.element.iter().zip(mismatch.shape).rev().fold(0, |flat, (i, extent)| flat * extent + i);
        let got = format!("element({}, {index})", name(prepared.outputs[0]));
        let (seen, want) = (literals::real(mismatch.got.parse()?), &mismatch.want);
        writeln!(checks, "    printf(\"element {index}: got %.9g, wanted %s\\n\", {got}, {want:?});")?;
        writeln!(checks, "    wrong += isnan({got}) || (float) {got} == (float) {seen};")?;
    }
    Ok(format!(
        "    struct ggml_context * ctx = ggml_init((struct ggml_init_params) {{1 << 24, NULL, true}});
    struct ggml_cgraph * graph = ggml_new_graph(ctx);

{graph}
    allocate(ctx, {alias});
{uploads}
    ggml_backend_t backend = with_threads(ggml_backend_dev_init(device, NULL), {});
    int wrong = ggml_backend_graph_compute(backend, graph) != GGML_STATUS_SUCCESS;
    wrong += overwritten_guards();
{checks}",
        case.size("threads"),
    ))
}

impl Text<'_> {
    /// Gives the last two arguments of `allocate`.
    fn add_steps(&mut self, prepared: &LoneNode, header: &str, checks_inputs: bool) -> Written<String> {
        let (mut alias, mut calls) = ("NULL, NULL".to_owned(), Vec::<&[Arg]>::new());
        let steps = prepared.program.steps();
        let is_used = |slot: Slot| {
            steps.iter().any(|step| match step {
                Step::Call { args, .. } => args.contains(&slot.into()),
                Step::Data { slot: other, .. } | Step::Output(other) => *other == slot,
                _ => false,
            })
        };
        let is_repacked =
            |of: &Slot| steps.iter().any(|it| matches!(it, Step::Buffer { slot, .. } if slot == of));
        for step in steps {
            match step {
                Step::Call { function, args } => {
                    let slot = Slot(calls.len());
                    let (call, gives_tensor) = call(header, function, args, name)?;
                    if function == GRADIENT {
                        self.parts.needs(GRADIENT_SOURCE);
                    }
                    let is_kept = gives_tensor && is_used(slot);
                    let result = if is_kept {
                        format!("struct ggml_tensor * {} = ", name(slot))
                    } else {
                        String::new()
                    };
                    writeln!(self.graph, "    {result}{call};")?;
                    calls.push(args);
                }
                Step::Data { slot, name: role, bytes, tiling } => {
                    let (tensor, mut array) = (name(*slot), format!("{role}_{}", slot.0));
                    self.parts.arrays += &literals::array(&array, calls[slot.0].first(), bytes);
                    if let Some(tiling) = tiling {
                        self.parts.needs(include_str!("tiles.c"));
                        let [tile, whole] =
                            [tiling.tile, tiling.whole].map(|it| literals::extents("size_t", it));
                        writeln!(
                            self.uploads,
                            "    void * all_{array} = repeated({array}, {tile}, {whole});"
                        )?;
                        array = format!("all_{array}");
                    }
                    writeln!(self.graph, "    ggml_set_name({tensor}, \"{role}\");")?;
                    writeln!(
                        self.uploads,
                        "    ggml_backend_tensor_set({tensor}, {array}, 0, ggml_nbytes({tensor}));"
                    )?;
                    // Repacked weights cannot be read back.
                    if checks_inputs && !is_repacked(slot) {
                        self.parts.needs(include_str!("inputs.c"));
                        let output = name(prepared.outputs[0]);
                        writeln!(self.checks, "    wrong += changed({tensor}, {array}, {output});")?;
                    }
                }
                Step::Quantise { target, source, importance, first_row } => {
                    self.parts.needs(include_str!("quantise.c"));
                    let importance =
                        importance.map_or("NULL".to_owned(), |it| format!("importance_{}", it.0));
                    let (target, source) = (name(*target), source.0);
                    writeln!(
                        self.uploads,
                        "    quantise({target}, source_{source}, {importance}, {first_row});"
                    )?;
                }
                Step::Buffer { slot, buffer_type } => {
                    self.parts.needs(include_str!("weights.c"));
                    writeln!(self.graph, "    allocate_in(\"{buffer_type}\", {});", name(*slot))?;
                }
                Step::Alias { slot, source } => alias = format!("{}, {}", name(*slot), name(*source)),
                Step::Output(slot) => {
                    writeln!(self.graph, "    {}->flags |= GGML_TENSOR_FLAG_OUTPUT;", name(*slot))?;
                    writeln!(self.graph, "    ggml_build_forward_expand(graph, {});", name(*slot))?;
                }
                Step::Run { .. } => {}
                other => return Err(format!("{other:?} cannot be written as C").into()),
            }
        }
        Ok(alias)
    }
}

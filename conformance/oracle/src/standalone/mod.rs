//! A case as a C program that needs only ggml, for a bug report.

mod literals;

use std::error::Error;
use std::fmt::Write;

use ggml_harness_vocabulary::{Arg, Finding, Slot, Step, Verdict};
use regex::Regex;
use semver::Version;

use crate::Prepared;
use crate::lone::LoneNode;
use crate::numbers::{Precision, Shape};
use crate::op::Expected;

/// Past this, a program is no use in a bug report and slow to compile.
const MOST_NUMBERS: usize = 1 << 22;

/// The parts of the program, in order.
#[derive(Default)]
struct Text {
    functions: String,
    arrays: String,
    graph: String,
    uploads: String,
    checks: String,
}

/// Where a case was judged.
pub struct Setting<'a> {
    pub device_name: &'a str,
    pub device_description: &'a str,
    pub version: Version,
    pub precision: &'static Precision,
    /// The text of that ggml's `ggml.h`.
    pub header: &'a str,
}

/// The program exits with 0 if the answer is right, and says what is wrong if not. Fails with the
/// reason if the case cannot be written so.
pub fn program(
    prepared: &Prepared,
    setting: &Setting,
    finding: Option<&Finding>,
) -> Result<String, Box<dyn Error>> {
    let case = prepared.case();
    let Prepared::Lone(prepared) = prepared else {
        return Err(format!("{} cases cannot be written as C", case.op.name).into());
    };
    let expected = prepared.reference(setting.precision);
    let words = |step: &Step| if let Step::Data { bytes, .. } = step { bytes.len() / 4 } else { 0 };
    let numbers = expected.outputs().map(|output| output.values.len()).sum::<usize>()
        + prepared.program.steps().iter().map(words).sum::<usize>();
    if numbers > MOST_NUMBERS {
        return Err(
            format!("the program would hold {numbers} numbers, and the limit is {MOST_NUMBERS}").into()
        );
    }

    let mut text = Text::default();
    let verdict = finding.map(|finding| finding.verdict);
    let alias = text.add_steps(prepared, setting.header, verdict == Some(Verdict::OutOfBounds))?;
    for (slot, expected) in prepared.outputs.iter().zip(expected.outputs()) {
        text.add_limits(*slot, case.whole_shape(None, expected.shape), expected)?;
    }
    // A rule on the whole output, such as a sort's order, has no limits to print.
    if let Some(mismatch) =
        finding.and_then(|finding| finding.mismatch.as_ref()).filter(|at| at.bound == "none")
    {
        let index =
            mismatch.element.iter().zip(mismatch.shape).rev().fold(0, |flat, (i, extent)| flat * extent + i);
        let got = format!("element({}, {index})", name(prepared.outputs[0]));
        let (seen, want) = (literals::real(mismatch.got.parse()?), &mismatch.want);
        writeln!(text.checks, "    printf(\"element {index}: got %.9g, wanted %s\\n\", {got}, {want:?});")?;
        writeln!(text.checks, "    wrong += isnan({got}) || (float) {got} == (float) {seen};")?;
    }

    let Text { functions, arrays, graph, uploads, checks } = text;
    let outcome =
        finding.map_or("passes".to_owned(), |finding| format!("{}: {}", finding.verdict, finding.message));
    Ok(format!(
        "// {case}
// On {} of ggml {}: {}.
//
//   cc this.c -I GGML/include -L GGML/lib -lggml -lggml-base -lm && ./a.out [PLUGIN]
//
// It exits with 0 if the answer is right. A fault in scratch memory may need -fsanitize=address to show.
{}{functions}{arrays}
int main(int argc, char ** argv) {{
    ggml_backend_load_all();
    if (argc > 1) {{
        ggml_backend_load(argv[1]);
    }}
    if (!(device = ggml_backend_dev_by_name({:?}))) {{
        return printf(\"the device is missing: give the path of its plug-in\\n\"), 2;
    }}
    struct ggml_init_params parameters = {{1 << 24, NULL, true}};
    struct ggml_context * ctx = ggml_init(parameters);
    struct ggml_cgraph * graph = ggml_new_graph(ctx);

{graph}
    allocate(ctx, {alias});
{uploads}
    ggml_backend_t backend = ggml_backend_dev_init(device, NULL);
    ggml_backend_set_n_threads_t set_threads = (ggml_backend_set_n_threads_t) lookup(\"ggml_backend_set_n_threads\");
    if (set_threads) {{
        set_threads(backend, {});
    }}
    int wrong = ggml_backend_graph_compute(backend, graph) != GGML_STATUS_SUCCESS;
    wrong += overwritten_guards();
{checks}    printf(\"%s\\n\", wrong ? \"WRONG\" : \"right\");
    return wrong > 0;
}}
",
        literals::comment(setting.device_description),
        setting.version,
        literals::comment(&outcome),
        include_str!("helpers.c"),
        setting.device_name,
        case.size("threads"),
    ))
}

fn name(slot: Slot) -> String {
    format!("t{}", slot.0)
}

impl Text {
    fn needs(&mut self, function: &str) {
        if !self.functions.contains(function) {
            self.functions += function;
        }
    }

    /// Gives the last two arguments of `allocate`.
    fn add_steps(
        &mut self,
        prepared: &LoneNode,
        header: &str,
        checks_inputs: bool,
    ) -> Result<String, Box<dyn Error>> {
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
                    let declaration = format!(
                        r"GGML_API (struct ggml_tensor)?[\w\s*]*?\b{function}\s*\(\s*(struct ggml_context)?"
                    );
                    let declared = Regex::new(&declaration)?.captures(header);
                    let declared = declared.ok_or_else(|| format!("ggml.h has no {function}"))?;
                    let context = declared.get(2).map(|_| "ctx".to_owned());
                    let result = declared.get(1).filter(|_| is_used(Slot(calls.len())));
                    let result =
                        result.map_or(String::new(), |_| format!("struct ggml_tensor * t{} = ", calls.len()));
                    let list = Vec::from_iter(context.into_iter().chain(args.iter().map(literals::argument)));
                    writeln!(self.graph, "    {result}{function}({});", list.join(", "))?;
                    calls.push(args);
                }
                Step::Data { slot, name: role, bytes, tiling } => {
                    let (tensor, mut array) = (name(*slot), format!("{role}_{}", slot.0));
                    self.arrays += &literals::array(&array, calls[slot.0].first(), bytes);
                    if let Some(tiling) = tiling {
                        self.needs(include_str!("tiles.c"));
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
                        self.needs(include_str!("inputs.c"));
                        let output = name(prepared.outputs[0]);
                        writeln!(self.checks, "    wrong += changed({tensor}, {array}, {output});")?;
                    }
                }
                Step::Quantise { target, source, importance, first_row } => {
                    self.needs(include_str!("quantise.c"));
                    let importance =
                        importance.map_or("NULL".to_owned(), |it| format!("importance_{}", it.0));
                    let (target, source) = (name(*target), source.0);
                    writeln!(
                        self.uploads,
                        "    quantise({target}, source_{source}, {importance}, {first_row});"
                    )?;
                }
                Step::Buffer { slot, buffer_type } => {
                    self.needs(include_str!("weights.c"));
                    writeln!(self.graph, "    allocate_in(\"{buffer_type}\", {});", name(*slot))?;
                }
                Step::Alias { slot, source } => alias = format!("{}, {}", name(*slot), name(*source)),
                Step::Output(slot) => {
                    writeln!(self.graph, "    ggml_set_output({});", name(*slot))?;
                    writeln!(self.graph, "    ggml_build_forward_expand(graph, {});", name(*slot))?;
                }
                Step::Run { .. } => {}
                other => return Err(format!("{other:?} cannot be written as C").into()),
            }
        }
        Ok(alias)
    }

    fn add_limits(&mut self, slot: Slot, whole: Shape, expected: &Expected) -> std::fmt::Result {
        if expected.values.is_empty() {
            return Ok(());
        }
        self.needs(include_str!("values.c"));
        let (tensor, [whole, tile]) =
            (name(slot), [whole, expected.shape].map(|it| literals::extents("int64_t", it)));
        self.arrays += &literals::limits(&format!("{tensor}_limits"), expected);
        writeln!(self.checks, "    wrong += wrong_elements({tensor}, {whole}, {tile}, {tensor}_limits);")
    }
}

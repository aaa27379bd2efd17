//! A case as a C program that needs only ggml, for a bug report.

mod graph;
mod literals;
mod lone;

use std::error::Error;

use ggml_harness_vocabulary::{Arg, Finding, GRADIENT, Program, Step};
use regex::regex;
use semver::Version;

use crate::judge::Judges;
use crate::numbers::Shape;
use crate::op::{Expected, Ranking};
use crate::{Execute, Prepared, graphs};

/// Past this, a program is no use in a bug report and slow to compile.
const MOST_NUMBERS: usize = 1 << 22;

/// The error is the reason why the case cannot be written.
type Written<T> = Result<T, Box<dyn Error>>;

/// What comes before `main`.
#[derive(Default)]
struct Parts {
    functions: String,
    arrays: String,
    outputs: usize,
}

/// Where a case was judged.
pub struct Setting<'a> {
    pub judges: &'a Judges<'a>,
    pub device_description: &'a str,
    pub version: Version,
    /// The text of that ggml's `ggml.h`.
    pub header: &'a str,
    /// Its `ggml_backend_sched_new` takes `op_offload`.
    pub offloads_ops: bool,
    /// The C that defines `open_cpu_apart`, by which the scheduler splits a graph on the CPU alone.
    pub second_cpu: &'a str,
    /// The shell command that compiles the program and runs it.
    pub command: &'a str,
}

/// The program exits with 0 if the answer is right, and says what is wrong if not. A graph is executed, since
/// the limits of a node depend on its operands.
pub fn program(
    prepared: &Prepared,
    setting: &Setting,
    finding: Option<&Finding>,
    execute: &mut Execute,
) -> Written<String> {
    let mut parts = Parts::default();
    parts.needs(include_str!("elements.c"));
    let statements = match prepared {
        Prepared::Lone(node) => lone::write(&mut parts, node, setting, finding)?,
        Prepared::Graph(script) => {
            graph::write(&mut parts, &graphs::exhibit(script, setting.judges, execute)?, setting, finding)?
        }
    };
    let Parts { functions, arrays, .. } = parts;
    let outcome =
        finding.map_or("passes".to_owned(), |finding| format!("{}: {}", finding.verdict, finding.message));
    Ok(format!(
        "// {}
// On {} of ggml {}: {}.
//
//   {}
//
// It exits with 0 if the answer is right. A fault in scratch memory may need -fsanitize=address to show.
{}{functions}{arrays}
int main(int argc, char ** argv) {{
    open_device({:?}, argc, argv);
{statements}    printf(\"%s\\n\", wrong ? \"WRONG\" : \"right\");
    return wrong > 0;
}}
",
        prepared.case(),
        literals::comment(setting.device_description),
        setting.version,
        literals::comment(&outcome),
        setting.command.replace(char::is_control, " "),
        include_str!("helpers.c"),
        setting.judges.device_name,
    ))
}

fn check_size<'a>(program: &Program, outputs: impl Iterator<Item = &'a Expected>) -> Written<()> {
    let words = |step: &Step| if let Step::Data { bytes, .. } = step { bytes.len() / 4 } else { 0 };
    let limits = |it: &Expected| it.values.len() + it.ranking.as_ref().map_or(0, |it| it.scores.len());
    let numbers = outputs.map(limits).sum::<usize>() + program.steps().iter().map(words).sum::<usize>();
    if numbers > MOST_NUMBERS {
        return Err(
            format!("the program would hold {numbers} numbers, and the limit is {MOST_NUMBERS}").into()
        );
    }
    Ok(())
}

/// A call of one of the functions in `header`, and whether it gives a tensor.
fn call(header: &str, function: &str, args: &[Arg], name: literals::Naming) -> Written<(String, bool)> {
    let declaration =
        regex!(r"^GGML_API (struct ggml_tensor)?[\w\s*]*?\b(\w+)\s*\(\s*(struct ggml_context)?");
    let starts = header.match_indices(function).filter_map(|(at, _)| header[..at].rfind("GGML_API"));
    let declared =
        starts.filter_map(|start| declaration.captures(&header[start..])).find(|it| it[2] == *function);
    let (takes_context, gives_tensor) = match declared {
        Some(declared) => (declared.get(3).is_some(), declared.get(1).is_some()),
        None if function == GRADIENT => (true, true),
        None => return Err(format!("ggml.h has no {function}").into()),
    };
    let context = takes_context.then(|| "ctx".to_owned());
    let list =
        Vec::from_iter(context.into_iter().chain(args.iter().map(|arg| literals::argument(arg, name))));
    Ok((format!("{function}({})", list.join(", ")), gives_tensor))
}

impl Parts {
    fn needs(&mut self, function: &str) {
        if !self.functions.contains(function) {
            self.functions += function;
        }
    }

    /// The C expression that counts what is wrong in a tensor. Nothing if only the judge can tell.
    fn count_of_wrong(&mut self, tensor: &str, whole: Shape, expected: &Expected) -> Option<String> {
        let [whole, tile] = [whole, expected.shape].map(|it| literals::extents("int64_t", it));
        self.outputs += 1;
        let [limits, scores, wanted] =
            ["limits", "scores", "wanted"].map(|it| format!("{it}_{}", self.outputs));
        if let Some(ranking) = &expected.ranking {
            let Ranking { length, count, is_ordered, .. } = **ranking;
            self.needs(include_str!("ranks.c"));
            self.arrays += &literals::reals(&scores, ranking.scores.iter().copied());
            self.arrays += &literals::reals(
                &wanted,
                ranking.sorted.chunks(length).flat_map(|row| &row[..count]).copied(),
            );
            return Some(format!(
                "wrong_ranks({tensor}, {whole}, {tile}, {scores}, {length}, {wanted}, {count}, {is_ordered})"
            ));
        }
        expected.values.first()?;
        self.needs(include_str!("values.c"));
        self.arrays += &literals::limits(&limits, expected);
        Some(format!("wrong_elements({tensor}, {whole}, {tile}, {limits})"))
    }
}

//! A bug report for ggml's maintainers, who know nothing of ggml-harness.

use ggml_harness_vocabulary::{Finding, Reach, Verdict};
use itertools::Itertools;

use super::finding::has_own_case;
use super::{Header, VariantRecord, keys};
use crate::escape::{clip, fenced, line, markdown_block, markdown_span};

/// GitHub refuses a body of over 65,536 characters, and the rest of a report needs some of them.
const MOST_PROGRAM_BYTES: usize = 55_000;
const TEXT_LIMIT: usize = 2000;

pub struct Issue {
    pub header: Header,
    pub variant: VariantRecord,
    pub finding: Finding,
    /// The reason of the known defect, in Markdown. It is from an expectation's file, and never from a record.
    pub cause: Option<String>,
    /// Paths from ggml's root, each with a line and a function where those are known.
    pub places: Vec<String>,
    /// The error says why there is none, to the user and not to the report's readers.
    pub reproducer: Result<Reproducer, String>,
}

pub struct Reproducer {
    pub program: String,
    /// They build ggml in its own checkout, and then compile and run `repro.c`.
    pub commands: Vec<String>,
}

impl Issue {
    /// The program, if it is too long for the text and must be attached.
    pub fn attachment(&self) -> Option<&str> {
        self.reproducer.as_ref().ok().map(|it| it.program.as_str()).filter(|it| it.len() > MOST_PROGRAM_BYTES)
    }

    /// The title, an empty line, and the body in Markdown.
    pub fn text(&self) -> String {
        let mut parts = vec![line(&self.title()) + "\n", self.what_happens(), self.environment()];
        parts.extend(self.cause.as_ref().map(|cause| format!("### Likely cause\n\n{}\n", cause.trim())));
        if !self.places.is_empty() {
            let places = self.places.iter().map(|place| format!("- {}\n", span(place))).join("");
            parts.push(format!("### Where to look\n\n{places}"));
        }
        parts.extend(self.reproducer.iter().map(|it| self.how_to_reproduce(it)));
        parts.join("\n")
    }

    fn title(&self) -> String {
        let finding = &self.finding;
        let symptom = match finding.verdict {
            Verdict::Wrong => "gives wrong results",
            Verdict::OutOfBounds => "writes outside its output",
            Verdict::Nondeterministic => "gives other results from run to run",
            Verdict::Abort => "aborts",
            Verdict::Crash => "crashes",
            Verdict::Hang => "hangs",
            Verdict::Dropped => "is no longer supported",
            Verdict::LessAccurate => "has lost accuracy",
            Verdict::DiffersFromCpu => "differs from the CPU",
            _ => "fails",
        };
        let (views, keys): (Vec<_>, Vec<_>) =
            keys::telling(finding).into_iter().partition(|key| key.starts_with("layout_"));
        let operands = views.iter().filter_map(|key| key.strip_prefix("layout_")?.split('=').next());
        let view = match operands.collect_vec()[..] {
            [] => String::new(),
            [only] => format!(" when `{only}` is a view"),
            ref several => format!(" when `{}` are views", several.join("` and `")),
        };
        let keys = if keys.is_empty() { String::new() } else { format!(" ({})", keys.join(", ")) };
        format!("{}: {} {symptom}{view}{keys}", self.variant.backend, finding.op.name())
    }

    fn what_happens(&self) -> String {
        let finding = &self.finding;
        let mut facts = Vec::from_iter(finding.after.iter().map(|case| ("After", span(case))));
        facts.extend(finding.node.iter().map(|node| ("First seen at", span(&node.to_string()))));
        facts.extend(finding.node.iter().map(|node| ("Computes", span(&node.forms.join(", ")))));
        if has_own_case(finding) {
            facts.push(("Case", span(finding.short_name())));
        }
        if let Some(worst) = &finding.mismatch {
            let (element, shape, wrong) = (worst.element, worst.shape, worst.wrong_elements);
            let within = match worst.bound.as_str() {
                "0" | "none" => String::new(),
                bound => format!(", to within {}", span(bound)),
            };
            facts.extend([
                ("Element", format!("{element:?} of an output of {shape:?}, the worst of {wrong} wrong")),
                ("Got", span(&worst.got)),
                ("Wanted", span(&worst.want) + &within),
            ]);
        }
        facts.extend(finding.reach.iter().map(|reach| match reach {
            Reach::Fails(model) => ("Models", format!("it fails so at the shapes of {}", span(model))),
            Reach::Builds(model) => {
                ("Models", format!("{} has this op with these types and layouts", span(model)))
            }
            Reach::Corner => ("Models", "none is known to use the op in this form".to_owned()),
        }));
        let stack = finding.backtrace.iter().map(|frame| format!("\n  in {frame}")).join("");
        // The further lines of a traced node's message are about the user's own files.
        let lines =
            finding.message.trim_end().lines().take(if finding.node.is_some() { 1 } else { usize::MAX });
        let message = markdown_block(&clip(&(lines.format("\n").to_string() + &stack), TEXT_LIMIT));
        let layouts = match keys::has_view(finding) {
            true => " A `layout_` key makes that operand a view that is permuted, has gaps or has an offset.",
            false => "",
        };
        format!(
            "### What happens\n\n{message}\n{}\nThe case is named as in ggml-harness, which holds each op to a \
             reference in f64.{layouts}\n",
            bullets(facts)
        )
    }

    fn environment(&self) -> String {
        let (header, variant) = (&self.header, &self.variant);
        let mut facts = vec![("ggml", span(&header.source.version))];
        facts.extend(header.base.iter().map(|base| ("Compared with ggml", span(&base.version))));
        facts.push(("Backend", span(&variant.backend)));
        facts.extend(variant.device.iter().map(|device| ("Device", span(device))));
        facts.extend(variant.compiler.iter().map(|compiler| ("Compiler", span(compiler))));
        facts.extend(variant.notes.iter().take(5).map(|note| ("Note", span(note))));
        facts.push((
            "ggml-harness",
            format!("{}, variant {}", span(&header.tool_version), span(&variant.name)),
        ));
        format!("### Environment\n\n{}", bullets(facts))
    }

    fn how_to_reproduce(&self, reproducer: &Reproducer) -> String {
        let (origin, program) = match self.attachment() {
            Some(_) => ("the attached program", String::new()),
            None => {
                let block = fenced("c", &reproducer.program);
                (
                    "the program below",
                    format!("\n<details><summary>repro.c</summary>\n\n{block}\n</details>\n"),
                )
            }
        };
        let crash = match self.finding.verdict {
            Verdict::Crash => {
                " It has no guard pages, so an overrun may show as a wrong result in place of a crash."
            }
            _ => "",
        };
        format!(
            "### To reproduce\n\nSave {origin} as `repro.c` in a checkout of ggml. It needs nothing else, and exits \
             with 0 if the result is right.{crash}\n\n{}{program}",
            fenced("sh", &reproducer.commands.join("\n"))
        )
    }
}

fn span(text: &str) -> String {
    markdown_span(&clip(text, TEXT_LIMIT / 2))
}

fn bullets(facts: Vec<(&str, String)>) -> String {
    facts
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(label, value)| format!("- {label}: {value}\n"))
        .collect()
}

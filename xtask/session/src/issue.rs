//! Runs a failing case once more, and gathers what its bug report needs.

use ggml_harness_backends::backend;
use ggml_harness_backends::context::Context;
use ggml_harness_backends::source::{Origin, Source};
use ggml_harness_conformance::known::Expectation;
use ggml_harness_conformance::runner::{Runner, check_memory};
use ggml_harness_matrices::{Backend, Isa, Variant};
use ggml_harness_oracle::Prepared;
use ggml_harness_oracle::case::Case;
use ggml_harness_reports::escape::shell_word;
use ggml_harness_reports::run::{Issue, Reproducer, RunRecord, has_own_case};
use ggml_harness_vocabulary::{Event, Failure, Finding, Reach, Result, Verdict, bail, ensure};
use itertools::Itertools;

use crate::places::Code;
use crate::{Choice, Input, Plan, Purpose, Session, SourceChoice};

/// A race does not show in every run.
const TRIES: usize = 8;
const COMPILE_AND_RUN: &str =
    "cc repro.c -Iinclude -Lbuild/src -lggml -lggml-base -lm -Wl,-rpath,build/src -o repro";

pub struct IssueJob<'a> {
    pub context: &'a Context,
    pub runner: &'a Runner,
    /// What the user gave. A record's own `--source` and `--matrix` are never followed, since a record may come
    /// from anyone and building runs code.
    pub choice: Choice,
}

impl IssueJob<'_> {
    /// Fails unless the defect's witness fails here.
    pub fn of_defect(&self, defect: &Expectation) -> Result<Issue> {
        let plan =
            self.choice_of(defect.usual_variant()).plan(Purpose::Inspect).map_err(
                |failure| match failure {
                    Failure::NothingRan(why) => {
                        Failure::NothingRan(format!("{why}; a recording can be the --source"))
                    }
                    other => other,
                },
            )?;
        let mut issue = self.fail_again(&plan, &defect.defect.witness).map_err(|failure| match failure {
            Failure::NothingRan(why) => Failure::NothingRan(format!(
                "{why}. `{}` is listed for: {}",
                defect.id(),
                defect.conditions()
            )),
            other => other,
        })?;
        let known_as =
            issue.finding.known_as.as_ref().map_or("no known defect".to_owned(), ToString::to_string);
        let is_it = issue.cause.as_deref() == Some(defect.reason());
        ensure!(is_it, NothingRan, "the witness of `{}` fails here in another way: {known_as}", defect.id());
        let model = defect.model(&self.runner.rules.models);
        issue.finding.reach = issue.finding.reach.map(|_| model.map_or(Reach::Corner, Reach::Builds));
        Ok(issue)
    }

    /// If the case does not fail again here, the report has only what the record does.
    pub fn of_finding(&self, record: &RunRecord, saved: &Finding) -> Result<Issue> {
        let failure = match self.repeat(record, saved) {
            Ok(mut issue) => {
                (issue.finding.reach, issue.finding.node) = (saved.reach.clone(), saved.node.clone());
                return Ok(issue);
            }
            Err(failure) => failure,
        };
        self.context.stop_if_cancelled()?;
        Ok(Issue {
            header: record.header_of(&saved.variant).clone(),
            variant: record.variant(&saved.variant).cloned().unwrap_or_default(),
            finding: saved.clone(),
            cause: self.defect_of(saved).map(|defect| defect.reason().to_owned()),
            places: Vec::new(),
            reproducer: Err(failure.to_string()),
        })
    }

    fn choice_of(&self, variant: &str) -> Choice {
        let mut choice = self.choice.clone();
        if choice.variants.is_empty() {
            choice.variants.push(variant.to_owned());
        }
        choice
    }

    fn defect_of(&self, finding: &Finding) -> Option<&Expectation> {
        self.runner.rules.expectations.iter().find(|it| Some(it.id()) == finding.expectation())
    }

    fn repeat(&self, record: &RunRecord, saved: &Finding) -> Result<Issue> {
        let needs_base = matches!(saved.verdict, Verdict::Dropped | Verdict::LessAccurate);
        ensure!(!needs_base, Usage, "it shows only in a comparison with another ggml");
        ensure!(saved.after.is_empty(), Usage, "it fails only after other cases");
        ensure!(
            has_own_case(saved),
            Usage,
            "no case shows it without the program's own values, which are private"
        );
        let case: Case = saved.case.parse().map_err(Failure::usage)?;

        let (mut choice, source) = (self.choice_of(&saved.variant), &record.header_of(&saved.variant).source);
        let is_given = choice.source.argument().is_some();
        if !is_given && source.pinned {
            choice.source = SourceChoice::Pinned;
        }
        let hint = source
            .argument
            .as_ref()
            .map_or("--source".to_owned(), |it| format!("--source {}", shell_word(it)));
        let plan = choice.plan(Purpose::Inspect).map_err(|failure| match is_given {
            true => failure,
            false => Failure::usage(format!("{failure}; give {hint} if it has a recording")),
        })?;
        let is_the_runs = || Ok::<_, Failure>(plan.origin()?.open(self.context)?.hash == source.content_hash);
        ensure!(
            is_given || is_the_runs()?,
            Usage,
            "the run judged another ggml than the one here: give {hint}"
        );
        let issue = self.fail_again(&plan, &case)?;
        let verdict = issue.finding.verdict;
        ensure!(
            verdict == saved.verdict,
            NothingRan,
            "the case's verdict is now {verdict}, not {}",
            saved.verdict
        );
        Ok(issue)
    }

    fn fail_again(&self, plan: &Plan, case: &Case) -> Result<Issue> {
        check_memory(case)?;
        let mut session = Session::open(self.context, plan)?;
        if session.subjects.is_empty() {
            session.subject(&plan.variants[0].name)?;
        }
        let (mut found, mut last) = (None, Verdict::Absent);
        for _ in 0..TRIES {
            let mut events = Vec::new();
            self.runner.replay(&session.subjects, std::slice::from_ref(case), &mut |it| events.push(it))?;
            self.context.stop_if_cancelled()?;
            session.add_backtraces_to_replay(self.runner, &mut events, None);
            for event in events {
                match event {
                    Event::Finding(finding) if finding.verdict != Verdict::Fixed => {
                        found = found.or(Some(*finding))
                    }
                    Event::Judged(judged) => last = judged.verdict,
                    _ => {}
                }
            }
            if found.is_some() {
                break;
            }
        }
        let RunRecord { header, .. } = session.record.so_far().clone();
        let Some(finding) = found else {
            let (case, variant) = (case.short_name(), &plan.variants[0].name);
            bail!(NothingRan, "{case} gives `{last}` on {variant} of ggml {}", header.source.version);
        };
        // A recording of the pinned ggml has a source, though it does not hold it.
        if matches!(plan.input, Input::Recording(_)) && header.source.pinned {
            session.source = Some(Origin::Pinned.open(self.context)?);
        }
        let variant = session.record.variant_mut(&finding.variant).clone();
        let defect = self.defect_of(&finding);
        let places =
            session.source.iter().flat_map(|source| places(source, &variant.backend, &finding, defect));
        Ok(Issue {
            header,
            cause: defect.map(|defect| defect.reason().to_owned()),
            places: places.collect(),
            reproducer: self.reproducer(&session, &plan.variants[0], &finding).map_err(|it| it.to_string()),
            variant,
            finding,
        })
    }

    fn reproducer(&self, session: &Session, variant: &Variant, finding: &Finding) -> Result<Reproducer> {
        // A fault may have shown only in one of the case's retests.
        let case: Case = finding.case.parse().map_err(Failure::internal)?;
        let prepared = Prepared::new(&case, &self.runner.codebooks).map_err(Failure::Usage)?;
        let mut variables = variant.env.clone();
        if variant.software && variant.backend == Backend::Vulkan {
            // ggml passes over a software device that is not named.
            variables.entry("GGML_VK_VISIBLE_DEVICES".to_owned()).or_insert("0".to_owned());
        }
        let variables =
            variables.iter().map(|(name, value)| format!("{name}={} ", shell_word(value))).join("");
        let run = format!("{COMPILE_AND_RUN} && {variables}./repro");
        let program =
            session.standalone_program(self.runner, &finding.variant, &prepared, Some(finding), &run)?;
        Ok(Reproducer {
            program,
            commands: vec![configure(variant), "cmake --build build -j 8 --target ggml".to_owned(), run],
        })
    }
}

/// With only the options that set the variant apart from a plain build of its backend.
fn configure(variant: &Variant) -> String {
    let own = format!("GGML_{}", variant.backend.name().to_uppercase());
    let has_own_level = variant.backend == Backend::Cpu && !matches!(variant.isa, Isa::Best | Isa::Native);
    let is_needed = |name: &str| match name {
        _ if variant.options.contains_key(name) => true,
        "GGML_BACKEND_DL" => false,
        _ => {
            has_own_level && name.starts_with("GGML_")
                || variant.backend != Backend::Cpu && name.starts_with(&own)
        }
    };
    let mut options = backend::options(variant);
    options.retain(|name, _| is_needed(name));
    if !variant.flags.is_empty() {
        options.extend(
            ["CMAKE_C_FLAGS", "CMAKE_CXX_FLAGS"].map(|name| (name.to_owned(), variant.flags.join(" "))),
        );
    }
    let options = options.iter().map(|(name, value)| format!(" -D{name}={}", shell_word(value)));
    format!("cmake -B build{}", options.format(""))
}

/// What the failure and its defect name. If they name nothing, the CPU's function for the op.
fn places(source: &Source, backend: &str, finding: &Finding, defect: Option<&Expectation>) -> Vec<String> {
    let code = Code::read(&source.root, backend);
    let last_words = match finding.verdict {
        // The rest of an assert is its condition.
        Verdict::Abort => finding.message.split(' ').next(),
        Verdict::Crash => Some(&*finding.message),
        _ => None,
    };
    let of_defect =
        defect.iter().flat_map(|it| it.entry.code.iter().map(String::as_str).chain([it.reason()]));
    let named = last_words
        .into_iter()
        .chain(finding.backtrace.first().map(String::as_str))
        .chain(of_defect)
        .join(" ");
    match code.named_in(&named) {
        places if places.is_empty() => {
            let entry = code.named_in(&format!("ggml_compute_forward_{}", finding.op.name().to_lowercase()));
            entry.into_iter().map(|place| place + " (where the op starts)").collect()
        }
        places => places,
    }
}

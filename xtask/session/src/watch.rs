//! Watches which lines of ggml a run executes: those that differ from the base, or all of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ggml_harness_backends::context::Context;
use ggml_harness_backends::coverage::{self, Coverage, Line};
use ggml_harness_conformance::Access;
use ggml_harness_reports::file::write_atomically;
use ggml_harness_reports::run::{ChangedLine, LineState};
use ggml_harness_vocabulary::{Failure, Result, ensure};
use itertools::Itertools;

use crate::{Plan, Session};

pub(crate) const NO_LINE_TABLES: &str =
    "which lines ran is unknown: that needs ggml built with -g, and run on x86-64 Linux without an emulator";

pub struct Watch {
    pub(crate) coverage: Coverage,
    changed: BTreeSet<Line>,
    is_of_all: bool,
}

fn coverage_of(context: &Context, plan: &Plan) -> Result<Option<Coverage>> {
    plan.origin().map_or(Ok(None), |origin| Coverage::of(&origin.open(context)?))
}

impl Watch {
    /// Nothing if there is no line to watch. Otherwise the plans get line tables: the base too, so that
    /// both are compiled on one workbench.
    pub fn plan(
        context: &Context,
        plan: &mut Plan,
        base: Option<&mut Plan>,
        is_of_all: bool,
    ) -> Result<Option<Self>> {
        let coverage = if is_of_all || base.is_some() { coverage_of(context, plan)? } else { None };
        let Some(coverage) = coverage else {
            ensure!(!is_of_all, Usage, "{} has no source, so it has no lines to cover", plan.input);
            return Ok(None);
        };
        let of_base = base.as_ref().map(|base| coverage_of(context, base)).transpose()?.flatten();
        let changed = of_base.map(|base| coverage.changes_from(&base)).unwrap_or_default();
        if changed.is_empty() && !is_of_all {
            return Ok(None);
        }
        for plan in base.into_iter().chain([plan]).filter(|it| it.origin().is_ok_and(|it| !it.is_built())) {
            plan.variants.iter_mut().for_each(coverage::add_line_tables);
        }
        Ok(Some(Self { coverage, changed, is_of_all }))
    }

    pub fn start(&mut self, session: &mut Session) -> Result<()> {
        for loaded in &mut session.subjects {
            if let Access::Worker(launch) = &mut loaded.access {
                self.coverage.watch(launch, &|line| self.is_of_all || self.changed.contains(line))?;
            }
        }
        Ok(())
    }

    /// Puts the changed lines in the session's record.
    pub fn finish(&mut self, session: &mut Session) -> Result<()> {
        let Some(lines) = self.coverage.lines()? else {
            for loaded in &session.subjects {
                session.record.variant_mut(&loaded.subject.variant).notes.push(NO_LINE_TABLES.to_owned());
            }
            return Ok(());
        };
        let here = dunce::canonicalize(".")?;
        let folder = self.coverage.root.strip_prefix(here).unwrap_or(Path::new(""));
        for (file, changed) in &self.changed.iter().chunk_by(|line| &line.file) {
            let functions = self.coverage.functions(file);
            session.record.changed_lines_mut().extend(changed.map(|line| ChangedLine {
                file: folder.join(file).display().to_string(),
                line: line.number,
                function: functions.get(line.number as usize - 1).cloned().flatten(),
                state: match lines.get(line) {
                    Some(true) => LineState::Executed,
                    Some(false) => LineState::NotExecuted,
                    None => LineState::NoCode,
                },
            }));
        }
        Ok(())
    }

    pub(crate) fn lines(&mut self) -> Result<BTreeMap<Line, bool>> {
        self.coverage.lines()?.ok_or(Failure::NothingRan(NO_LINE_TABLES.to_owned()))
    }

    /// Gives how many lines were executed, and how many have code. A count in the file is 0 or 1.
    pub fn write_lcov(&mut self, path: &Path) -> Result<[usize; 2]> {
        let (lines, mut text) = (self.lines()?, String::new());
        for (file, of_file) in &lines.iter().chunk_by(|(line, _)| &line.file) {
            let counts =
                Vec::from_iter(of_file.map(|(line, is_executed)| (line.number, usize::from(*is_executed))));
            text += &format!("SF:{}\n", self.coverage.root.join(file).display());
            text.extend(counts.iter().map(|(number, count)| format!("DA:{number},{count}\n")));
            text += &format!(
                "LH:{}\nLF:{}\nend_of_record\n",
                counts.iter().map(|it| it.1).sum::<usize>(),
                counts.len()
            );
        }
        write_atomically(path, text)?;
        Ok([lines.values().filter(|is_executed| **is_executed).count(), lines.len()])
    }
}

//! Turns the runner's events into a record.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use chrono::{DateTime, SubsecRound, Utc};
use ggml_harness_vocabulary::git::without_credentials;
use ggml_harness_vocabulary::{CaseVerdict, During, Event, Finding, Result};

use super::counts::was_executed;
use super::{Digest, Header, RunRecord, State, VariantRecord};

/// A record in the making. Its methods panic on a variant that it was not created with.
pub struct RecordBuilder {
    record: RunRecord,
    clock: Instant,
    case_list: Option<CaseList>,
}

/// What [`RecordBuilder::finish`] gives.
#[must_use]
pub struct Finished {
    pub record: RunRecord,
    /// Whether the list of cases was written whole. A failure there does not cost the record.
    pub case_list: Result<()>,
}

struct CaseList {
    path: PathBuf,
    /// The file, or the first error in writing to it.
    writer: io::Result<BufWriter<File>>,
}

impl RecordBuilder {
    /// Starts the run's clock.
    pub fn new(mut header: Header, variants: Vec<VariantRecord>) -> Self {
        let source = &mut header.source;
        source.description = without_credentials(&source.description);
        source.argument = source.argument.as_deref().map(without_credentials);
        let started = DateTime::<Utc>::from(SystemTime::now()).trunc_subsecs(0);
        let record = RunRecord { header, started, variants, ..RunRecord::default() };
        Self { record, clock: Instant::now(), case_list: None }
    }

    /// Writes each case judged from now on to `path`: variant, verdict and case, between tabs.
    pub fn list_cases(&mut self, path: &Path) -> Result<()> {
        let file = File::create(path).during(|| cannot_list(path))?;
        self.case_list = Some(CaseList { path: path.to_owned(), writer: Ok(BufWriter::new(file)) });
        Ok(())
    }

    pub fn so_far(&self) -> &RunRecord {
        &self.record
    }

    /// For what a command adds to the header, such as its seed.
    pub fn header_mut(&mut self) -> &mut Header {
        &mut self.record.header
    }

    pub fn changed_lines_mut(&mut self) -> &mut Vec<super::ChangedLine> {
        &mut self.record.changed_lines
    }

    /// For setting a variant's compiler, device, notes and the like as they become known.
    pub fn variant_mut(&mut self, name: &str) -> &mut VariantRecord {
        let found = self.record.variants.iter_mut().find(|variant| variant.name == name);
        found.unwrap_or_else(|| panic!("the variant `{name}` is not in this run's plan"))
    }

    /// Replaces a variant by a copy under each of `names`, one for each of its devices.
    pub fn split_variant(&mut self, name: &str, names: &[String]) {
        let whole = self.variant_mut(name).clone();
        let at = self.record.variants.iter().take_while(|variant| variant.name != name).count();
        let copies = names.iter().map(|name| VariantRecord { name: name.clone(), ..whole.clone() });
        self.record.variants.splice(at..=at, copies);
    }

    pub fn add_finding(&mut self, finding: Finding) {
        // The outcome looks for findings variant by variant, so a stray one must not slip in.
        self.variant_mut(&finding.variant);
        self.record.findings.push(finding);
    }

    pub fn findings_mut(&mut self) -> &mut [Finding] {
        &mut self.record.findings
    }

    pub fn add(&mut self, event: &Event) {
        match event {
            Event::Progress { .. } => {}
            Event::Met { variant, backend, precision, description } => {
                self.record.variants.push(VariantRecord {
                    precision: precision.clone(),
                    device: Some(description.clone()),
                    state: State::Loaded,
                    ..VariantRecord::new(variant, backend)
                })
            }
            Event::Judged(judged) => self.add_case(judged),
            Event::Graph { variant, case, facts, .. } => {
                self.variant_mut(variant).graphs.insert(case.clone(), facts.clone());
            }
            Event::Layers { variant, layers } => self.variant_mut(variant).layers.clone_from(layers),
            Event::Finding(finding) => self.add_finding(Finding::clone(finding)),
            Event::Remark { variant, text } => self.variant_mut(variant).notes.push(text.clone()),
            Event::Uncovered { variant, ops, types } => {
                let variant = self.variant_mut(variant);
                variant.uncovered_ops.extend(ops.iter().cloned());
                variant.uncovered_types.extend(types.iter().cloned());
            }
        }
    }

    fn add_case(&mut self, judged: &CaseVerdict) {
        let CaseVerdict { variant: name, verdict, case, .. } = judged;
        let variant = self.variant_mut(name);
        variant.digest += Digest::of(case, *verdict);
        let types = variant.ops.entry(judged.op.to_owned()).or_default();
        types.entry(judged.tensor_type.to_owned()).or_default().add_case(judged);
        if was_executed(*verdict) && matches!(variant.state, State::Planned | State::Built | State::Loaded) {
            variant.state = State::Executed;
        }
        if let Some(list) = &mut self.case_list
            && let Ok(writer) = &mut list.writer
            && let Err(error) = writeln!(writer, "{name}\t{verdict}\t{case}")
        {
            list.writer = Err(error);
        }
    }

    pub fn finish(mut self, interrupted: bool) -> Finished {
        self.record.interrupted = interrupted;
        self.record.duration_ms = self.clock.elapsed().as_millis() as u64;
        let case_list = self.case_list.map_or(Ok(()), |CaseList { path, writer }| {
            writer.and_then(|mut writer| writer.flush()).during(|| cannot_list(&path))
        });
        Finished { record: self.record, case_list }
    }
}

fn cannot_list(path: &Path) -> String {
    format!("cannot write the list of cases to {}", path.display())
}

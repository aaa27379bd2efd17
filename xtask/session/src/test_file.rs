//! `--test-file`: the cases that a trace saved, or the nodes that llama.cpp's `test-export-graph-ops` wrote.

use std::path::Path;

use ggml_harness_backends::context::Context;
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::traced::exported::Numbering;
use ggml_harness_reports::file::read_given;
use ggml_harness_vocabulary::{During, Failure, Finding, Result, Topic, Verdict, ensure};
use itertools::Itertools;

use crate::Plan;
use crate::exports::header_of;

pub struct TestFile {
    pub cases: Vec<Case>,
    /// Why each of the other nodes has no case.
    pub left_out: Vec<String>,
}

impl TestFile {
    /// Upstream's file numbers its ops as its own tree does, which is taken to be the plan's.
    pub fn read(context: &Context, plan: &Plan, path: &Path) -> Result<Self> {
        let text = read_given(path)?;
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        let (mut numbering, mut cases, mut left_out) = (None, Vec::new(), Vec::new());
        for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
            let place = format!("{}:{number}", path.display());
            if !line.starts_with(|first: char| first.is_ascii_digit()) {
                cases.push(line.parse::<Case>().map_err(Failure::usage).during(|| place)?);
                continue;
            }
            if numbering.is_none() {
                let source = plan.origin().during(|| &place)?.open(context)?;
                numbering = Some(Numbering::of_header(&header_of(&source)?));
            }
            match numbering.as_ref().map_or(Ok(None), |numbering| numbering.case(line)) {
                Ok(case) => cases.extend(case),
                Err(cause) => left_out.push(format!("{place}: {cause}")),
            }
        }
        // Another tree's numbers may also fit some ops by chance, so a file that mostly fails is refused whole.
        ensure!(
            10 * left_out.len() <= cases.len(),
            Usage,
            "{}\n{} of its nodes are no cases of this ggml. Give the tree that wrote the file as --source",
            left_out[0],
            left_out.len()
        );
        ensure!(!cases.is_empty(), Usage, "{} has no case", path.display());
        Ok(Self { cases: cases.into_iter().unique_by(Case::to_string).collect(), left_out })
    }

    /// A node that was not run must not pass.
    pub fn findings(&self, variant: &str) -> impl Iterator<Item = Finding> {
        let topic = || Topic::Op("TEST_FILE".to_owned());
        self.left_out.iter().map(move |why| Finding::about(variant, topic(), Verdict::Uncovered, why.clone()))
    }
}

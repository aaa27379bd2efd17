//! Gives a graph case to the graph examiner, with what the subject's nodes are held to.

use ggml_harness_backends::worker::Worker;

use super::{Context, Excuses};
use crate::Subject;
use crate::graphs::{Examiner, Script, Standard, Tried};
use crate::numbers::Precision;

const CPU: &str = "cpu";

impl Context<'_> {
    /// Nothing if the run is cancelled.
    pub(super) fn try_graph(
        &self,
        script: &Script,
        subject: usize,
        worker: &mut Worker,
    ) -> anyhow::Result<Option<Tried>> {
        let (judged, judging) = (&self.subjects[subject], self.judging);
        let device = Standard { precision: judged.precision, defects: judged.expectations.clone() };
        let subject = judged.subject;
        let fallback;
        let host = if subject.backend == CPU {
            &device
        } else {
            let cpu = Subject {
                backend: CPU.to_owned(),
                precision: subject.cpu_precision.clone(),
                ..subject.clone()
            };
            fallback = Standard {
                precision: Precision::named(&cpu.precision).map_err(anyhow::Error::msg)?,
                defects: judging.expectations.iter().filter(|defect| defect.applies_to(&cpu)).collect(),
            };
            &fallback
        };
        let (codebooks, excuses) = (&judging.codebooks, judging.excuses != Excuses::None);
        Examiner { script, codebooks, worker, device: (&subject.device.name, &device), host, excuses }
            .examine()
    }
}

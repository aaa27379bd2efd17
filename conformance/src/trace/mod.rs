//! Judges every node of a real program's graphs, while the program waits.
//!
//! Each graph is computed node by node and judged. It is then put back as it was and computed in one call,
//! which gives the program the very bytes that it would have had.
//!
//! A node's operands are read before it runs, since its output may overwrite them, and only the rows and experts that
//! its indices name are read. Weights that a buffer repacks cannot be read back, so the tracer keeps their uploads in a
//! temporary file.

mod dataflow;
mod fusion;
mod layers;
mod log;
mod memory;
pub mod operands;
mod step;
mod walk;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::{Arc, Mutex};

use ggml_harness_backends::backend;
use ggml_harness_backends::context::Context;
use ggml_harness_backends::subject::{BuildFacts, CpuKernels, Revision, Subject};
use ggml_harness_backends::trace::{self, HeldGraph};
use ggml_harness_backends::worker::Hello;
use ggml_harness_matrices::{Backend, Variant};
use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::judge::Judge;
use ggml_harness_oracle::numbers::Precision;
use ggml_harness_vocabulary::{Event, Failure, Result};
use semver::Version;

use self::fusion::Fusions;
use self::log::Log;
pub use self::log::NodeFault;
use crate::runner::{Emit, Runner, locked};

/// What a trace found, apart from the verdicts, which it emits.
pub struct Trace {
    /// The file of the program's ggml. Nothing if it computed no graph.
    pub library: Option<PathBuf>,
    pub version: Option<Version>,
    pub status: ExitStatus,
    /// In the order in which they first showed.
    pub faults: Vec<NodeFault>,
    /// The different cases among the nodes.
    pub cases: Vec<Case>,
}

/// One of the program's devices.
struct TracedDevice<'a> {
    variant: String,
    judge: Judge<'a>,
    is_cpu: bool,
    fusions: Mutex<Fusions>,
}

impl Runner {
    /// Runs the program to its end. `precision` replaces the profile of each device's backend.
    pub fn trace(
        &self,
        context: &Context,
        command: &[OsString],
        precision: Option<&str>,
        emit: &mut Emit,
    ) -> Result<Trace> {
        let log = Mutex::new(Log::new(&self.rules.expectations, emit));
        let (devices, ggml) = (Mutex::new(BTreeMap::new()), Mutex::new(None));
        let status = trace::run(context, command, &|mut graph| {
            let device = match locked(&devices).entry(graph.device.name.clone()) {
                Entry::Occupied(met) => Arc::clone(met.get()),
                Entry::Vacant(new) => {
                    Arc::clone(new.insert(Arc::new(self.meet(&graph, precision, &mut locked(&log))?)))
                }
            };
            locked(&ggml).get_or_insert((graph.library.clone(), graph.version.clone()));
            walk::judge_graph(&mut graph, &device, &log, &context.cancel);
            Ok(())
        })?;
        let (faults, cases) = log.into_inner().expect("no graph's thread has panicked").finish(status);
        let (library, version) = locked(&ggml).take().unzip();
        Ok(Trace { library, version: version.flatten(), status, faults, cases })
    }

    fn meet(&self, graph: &HeldGraph, precision: Option<&str>, log: &mut Log) -> Result<TracedDevice<'_>> {
        let device = &graph.device;
        let known = Backend::ALL.into_iter().find(|it| backend::is_called(*it, &device.backend));
        let kind = device.backend.to_lowercase();
        let variant = match known {
            Some(Backend::Cpu) | None if kind == device.name.to_lowercase() => kind.clone(),
            _ => format!("{}@{}", known.map_or(&*kind, |it| it.name()), device.name),
        };
        // An RPC server may have any device, so like an unknown backend it gets the loosest profile.
        let subject = known.filter(|it| *it != Backend::Rpc).map(|backend| {
            let variant = &Variant::new(&variant, backend);
            let source = Revision { version: graph.version.clone(), ..Revision::default() };
            let build =
                BuildFacts { variant, kernels: CpuKernels::of(variant), compiler: String::new(), source };
            Subject::new(&build, &Hello::default(), device)
        });
        let usual = subject.as_ref().map_or(if kind == "blas" { "f32" } else { "cuda" }, |it| &it.precision);
        let profile = precision.unwrap_or(usual);
        let applying =
            self.rules.expectations.iter().filter(|it| subject.iter().any(|subject| it.applies_to(subject)));
        let judge = Judge {
            precision: Precision::named(profile).map_err(Failure::Usage)?,
            defects: applying.map(|it| &it.defect).collect(),
            codebooks: &self.codebooks,
        };
        log.emit(Event::Met {
            variant: variant.clone(),
            backend: known.map_or(kind, |it| it.name().to_owned()),
            precision: profile.to_owned(),
            description: device.description.clone(),
        });
        Ok(TracedDevice { variant, judge, is_cpu: known == Some(Backend::Cpu), fusions: Mutex::default() })
    }
}

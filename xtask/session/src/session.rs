//! A session: a plan's subjects, built and loaded, with the record of how far each variant got.

use std::path::Path;

use ggml_harness_backends::build::{Build, BuildResult, Started, WorkerStep, build_variant};
use ggml_harness_backends::context::Context;
use ggml_harness_backends::devices::Gpu;
use ggml_harness_backends::source::Source;
use ggml_harness_backends::subject::{BuildFacts, CpuKernels, Subject, steady_description};
use ggml_harness_backends::{backend, platform, worker};
use ggml_harness_conformance::known::Survey;
use ggml_harness_conformance::recording::{Recording, RecordingWriter};
use ggml_harness_conformance::runner::{Runner, Suite};
use ggml_harness_conformance::{Access, Loaded};
use ggml_harness_matrices::{Backend, Variant};
use ggml_harness_reports::run::{self, Header, RecordBuilder, State};
use ggml_harness_vocabulary::{Event, Failure, Finding, Result, Topic, Verdict, bail};
use itertools::Itertools;

use crate::plan::without_device;
use crate::terms::{definition, terms};
use crate::{Input, Plan};

pub struct Session {
    /// A recording has none.
    pub source: Option<Source>,
    pub subjects: Vec<Loaded>,
    pub record: RecordBuilder,
}

impl Session {
    /// A variant that fails to build or load is put in the record, and the others go on.
    pub fn open(context: &Context, plan: &Plan) -> Result<Self> {
        match &plan.input {
            Input::Source(_) => Self::of_source(context, plan, &plan.open_source(context)?),
            Input::Recording(recording) => Self::of_recording(context, plan, recording),
        }
    }

    /// For a comparison, which cannot go on without one of its variants.
    pub(crate) fn open_both(context: &Context, [base, candidate]: &[Plan; 2]) -> Result<[Self; 2]> {
        let whole = |plan| Self::open(context, plan)?.whole(context);
        Ok([whole(base)?, whole(candidate)?])
    }

    /// With `source` in the place of the plan's own.
    pub(crate) fn of_source(context: &Context, plan: &Plan, source: &Source) -> Result<Self> {
        let mut session = Self::planned(plan, Some(source));
        for variant in &plan.variants {
            match session.load(context, source, variant, plan.choice.device.as_deref()) {
                Err(_) if context.cancel.is_requested() => break,
                loaded => loaded.or_else(|failure| session.note_failure(context, &variant.name, failure))?,
            }
        }
        Ok(session)
    }

    fn of_recording(context: &Context, plan: &Plan, recording: &Recording) -> Result<Self> {
        let mut session = Self::planned(plan, None);
        context.observer.note(&session.record.so_far().header.source.description);
        session.subjects = recording.load(&context.cancel)?;
        session.subjects.retain(|loaded| plan.variants.iter().any(|it| it.name == loaded.subject.variant));
        for loaded in &session.subjects {
            let Subject { variant, precision, compiler, device, .. } = &loaded.subject;
            let driver = device.driver.as_ref().map_or(String::new(), |driver| format!(", driver {driver}"));
            let row = session.record.variant_mut(variant);
            (row.precision, row.compiler) = (precision.clone(), Some(compiler.clone()));
            (row.device, row.state) = (Some(format!("{}{driver}", device.description)), State::Loaded);
            row.notes = vec!["its answers are from a recording".to_owned()];
        }
        Ok(session)
    }

    /// Nothing is built or loaded yet.
    pub(crate) fn planned(plan: &Plan, source: Option<&Source>) -> Self {
        let variants = plan.rows().map(|(variant, skip)| run::VariantRecord {
            gating: variant.gates,
            required: plan.choice.requires(&variant.name),
            precision: backend::precision(variant),
            definition: source.map(|source| definition(variant, source)),
            notes: skip.map_or_else(|| notes(variant, source), |_| Vec::new()),
            state: skip.map_or(State::Planned, |reason| State::Skipped { reason: reason.to_owned() }),
            ..run::VariantRecord::new(&variant.name, plan.backend_and_level(variant)[0])
        });
        let record = RecordBuilder::new(header(plan, source), variants.collect());
        Self { source: source.cloned(), subjects: Vec::new(), record }
    }

    /// Fails unless every variant has a subject.
    pub(crate) fn whole(self, context: &Context) -> Result<Self> {
        context.stop_if_cancelled()?;
        for row in &self.record.so_far().variants {
            self.subject(&row.name)?;
        }
        Ok(self)
    }

    /// The failure says why the variant has no subject.
    pub(crate) fn subject(&self, variant: &str) -> Result<&Loaded> {
        if let Some(found) = self.subjects.iter().find(|loaded| loaded.subject.variant == variant) {
            return Ok(found);
        }
        let record = self.record.so_far();
        let row = record.variant(variant).or_else(|| record.variant(without_device(variant)));
        let whose = format!("{variant} of {}", record.header.source.description);
        match row.map(|row| &row.state) {
            Some(state @ State::BuildFailed { .. }) => bail!(Toolchain, "{whose}: {}", state.label()),
            Some(state) => bail!(NothingRan, "{whose}: {state}"),
            None => bail!(NothingRan, "{whose}: it is not there"),
        }
    }

    /// Runs the suite into the record. Gives what a baseline keeps of each subject.
    pub fn judge(
        &mut self,
        context: &Context,
        runner: &Runner,
        suite: &Suite,
        recording: Option<&RecordingWriter>,
    ) -> Result<Vec<Survey>> {
        self.record.header_mut().terms = Some(terms(suite, &runner.rules)?);
        for Loaded { subject, .. } in &self.subjects {
            self.record.variant_mut(&subject.variant).device_class = Some(subject.device_class().to_owned());
        }
        runner.run(&self.subjects, suite, recording, &mut |event| match event {
            Event::Progress { stage, done, total } => context.observer.advance(stage, done, total),
            event => self.record.add(&event),
        })
    }

    /// Builds what the source does not bring, and starts the worker. A variant with a guard has none.
    fn start(&mut self, context: &Context, source: &Source, variant: &Variant) -> Result<Option<Started>> {
        let mut note_brought = |compiler: &str| {
            let row = self.record.variant_mut(&variant.name);
            (row.compiler, row.state) = (Some(compiler.to_owned()), State::Built);
        };
        if let Some(prebuilt) = &source.prebuilt {
            note_brought(&prebuilt.compiler);
            return prebuilt.start(context, source, variant).map(Some);
        }
        let launch = if let Some(bundle) = &source.bundle {
            let (build, launch) = bundle.launch(context, variant)?;
            note_brought(&build.compiler);
            launch
        } else {
            let (build, worker) = build_variant(context, source, variant, WorkerStep::Compile)?;
            self.note_build(&variant.name, &build);
            let Some(worker) = worker else { return Ok(None) };
            worker.launch
        };
        let hello = worker::hello(&launch, &context.cancel)?;
        Ok(Some(Started::Running(launch.into(), hello)))
    }

    /// Adds a subject for each of the variant's devices.
    fn load(
        &mut self,
        context: &Context,
        source: &Source,
        variant: &Variant,
        wanted: Option<&str>,
    ) -> Result<()> {
        let name = &variant.name;
        let gpus: Vec<Gpu> = backend::gpus(variant).into_iter().flatten().flatten().collect();
        // A finished build often has a backend for hardware that this machine lacks.
        let may_lack_device = source.prebuilt.is_some()
            && variant.backend != Backend::Cpu
            && gpus.is_empty()
            && !self.record.variant_mut(name).required;
        let (launch, hello) = match self.start(context, source, variant)? {
            Some(Started::Running(launch, hello)) => (*launch, hello),
            Some(Started::Unavailable(reason)) => {
                self.note_no_device(name, reason, may_lack_device);
                return Ok(());
            }
            None => return Ok(()),
        };
        let mut devices: Vec<_> = hello.devices_of(variant.backend).collect();

        let wanted = name.split_once('@').map(|(_, device)| device).or(wanted);
        let missing = match wanted.filter(|it| !backend::is_called(variant.backend, it)) {
            Some(wanted) => {
                let names = devices.iter().map(|device| &device.name).join(", ");
                devices.retain(|device| device.name.eq_ignore_ascii_case(wanted));
                devices.is_empty().then(|| format!("ggml finds no device {wanted}, only [{names}]"))
            }
            None => overlooked(variant, &gpus, devices.len()),
        };
        if let Some(reason) = missing {
            self.note_no_device(name, reason, may_lack_device && wanted.is_none());
            return Ok(());
        }

        let names: Vec<String> = match &devices[..] {
            [_] => vec![name.clone()],
            several => several.iter().map(|device| format!("{name}@{}", device.name)).collect(),
        };
        let kernels =
            source.prebuilt.as_ref().map_or_else(|| CpuKernels::of(variant), |it| it.kernels(&hello));
        let row = self.record.variant_mut(name);
        row.precision = kernels.precision_of(variant).to_owned();
        if source.prebuilt.is_some() && variant.backend == Backend::Cpu {
            row.notes.push(format!("its kernels are those of the level {}", kernels.level.name()));
        }
        let compiler = row.compiler.clone().unwrap_or_default();
        let facts = BuildFacts { variant, kernels, compiler, source: source.revision() };
        self.record.split_variant(name, &names);
        for (name, device) in names.into_iter().zip(devices) {
            let description = steady_description(variant, device);
            let by_driver = gpus.iter().find(|gpu| gpu.name == description).map(Gpu::to_string);
            let row = self.record.variant_mut(&name);
            (row.device, row.state) = (by_driver.or(Some(description)), State::Loaded);
            let mut subject = Subject::new(&facts, &hello, device);
            (subject.variant, subject.is_prebuilt) = (name, source.prebuilt.is_some());
            self.subjects.push(Loaded::new(subject, Access::Worker(launch.clone())));
        }
        Ok(())
    }

    fn note_no_device(&mut self, name: &str, reason: String, is_skipped: bool) {
        let row = self.record.variant_mut(name);
        row.required = !is_skipped;
        row.state = if is_skipped { State::Skipped { reason } } else { State::DeviceMissing { reason } };
    }

    pub(crate) fn note_build(&mut self, name: &str, build: &Build) {
        let row = self.record.variant_mut(name);
        (row.compiler, row.cached, row.state) = (Some(build.compiler.clone()), build.cached, State::Built);
        match &build.result {
            BuildResult::Built(_) => {}
            BuildResult::Refused(message) => row.state = State::Refused { message: message.clone() },
            BuildResult::Unguarded(what) => {
                self.record.add_finding(Finding::about(name, Topic::Build, Verdict::Unguarded, what.clone()))
            }
        }
    }

    /// Gives back a failure that is not the variant's own.
    pub(crate) fn note_failure(&mut self, context: &Context, name: &str, failure: Failure) -> Result<()> {
        let (error, log) = match &failure {
            Failure::Job(job) => (job.first_error().to_owned(), Some(job.log.display().to_string())),
            Failure::Toolchain(message) | Failure::Machine(message) => (message.clone(), None),
            _ => return Err(failure),
        };
        context.observer.note(&format!("error: {failure}"));
        self.record.variant_mut(name).state = State::BuildFailed { error, log };
        Ok(())
    }

    /// What the header of any run starts as.
    pub(crate) fn new_header() -> Header {
        Header {
            tool_version: env!("CARGO_PKG_VERSION").to_owned(),
            program: if Self::checkout().is_some() { "cargo xtask" } else { "ggml-harness" }.to_owned(),
            expectations: true,
            ..Header::default()
        }
    }

    /// The checkout of this project, if `cargo xtask` started this process.
    pub fn checkout() -> Option<std::path::PathBuf> {
        std::env::var_os("CARGO_PKG_NAME").filter(|name| name == "ggml-harness")?;
        Some(Path::new(&std::env::var_os("CARGO_MANIFEST_DIR")?).parent()?.to_owned())
    }
}

fn header(plan: &Plan, source: Option<&Source>) -> Header {
    let (revision, description) = match (source, &plan.input) {
        (None, Input::Recording(recording)) => {
            let revision = recording.subjects[0].source.clone();
            let version = revision.version.as_ref().map_or(String::new(), |version| format!(" {version}"));
            (revision, format!("ggml{version} from {}", plan.input))
        }
        _ => source.map(|source| (source.revision(), source.description.clone())).unwrap_or_default(),
    };
    let text = |path: &Path| path.display().to_string();
    Header {
        profile: plan.choice.profile.clone(),
        matrix_argument: plan.choice.matrix.as_deref().map(text),
        source: run::Source {
            description,
            version: revision.version.as_ref().map_or("unknown".to_owned(), ToString::to_string),
            pinned: revision.is_pinned(),
            content_hash: revision.content_hash,
            argument: plan.choice.source.argument().map(text),
        },
        ..Session::new_header()
    }
}

/// What is wrong if ggml finds no device, or fewer than the driver does.
fn overlooked(variant: &Variant, gpus: &[Gpu], found: usize) -> Option<String> {
    let chooses =
        |name: &String| name.starts_with("GGML_") && (name.contains("DEVICE") || name.contains("PLATFORM"));
    // OpenCL lists SYCL's devices, and knows nothing of SYCL's own selector.
    let selector = "ONEAPI_DEVICE_SELECTOR";
    let is_selected = variant.backend == Backend::Sycl
        && (variant.env.contains_key(selector) || std::env::var_os(selector).is_some());
    let expected = if is_selected || variant.env.keys().any(chooses) { 1 } else { gpus.len().max(1) };
    let names = gpus.iter().map(|gpu| &gpu.name).join(" and ");
    (found < expected).then(|| match gpus {
        [] => format!("ggml finds no {} device", variant.backend.name()),
        _ => format!("the driver sees {names}, but ggml finds {found} of them"),
    })
}

/// What sets the variant apart from plain ggml on real hardware.
fn notes(variant: &Variant, source: Option<&Source>) -> Vec<String> {
    let edits = variant.edits.iter().map(|edit| format!("{} is edited, because {}", edit.file, edit.reason));
    let emulator = platform::emulation(variant).map(|cross| format!("runs under {}", cross.emulator));
    let software = backend::software_device(variant).map(|name| format!("runs on {name}, not on a GPU"));
    let tool = variant.under.first().map(|tool| format!("runs under {tool}"));
    let settings = source.and_then(|source| source.host_settings(variant).summary());
    let settings = settings.map(|settings| format!("built with the project's own {settings}"));
    let prebuilt = source.and_then(|source| source.prebuilt.as_ref());
    let staleness = prebuilt.and_then(|prebuilt| prebuilt.staleness());
    let variables = variant.env.iter().map(|(name, value)| format!("{name}={value}")).join(" ");
    let variables = prebuilt.filter(|_| !variables.is_empty()).map(|_| format!("runs with {variables}"));
    staleness
        .into_iter()
        .chain(variables)
        .chain(settings)
        .chain(edits)
        .chain(emulator)
        .chain(tool)
        .chain(software)
        .dedup()
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_that_only_the_driver_sees_is_missing_unless_the_variant_hides_it() {
        let gpus = ["A", "B"].map(|name| Gpu { name: name.into(), ..Gpu::default() });
        let mut variant = Variant::new("v", Backend::Vulkan);
        assert_eq!(overlooked(&variant, &gpus, 2), None);
        assert_eq!(
            overlooked(&variant, &gpus, 1).unwrap(),
            "the driver sees A and B, but ggml finds 1 of them"
        );
        assert_eq!(overlooked(&variant, &[], 0).unwrap(), "ggml finds no vulkan device");
        variant.env.insert("GGML_VK_VISIBLE_DEVICES".into(), "1".into());
        assert_eq!(overlooked(&variant, &gpus, 1), None);
        assert!(overlooked(&variant, &gpus, 0).is_some());
    }
}

//! From a plan to subjects: builds each variant, loads it, and records how far it got.

use anyhow::Result;
use ggml_harness_backends::build::Outcome;
use ggml_harness_backends::context::Observer;
use ggml_harness_backends::failure::Failure;
use ggml_harness_backends::job::JobFailed;
use ggml_harness_backends::source::Source;
use ggml_harness_backends::worker;
use ggml_harness_conformance::Subject;
use ggml_harness_conformance::events::{Finding, Verdict};
use ggml_harness_conformance::numbers::Precision;
use ggml_harness_matrices::{Variant, suggest};
use ggml_harness_reports::run::{self, Header, Recorder, State};

use crate::app::App;
use crate::build::{WorkerStep, build_variant};
use crate::exit::Exit;
use crate::selection::{Plan, Selection};

/// Applies `-b`, and checks what the matrix cannot check on its own.
pub fn narrow(plan: &mut Plan, backend: Option<&str>) -> Result<()> {
    for variant in &plan.variants {
        Precision::named(&variant.precision)
            .map_err(|cause| Failure::Usage(format!("in the variant `{}`: {cause}", variant.name)))?;
    }
    let Some(wanted) = backend else { return Ok(()) };
    let backends: Vec<&str> = plan.variants.iter().map(|variant| variant.backend.name()).collect();
    // A device's name is its backend's, and a number.
    let of_backend = |variant: &Variant| {
        variant.backend.name().eq_ignore_ascii_case(wanted.trim_end_matches(|c: char| c.is_ascii_digit()))
    };
    plan.variants.retain(of_backend);
    plan.skipped.retain(|skipped| of_backend(&skipped.variant));
    if plan.variants.is_empty() {
        let hint = suggest::hint(wanted, backends);
        return Err(
            Failure::NothingRan(format!("-b {wanted} selects none of the planned variants{hint}")).into()
        );
    }
    Ok(())
}

/// What a header says about the command line and the source.
pub fn header(selection: &Selection, source: &Source) -> Header {
    let text = |path: &std::path::PathBuf| path.display().to_string();
    Header {
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        program: if in_checkout() { "cargo xtask" } else { "ggml-harness" }.to_owned(),
        profile: selection.profile.clone(),
        matrix_argument: selection.matrix.as_ref().map(text),
        source: run::Source {
            description: source.description.clone(),
            version: source.version.as_ref().map_or("unknown".to_owned(), ToString::to_string),
            content_hash: source.hash.clone(),
            pinned: source.pinned,
            argument: selection.source.as_ref().map(text),
        },
        ..Header::default()
    }
}

/// Whether `cargo xtask` started this process.
pub fn in_checkout() -> bool {
    std::env::var_os("CARGO_PKG_NAME").is_some_and(|name| name == env!("CARGO_PKG_NAME"))
}

pub fn recorder(header: Header, selection: &Selection, plan: &Plan) -> Recorder {
    let variants = plan.rows().map(|(variant, skip)| run::Variant {
        gating: variant.gates,
        required: !selection.variants.is_empty(),
        precision: variant.precision.clone(),
        state: skip.map_or(State::Planned, |reason| State::Skipped { reason: reason.to_owned() }),
        ..run::Variant::new(&variant.name, variant.backend.name())
    });
    Recorder::new(header, variants.collect())
}

/// A variant that fails to build or load is recorded, and the others go on.
pub fn load(
    app: &App,
    source: &Source,
    plan: &Plan,
    device: Option<&str>,
    recorder: &mut Recorder,
) -> Result<Vec<Subject>> {
    let mut subjects = Vec::new();
    for variant in &plan.variants {
        match load_variant(app, source, variant, device, recorder) {
            Ok(subject) => subjects.extend(subject),
            Err(_) if app.context.cancel.is_requested() => break,
            Err(error) if Exit::of(&error) != Exit::Toolchain => return Err(error),
            Err(error) => {
                app.progress.note(&format!("error: {error:#}"));
                let job = error.downcast_ref::<JobFailed>();
                let log = job.map(|job| job.log.display().to_string());
                let error = job.map_or_else(|| format!("{error:#}"), |job| job.first_error().to_string());
                recorder.set_state(&variant.name, State::BuildFailed { error, log });
            }
        }
    }
    Ok(subjects)
}

fn load_variant(
    app: &App,
    source: &Source,
    variant: &Variant,
    wanted: Option<&str>,
    recorder: &mut Recorder,
) -> Result<Option<Subject>> {
    let name = &variant.name;
    let (build, built_worker) = build_variant(app, source, variant, WorkerStep::default())?;
    let recorded = recorder.variant_mut(name);
    (recorded.compiler, recorded.cached, recorded.state) = (Some(build.compiler), build.cached, State::Built);
    match build.outcome {
        Outcome::Built(_) => {}
        Outcome::Refused(message) => recorded.state = State::Refused { message },
        Outcome::Unguarded(what) => recorder.add_finding(unguarded(name, what)),
    }
    let Some(launch) = built_worker.map(|worker| worker.launch) else { return Ok(None) };

    let hello = worker::hello(&launch, &app.context.cancel)?;
    let backend = variant.backend.name();
    let is_wanted = |device: &&worker::Device| {
        wanted
            .is_none_or(|wanted| [backend, &device.name].iter().any(|name| name.eq_ignore_ascii_case(wanted)))
    };
    let Some(device) = hello
        .devices
        .iter()
        .filter(|device| device.backend.eq_ignore_ascii_case(backend))
        .find(is_wanted)
        .cloned()
    else {
        let reason = format!("ggml finds no device {}", wanted.unwrap_or(backend));
        recorder.set_state(name, State::DeviceMissing { reason });
        return Ok(None);
    };
    let recorded = recorder.variant_mut(name);
    (recorded.device, recorded.state) = (Some(device.description.clone()), State::Loaded);
    Ok(Some(Subject {
        variant: name.clone(),
        backend: backend.to_owned(),
        isa: build.isa.name().to_owned(),
        precision: variant.precision.clone(),
        version: source.version.clone(),
        pinned: source.pinned,
        launch,
        hello,
        device,
    }))
}

fn unguarded(variant: &str, message: String) -> Finding {
    Finding {
        variant: variant.to_owned(),
        op: "BUILD".to_owned(),
        case: "BUILD()".to_owned(),
        verdict: Verdict::Unguarded,
        known: false,
        original: None,
        count: 1,
        phase: None,
        message,
        mismatch: None,
        expectation: None,
        reason: None,
        after: Vec::new(),
    }
}

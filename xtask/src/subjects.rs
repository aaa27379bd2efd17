//! From a plan to subjects: builds each variant, loads it, and records how far it got.

use anyhow::Result;
use ggml_harness_backends::build::release::is_on;
use ggml_harness_backends::build::{Build, BuildResult, WorkerStep, build_variant};
use ggml_harness_backends::context::Observer;
use ggml_harness_backends::devices::Gpu;
use ggml_harness_backends::source::Source;
use ggml_harness_backends::worker::{self, Launch};
use ggml_harness_backends::{backend, platform};
use ggml_harness_conformance::Subject;
use ggml_harness_conformance::numbers::Precision;
use ggml_harness_matrices::{Backend, Variant};
use ggml_harness_reports::run::{self, Header, RecordBuilder, State};
use ggml_harness_vocabulary::failure::Failure;
use ggml_harness_vocabulary::finding::Finding;
use ggml_harness_vocabulary::suggest;

use crate::app::App;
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
    // A device's name is its backend's and a number, or `GPUOpenCL`.
    let of_backend = |variant: &Variant| {
        let stem = wanted.trim_end_matches(|c: char| c.is_ascii_digit()).trim_start_matches("GPU");
        [variant.backend.name(), backend::registry(variant.backend)]
            .iter()
            .any(|name| name.eq_ignore_ascii_case(stem))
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

pub fn recorder(header: Header, selection: &Selection, plan: &Plan) -> RecordBuilder {
    let variants = plan.rows().map(|(variant, skip)| run::Variant {
        gating: variant.gates,
        required: selection.requires(&variant.name),
        precision: backend::precision(variant).to_owned(),
        notes: skip.map_or_else(|| notes(variant), |_| Vec::new()),
        state: skip.map_or(State::Planned, |reason| State::Skipped { reason: reason.to_owned() }),
        ..run::Variant::new(&variant.name, variant.backend.name())
    });
    RecordBuilder::new(header, variants.collect())
}

/// A variant that fails to build or load is recorded, and the others go on.
pub fn load(
    app: &App,
    source: &Source,
    plan: &Plan,
    device: Option<&str>,
    recorder: &mut RecordBuilder,
) -> Result<Vec<Subject>> {
    let mut subjects = Vec::new();
    for variant in &plan.variants {
        match load_variant(app, source, variant, device, recorder) {
            Ok(subject) => subjects.extend(subject),
            Err(_) if app.context.cancel.is_requested() => break,
            Err(error) if Exit::of(&error) != Exit::Toolchain => return Err(error),
            Err(error) => {
                record_failure(app, recorder, variant, &error);
            }
        }
    }
    Ok(subjects)
}

/// A subject for each of the variant's devices.
fn load_variant(
    app: &App,
    source: &Source,
    variant: &Variant,
    wanted: Option<&str>,
    recorder: &mut RecordBuilder,
) -> Result<Vec<Subject>> {
    let Some(launch) = launch(app, source, variant, recorder)? else { return Ok(Vec::new()) };
    let name = &variant.name;
    let hello = worker::hello(&launch, &app.context.cancel)?;
    let (backend, registry) = (variant.backend.name(), backend::registry(variant.backend));
    let mut devices = hello.devices.clone();
    devices.retain(|device| device.backend.eq_ignore_ascii_case(registry));
    let gpus = backend::gpus(variant).into_iter().flatten().flatten().collect::<Vec<_>>();

    let wanted = name.split_once('@').map(|(_, device)| device).or(wanted);
    let wanted =
        wanted.filter(|wanted| [backend, registry].iter().all(|all| !all.eq_ignore_ascii_case(wanted)));
    let missing = match wanted {
        Some(wanted) => {
            let names: Vec<_> = devices.iter().map(|device| device.name.clone()).collect();
            devices.retain(|device| device.name.eq_ignore_ascii_case(wanted));
            devices.is_empty().then(|| format!("ggml finds no device {wanted}, only [{}]", names.join(", ")))
        }
        None => overlooked(variant, &gpus, devices.len()),
    };
    if let Some(reason) = missing {
        let recorded = recorder.variant_mut(name);
        (recorded.required, recorded.state) = (true, State::DeviceMissing { reason });
        return Ok(Vec::new());
    }

    let names: Vec<String> = match &devices[..] {
        [_] => vec![name.clone()],
        several => several.iter().map(|device| format!("{name}@{}", device.name)).collect(),
    };
    recorder.split_variant(name, &names);
    let subjects = names.into_iter().zip(devices).map(|(name, mut device)| {
        // It would be the server's address, which differs from run to run.
        if variant.backend == Backend::Rpc {
            device.description = "loopback".to_owned();
        } else if let Some(processor) = platform::emulated_processor(variant) {
            device.description = processor;
        }
        let recorded = recorder.variant_mut(&name);
        let witnessed = gpus.iter().find(|gpu| gpu.name == device.description).map(Gpu::to_string);
        (recorded.device, recorded.state) = (witnessed.or(Some(device.description.clone())), State::Loaded);
        // A software device describes the processor that it is on.
        device.description = backend::software_device(variant).map_or(device.description, str::to_owned);
        Subject {
            variant: name,
            // The server computes with the CPU, so it has the CPU's defects and baseline.
            backend: if variant.backend == Backend::Rpc { Backend::Cpu.name() } else { backend }.to_owned(),
            isa: backend::isa(variant).name().to_owned(),
            level: backend::level(variant).name().to_owned(),
            checks_undefined_behaviour: variant
                .options
                .get("GGML_SANITIZE_UNDEFINED")
                .is_some_and(|value| is_on(value)),
            compiler: recorded.compiler.clone().unwrap_or_default(),
            precision: backend::precision(variant).to_owned(),
            cpu_precision: backend::cpu_precision(variant).to_owned(),
            version: source.version.clone(),
            pinned: source.pinned,
            slowdown: variant.slowdown,
            case_divisor: variant.slowdown,
            has_every_feature: !variant
                .env
                .keys()
                .any(|name| name.starts_with("GGML_") && name.contains("DISABLE")),
            launch: launch.clone(),
            hello: hello.clone(),
            device,
        }
    });
    Ok(subjects.collect())
}

/// What is wrong if ggml finds no device, or fewer than the driver does.
fn overlooked(variant: &Variant, gpus: &[Gpu], found: usize) -> Option<String> {
    let chooses =
        |name: &String| name.starts_with("GGML_") && (name.contains("DEVICE") || name.contains("PLATFORM"));
    let expected = if variant.env.keys().any(chooses) { 1 } else { gpus.len().max(1) };
    let names: Vec<_> = gpus.iter().map(|gpu| gpu.name.as_str()).collect();
    (found < expected).then(|| match gpus {
        [] => format!("ggml finds no {} device", variant.backend.name()),
        _ => format!("the driver sees {}, but ggml finds {found} of them", names.join(" and ")),
    })
}

/// Builds the variant, or takes it from the bundle. Nothing if there is no worker to start.
fn launch(
    app: &App,
    source: &Source,
    variant: &Variant,
    recorder: &mut RecordBuilder,
) -> Result<Option<Launch>> {
    let name = &variant.name;
    if let Some(bundle) = &source.bundle {
        let recorded = recorder.variant_mut(name);
        let (build, launch) = bundle.launch(&app.context, variant)?;
        (recorded.compiler, recorded.state) = (Some(build.compiler.clone()), State::Built);
        return Ok(Some(launch));
    }
    let (build, worker) = build_variant(&app.context, source, variant, WorkerStep::default())?;
    record_build(recorder, name, &build);
    Ok(worker.map(|worker| worker.launch))
}

pub fn record_build(recorder: &mut RecordBuilder, name: &str, build: &Build) {
    let recorded = recorder.variant_mut(name);
    (recorded.compiler, recorded.cached, recorded.state) =
        (Some(build.compiler.clone()), build.cached, State::Built);
    match &build.result {
        BuildResult::Built(_) => {}
        BuildResult::Refused(message) => recorded.state = State::Refused { message: message.clone() },
        BuildResult::Unguarded(what) => recorder.add_finding(Finding::unguarded(name, what.clone())),
    }
}

pub fn record_failure(app: &App, recorder: &mut RecordBuilder, variant: &Variant, error: &anyhow::Error) {
    app.progress.note(&format!("error: {error:#}"));
    let job = if let Some(Failure::Job(job)) = error.downcast_ref() { Some(job) } else { None };
    let log = job.map(|job| job.log.display().to_string());
    let error = job.map_or_else(|| format!("{error:#}"), |job| job.first_error().to_string());
    recorder.set_state(&variant.name, State::BuildFailed { error, log });
}

/// What sets the variant apart from plain ggml on real hardware.
fn notes(variant: &Variant) -> Vec<String> {
    let edits = variant.edits.iter().map(|edit| format!("{} is edited, because {}", edit.file, edit.reason));
    let emulator = platform::emulation(variant).map(|cross| format!("runs under {}", cross.emulator));
    let software = backend::software_device(variant).map(|name| format!("runs on {name}, not on a GPU"));
    let mut notes: Vec<_> = edits.chain(emulator).chain(software).collect();
    notes.dedup();
    notes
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

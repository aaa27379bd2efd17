//! The benchmarks of `bench` on one build, for someone who is tuning a kernel. docs/benchmarks.md
//! lists the variables that choose the build.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use criterion::{Criterion, Throughput};
use ggml_harness_backends::cache::Cache;
use ggml_harness_backends::context::{Context, Observer};
use ggml_harness_backends::source::{self, Origin};
use ggml_harness_backends::{backend, build, devices, worker};
use ggml_harness_conformance::Subject;
use ggml_harness_conformance::bench::{self, Set, Timer, Workload};
use ggml_harness_conformance::formats::Codebooks;
use ggml_harness_conformance::known::Expectations;
use ggml_harness_conformance::runner::{Excuses, Judging};
use ggml_harness_matrices::{Matrix, Variant};

struct Notes;

impl Observer for Notes {
    fn note(&self, text: &str) {
        eprintln!("{text}");
    }

    fn advance(&self, _: &str, _: u64, _: u64) {}
}

fn setting(name: &str) -> Option<String> {
    std::env::var(format!("GGML_BENCH_{name}")).ok()
}

fn subject(context: &Context, variant: &Variant) -> Result<Subject> {
    let origin = setting("SOURCE").map_or(Ok(Origin::Pinned), |source| Origin::parse(Path::new(&source)))?;
    let source = origin.open(context)?;
    eprintln!("building {} of {}", variant.name, source.description);
    let build = build::ggml(context, &source, variant)?;
    let build::BuildResult::Built(ggml) = build.result else { bail!("`{}` is never run", variant.name) };
    let launch = ggml.worker(context, false)?.launch;
    let hello = worker::hello(&launch, &context.cancel)?;
    let registry = backend::registry(variant.backend);
    let device = hello.devices.iter().find(|device| device.backend.eq_ignore_ascii_case(registry));
    Ok(Subject {
        device: device.context("ggml finds no device")?.clone(),
        variant: variant.name.clone(),
        backend: variant.backend.name().to_owned(),
        isa: build.isa.name().to_owned(),
        level: backend::level(variant).name().to_owned(),
        compiler: build.compiler,
        checks_undefined_behaviour: false,
        precision: backend::precision(variant).to_owned(),
        cpu_precision: backend::cpu_precision(variant).to_owned(),
        version: source.version,
        pinned: source.pinned,
        slowdown: variant.slowdown,
        case_divisor: 1,
        has_every_feature: true,
        launch,
        hello,
    })
}

fn main() -> Result<()> {
    // A GPU's build asks this same program about the driver.
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let Some(api) =
        devices::Api::ALL.into_iter().find(|api| arguments == ["doctor", "--probe", api.name()])
    {
        println!("{}", devices::ask_driver(api));
        return Ok(());
    }
    let mut criterion = Criterion::default().configure_from_args();
    let context =
        Context { cache: Cache::from_env()?, cancel: Default::default(), observer: Arc::new(Notes) };
    let matrix = Matrix::built_in();
    let variant = &mut matrix.variant(setting("VARIANT").as_deref().unwrap_or("cpu"))?.clone();
    bench::align(variant);
    let set = setting("SET").map_or(Ok(Set::of(variant)), |name| name.parse()).map_err(anyhow::Error::msg)?;
    let threads = setting("THREADS").map_or(Ok(1), |count| count.parse()).context("in GGML_BENCH_THREADS")?;
    let benchmarks = set.select(threads, setting("OPS").as_deref(), None).map_err(anyhow::Error::msg)?;
    let subjects = [subject(&context, variant)?];
    let judging = Judging {
        codebooks: Codebooks::from_header(&std::fs::read_to_string(source::codebook_header(&context)?)?)?,
        expectations: Expectations::built_in(),
        baseline_folder: None,
        excuses: Excuses::Known,
        timeout: Duration::from_secs(600),
    };

    let mut group = criterion.benchmark_group(&variant.name);
    for benchmark in benchmarks {
        let judged =
            bench::check(&subjects, std::slice::from_ref(&benchmark.case), &judging, &context)?.remove(0);
        let verdict = format!("{}: {}, {}", benchmark.name, judged.verdict, judged.message);
        if judged.verdict.is_skip() || judged.known {
            eprintln!("{verdict}");
            continue;
        } else if judged.verdict.is_finding() {
            bail!("{verdict}\nreplay {}", benchmark.case);
        }
        let workload = Workload::new(&benchmark.case, &judging.codebooks).map_err(anyhow::Error::msg)?;
        let mut timer = Timer::new(&subjects[0], judging.timeout, &context.cancel);
        timer.hold(&workload)?;
        group.throughput(
            workload.flops.map_or(Throughput::BytesDecimal(workload.bytes), Throughput::Elements),
        );
        group.bench_function(&benchmark.name, |bencher| {
            bencher.iter_custom(|count| {
                let times = timer.time(count as usize).unwrap_or_else(|stopped| panic!("{stopped}"));
                Duration::from_nanos(times.iter().sum())
            });
        });
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}

//! The benchmarks of `bench` on one build, for someone who is tuning a kernel. docs/benchmarks.md
//! lists the variables that choose the build.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use criterion::{Criterion, Throughput};
use ggml_harness_backends::cache::Cache;
use ggml_harness_backends::context::{Context, Observer};
use ggml_harness_backends::source::Origin;
use ggml_harness_backends::subject::{BuildFacts, CpuKernels, Subject};
use ggml_harness_backends::{build, devices, worker};
use ggml_harness_conformance::bench::{self, Set, Timer, Workload};
use ggml_harness_conformance::runner::{Rules, Runner};
use ggml_harness_conformance::{Access, Loaded};
use ggml_harness_matrices::{Matrix, Variant};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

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

fn subject(context: &Context, variant: &Variant) -> Result<Loaded> {
    let origin = setting("SOURCE").map_or(Ok(Origin::Pinned), |source| Origin::parse(Path::new(&source)))?;
    let source = origin.open(context)?;
    eprintln!("building {} of {}", variant.name, source.description);
    let build = build::ggml(context, &source, variant)?;
    let build::BuildResult::Built(ggml) = build.result else {
        return Err(format!("`{}` is never run", variant.name).into());
    };
    let launch = ggml.worker(context, false)?.launch;
    let hello = worker::hello(&launch, &context.cancel)?;
    let facts = BuildFacts {
        variant,
        kernels: CpuKernels::of(variant),
        compiler: build.compiler,
        source: source.revision(),
    };
    let device = hello.devices_of(variant.backend).next().ok_or("ggml finds no device")?;
    Ok(Loaded::new(Subject::new(&facts, &hello, device), Access::Worker(launch)))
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
    let set = setting("SET").map_or(Ok(Set::of(variant)), |name| name.parse())?;
    let threads = setting("THREADS")
        .map_or(Ok(1), |count| count.parse())
        .map_err(|_| "GGML_BENCH_THREADS is no number")?;
    let benchmarks = set.select(threads, setting("OPS").as_deref(), None)?;
    let subjects = [subject(&context, variant)?];
    let runner = Runner::new(&context, Rules::built_in(Duration::from_secs(600)))?;

    let mut group = criterion.benchmark_group(&variant.name);
    for benchmark in benchmarks {
        let judged = runner.last_verdicts(&subjects, std::slice::from_ref(&benchmark.case))?.remove(0);
        let verdict = format!("{}: {}, {}", benchmark.name, judged.verdict, judged.message);
        if judged.verdict.is_skip() || judged.known {
            eprintln!("{verdict}");
            continue;
        } else if judged.verdict.is_finding() {
            return Err(format!("{verdict}\nreplay {}", benchmark.case).into());
        }
        let workload = Workload::new(&benchmark.case, &runner.codebooks)?;
        let mut timer = Timer::new(&subjects[0], runner.rules.timeout, &context.cancel)?;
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

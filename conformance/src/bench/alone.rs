//! Times one build, with no base to compare it with.

use ggml_harness_backends::context::Context;
use ggml_harness_vocabulary::timing::{Speed, Untimed, median};
use ggml_harness_vocabulary::{Failure, Result};

use super::{Benchmark, Stopped, Timer, Workload};
use crate::Loaded;
use crate::runner::Runner;

/// Each round has a new worker and times every benchmark once, so that one bad second spoils few samples.
const ROUNDS: usize = 5;
const ROUND_NANOSECONDS: u64 = 20_000_000;
const MOST_REPEATS: u64 = 1000;

/// Judges each benchmark, and times those that are right. Each other has the reason why it was not timed.
pub fn time_alone(
    loaded: &Loaded,
    benchmarks: &[Benchmark],
    runner: &Runner,
    context: &Context,
) -> Result<Vec<Result<Speed, Untimed>>> {
    let mut entries = Vec::new();
    for (done, Benchmark { case, .. }) in benchmarks.iter().enumerate() {
        context.observer.advance("checking answers", done as u64, benchmarks.len() as u64);
        let judged =
            runner.last_verdicts(std::slice::from_ref(loaded), std::slice::from_ref(case))?.remove(0);
        let (verdict, has_failed) = (judged.verdict, judged.verdict.is_finding() && !judged.known);
        entries.push(if verdict.is_finding() || verdict.is_skip() {
            Err(Untimed { has_failed, reason: format!("{verdict}: {}", judged.message) })
        } else {
            Ok((Workload::new(case, &runner.codebooks).map_err(Failure::Usage)?, Vec::new(), 0))
        });
    }
    for round in 0..ROUNDS {
        context.observer.advance("timing", round as u64, ROUNDS as u64);
        let mut timer = Timer::new(loaded, runner.rules.timeout, &context.cancel)?;
        for entry in &mut entries {
            let Ok((workload, samples, compute_buffer_bytes)) = entry else { continue };
            match sample(&mut timer, workload) {
                Ok((nanoseconds, bytes)) => {
                    samples.push(nanoseconds);
                    *compute_buffer_bytes = bytes;
                }
                Err(Stopped::Broken(failure)) => return Err(failure),
                Err(Stopped::Failing { verdict, message }) => {
                    *entry = Err(Untimed {
                        has_failed: verdict.is_finding(),
                        reason: format!("{verdict}: {message}"),
                    })
                }
            }
        }
    }
    let speed = |(workload, mut samples, compute_buffer_bytes): (Workload, Vec<f64>, u64)| {
        samples.sort_by(f64::total_cmp);
        let (nanoseconds, range) = (median(&samples), [samples[0], samples[ROUNDS - 1]]);
        Speed { nanoseconds, range, flops: workload.flops, bytes: workload.bytes + compute_buffer_bytes }
    };
    Ok(entries.into_iter().map(|entry| entry.map(speed)).collect())
}

/// The median time of one computation, and the size of the compute buffer.
fn sample(timer: &mut Timer, workload: &Workload) -> Result<(f64, u64), Stopped> {
    let bytes = timer.hold(workload)?;
    let warm = timer.time(2)?.into_iter().min().unwrap_or(0).max(1);
    let times = timer.time((ROUND_NANOSECONDS / warm).clamp(3, MOST_REPEATS) as usize)?;
    Ok((median(&Vec::from_iter(times.into_iter().map(|it| it.max(1) as f64))), bytes))
}

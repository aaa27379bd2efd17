//! Times two builds in turns, so that whatever else the machine does falls on both alike.

use std::hash::{BuildHasher, RandomState};

use ggml_harness_backends::context::Context;
use ggml_harness_vocabulary::timing::{Change, Comparison, Estimate, Measured, Standing, Timing, median};
use ggml_harness_vocabulary::{CaseVerdict, Event, Failure, Result};

use super::{Benchmark, Stopped, Timer, Workload, statistics};
use crate::Loaded;
use crate::runner::Runner;

/// The turns that each side has in one pair. It is odd, so that one of them is the median.
const TURNS: usize = 7;
/// A turn computes twice, or for about this long.
const TURN_NANOSECONDS: u64 = 500_000;
const MOST_REPEATS: u64 = 64;
/// Starting a GPU's worker takes longer than a round, so each serves this many.
const ROUNDS_OF_A_GPU_WORKER: usize = 4;

/// Judges each benchmark on `[base, candidate]`, and times those that both get right.
/// A benchmark gets more pairs for as long as `needs_more` says so of its ratios.
pub fn compare(
    sides: [&Loaded; 2],
    benchmarks: &[Benchmark],
    runner: &Runner,
    context: &Context,
    needs_more: &dyn Fn(&[f64]) -> bool,
) -> Result<Comparison> {
    let (mut entries, subjects) = (Vec::new(), sides.map(Loaded::clone));
    let cases = Vec::from_iter(benchmarks.iter().map(|it| it.case.clone()));
    let (mut verdicts, observer) = (Vec::new(), &context.observer);
    observer.advance("checking answers", 0, cases.len() as u64);
    runner.replay(&subjects, &cases, &mut |event| {
        if let Event::Judged(judged) = event {
            verdicts.push(judged);
            observer.advance("checking answers", verdicts.len() as u64 / 2, cases.len() as u64);
        }
    })?;
    if context.cancel.is_requested() {
        return Err(Failure::Interrupted);
    }
    for (case, judged) in cases.iter().zip(verdicts.chunks(2)) {
        entries.push(match obstacle(&judged[0], &judged[1]) {
            Some(standing) => Err(standing),
            None => Ok(Entry::new(Workload::new(case, &runner.codebooks).map_err(Failure::Usage)?)),
        });
    }
    let pins =
        sides[0].subject.device.name == "CPU" && benchmarks.iter().all(|it| it.case.size("threads") == 1);
    let control = Rounds { sides, runner, context, pins }.take(&mut entries, needs_more)?;

    let copy_bandwidth = match Timer::new(sides[0], runner.rules.timeout, &context.cancel)?.copy_bandwidth() {
        Err(Stopped::Broken(error)) => return Err(error),
        // A device with little memory can still be compared.
        measured => measured.ok().flatten(),
    };
    let control = (!control.is_empty()).then(|| statistics::estimate(&ratios(&control)));
    let mut comparison = Comparison { copy_bandwidth, control, benchmarks: Vec::new() };
    for (Benchmark { name, case }, entry) in benchmarks.iter().zip(entries) {
        let standing = entry.map_or_else(|standing| standing, |entry| entry.finish(comparison.is_void()));
        comparison.benchmarks.push(Measured { name: name.clone(), case: case.to_string(), standing });
    }
    Ok(comparison)
}

/// A time means nothing unless both answers are right.
fn obstacle(base: &CaseVerdict, candidate: &CaseVerdict) -> Option<Standing> {
    if candidate.verdict.is_finding() && !candidate.known {
        return Some(Standing::Failed { verdict: candidate.verdict, message: candidate.message.clone() });
    }
    let sides = [("candidate", candidate), ("base", base)];
    let (side, judged) = sides.into_iter().find(|(_, it)| it.verdict.is_finding() || it.verdict.is_skip())?;
    let known = if judged.known { ", a known defect" } else { "" };
    Some(Standing::Skipped { reason: format!("{} on the {side}{known}: {}", judged.verdict, judged.message) })
}

fn ratio([base, candidate]: &[u64; 2]) -> f64 {
    *candidate as f64 / *base as f64
}

fn ratios(samples: &[[u64; 2]]) -> Vec<f64> {
    samples.iter().map(ratio).collect()
}

/// A benchmark that is being timed.
struct Entry {
    workload: Workload,
    samples: Vec<[u64; 2]>,
    compute_buffer_bytes: [u64; 2],
}

impl Entry {
    fn new(workload: Workload) -> Self {
        Self { workload, samples: Vec::new(), compute_buffer_bytes: [0; 2] }
    }

    fn finish(self, is_void: bool) -> Standing {
        let Self { workload, samples, compute_buffer_bytes } = self;
        let estimate = statistics::estimate(&ratios(&samples));
        let times = |side: usize| samples.iter().map(|pair| pair[side] as f64).collect::<Vec<_>>();
        Standing::Timed(Timing {
            estimate: if is_void { Estimate { verdict: Change::Inconclusive, ..estimate } } else { estimate },
            nanoseconds: [0, 1].map(|side| median(&times(side))),
            flops: workload.flops,
            bytes: workload.bytes + compute_buffer_bytes[1],
            compute_buffer_bytes,
            samples,
        })
    }
}

struct Rounds<'a> {
    sides: [&'a Loaded; 2],
    runner: &'a Runner,
    context: &'a Context,
    pins: bool,
}

impl Rounds<'_> {
    /// Workers are replaced often, and a round gives each benchmark one pair, so that neither a process's
    /// luck with addresses nor a bad minute has more than a few votes. Returns the control's pairs.
    fn take(
        &self,
        entries: &mut [Result<Entry, Standing>],
        needs_more: &dyn Fn(&[f64]) -> bool,
    ) -> Result<Vec<[u64; 2]>> {
        let mut control = Vec::new();
        let is_open =
            |entry: &Result<Entry, _>| entry.as_ref().is_ok_and(|it| needs_more(&ratios(&it.samples)));
        let lifetime = if self.sides[0].takes_one_worker() { ROUNDS_OF_A_GPU_WORKER } else { 1 };
        let (mut kept, mut kept_for_control) = (None, None);
        for round in 0.. {
            let open: Vec<usize> = (0..entries.len()).filter(|&index| is_open(&entries[index])).collect();
            if open.is_empty() {
                break;
            }
            let planned = [20, 50].into_iter().find(|&pairs| round < pairs).unwrap_or(80);
            self.context.observer.advance("timing pairs", round as u64, planned as u64);

            let is_last = (round + 1) % lifetime == 0;
            let mut timers = kept.take().map_or_else(|| self.timers(self.sides, round), Ok)?;
            for &index in &open {
                let Ok(entry) = &mut entries[index] else { continue };
                match pair(&mut timers, &entry.workload) {
                    Ok((sample, sizes)) => {
                        entry.samples.push(sample);
                        entry.compute_buffer_bytes = sizes;
                    }
                    Err((_, Stopped::Broken(error))) => return Err(error),
                    Err((1, Stopped::Failing { verdict, message })) if verdict.is_finding() => {
                        entries[index] = Err(Standing::Failed { verdict, message });
                    }
                    Err((_, stopped)) => {
                        entries[index] =
                            Err(Standing::Skipped { reason: format!("it cannot be timed: {stopped}") });
                    }
                }
            }
            kept = keep(timers, is_last)?;

            if let Ok(entry) = &entries[open[round % open.len()]] {
                let new = || self.timers([self.sides[0]; 2], round);
                let mut timers = kept_for_control.take().map_or_else(new, Ok)?;
                match pair(&mut timers, &entry.workload) {
                    Err((_, Stopped::Broken(error))) => return Err(error),
                    taken => control.extend(taken.ok().map(|(sample, _)| sample)),
                }
                kept_for_control = keep(timers, is_last)?;
            }
        }
        Ok(control)
    }

    fn timers(&self, sides: [&Loaded; 2], round: usize) -> Result<[Timer; 2]> {
        let [base, candidate] =
            sides.map(|side| Timer::new(side, self.runner.rules.timeout, &self.context.cancel));
        let mut timers = [base?, candidate?];
        for side in random_order().into_iter().filter(|_| self.pins) {
            timers[side].pin(round)?;
        }
        Ok(timers)
    }
}

/// Workers that wait for another round hold no memory of the device meanwhile.
fn keep(mut timers: [Timer; 2], is_last_round: bool) -> Result<Option<[Timer; 2]>> {
    if is_last_round {
        return Ok(None);
    }
    match timers.iter_mut().try_for_each(Timer::release) {
        Err(Stopped::Broken(error)) => Err(error),
        released => Ok(released.is_ok().then_some(timers)),
    }
}

/// Not seeded: an order that was the same every night could fall in step with something else.
fn random_order() -> [usize; 2] {
    let first = RandomState::new().hash_one(()) as usize % 2;
    [first, 1 - first]
}

/// One sample of each side, and their compute buffers. An error names its side.
fn pair(timers: &mut [Timer; 2], workload: &Workload) -> Result<([u64; 2], [u64; 2]), (usize, Stopped)> {
    let mut order = random_order();
    let mut on_both = |act: &dyn Fn(&mut Timer) -> Result<u64, Stopped>| {
        let mut answers = [0; 2];
        order.reverse();
        for side in order {
            answers[side] = act(&mut timers[side]).map_err(|stopped| (side, stopped))?;
        }
        Ok(answers)
    };
    let sizes = on_both(&|timer| timer.hold(workload))?;
    // A turn's best time leaves out the cache misses that the other side caused.
    let mut turn = |count| on_both(&|timer| Ok(timer.time(count)?.into_iter().min().unwrap_or(0).max(1)));
    let warm = turn(2)?;
    let repeats = (TURN_NANOSECONDS / warm[0].min(warm[1])).clamp(2, MOST_REPEATS) as usize;
    let mut turns = (0..TURNS).map(|_| turn(repeats)).collect::<Result<Vec<_>, _>>()?;
    turns.sort_by(|a, b| ratio(a).total_cmp(&ratio(b)));
    Ok((turns[TURNS / 2], sizes))
}

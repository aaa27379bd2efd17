//! A run on a scripted H100, which fails as a table of a real one's verdicts says, and charges the costs
//! that were measured on it to a clock of its own.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};

use ggml_harness_backends::cache::Cache;
use ggml_harness_backends::context::{Context, Observer};
use ggml_harness_backends::worker::Worker;
use ggml_harness_backends::{build, source};
use ggml_harness_oracle::judge::Judgement;
use ggml_harness_vocabulary::GraphStep;

use super::*;

const CASE_SECONDS: f64 = 0.29e-3;
const DECLINE_SECONDS: f64 = 0.04e-3;
const ASSERT_SECONDS: f64 = 3e-3;
const START_SECONDS: f64 = 0.3;
/// The 95 graph cells took 6.6 s when each opened new backends. All of that is charged to opening one.
const BACKEND_SECONDS: f64 = 6.6 / 95.0;
/// Assumed, for the pipe and the bus together.
const BYTES_A_SECOND: f64 = 5e9;
const CORES: f64 = 16.0;

#[derive(Clone)]
struct Row {
    case: Case,
    /// Nothing if it was computed.
    outcome: Option<Outcome>,
}

/// By each of [`keys`].
#[derive(Default)]
struct Table(HashMap<String, Vec<Row>>);

/// What a case is looked up by, the most exact first. A probe speaks only for itself.
fn keys(case: &Case) -> Vec<String> {
    let classes = case.layouts().map(|(operand, layout)| (operand, Vec::from_iter(layout.classes())));
    let alike = [format!("{} {:?}", case.cell(), Vec::from_iter(classes)), case.cell()];
    let is_probe = ggml_harness_oracle::generate::probes_of(case).contains(case);
    [case.to_string()].into_iter().chain(alike.into_iter().filter(|_| !is_probe)).collect()
}

impl Table {
    /// The columns are verdict, share of the bound, time, case and message.
    fn parse(text: &str) -> Self {
        let mut table = Self::default();
        for columns in text.lines().skip(1).map(|line| Vec::from_iter(line.split('\t'))) {
            let (Ok(case), message) = (columns[3].parse::<Case>(), columns[4].to_owned()) else { continue };
            // A launch that the driver refuses leaves its context whole. A kernel's fault does not.
            let fatal = message.contains("misaligned address") || message.contains("no device code");
            let outcome = match columns[0] {
                "abort" => Some(Outcome::Abort(Death { fatal, ..death(&message) })),
                "out_of_bounds" => Some(Outcome::Overwritten { message }),
                "declined" => Some(Outcome::Declined { message }),
                _ => None,
            };
            let row = Row { case, outcome };
            keys(&row.case).into_iter().for_each(|key| table.0.entry(key).or_default().push(row.clone()));
        }
        table
    }

    /// A case that the table lacks fails as often as those like it did, unless that failure has a known cause
    /// which the case does not meet.
    fn outcome(&self, case: &Case) -> Option<Outcome> {
        let rows = keys(case).iter().find_map(|key| self.0.get(key))?;
        let Row { case: listed, outcome } =
            &rows[crc32fast::hash(case.to_string().as_bytes()) as usize % rows.len()];
        let judgement = match outcome.as_ref()? {
            Outcome::Abort(death) => Judgement::new(Verdict::Abort, &death.message),
            Outcome::Overwritten { message } => Judgement::new(Verdict::OutOfBounds, message),
            _ => return outcome.clone(),
        };
        static KNOWN: LazyLock<Expectations> = LazyLock::new(Expectations::built_in);
        let is_known =
            |case| KNOWN.iter().any(|it| it.backend == "cuda" && it.defect.describes(case, &judgement));
        outcome.clone().filter(|_| is_known(case) || !is_known(listed))
    }
}

/// What the device's one queue has spent.
#[derive(Default)]
struct Bill {
    starts: usize,
    /// The cases that ended a process.
    deaths: Vec<String>,
    asserts: usize,
    programs: usize,
    declines: usize,
    backends: usize,
    bytes: usize,
}

impl Bill {
    fn charge(&mut self, turn: &Turn, reply: &Reply) {
        self.starts += usize::from(turn.earlier.is_empty());
        let outcome = match reply {
            Reply::Outcome(outcome) | Reply::Answer(Answer { outcome, .. }) => Some(outcome),
            Reply::Scaled(_) => None,
        };
        match outcome {
            Some(Outcome::Declined { .. } | Outcome::Refused { .. } | Outcome::Absent { .. }) => {
                return self.declines += 1;
            }
            Some(Outcome::Abort(death)) if death.fatal => self.deaths.push(turn.case.to_string()),
            Some(Outcome::Abort(_)) => self.asserts += 1,
            Some(Outcome::Computed { outputs }) => {
                self.bytes += outputs.iter().map(|it| it.memory.len()).sum::<usize>()
            }
            _ => {}
        }
        let steps = turn.program.steps();
        let count = |is_it: fn(&GraphStep) -> bool| {
            steps.iter().filter(|step| matches!(step, Step::Graph(step) if is_it(step))).count()
        };
        self.programs += count(|step| matches!(step, GraphStep::Compute)).max(1);
        // A graph's first backend is the worker's own. Only the diagnosis of a failure opens more.
        self.backends += count(|step| matches!(step, GraphStep::Open { .. })).saturating_sub(1);
        for step in steps {
            if let Step::Data { bytes, tiling, .. } = step {
                // An input is set, and read back to see that it is unchanged.
                self.bytes += 2 * tiling.as_ref().map_or(bytes.len(), |it| it.whole.iter().product());
            }
        }
    }

    fn seconds(&self) -> [(&'static str, f64); 5] {
        [
            ("starts", self.starts as f64 * START_SECONDS),
            ("asserts", self.asserts as f64 * ASSERT_SECONDS),
            ("programs", self.programs as f64 * CASE_SECONDS),
            ("declines", self.declines as f64 * DECLINE_SECONDS),
            ("transfers", self.bytes as f64 / BYTES_A_SECOND),
        ]
    }
}

fn billed(script: impl Fn(&Turn) -> Reply + Send + Sync + 'static) -> (Loaded, Arc<Mutex<Bill>>) {
    let bill = Arc::new(Mutex::new(Bill::default()));
    let charged = bill.clone();
    let loaded = scripted("h100", move |turn| {
        let reply = script(turn);
        charged.lock().unwrap().charge(turn, &reply);
        reply
    });
    (loaded, bill)
}

#[test]
fn the_deadly_layouts_of_rope_cost_one_restart_each_and_not_one_for_each_cell() {
    let table = Table::parse(include_str!("h100_excerpt.tsv"));
    let (subject, bill) = billed(move |turn| match table.outcome(turn.case) {
        Some(outcome) => Reply::Outcome(outcome),
        None => RIGHT,
    });
    let suite =
        Suite { cases: 0, triages: false, jobs: 2, filter: CaseFilter::exactly(&["ROPE"]), ..suite("NEG") };
    Seen::of(&runner(), &[subject], &suite, None);
    assert_eq!(bill.lock().unwrap().starts, 1 + 2, "the excerpt has four deaths in two layouts");
}

/// In user and system mode, without the worker's.
fn own_cpu_seconds() -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let ticks = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    ticks.map(|it| it.parse::<f64>().unwrap()).sum::<f64>() / 100.0
}

/// ggml's CPU backend stands in for what the device computed, so that the judge has its real work.
#[test]
#[ignore = "prints the cost of a default run, given a device's table in GGML_HARNESS_VERDICTS"]
fn a_default_run() {
    struct Silent;
    impl Observer for Silent {
        fn note(&self, _: &str) {}
        fn advance(&self, _: &str, _: u64, _: u64) {}
    }
    let context =
        Context { cache: Cache::from_env().unwrap(), cancel: Cancel::default(), observer: Arc::new(Silent) };
    let table =
        Table::parse(&std::fs::read_to_string(std::env::var("GGML_HARNESS_VERDICTS").unwrap()).unwrap());
    let cpu = ggml_harness_matrices::Matrix::built_in().variant("cpu").unwrap().clone();
    let built = build::ggml(&context, &source::pinned(&context).unwrap(), &cpu).unwrap();
    let build::BuildResult::Built(ggml) = built.result else { panic!() };
    let (launch, timeout) = (ggml.worker(&context, false).unwrap().launch, Duration::from_secs(60));
    let worker = Mutex::new(Worker::new(&launch, "CPU", timeout, &context.cancel));
    let runner = Runner::new(&context, Rules::built_in(timeout)).unwrap();

    let router: Case = "SOFT_MAX+ARGSORT+GET_ROWS(experts=128,tokens=1,used=8,normalise=1)".parse().unwrap();
    let of_models =
        Vec::from_iter(runner.rules.models.cases(Pace::FULL, false).into_iter().map(|it| it.case));
    let (mut loaded, bill) = billed(move |turn| {
        if turn.case.buffer().is_some() {
            return Reply::Outcome(Outcome::Absent { message: "no such buffer type".to_owned() });
        }
        // The H100 crashed on this witness, which its table lacks.
        if *turn.case == router {
            return Reply::Outcome(Outcome::Crash(death("signal 11")));
        }
        if let Some(outcome) = table.outcome(turn.case).filter(|_| !of_models.contains(turn.case)) {
            return Reply::Outcome(outcome);
        }
        match worker.lock().unwrap().run(turn.program).unwrap() {
            Answer { outcome: Outcome::Abort(_) | Outcome::Crash(_) | Outcome::Hang(_), .. } => declined(),
            answer => Reply::Answer(answer),
        }
    });
    let subject = &mut loaded.subject;
    (subject.backend, subject.precision, subject.device.name) = (Backend::Cuda, "cuda".into(), "CPU".into());
    subject.device.description = "NVIDIA H100 80GB HBM3".into();

    let filter = CaseFilter::new(None, None, None).unwrap();
    let before = own_cpu_seconds();
    let seen = Seen::of(&runner, &[loaded], &Suite { cases: 20_000, jobs: 2, filter, ..suite("NEG") }, None);
    let (judging, bill) = (own_cpu_seconds() - before, bill.lock().unwrap());
    let device: f64 = bill.seconds().iter().map(|(_, seconds)| seconds).sum();
    let Bill { starts, asserts, programs, bytes, .. } = *bill;
    println!("{}\n{}", seen.remarks.join("\n"), bill.deaths.join("\n"));
    seen.new_findings().iter().for_each(|it| println!("new: {} {}: {}", it.verdict, it.case, it.message));
    println!("{} cases, {} new findings", seen.cases.len(), seen.new_findings().len());
    println!(
        "{starts} starts, {asserts} asserts, {programs} computations, {bytes} bytes: {:.1?}",
        bill.seconds()
    );
    println!(
        "device: {device:.1} s, judging: {judging:.1} CPU s, in turn: {:.1} s",
        device + judging / CORES
    );
    let backends = bill.backends as f64 * BACKEND_SECONDS;
    println!(
        "not counted: {backends:.1} s to diagnose graphs in which the CPU is too coarse for CUDA's bounds"
    );
}

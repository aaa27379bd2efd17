//! The arguments of the commands that time ggml.

use ggml_harness_conformance::bench::Set;
use ggml_harness_session::speed::Setup;

#[derive(Debug, clap::Args)]
pub struct TimingArgs {
    /// The shapes of a small or a large model [default: large on a GPU, else small]
    #[arg(long, value_name = "small|large")]
    set: Option<Set>,
    /// CPU threads for the built-in benchmarks
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=512))]
    threads: u16,
    /// Time CPU builds as they ship, without -falign-functions=64. Code that only moved may then differ
    #[arg(long)]
    unaligned: bool,
}

impl TimingArgs {
    /// With every benchmark of the set.
    pub fn setup(&self) -> Setup {
        let (threads, aligns) = (self.threads.into(), !self.unaligned);
        Setup { set: self.set, threads, aligns, list: None, pattern: None }
    }
}

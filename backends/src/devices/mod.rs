//! Asks the drivers which GPUs there are. It is a second opinion, so ggml is not involved.
//!
//! A driver is loaded only in a child process, since a broken one may crash or hang.

mod amd;
mod cuda;
mod metal;
mod opencl;
mod vulkan;

use std::collections::BTreeMap;
use std::fmt;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use ggml_harness_matrices::Feature;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

const TIMEOUT: Duration = Duration::from_secs(60);
/// Sets the answer apart from whatever the driver prints.
const MARK: &str = "ggml-harness devices: ";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
pub enum Api {
    #[strum(to_string = "CUDA")]
    Cuda,
    #[strum(to_string = "ROCm")]
    Amd,
    Vulkan,
    #[strum(to_string = "OpenCL")]
    OpenCl,
    Metal,
}

impl Api {
    pub const ALL: [Self; 5] = [Self::Cuda, Self::Amd, Self::Vulkan, Self::OpenCl, Self::Metal];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gpu {
    pub name: String,
    pub driver: Option<String>,
    /// It runs on the CPU.
    pub software: bool,
    /// The CUDA architecture or gfx target that is right for it.
    pub target: Option<String>,
    /// The sizes of a warp, wave or subgroup that it offers.
    pub lanes: Vec<u32>,
    pub features: Vec<Feature>,
    pub memory_bytes: Option<u64>,
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lanes = self.lanes.iter().join(" or ");
        let facts = [
            Some(self.name.clone()),
            self.software.then(|| "software".to_owned()),
            self.driver.as_ref().map(|driver| format!("driver {driver}")),
            self.target.as_ref().map(|target| format!("target {target}")),
            (!lanes.is_empty()).then(|| format!("{lanes} lanes")),
            self.memory_bytes.map(|bytes| format!("{} MiB", bytes >> 20)),
        ];
        let features = self.features.iter().map(|feature| feature.to_string());
        f.write_str(&facts.into_iter().flatten().chain(features).join(", "))
    }
}

/// At least one device, or why there is none.
pub type Survey = Result<Vec<Gpu>, String>;

/// Whatever goes wrong with a driver is no failure, only the reason why there is no device.
type Asked<T> = Result<T, Box<dyn std::error::Error>>;

/// Runs this program as `doctor --probe API`, with the variables of `env` that a driver may read.
pub fn survey(api: Api, env: &BTreeMap<String, String>) -> Survey {
    type Question = (Api, Vec<(String, String)>);
    static ANSWERS: Mutex<BTreeMap<Question, Survey>> = Mutex::new(BTreeMap::new());
    let env: Vec<_> = env.clone().into_iter().filter(|(name, _)| !name.starts_with("GGML_")).collect();
    let mut answers = ANSWERS.lock().unwrap_or_else(|error| error.into_inner());
    let ask = |(api, env): &Question| ask_child(*api, env).unwrap_or_else(|error| Err(error.to_string()));
    answers.entry((api, env)).or_insert_with_key(ask).clone()
}

/// Loads the driver into this process, and gives the line that [`survey`] waits for.
pub fn ask_driver(api: Api) -> String {
    let found = match api {
        Api::Cuda => cuda::gpus(),
        Api::Amd => amd::gpus(),
        Api::Vulkan => vulkan::gpus(),
        Api::OpenCl => opencl::gpus(),
        Api::Metal => metal::gpus(),
    };
    let survey: Survey = match found {
        Ok(gpus) if gpus.is_empty() => Err("the driver lists no device".to_owned()),
        found => found.map_err(|error| error.to_string()),
    };
    format!("\n{MARK}{}", serde_json::json!(survey))
}

fn ask_child(api: Api, env: &[(String, String)]) -> Asked<Survey> {
    let printed = tempfile::NamedTempFile::new()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["doctor", "--probe", api.name()]).envs(env.iter().cloned());
    let mut child = command.stdin(Stdio::null()).stdout(printed.reopen()?).stderr(Stdio::null()).spawn()?;
    let deadline = Instant::now() + TIMEOUT;
    while child.try_wait()?.is_none() {
        if Instant::now() >= deadline {
            child.kill()?;
            return Err(format!("the driver did not answer within {TIMEOUT:?}").into());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let status = child.wait()?;
    let printed = String::from_utf8_lossy(&std::fs::read(printed.path())?).into_owned();
    let answer = printed.lines().find_map(|line| line.strip_prefix(MARK));
    Ok(serde_json::from_str(answer.ok_or_else(|| format!("the driver's probe ended with {status}"))?)?)
}

/// The features whose conditions hold.
fn features<const N: usize>(conditions: [(Feature, bool); N]) -> Vec<Feature> {
    conditions.into_iter().filter_map(|(feature, holds)| holds.then_some(feature)).collect()
}

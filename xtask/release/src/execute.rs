//! The checks that run an archive's code: each plug-in is loaded from a new path, with no library path
//! of the user's, and judged on a few cases.

use std::path::{Path, PathBuf};
use std::time::Duration;

use ggml_harness_backends::binary::{Binary, levels};
use ggml_harness_backends::build::release;
use ggml_harness_backends::context::Context;
use ggml_harness_backends::launch::{self, Files};
use ggml_harness_backends::source::Source;
use ggml_harness_backends::subject::{BuildFacts, CpuKernels, Revision, Subject};
use ggml_harness_backends::worker::{self, Hello, Launch, Rejection, StartFailed};
use ggml_harness_backends::{backend, platform};
use ggml_harness_conformance::runner::{Rules, Runner};
use ggml_harness_conformance::{Access, Loaded};
use ggml_harness_matrices::{Backend, Matrix, Platform, Variant};
use ggml_harness_reports::release::{Audit, Check, Checked, Facts, Provider, State};
use ggml_harness_vocabulary::{Event, Finding, Result, Verdict};

use super::checks::{OpenArchive, list};
use super::contents::{file_name, folder_of};
use super::{miscompiled, smoke};

const LOADER_VARIABLES: [&str; 4] =
    ["LD_LIBRARY_PATH", "LD_PRELOAD", "DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"];
const TIMEOUT: Duration = Duration::from_secs(300);

/// A worker that has started, or why it has not. That fault is the archive's or this machine's, and the
/// audit goes on after it.
type Start = Result<(Launch, Hello), StartFailed>;

pub struct ArchiveRunner<'a> {
    pub context: &'a Context,
    pub matrix: &'a Matrix,
    /// Has the headers, if the archive has none.
    pub source: Option<&'a Source>,
}

/// One archive, unpacked, with a worker in it.
struct Installation<'a> {
    runner: &'a ArchiveRunner<'a>,
    archive: &'a OpenArchive,
    facts: &'a Facts,
    cpu: Variant,
    root: &'a Path,
    program: PathBuf,
    case_runner: Runner,
    load: Checked,
    cases: Checked,
    loaded: Vec<String>,
    judged: Vec<String>,
    passed: usize,
}

pub fn skipped(reason: &str) -> [Checked; 2] {
    [Check::Load, Check::Cases].map(|check| Checked::skipped(check, reason))
}

impl ArchiveRunner<'_> {
    pub fn run(&self, archive: &OpenArchive, audit: &Audit) -> Result<[Checked; 2]> {
        let (whole, context) = (&archive.whole, self.context);
        let is_of_whole =
            |failed: &Checked| matches!(failed.check, Check::Files | Check::Links | Check::Dependencies);
        if audit.failures().any(is_of_whole) {
            return Ok(skipped("the archive is not whole"));
        }
        let (Some(ggml), Some(base)) = (archive.library("ggml"), archive.library("ggml-base")) else {
            return Ok(skipped("it has no ggml and ggml-base libraries to load plug-ins with"));
        };
        let cpu = match self.cpu_variant(archive, ggml) {
            Ok(variant) => variant,
            Err(reason) => return Ok(skipped(&reason)),
        };
        let root = tempfile::Builder::new().prefix("unpacked archive").tempdir()?;
        let own_headers = whole.names().find_map(|path| path.strip_suffix("include/ggml.h"));
        let sdk = own_headers.map(|sdk| root.path().join(sdk));
        let Some(sdk) = sdk.or(self.source.map(|source| source.root.clone())) else {
            let advice = "give the ggml that it was built from with --source";
            return Ok(skipped(&format!("it has no include/ggml.h; {advice}")));
        };
        whole.lay_out(root.path())?;
        let linked = [("ggml", ggml), ("ggml-base", base)];
        let [first, second] =
            linked.map(|(name, file)| root.path().join(whole.import_library(name).unwrap_or(file)));
        let program =
            release::worker(context, &cpu, &sdk, [&first, &second], &root.path().join(folder_of(ggml)))?;

        Installation {
            runner: self,
            archive,
            facts: &audit.facts,
            cpu,
            root: root.path(),
            program,
            case_runner: Runner::new(context, Rules::built_in(TIMEOUT))?,
            load: Checked::new(Check::Load, ""),
            cases: Checked::new(Check::Cases, ""),
            loaded: Vec::new(),
            judged: Vec::new(),
            passed: 0,
        }
        .all(ggml)
    }

    /// How this machine runs the archive's CPU code, or why it cannot.
    fn cpu_variant(&self, archive: &OpenArchive, ggml: &str) -> Result<Variant, String> {
        let built_for: Vec<_> =
            archive.binaries.iter().filter(|one| one.path == ggml).map(Binary::platform).collect();
        let is_bionic = |one: &Binary| one.path == ggml && one.needs.iter().any(|need| need == "libc.so");
        if archive.binaries.iter().any(is_bionic) {
            return Err("programs for Android are not run".to_owned());
        }
        let platforms = [
            ("linux-x64", Platform::LinuxX64),
            ("linux-arm64", Platform::LinuxAarch64),
            ("linux-riscv64", Platform::LinuxRiscv64),
            ("linux-s390x", Platform::LinuxS390x),
            ("linux-ppc64", Platform::LinuxPpc64le),
            ("win-x64", Platform::WindowsX64),
            ("macos-arm64", Platform::MacosAarch64),
        ];
        let platform = platforms.iter().find(|(name, _)| built_for.iter().any(|one| one == name));
        let (_, platform) =
            platform.ok_or_else(|| format!("programs for {} are not run", list(&built_for)))?;
        let mut variant = Variant { platform: Some(*platform), ..Variant::new("cpu", Backend::Cpu) };
        let claimed = archive.claims.variant.as_ref().and_then(|name| self.matrix.variant(name).ok());
        let base = claimed.map(|claimed| match self.matrix.archive(claimed).base {
            Some(base) if claimed.backend != Backend::Cpu => self.matrix.variant(&base).unwrap_or(claimed),
            _ => claimed,
        });
        if let Some(own) = base.filter(|base| base.backend == Backend::Cpu) {
            (variant.precision, variant.options) = (own.precision.clone(), own.options.clone());
        }
        let obstacle = backend::obstacle(&variant).or_else(|| backend::lack(&self.context.cache, &variant));
        obstacle.map_or(Ok(variant), Err)
    }
}

impl Installation<'_> {
    fn all(mut self, ggml: &str) -> Result<[Checked; 2]> {
        let plugins = self.archive.binaries.iter().filter(|binary| binary.is_plugin);
        let (cpu, others): (Vec<_>, Vec<_>) =
            plugins.partition(|one| one.backend().is_some_and(|name| name.starts_with("cpu")));
        let mut working_cpu = None;
        for plugin in &cpu {
            if self.try_cpu(&plugin.path, plugin.level(), vec![self.root.join(&plugin.path)])? {
                working_cpu = Some(self.root.join(&plugin.path));
            }
        }
        if cpu.is_empty() {
            // Its backends may be linked in.
            self.try_cpu(ggml, None, Vec::new())?;
        } else if working_cpu.is_none() && self.load.state != State::Failed {
            self.cases.note(".", "this processor runs none of the CPU plug-ins".to_owned());
        }
        for plugin in others {
            self.try_other(plugin, working_cpu.clone())?;
        }
        self.load.summary = format!("from a new path: {}", list(&self.loaded));
        self.cases.summary = format!("{} passed on {}", self.passed, list(&self.judged));
        for (checked, done) in [(&mut self.load, &self.loaded), (&mut self.cases, &self.judged)] {
            if done.is_empty() {
                checked.summary = "nothing ran".to_owned();
                checked.state = if checked.problems.is_empty() { State::Skipped } else { State::Failed };
            }
        }
        Ok([self.load, self.cases])
    }

    fn start(&self, variant: &Variant, plugins: Vec<PathBuf>) -> Result<Start> {
        let context = self.runner.context;
        let mut variant = Variant { platform: self.cpu.platform, ..variant.clone() };
        let windows_path = (cfg!(windows) && platform::os(&variant) == "windows").then_some("PATH");
        let cleared = LOADER_VARIABLES.into_iter().chain(windows_path);
        variant.env.extend(cleared.map(|name| (name.to_owned(), String::new())));
        let wants_toolkit = self.facts.outside.values().any(|provider| *provider == Provider::Toolkit);
        let sdk = wants_toolkit.then(|| backend::sdk(&context.cache, variant.backend)).flatten();
        let library_path = sdk.map(|sdk| sdk.library_path).unwrap_or_default();
        let files = Files { program: self.program.clone(), plugins, library_path };
        let launch = launch::prepare(context, &variant, files)?;
        let hello = worker::hello(&launch, &context.cancel);
        context.stop_if_cancelled()?;
        Ok(hello.map(|hello| (launch, hello)))
    }

    /// Notes a failure to load that is this machine's, and fails any other.
    fn refused(&mut self, path: &str, failed: &StartFailed, has_device: bool) {
        let needs = self.archive.binaries.iter().filter(|one| one.path == path).flat_map(|one| &one.needs);
        // Windows does not say which library it missed.
        let is_unnamed = platform::os(&self.cpu) == "windows"
            && !has_device
            && failed.rejection == Some(Rejection::Unloadable);
        let is_absent = |(name, provider): &(&String, &Provider)| match provider {
            Provider::Os => false,
            _ if failed.missing_library.as_ref() == Some(name) => true,
            _ => is_unnamed && **provider != Provider::Runtime && needs.clone().any(|need| need == *name),
        };
        // The record must not depend on where this happened to be unpacked.
        let said = failed.to_string().replace(&*self.root.to_string_lossy(), ".").replace('\n', "; ");
        let advice = "build all libraries from one source, and pack what it names";
        match self.facts.outside.iter().find(is_absent) {
            Some((name, provider)) => {
                self.load.note(path, format!("not loaded: this machine has no {name} ({provider})"))
            }
            None => self.load.fail(path, format!("does not load: {said}; {advice}")),
        }
    }

    fn try_cpu(&mut self, path: &str, level: Option<&str>, plugins: Vec<PathBuf>) -> Result<bool> {
        let name = level.unwrap_or(file_name(path));
        self.runner.context.observer.advance(&format!("running {}", file_name(path)), 0, 0);
        let own = self.archive.binaries.iter().filter(|one| plugins.is_empty() || one.path == path);
        let used: Vec<&str> = own.flat_map(|binary| binary.features.keys().copied()).collect();
        let variant = self.cpu.clone();
        let kernels = levels::kernels(level.or(self.archive.claims.isa.as_deref()), &used, &variant);
        match self.start(&variant, plugins)? {
            Ok(worker) => {
                self.loaded.push(name.to_owned());
                self.judge(path, name, &variant, kernels, worker)?;
                return Ok(true);
            }
            Err(failed) if failed.rejection == Some(Rejection::Unsuited) => {
                self.loaded.push(name.to_owned());
                self.cases.note(path, "not run: this processor lacks its instructions".to_owned());
            }
            Err(failed) => self.refused(path, &failed, true),
        }
        Ok(false)
    }

    fn try_other(&mut self, plugin: &Binary, cpu: Option<PathBuf>) -> Result<()> {
        let (path, name) = (&plugin.path, plugin.backend().unwrap_or(plugin.name()));
        self.runner.context.observer.advance(&format!("running {}", plugin.name()), 0, 0);
        // RPC has no device without a server.
        let fits = |variant: &&Variant| variant.backend.name() == name && variant.backend != Backend::Rpc;
        let is_unedited = |it: &Variant| it.edits.iter().all(|edit| edit.start_of_files().is_some());
        let is_plain = |it: &&Variant| it.name == name || it.software && is_unedited(it);
        let variants: Vec<_> = self.runner.matrix.variants().filter(fits).filter(is_plain).collect();
        let is_native = platform::cross(&self.cpu).is_none();
        let runnable = variants.iter().find(|variant| is_native && backend::run_obstacle(variant).is_none());
        let plugins: Vec<_> = [self.root.join(path)].into_iter().chain(cpu).collect();
        let why_not = match runnable.map(|variant| (*variant, self.start(variant, plugins.clone()))) {
            Some((variant, Ok(Ok(worker)))) => {
                self.loaded.push(name.to_owned());
                let device = backend::software_device(variant);
                let name = device.map_or(name.to_owned(), |device| format!("{name} ({device})"));
                return self.judge(path, &name, variant, CpuKernels::of(variant), worker);
            }
            Some((_, Ok(Err(failed)))) => {
                self.refused(path, &failed, true);
                return Ok(());
            }
            Some((_, Err(error))) => Some(error.to_string()),
            None => variants.first().and_then(|variant| backend::run_obstacle(variant)),
        };
        match self.start(variants.first().copied().unwrap_or(&self.cpu), plugins)? {
            // With no driver, a backend that has loaded declines to start.
            Err(failed) if failed.rejection != Some(Rejection::Declined) => {
                self.refused(path, &failed, false)
            }
            _ => self.loaded.push(name.to_owned()),
        }
        self.cases.note(path, format!("not run: {}", why_not.as_deref().unwrap_or("it has no device here")));
        Ok(())
    }

    fn judge(
        &mut self,
        path: &str,
        name: &str,
        variant: &Variant,
        kernels: CpuKernels,
        (launch, hello): (Launch, Hello),
    ) -> Result<()> {
        let registry = backend::registry(variant.backend);
        let Some(device) = hello.devices_of(variant.backend).next() else {
            let advice = "pack its backend and all that it opens";
            self.load.fail(path, format!("loads, but ggml finds no {registry} device; {advice}"));
            return Ok(());
        };
        let claims = &self.archive.claims;
        let claimed = claims.version.as_ref().and_then(|version| version.parse().ok());
        let source = Revision {
            version: claimed.or_else(|| self.runner.source?.version.clone()),
            content_hash: claims.source.clone().unwrap_or_default(),
        };
        let compiler = claims.compilers.get(variant.backend.name()).cloned().unwrap_or_default();
        let subject = Subject::new(&BuildFacts { variant, kernels, compiler, source }, &hello, device);
        let loaded = Loaded::new(subject, Access::Worker(launch));
        let (mut passed, checked, context) = (0, &mut self.cases, self.runner.context);
        self.case_runner.replay(&[loaded], &smoke::cases(variant.software), &mut |event| match event {
            Event::Judged(judged) => passed += usize::from(judged.verdict == Verdict::Pass),
            Event::Finding(found) if let Some(defect) = found.expectation().and_then(miscompiled::named) => {
                let (case, reason) = (&found.case, defect.reason());
                checked.fail(path, format!("{case} is miscompiled; build it with another compiler. {reason}"));
            }
            Event::Finding(found) if found.known => {
                checked.note(path, format!("{} fails by a known defect", found.case))
            }
            Event::Finding(found) => {
                let advice = "`ggml-harness replay` with that case tells whether the source or the packing is at fault";
                let Finding { case, verdict, message, .. } = *found;
                checked.fail(path, format!("{case} gives `{verdict}`: {message}; {advice}"));
            }
            _ => {}
        })?;
        context.stop_if_cancelled()?;
        if passed == 0 {
            checked.fail(path, "passes no case at all; build it again".to_owned());
        }
        self.passed += passed;
        self.judged.push(name.to_owned());
        Ok(())
    }
}

//! `package`: builds release archives, audits them, and writes their manifest.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use ggml_harness_backends::backend;
use ggml_harness_backends::context::Observer;
use ggml_harness_backends::source::{Origin, Source};
use ggml_harness_reports::file::write_atomically;
use ggml_harness_reports::release::{self, Archive, Asset, Claims, FORMAT, Manifest, to_json};
use ggml_harness_vocabulary::failure::Failure;

use crate::app::{App, table};
use crate::audit::{claims_of, files_before, floor, report};
use crate::exit::Exit;
use crate::release::assemble::Assembly;
use crate::release::checks::Subject;
use crate::release::contents::Contents;
use crate::release::execute::{self, Executor};
use crate::release::history::Checkout;
use crate::release::plan::{Part, Planned};
use crate::release::{DEFAULT_FOLDER, pack, sbom, unpack, usage};
use crate::selection::load_matrix;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A ggml folder, a project with ggml under ggml/, an archive, or URL@rev
    /// [default: the tree around the current folder, else the pinned ggml]
    #[arg(long)]
    source: Option<PathBuf>,
    /// A YAML file of variants and archives, laid over the built-in ones
    #[arg(long, value_name = "FILE")]
    matrix: Option<PathBuf>,
    /// Make this variant's archive (repeatable)
    #[arg(long = "variant", value_name = "NAME", default_value = "cpu")]
    variants: Vec<String>,
    /// The release's tag [default: a checkout's version tag or b<commit count>, else v<ggml's version>]
    #[arg(long)]
    tag: Option<String>,
    /// Merge GPU plug-ins with the CPU archive in this output folder of `package`, instead of building it
    #[arg(long, value_name = "DIR")]
    cpu_from: Option<PathBuf>,
    /// The oldest system that the archives must run on, such as glibc=2.28, over the matrix's (repeatable)
    #[arg(long, value_name = "NAME=VERSION", value_parser = floor)]
    floor: Vec<(String, String)>,
    /// The last release's manifest.json. A file that has gone since fails the audit
    #[arg(long, value_name = "FILE")]
    previous: Option<PathBuf>,
    /// Only read the archives in the audit, and run none of their code
    #[arg(long)]
    no_execute: bool,
    /// The folder for the archives, their SBOMs, manifest.json and SHA256SUMS [default: target/dist]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the archives and build nothing
    #[arg(long)]
    dry_run: bool,
}

struct Packager<'a> {
    app: &'a App,
    args: &'a Args,
    executor: Executor<'a>,
    source: &'a Source,
    /// The folder of the project that vendors this ggml.
    project: Option<&'a Path>,
    out: &'a Path,
    manifest: Manifest,
    previous: Option<Manifest>,
}

pub fn run(app: &App, args: &Args) -> Result<Exit> {
    let matrix = load_matrix(args.matrix.as_deref())?;
    let names = args.variants.iter().enumerate().filter(|(at, name)| !args.variants[..*at].contains(name));
    let plans: Vec<_> = names
        .map(|(_, name)| Planned::new(&matrix, name, &args.floor))
        .collect::<Result<_>>()
        .map_err(usage)?;
    let previous = args.previous.as_deref().map(Manifest::load).transpose().map_err(usage)?;
    let origin = match &args.source {
        Some(argument) => Origin::parse(argument)?,
        None => Origin::around(&std::env::current_dir()?),
    };
    let project = match &origin {
        Origin::Folder(root) if root.ends_with("ggml") => {
            root.parent().filter(|it| it.join("CMakeLists.txt").is_file())
        }
        _ => None,
    };
    check(&plans, project)?;
    let source = origin.open(&app.context)?;
    let mut manifest = new_manifest(&origin, &source, args.tag.clone())?;
    app.print(format_args!("{}, as {}", source.description, manifest.tag))?;
    if args.dry_run {
        let rows = plans.iter().flat_map(|plan| {
            let companion =
                plan.companion_name(&manifest.tag).map(|name| [name, "its toolkit's libraries".to_owned()]);
            [[plan.file_name(&manifest.tag), plan.describe()]].into_iter().chain(companion)
        });
        app.print(table(rows))?;
        return Ok(Exit::Passed);
    }

    let out = args.out.as_deref().unwrap_or(Path::new(DEFAULT_FOLDER));
    std::fs::create_dir_all(out).with_context(|| Failure::Usage(format!("cannot make {}", out.display())))?;
    if args.out.is_none() {
        write_atomically(&out.join(".gitignore"), "*\n")?;
    }
    // Runs for one release add up in one folder.
    if out.join(Manifest::FILE).exists() {
        let earlier =
            Manifest::load(out).context("give an --out that is this command's own").map_err(usage)?;
        if manifest.check_same_release(&earlier).is_ok() {
            manifest.archives = earlier.archives;
            manifest.archives.retain(|archive| out.join(&archive.file.name).exists());
        }
    }
    let executor = Executor { app, matrix: &matrix, source: None };
    let mut packager = Packager { app, args, executor, source: &source, project, out, manifest, previous };
    let mut bases = BTreeMap::new();
    let mut passed = true;
    for plan in &plans {
        let name = &plan.cpu().variant.name;
        if !bases.contains_key(name) {
            bases.insert(name, packager.base(plan.cpu())?);
        }
        passed &= packager.make(plan, bases[name].clone())?;
    }
    app.print(format_args!("\nManifest: {}", out.join(Manifest::FILE).display()))?;
    Ok(if passed { Exit::Passed } else { Exit::Findings })
}

fn check(plans: &[Planned], project: Option<&Path>) -> Result<(), Failure> {
    let mut names = BTreeMap::new();
    for plan in plans {
        let (variant, cpu) = (&plan.own.variant, plan.cpu());
        if let Some(other) = names.insert(plan.file_name("TAG"), &variant.name) {
            let name = plan.file_name("TAG");
            return Err(Failure::Usage(format!(
                "`{other}` and `{}` both make {name}; give one a `label`",
                variant.name
            )));
        }
        if !cpu.definition.cmake_targets.is_empty() && (project.is_none() || !cpu.variant.edits.is_empty()) {
            let advice = "need a --source folder with a CMakeLists.txt and an unedited ggml under ggml/";
            return Err(Failure::Usage(format!("the `cmake-targets` of `{}` {advice}", cpu.variant.name)));
        }
        if let Some(reason) = backend::build_obstacle(variant) {
            return Err(Failure::NothingRan(format!("cannot build `{}`: {reason}", variant.name)));
        }
    }
    Ok(())
}

fn new_manifest(origin: &Origin, source: &Source, tag: Option<String>) -> Result<Manifest> {
    let version = source.version.as_ref().map(ToString::to_string);
    let (checkout, ggml) =
        (Checkout(&source.root), format!("ggml {}", version.as_deref().unwrap_or("of no version")));
    let head = if matches!(origin, Origin::Folder(_)) { checkout.head()? } else { None };
    let description = match (origin, &head) {
        (Origin::Folder(_), Some((commit, _))) => format!("{ggml} at commit {commit:.12}"),
        (Origin::Archive(path), _) => {
            format!("{ggml} from {}", path.file_name().unwrap_or_default().display())
        }
        (Origin::Pinned | Origin::Git { .. }, _) => source.description.clone(),
        _ => ggml,
    };
    let tag = match (tag, &head, &version) {
        (Some(tag), ..) => tag,
        (None, Some(_), _) => checkout.tag()?,
        (None, None, Some(version)) => format!("v{version}"),
        (None, None, None) => {
            return Err(Failure::Usage("this ggml states no version; give --tag".to_owned()).into());
        }
    };
    Asset::check_name(&tag).context("the tag is part of each file's name").map_err(usage)?;
    let (commit, dirty) = head.map_or((None, false), |(commit, dirty)| (Some(commit), dirty));
    let source = release::Source { description, version, content_hash: source.hash.clone(), commit, dirty };
    Ok(Manifest {
        format: FORMAT,
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        tag,
        source,
        archives: Vec::new(),
    })
}

impl Packager<'_> {
    fn base(&self, part: &Part) -> Result<Assembly> {
        let Some(folder) = &self.args.cpu_from else {
            let project = self.project.filter(|_| !part.definition.cmake_targets.is_empty());
            return Assembly::cpu(self.app, self.source, part, project);
        };
        let take = || -> Result<Assembly> {
            let (theirs, name) = (Manifest::load(folder)?, &part.variant.name);
            self.manifest.check_same_release(&theirs)?;
            let (os, arch) = part.platform();
            let fits = |one: &&Archive| {
                one.variant == *name && one.audit.facts.platforms.contains(&format!("{os}-{arch}"))
            };
            let archive = theirs
                .archives
                .iter()
                .find(fits)
                .with_context(|| format!("it has no `{name}` for {os}-{arch}"))?;
            let path = folder.join(&archive.file.name);
            ensure!(archive.audit.passed(), "{} did not pass its audit", archive.file.name);
            ensure!(Asset::of(&path)? == archive.file, "{} has changed since its audit", archive.file.name);
            let contents = unpack::open(&self.app.context, &path)?;
            Ok(Assembly {
                contents,
                builds: archive.builds.clone(),
                packages: sbom::packages(folder, archive)?,
            })
        };
        Ok(take().with_context(|| format!("cannot merge with {}", folder.display())).map_err(usage)?)
    }

    /// Gives whether the archive and its companion passed.
    fn make(&mut self, plan: &Planned, mut assembly: Assembly) -> Result<bool> {
        let companion = match plan.base {
            Some(_) => assembly.merge(self.app, self.source, &plan.own)?,
            None => None,
        };
        assembly.seal(plan, self.source, companion.as_ref())?;
        let name = plan.file_name(&self.manifest.tag);
        let (mut passed, mut companions) = (true, Vec::new());
        if let Some((companion, own_name)) = companion.zip(plan.companion_name(&self.manifest.tag)) {
            let (contents, verdict) = self.ship(plan, &companion, &own_name, Some(&name), &[])?;
            companions.push(contents);
            passed = verdict;
        }
        Ok(self.ship(plan, &assembly, &name, None, &companions)?.1 && passed)
    }

    /// Packs one archive, audits what was written, and records it. Gives its contents and whether it passed.
    fn ship(
        &mut self,
        plan: &Planned,
        assembly: &Assembly,
        name: &str,
        companion_of: Option<&str>,
        companions: &[Contents],
    ) -> Result<(Contents, bool)> {
        let (context, path, variant) = (&self.app.context, self.out.join(name), &plan.own.variant);
        self.app.progress.advance(&format!("packing {name}"), 0, 0);
        pack::write(context, &assembly.contents, &plan.top(&self.manifest.tag), &path)?;
        let contents = unpack::open(context, &path)?;
        let (claims, previous) = match companion_of {
            Some(_) => (Claims { floor: plan.claims.floor.clone(), ..Claims::default() }, None),
            None => (
                claims_of(&contents)?,
                self.previous.as_ref().and_then(|last| files_before(last, &variant.name)),
            ),
        };
        let subject = Subject::read(context, contents, companions, claims)?;
        let mut audit = subject.audit(previous.as_deref());
        audit.checks.extend(match companion_of {
            Some(main) => execute::skipped(&format!("it is loaded with {main}")),
            None if self.args.no_execute => execute::skipped("--no-execute was given"),
            None => self.executor.run(&subject, &audit)?,
        });
        self.app.print(report(name, &audit))?;

        let (file, passed) = (Asset::of(&path)?, audit.passed());
        let bill = self.out.join(format!("{name}.cdx.json"));
        write_atomically(&bill, to_json(&sbom::of(&self.manifest, &file, assembly, &audit.facts)?))?;
        self.manifest.put(Archive {
            file,
            sbom: Asset::of(&bill)?,
            variant: variant.name.clone(),
            backend: variant.backend.name().to_owned(),
            companion_of: companion_of.map(str::to_owned),
            floor: plan.claims.floor.clone(),
            builds: assembly.builds.clone(),
            audit,
        });
        self.manifest.write(self.out)?;
        Ok((subject.contents, passed))
    }
}

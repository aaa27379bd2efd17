//! Builds release archives, audits them, and writes their manifest.

use std::collections::btree_map::{BTreeMap, Entry};
use std::path::{Path, PathBuf};

use ggml_harness_backends::context::Context;
use ggml_harness_backends::source::{Origin, Source};
use ggml_harness_matrices::{Matrix, Release, ReleasePlatform};
use ggml_harness_reports::file::write_atomically;
use ggml_harness_reports::release::{self, Archive, Asset, Claims, FORMAT, Manifest, to_json};
use ggml_harness_vocabulary::{During, Failure, Result, bail, ensure};
use itertools::Itertools;

use crate::assemble::Assembly;
use crate::audit::{claims_of, files_before};
use crate::checks::OpenArchive;
use crate::contents::Contents;
use crate::execute::{self, ArchiveRunner};
use crate::history::{self, SourceHistory};
use crate::modes::Modes;
use crate::plan::{Part, Planned};
use crate::{pack, sbom, unpack};

/// Which archives are made.
pub enum Wanted {
    Variants(Vec<String>),
    Legs(Box<Release>, Vec<String>),
    /// Every leg is planned, and those for this machine's own platform are made.
    Whole(Box<Release>),
}

pub struct PackageOptions {
    pub origin: Origin,
    pub wanted: Wanted,
    /// Or else it is worked out from the source.
    pub tag: Option<String>,
    /// An earlier output folder, whose CPU archive is taken in place of a build.
    pub cpu_from: Option<PathBuf>,
    /// Goes over the matrix's.
    pub floor: Vec<(String, String)>,
    /// The last release's manifest.
    pub previous: Option<PathBuf>,
    /// Whether the audit runs the archives' code.
    pub execute: bool,
    pub out: PathBuf,
}

pub struct Packager<'a> {
    context: &'a Context,
    matrix: &'a Matrix,
    options: &'a PackageOptions,
    plans: Vec<Planned>,
    source: Source,
    /// The folder of the project that vendors this ggml.
    project: Option<&'a Path>,
    manifest: Manifest,
    previous: Option<Manifest>,
    passed: bool,
}

impl<'a> Packager<'a> {
    /// Refuses what must not ship, and opens the source. Nothing is built or written.
    pub fn plan(context: &'a Context, matrix: &'a Matrix, options: &'a PackageOptions) -> Result<Self> {
        let PackageOptions { origin, wanted, floor, .. } = options;
        let leg = |release, name: &String| Planned::of_leg(matrix, release, name, floor);
        let plans: Vec<_> = match wanted {
            Wanted::Variants(names) => {
                names.iter().unique().map(|name| Planned::of_variant(matrix, name, floor)).try_collect()?
            }
            Wanted::Legs(release, names) => {
                names.iter().unique().map(|name| leg(release, name)).try_collect()?
            }
            Wanted::Whole(release) => release.legs.keys().map(|name| leg(release, name)).try_collect()?,
        };
        let previous = options.previous.as_deref().map(Manifest::load).transpose()?;
        let project = match origin {
            Origin::Folder(root) if root.ends_with("ggml") => root.parent(),
            _ => None,
        };
        let project = project.filter(|folder| folder.join("CMakeLists.txt").is_file());
        check(&plans, project)?;
        for plan in plans.iter().filter(|_| !matches!(wanted, Wanted::Whole(_))) {
            if let Some(reason) = plan.obstacle() {
                bail!(NothingRan, "cannot build `{}`: {reason}", plan.name);
            }
        }
        // An archive is what the matrix says, since its manifest and its CMake package describe no more.
        let source = origin.open(context)?.without_host();
        let manifest = new_manifest(origin, &source, options.tag.clone())?;
        Ok(Self { context, matrix, options, plans, source, project, manifest, previous, passed: true })
    }

    pub fn tag(&self) -> &str {
        &self.manifest.tag
    }

    /// The platform whose machine makes this part of a whole release, unless it is this one.
    fn left_to(&self, plan: &Planned) -> Option<ReleasePlatform> {
        let Wanted::Whole(release) = &self.options.wanted else { return None };
        Some(release.legs[&plan.name].platform).filter(|platform| !platform.is_this_machine())
    }

    /// The source and the tag, in words.
    pub fn heading(&self) -> String {
        format!("{}, as {}", self.source.description, self.manifest.tag)
    }

    /// The name of each archive, and what it is made of.
    pub fn archives(&self) -> impl Iterator<Item = [String; 2]> {
        let tag = &self.manifest.tag;
        let planned = self.plans.iter().flat_map(move |plan| {
            let place = self.left_to(plan).map_or(String::new(), |platform| format!("on {platform}: "));
            let companion =
                plan.companion_name(tag).map(|name| [name, format!("{place}its toolkit's libraries")]);
            [[plan.file_name(tag), place + &plan.describe()]].into_iter().chain(companion)
        });
        let elsewhere = match &self.options.wanted {
            Wanted::Whole(release) => Some(&release.elsewhere),
            _ => None,
        };
        let unmade =
            |(name, why): (&String, _)| [name.replace("{tag}", tag), format!("CANNOT BE MADE: {why}")];
        planned.chain(elsewhere.into_iter().flatten().map(unmade))
    }

    /// Makes every archive and reports its audit. Gives whether all passed.
    pub fn run(mut self) -> Result<bool> {
        let mut plans = std::mem::take(&mut self.plans);
        plans.retain(|plan| self.left_to(plan).is_none());
        ensure!(!plans.is_empty(), NothingRan, "the release has no leg for this machine; give a --leg");
        let out = &self.options.out;
        let cannot = || format!("cannot make {}", out.display());
        std::fs::create_dir_all(out).map_err(Failure::usage).during(cannot)?;
        // Runs for one release add up in one folder.
        if out.join(Manifest::FILE).exists() {
            let earlier = Manifest::load(out).during(|| "give an --out that is this command's own")?;
            if self.manifest.check_same_release(&earlier).is_ok() {
                self.manifest.archives = earlier.archives;
                self.manifest.archives.retain(|archive| out.join(&archive.file.name).exists());
            }
        }
        let mut bases = BTreeMap::new();
        for plan in &plans {
            let base = match bases.entry(format!("{:?}", (&plan.cpu().variant, &plan.cpu().definition))) {
                Entry::Occupied(built) => built.into_mut(),
                Entry::Vacant(place) => place.insert(self.base(plan.cpu())?),
            };
            self.make(plan, base.clone())?;
        }
        Ok(self.passed)
    }

    fn base(&self, part: &Part) -> Result<Assembly> {
        let Some(folder) = &self.options.cpu_from else {
            let project = self.project.filter(|_| !part.definition.cmake_targets.is_empty());
            return Assembly::cpu(self.context, &self.source, part, project);
        };
        let take = || -> Result<Assembly> {
            let (theirs, name) = (Manifest::load(folder)?, &part.variant.name);
            self.manifest.check_same_release(&theirs)?;
            // The audit reads an Android library as one for Linux.
            let platform = <[_; 2]>::from(part.platform()).join("-").replace("android", "linux");
            let fits = |one: &&Archive| one.variant == *name && one.audit.facts.platforms.contains(&platform);
            let Some(archive) = theirs.archives.iter().find(fits) else {
                bail!(Usage, "it has no `{name}` for {platform}");
            };
            let (file, path) = (&archive.file, folder.join(&archive.file.name));
            ensure!(archive.audit.passed(), Usage, "{} did not pass its audit", file.name);
            ensure!(Asset::of(&path)? == *file, Usage, "{} has changed since its audit", file.name);
            let (contents, packages) = (unpack::open(self.context, &path)?, sbom::packages(folder, archive)?);
            Ok(Assembly { contents, builds: archive.builds.clone(), packages })
        };
        take().during(|| format!("cannot merge with {}", folder.display())).map_err(Failure::into_usage)
    }

    fn make(&mut self, plan: &Planned, mut assembly: Assembly) -> Result<()> {
        let companion = match plan.base {
            Some(_) => assembly.merge(self.context, &self.source, &plan.own)?,
            None => None,
        };
        assembly.seal(plan, &self.source, companion.as_ref())?;
        let name = plan.file_name(&self.manifest.tag);
        let mut companions = Vec::new();
        if let Some((companion, own_name)) = companion.zip(plan.companion_name(&self.manifest.tag)) {
            companions.push(self.ship(plan, &companion, &own_name, Some(&name), &[])?);
        }
        self.ship(plan, &assembly, &name, None, &companions).map(drop)
    }

    /// Packs one archive, audits what was written, and lists it. Gives its contents.
    fn ship(
        &mut self,
        plan: &Planned,
        assembly: &Assembly,
        name: &str,
        companion_of: Option<&str>,
        companions: &[Contents],
    ) -> Result<Contents> {
        let (context, path, variant) = (self.context, self.options.out.join(name), &plan.own.variant);
        context.observer.advance(&format!("packing {name}"), 0, 0);
        pack::write(context, &assembly.contents, &plan.top(&self.manifest.tag), &path)?;
        let contents = unpack::open(context, &path)?;
        let claims = match companion_of {
            Some(_) => Claims { floor: plan.claims.floor.clone(), ..Claims::default() },
            None => claims_of(&contents)?,
        };
        let previous = self.previous.as_ref().filter(|_| companion_of.is_none());
        let before = previous.and_then(|last| files_before(last, &variant.name, &contents));
        let archive = OpenArchive::read(context, contents, Modes::of(&path)?, companions, claims)?;
        let mut audit = archive.audit(before.as_deref());
        audit.checks.extend(match companion_of {
            Some(main) => execute::skipped(&format!("it is loaded with {main}")),
            None if !self.options.execute => execute::skipped("--no-execute was given"),
            None => ArchiveRunner { context, matrix: self.matrix, source: None }.run(&archive, &audit)?,
        });
        context.observer.report(&audit.terminal(name));

        self.passed &= audit.passed();
        let (file, bill) = (Asset::of(&path)?, self.options.out.join(format!("{name}.cdx.json")));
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
        self.manifest.write(&self.options.out)?;
        Ok(archive.contents)
    }
}

fn check(plans: &[Planned], project: Option<&Path>) -> Result<()> {
    let mut names = BTreeMap::new();
    for plan in plans {
        let cpu = plan.cpu();
        for name in [Some(plan.file_name("TAG")), plan.companion_name("TAG")].into_iter().flatten() {
            if let Some(other) = names.insert(name.clone(), &plan.name) {
                bail!(Usage, "`{other}` and `{}` both make {name}; give one a `label`", plan.name);
            }
        }
        if !cpu.definition.cmake_targets.is_empty() && (project.is_none() || !cpu.variant.edits.is_empty()) {
            let advice = "need a --source folder with a CMakeLists.txt and an unedited ggml under ggml/";
            bail!(Usage, "the `cmake-targets` of `{}` {advice}", cpu.variant.name);
        }
    }
    Ok(())
}

fn new_manifest(origin: &Origin, source: &Source, tag: Option<String>) -> Result<Manifest> {
    let version = source.version.as_ref().map(ToString::to_string);
    let ggml = format!("ggml {}", version.as_deref().unwrap_or("of no version"));
    let project = history::project_of(&source.root);
    let history = SourceHistory(&project);
    let head = if matches!(origin, Origin::Folder(_)) { history.head(&source.root)? } else { None };
    let description = match (origin, &head) {
        (Origin::Folder(_), Some((commit, _))) => format!("{ggml} at commit {commit:.12}"),
        (Origin::Archive(path), _) => {
            format!("{ggml} from {}", path.file_name().unwrap_or_default().display())
        }
        (Origin::Pinned | Origin::Git { .. } | Origin::Commit(_), _) => source.description.clone(),
        _ => ggml,
    };
    let tag = match (tag, &head, &version) {
        (Some(tag), ..) => tag,
        (None, Some(_), _) => history.tag()?,
        (None, None, Some(version)) => format!("v{version}"),
        (None, None, None) => bail!(Usage, "this ggml states no version; give --tag"),
    };
    Asset::check_name(&tag).during(|| "the tag is part of each file's name")?;
    let (commit, dirty) = head.map_or((None, false), |(commit, dirty)| (Some(commit), dirty));
    let content_hash = source.hash_of_any_checkout();
    let source = release::Source { description, version, content_hash, commit, dirty };
    let tool_version = env!("CARGO_PKG_VERSION").to_owned();
    Ok(Manifest { format: FORMAT, tool_version, tag, source, archives: Vec::new() })
}

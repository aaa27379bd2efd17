//! The files of one release, gathered from the folders that `package` wrote and checked before any is sent.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use ggml_harness_backends::context::Context;
use ggml_harness_github::GitHub;
use ggml_harness_reports::file::in_folder;
use ggml_harness_reports::release::{Archive, Asset, Manifest, parse};
use ggml_harness_vocabulary::{During, Failure, Result, ensure};
use tempfile::TempDir;

use super::checks::{gone, list};

/// GitHub's limits.
const MOST_ASSETS: usize = 1000;
const TOO_LARGE: u64 = 2 << 30;

pub struct Parcel {
    pub asset: Asset,
    pub path: PathBuf,
}

pub struct Shipment {
    pub manifest: Manifest,
    /// The merged manifest and the checksums come last.
    pub(crate) parcels: Vec<Parcel>,
    /// Holds those two.
    _merged: TempDir,
}

/// The manifest of the newest published release before `tag` that has one.
pub fn last_manifest(github: &GitHub, tag: &str) -> Result<Option<Manifest>> {
    let releases = github.persist(|| github.recent_releases())?;
    for release in releases.iter().filter(|it| !it.draft && it.tag_name != tag) {
        if let Some(asset) = release.assets.iter().find(|asset| asset.name == Manifest::FILE) {
            let text = github.persist(|| github.download(asset))?;
            return parse(text.as_bytes()).map(Some).during(|| "cannot read the last release's manifest");
        }
    }
    Ok(None)
}

impl Shipment {
    pub fn gather(folders: &[PathBuf]) -> Result<Self> {
        let mut paths = BTreeMap::new();
        let mut merged: Option<Manifest> = None;
        for folder in folders {
            let manifest = Manifest::load(folder)?;
            let file = in_folder(folder, Manifest::FILE);
            paths.extend(manifest.assets().map(|asset| (asset.clone(), file.with_file_name(&asset.name))));
            let cannot = || format!("{} does not belong with {}", folder.display(), folders[0].display());
            match &mut merged {
                Some(merged) => merged.merge(manifest).during(cannot)?,
                None => merged = Some(manifest),
            }
        }
        let manifest = merged.filter(|manifest| !manifest.archives.is_empty());
        let manifest = manifest.ok_or(Failure::NothingRan("the manifest lists no archive".to_owned()))?;
        let parcel = |asset: &Asset| Parcel { asset: asset.clone(), path: paths[asset].clone() };
        let mut parcels: Vec<_> = manifest.assets().map(parcel).collect();
        let folder = tempfile::tempdir()?;
        manifest.write(folder.path())?;
        for path in [Manifest::SUMS, Manifest::FILE].map(|name| folder.path().join(name)) {
            parcels.push(Parcel { asset: Asset::of(&path)?, path });
        }
        let shipment = Self { manifest, parcels, _merged: folder };
        shipment.check_limits()?;
        Ok(shipment)
    }

    fn check_limits(&self) -> Result<()> {
        let count = self.parcels.len();
        ensure!(count <= MOST_ASSETS, Usage, "a release takes {MOST_ASSETS} files, and this has {count}");
        let mut seen = BTreeSet::new();
        for Asset { name, size, .. } in self.assets() {
            ensure!(*size < TOO_LARGE, Usage, "{name} has {size} bytes, and GitHub takes less than 2 GiB");
            ensure!(seen.insert(name.to_ascii_lowercase()), Usage, "the release has the name {name} twice");
        }
        Ok(())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.assets().any(|asset| asset.name == name)
    }

    /// Every file that is to be sent.
    pub fn assets(&self) -> impl Iterator<Item = &Asset> {
        self.parcels.iter().map(|parcel| &parcel.asset)
    }

    /// The archives and files that `previous` had and this release lacks.
    fn losses(&self, previous: &Manifest) -> Vec<String> {
        let loss = |old: &Archive| {
            let is_next = |new: &&Archive| self.manifest.series(new) == previous.series(old);
            let lost = match self.manifest.archives.iter().find(is_next) {
                Some(new) => list(gone(old.audit.facts.files.iter(), &new.audit.facts.files)),
                None => "all of it".to_owned(),
            };
            let (name, advice) = (&old.file.name, "package it, or drop --previous if it is meant to go");
            (!lost.is_empty())
                .then(|| format!("the last release had {name}, and this one lacks {lost}; {advice}"))
        };
        previous.archives.iter().filter_map(loss).collect()
    }

    /// Every reason why this must not be published. `variants` must each have an archive.
    pub fn objections(
        &self,
        context: &Context,
        variants: &[String],
        previous: Option<&Manifest>,
    ) -> Result<Vec<String>> {
        let Manifest { archives, source, .. } = &self.manifest;
        let mut found = Vec::new();
        if source.dirty {
            found.push("the source had changes that are in no commit; commit them and package again".into());
        }
        for archive in archives.iter().filter(|archive| !archive.audit.passed()) {
            let checks = list(archive.audit.failures().map(|failed| failed.check));
            let name = &archive.file.name;
            found.push(format!("{name} did not pass its audit ({checks}); fix it and package again"));
        }
        let is_packaged = |variant: &String| archives.iter().any(|archive| archive.variant == *variant);
        for variant in variants.iter().filter(|variant| !is_packaged(variant)) {
            found.push(format!("there is no archive of `{variant}`; give the folder of its leg"));
        }
        found.extend(previous.into_iter().flat_map(|previous| self.losses(previous)));
        for Parcel { asset, path } in &self.parcels {
            context.stop_if_cancelled()?;
            let changed = format!("{} has changed since it was audited; package it again", path.display());
            match Asset::of(path) {
                Ok(actual) => found.extend((actual != *asset).then_some(changed)),
                Err(error) => found.push(error.to_string()),
            }
        }
        Ok(found)
    }
}

//! Which project sends to which, and where each of the sender's files belongs.

use std::collections::{BTreeMap, BTreeSet};

use ggml_harness_vocabulary::git::Repository;
use ggml_harness_vocabulary::{Result, bail, ensure};
use itertools::Itertools;

use super::layout::{self, Layout, inside, join, matches};
use super::numbering::{self, HUB, PROJECTS};
use super::scratch::{Change, Files, Logged, SUBMODULE_MODE, Scratch};

/// The library, in a repository that has it at the root.
pub const LIBRARY: [&str; 4] = ["CMakeLists.txt", "cmake", "include", "src"];
const SHARED_SIDE_FILES: [&str; 2] = ["LICENSE", "scripts/gen-authors.sh"];
const LLAMA_SIDE_FILES: [&str; 4] = [
    "tests/test-backend-ops.cpp",
    "tests/test-opt.cpp",
    "tests/test-quantize-fns.cpp",
    "tests/test-quantize-perf.cpp",
];
const WHISPER_SIDE_FILES: [&str; 4] =
    ["examples/common-ggml.cpp", "examples/common-ggml.h", "examples/common.cpp", "examples/common.h"];

/// One repository at one commit.
pub struct Snapshot {
    pub repository: Repository,
    pub commit: String,
    pub files: Files,
}

pub struct SyncRoute {
    /// One of [`PROJECTS`].
    pub sender: &'static str,
    /// `None` for a project that only takes ggml in.
    pub receiver: Option<&'static str>,
    pub upstream_folder: String,
    pub folder: String,
    pub is_submodule: bool,
    /// `None` where none is kept or expected.
    pub marker_file: Option<String>,
    /// Upstream's parts that the copy does without, as paths in the library.
    pub excluded: Vec<String>,
    pub layout: Layout,
}

pub fn marker_file(sender: &str) -> String {
    format!("scripts/sync-{sender}.last")
}

impl SyncRoute {
    pub fn find(scratch: &Scratch, here: &Snapshot, upstream: &Snapshot, mut layout: Layout) -> Result<Self> {
        let root = upstream.repository.root.display();
        let is_usual = |it: &String| ["", HUB].contains(&it.as_str()) && !is_submodule(&upstream.files, it);
        let only = library_folders(&upstream.files).into_iter().exactly_one().ok();
        let Some(upstream_folder) = only.filter(is_usual) else {
            bail!(Usage, "--upstream {root} has no ggml library, at its root or under ggml/");
        };
        let folder = layout.folder.clone().map_or_else(|| only_folder(scratch, here), Ok)?;
        let is_there = here.files.keys().any(|path| inside(&folder, path).is_some());
        ensure!(is_there, Usage, "the layout's folder `{folder}` is not in commit {:.10}", here.commit);
        let is_submodule = is_submodule(&here.files, &folder);
        let (sender, receiver) = match (upstream_folder.as_str(), folder.as_str()) {
            ("", HUB) if !is_submodule => (HUB, project(scratch, here, upstream)?),
            ("", _) => (HUB, None),
            (_, folder) => match project(scratch, upstream, here)? {
                Some(sender) => (sender, folder.is_empty().then_some(HUB)),
                None => bail!(Usage, "--upstream {root} is not ggml, llama.cpp or whisper.cpp"),
            },
        };
        let usual = marker_file(sender);
        let keeps_one = !is_submodule && (receiver.is_some() || here.files.contains_key(&usual));
        layout.ignore.push(".gitignore".to_owned());
        Ok(Self {
            sender,
            receiver,
            upstream_folder,
            folder,
            is_submodule,
            marker_file: layout.marker.clone().or(keeps_one.then_some(usual)),
            excluded: layout.exclude.clone().unwrap_or_default(),
            layout,
        })
    }

    /// Whether upstream's commit reached the receiver, or will, by another way.
    pub fn is_returning(&self, commit: &Logged) -> bool {
        self.receiver.is_some_and(|receiver| is_held_back(commit, self.sender, receiver))
    }

    /// Whether the receiver's commit says that it came from upstream.
    pub fn is_tagged_import(&self, commit: &Logged) -> bool {
        match self.receiver {
            Some(receiver) => is_held_back(commit, receiver, self.sender),
            None => numbering::origin(&commit.subject).is_some(),
        }
    }

    pub fn upstream_paths(&self) -> Vec<String> {
        library_paths(&self.upstream_folder)
    }

    /// Files outside the library that travel with it, under the same name. They are never drift.
    pub fn side_files(&self) -> Vec<String> {
        let particular: &[&str] = match (self.sender, self.receiver) {
            (_, None) => return Vec::new(),
            ("llama", _) | (_, Some("llama")) => &LLAMA_SIDE_FILES,
            ("whisper", _) => &WHISPER_SIDE_FILES[..2],
            _ => &WHISPER_SIDE_FILES,
        };
        SHARED_SIDE_FILES.iter().chain(particular).map(|path| (*path).to_owned()).collect()
    }

    /// The path in the library of an upstream file.
    pub fn in_library<'a>(&self, upstream_path: &'a str) -> Option<&'a str> {
        let path = inside(&self.upstream_folder, upstream_path)?;
        (!self.upstream_folder.is_empty() || matches(&LIBRARY, path)).then_some(path)
    }

    /// Where a file of the library belongs, unless the copy does without it.
    pub fn place(&self, library_path: &str) -> Option<String> {
        if matches(&self.excluded, library_path) {
            return None;
        }
        // In reverse order a folder's files come before the folder, so the longest match wins.
        let mut moves = self.layout.map.iter().rev();
        let moved = moves.find_map(|(from, to)| Some(join(to, inside(from, library_path)?)));
        Some(join(&self.folder, moved.as_deref().unwrap_or(library_path)))
    }

    /// Where an upstream file belongs, if it is synced.
    pub fn destination(&self, upstream_path: &str) -> Option<String> {
        self.place(self.in_library(upstream_path)?).filter(|path| !self.ignores(path))
    }

    pub fn ignores(&self, path: &str) -> bool {
        self.marker_file.as_deref() == Some(path)
            || inside(&self.folder, path).is_some_and(|path| matches(&self.layout.ignore, path))
    }

    pub fn holds(&self, path: &str) -> bool {
        inside(&self.folder, path).is_some_and(|path| !self.folder.is_empty() || matches(&LIBRARY, path))
    }

    /// Upstream's library under the receiver's paths.
    pub fn carry(&self, upstream: &Files) -> Files {
        let place = |path| self.place(self.in_library(path)?);
        upstream.iter().filter_map(|(path, entry)| Some((place(path)?, entry.clone()))).collect()
    }

    /// Upstream's commits under the receiver's paths, without those that change nothing there.
    pub fn carry_commits(&self, mut commits: Vec<Logged>) -> Vec<Logged> {
        for commit in &mut commits {
            let changes = std::mem::take(&mut commit.changes).into_iter();
            let carried = |change: Change| Some(Change { path: self.destination(&change.path)?, ..change });
            commit.changes = changes.filter_map(carried).collect();
        }
        commits.retain(|commit| !commit.changes.is_empty());
        commits
    }

    /// The parts of upstream that a subset does without: whole folders, and files that it never had.
    pub fn left_out(&self, upstream: &Files, here: &Files, ever_held: impl Fn(&str) -> bool) -> Vec<String> {
        let library = upstream.keys().filter_map(|path| self.in_library(path));
        let places: BTreeMap<_, _> = library.filter_map(|path| Some((path, self.place(path)?))).collect();
        let folders =
            |path: &str| path.match_indices('/').map(|(end, _)| path[..end].to_owned()).collect_vec();
        let is_held = |place: &String| here.contains_key(place);
        let held = places.iter().filter(|(_, place)| is_held(place));
        let used: BTreeSet<_> = held.flat_map(|(path, _)| folders(path)).collect();
        let absent = places.iter().filter(|(_, place)| !is_held(place) && !self.ignores(place));
        let parts = absent.filter_map(|(path, place)| {
            let folder = folders(path).into_iter().find(|folder| !used.contains(folder));
            folder.or_else(|| (!ever_held(place)).then(|| (*path).to_owned()))
        });
        parts.sorted().dedup().collect()
    }
}

/// The hub takes only what began in the sender. The others take all that did not begin in them.
fn is_held_back(commit: &Logged, from: &str, to: &str) -> bool {
    numbering::origin(&commit.subject)
        .is_some_and(|origin| if to == HUB { origin != from } else { origin == to })
}

pub fn library_paths(folder: &str) -> Vec<String> {
    if folder.is_empty() { LIBRARY.map(str::to_owned).into() } else { vec![folder.to_owned()] }
}

fn is_submodule(files: &Files, folder: &str) -> bool {
    files.get(folder).is_some_and(|entry| entry.mode == SUBMODULE_MODE)
}

/// Every place that looks like ggml. `ggml/` and the root settle the matter.
pub fn library_folders(files: &Files) -> Vec<String> {
    const LANDMARKS: [&str; 3] = ["include/ggml.h", "src/ggml.c", "include/ggml/ggml.h"];
    if LANDMARKS[..2].iter().all(|landmark| files.contains_key(*landmark)) {
        return vec![String::new()];
    } else if files.keys().any(|path| inside(HUB, path).is_some()) {
        return vec![HUB.to_owned()];
    }
    let is_hub = PROJECTS[1..].iter().any(|sender| files.contains_key(&marker_file(sender)));
    let mut folders = BTreeSet::new();
    for (path, entry) in files {
        match LANDMARKS.iter().find_map(|landmark| path.strip_suffix(landmark)) {
            Some("") => return vec![String::new()],
            Some(above) => folders.extend(above.strip_suffix('/')),
            None if entry.mode == SUBMODULE_MODE && path.ends_with("/ggml") => {
                _ = folders.insert(path.as_str())
            }
            None => {}
        }
    }
    if folders.is_empty() && is_hub {
        folders.insert("");
    }
    folders.into_iter().map(str::to_owned).collect()
}

fn only_folder(scratch: &Scratch, here: &Snapshot) -> Result<String> {
    let mut folders = library_folders(&here.files);
    if folders.is_empty() {
        let is_ggml = |url: &str| url.trim_end_matches('/').trim_end_matches(".git").ends_with("/ggml");
        let found = submodules(scratch, here)?.into_iter().filter(|(_, url)| is_ggml(url));
        folders.extend(found.map(|(path, _)| path));
    }
    let found = match folders.len() {
        1 => return Ok(folders.remove(0)),
        0 => "no ggml library".to_owned(),
        _ => format!("ggml in {}", folders.join(" and in ")),
    };
    let (root, file) = (here.repository.root.display(), layout::FILE);
    bail!(Usage, "{root} has {found}: give its `folder` in {file}, or in a file named by --layout")
}

/// The URL of each submodule, by path.
pub fn submodules(scratch: &Scratch, side: &Snapshot) -> Result<BTreeMap<String, String>> {
    let Some(file) = side.files.get(".gitmodules") else { return Ok(BTreeMap::new()) };
    let fields = scratch.git(["config", "-z", "--list", "--blob", &file.id]).fields()?;
    let settings: BTreeMap<_, _> = fields.iter().filter_map(|field| field.split_once('\n')).collect();
    let pair = |(key, path): (&&str, &&str)| {
        let url = settings.get(format!("{}.url", key.strip_suffix(".path")?).as_str())?;
        Some(((*path).to_owned(), (*url).to_owned()))
    };
    Ok(settings.iter().filter_map(pair).collect())
}

/// Which of the hub's two partners `side` is: by its header, by the hub's marker for it, or by name.
fn project(scratch: &Scratch, side: &Snapshot, hub: &Snapshot) -> Result<Option<&'static str>> {
    let partners = || PROJECTS[1..].iter().copied();
    let has = |path: String| side.files.contains_key(&path);
    if let Some(name) = partners().find(|name| has(format!("include/{name}.h")) || has(format!("{name}.h"))) {
        return Ok(Some(name));
    }
    for name in partners() {
        if let Some(marker) = hub.files.get(&marker_file(name))
            && side.repository.find_commit(scratch.read_text(marker)?.trim())?.is_some()
        {
            return Ok(Some(name));
        }
    }
    Ok(partners().find(|name| side.repository.folder_name().trim_end_matches(".cpp") == *name))
}

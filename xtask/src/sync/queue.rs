//! A patch queue: files of patches that a project keeps on top of upstream.

use std::collections::BTreeMap;

use anyhow::Result;
use ggml_harness_reports::sync::{Patch, PatchState};

use super::git::{trimmed, usage};
use super::layout::{inside, join, matches};
use super::pair::Pair;
use super::route::LIBRARY;
use super::scratch::{Files, differences};
use super::subject::HUB;

#[derive(Default)]
pub struct Queue {
    /// Each patch's path and text, in order. Those that do not touch the library are left out.
    patches: Vec<(String, Vec<u8>)>,
    /// The folder under which the patches name the library.
    folder: String,
}

/// Upstream's library with the queue applied, under the repository's paths.
#[derive(Default)]
pub struct Patched {
    pub files: Files,
    pub states: Vec<Patch>,
    /// The patches that changed each file.
    pub authors: BTreeMap<String, Vec<String>>,
}

impl Queue {
    pub fn find(pair: &Pair) -> Result<Self> {
        let Pair { scratch, here, route, .. } = pair;
        let in_queue = |path: &&String| match &route.layout.patches {
            Some(folder) => inside(folder, path).is_some(),
            // llama.cpp and whisper.cpp send their changes upstream, and patch only their own files.
            None => {
                route.receiver.is_none() && path.rsplit('/').skip(1).any(|folder| folder.contains("patches"))
            }
        };
        let mut paths: Vec<String> = Vec::new();
        match here.files.keys().filter(in_queue).find_map(|path| Some((path, path.strip_suffix("/series")?)))
        {
            Some((series, folder)) => {
                let text = scratch.read_text(&here.files[series])?;
                let names = text.lines().filter_map(|line| line.split_whitespace().next());
                for path in names.filter(|name| !name.starts_with('#')).map(|name| join(folder, name)) {
                    if !here.files.contains_key(&path) {
                        return Err(usage(format!("{series} names {path}, which is not there")));
                    }
                    paths.push(path);
                }
            }
            None => paths.extend(
                here.files.keys().filter(in_queue).filter(|p| matches(&["*.patch", "*.diff"], p)).cloned(),
            ),
        }
        if paths.is_empty() {
            return match &route.layout.patches {
                Some(folder) => Err(usage(format!("the layout's folder of patches `{folder}` has none"))),
                None => Ok(Self::default()),
            };
        }

        let mut patches = Vec::new();
        for (path, text) in
            paths.iter().zip(scratch.read_all(paths.iter().map(|path| here.files[path].id.as_str()))?)
        {
            let text = as_git_wrote_it(text);
            let listed = scratch.git(["apply", "--numstat", "-z"]).input(text.clone()).fields();
            let listed = listed.map_err(|error| usage(format!("cannot read the patch {path}: {error}")))?;
            let touched: Vec<_> =
                listed.iter().filter_map(|line| line.rsplit('\t').next()).map(String::from).collect();
            patches.push((path.clone(), text, touched));
        }
        // Other libraries have a `src` and patches too, so the name must be one of ggml's.
        let library: Vec<_> = pair.upstream.files.keys().filter_map(|path| route.in_library(path)).collect();
        let is_ggml = |folder: &str, path: &str| {
            inside(folder, path).is_some_and(|path| {
                let is_named = route.layout.patches.is_some() || !folder.is_empty() || path.contains(HUB);
                matches(&LIBRARY, path) && (is_named || path.contains('/') && library.contains(&path))
            })
        };
        let touches = |folder: &str, touched: &[String]| touched.iter().any(|path| is_ggml(folder, path));
        let folders = [route.folder.as_str(), HUB, ""];
        let folder = folders.into_iter().find(|folder| patches.iter().any(|patch| touches(folder, &patch.2)));
        let Some(folder) = folder else { return Ok(Self::default()) };
        // A folder with one patch to ggml is ggml's queue, so its patches to CMakeLists.txt count too.
        let parent = |path: &str| path.rsplit_once('/').map(|(parent, _)| parent.to_owned());
        let queues: Vec<_> =
            patches.iter().filter(|patch| touches(folder, &patch.2)).map(|patch| parent(&patch.0)).collect();
        let in_library = |path: &String| inside(folder, path).is_some_and(|path| matches(&LIBRARY, path));
        patches.retain(|(path, _, touched)| queues.contains(&parent(path)) && touched.iter().any(in_library));
        Ok(Self {
            patches: patches.into_iter().map(|(path, text, _)| (path, text)).collect(),
            folder: folder.to_owned(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.patches.is_empty()
    }

    /// Tries each patch in turn on upstream at `commit`. One that conflicts is left out.
    pub fn apply(&self, pair: &Pair, commit: &str) -> Result<Patched> {
        let Pair { scratch, route, .. } = pair;
        let mut patched = Patched::default();
        if self.is_empty() {
            return Ok(patched);
        }
        let library = format!("{commit}:{}", route.upstream_folder);
        scratch.git(["read-tree", "--empty"]).bytes()?;
        scratch.git(["read-tree", "-i", &format!("--prefix={}", self.folder), &library]).bytes()?;
        let parts = LIBRARY.map(|part| join(&self.folder, part));
        let only_library: Vec<_> = parts
            .iter()
            .flat_map(|part| [format!("--include={part}"), format!("--include={part}/*")])
            .collect();
        let placed = |tree: &str| -> Result<Files> {
            let files = scratch.files(&format!("{tree}:{}", self.folder))?.into_iter();
            let library = files.filter(|(path, _)| matches(&LIBRARY, path));
            Ok(library.filter_map(|(path, entry)| Some((route.place(&path)?, entry))).collect())
        };
        let mut tree = scratch.git(["write-tree"]).text()?;
        patched.files = placed(&tree)?;

        for (path, text) in &self.patches {
            let attempt = |options: &[&str]| {
                let git = scratch.git(["apply", "--cached", "--whitespace=nowarn"]).args(options);
                git.args(&only_library).input(text.clone()).output()
            };
            let (mut state, mut detail) = (PatchState::AlreadyUpstream, None);
            if !attempt(&["--reverse", "--check"])?.status.success() {
                let plain = attempt(&[])?;
                if plain.status.success() || attempt(&["--3way"])?.status.success() {
                    let after = scratch.git(["write-tree"]).text()?;
                    state = if after == tree { PatchState::AlreadyUpstream } else { PatchState::Applies };
                    let files = placed(&after)?;
                    for change in differences(&patched.files, &files) {
                        patched.authors.entry(change.path).or_default().push(path.clone());
                    }
                    (tree, patched.files) = (after, files);
                } else {
                    let reason =
                        trimmed(&plain.stderr).lines().next().map(|line| line.replace("error: ", ""));
                    (state, detail) = (PatchState::Conflicts, reason);
                    scratch.git(["read-tree", &tree]).bytes()?;
                }
            }
            patched.states.push(Patch { path: path.clone(), state, detail });
        }
        Ok(patched)
    }
}

/// git never ends a header with CR, so a patch that has one was converted as a whole.
fn as_git_wrote_it(text: Vec<u8>) -> Vec<u8> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let lines = || text.split_inclusive(|&byte| byte == b'\n');
    if !lines().any(|line| line.starts_with(b"+++ ") && line.ends_with(b"\r\n")) {
        return text.to_vec();
    }
    lines()
        .flat_map(|line| line.strip_suffix(b"\r\n").map_or([line, b""], |line| [line, b"\n"]))
        .flatten()
        .copied()
        .collect()
}

//! A patch queue: files of patches that a project keeps on top of upstream.

use std::collections::{BTreeMap, HashMap};

use ggml_harness_reports::sync::{Patch, PatchState};
use ggml_harness_vocabulary::git::trimmed;
use ggml_harness_vocabulary::{During, Failure, Result, bail, ensure};
use itertools::Itertools;

use super::layout::{inside, join, matches};
use super::numbering::HUB;
use super::pair::Pair;
use super::route::{LIBRARY, SyncRoute};
use super::scratch::Files;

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
        let paths = patch_files(pair)?;
        if paths.is_empty() {
            let Some(folder) = &route.layout.patches else { return Ok(Self::default()) };
            bail!(Usage, "the layout's folder of patches `{folder}` has none");
        }
        let texts = scratch.read_all(paths.iter().map(|path| here.files[path].id.as_str()))?;
        let mut patches = Vec::new();
        for (path, text) in paths.into_iter().zip(texts.into_iter().map(as_git_wrote_it)) {
            let listed = scratch.git(["apply", "--numstat", "-z"]).input(text.clone()).fields();
            let listed = listed.map_err(Failure::usage).during(|| format!("cannot read the patch {path}"))?;
            let touched = listed.iter().filter_map(|line| line.rsplit('\t').next());
            patches.push((path, text, touched.map(String::from).collect_vec()));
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
        let patches = patches.into_iter().map(|(path, text, _)| (path, text)).collect();
        Ok(Self { patches, folder: folder.to_owned() })
    }

    /// A project with a marker and no queue means to hold the library and nothing else. Any other may
    /// leave parts out, and keep files of its own among ggml's.
    pub fn allows_subset(&self, route: &SyncRoute) -> bool {
        route.marker_file.is_none() || !self.patches.is_empty()
    }

    /// The lines that the patches add (1) and remove (-1), by the repository's path.
    pub fn edits(&self, route: &SyncRoute) -> HashMap<String, Vec<(&[u8], isize)>> {
        let mut edits: HashMap<_, Vec<_>> = HashMap::new();
        for (_, text) in &self.patches {
            let mut file = None;
            for line in text.split(|&byte| byte == b'\n') {
                if let Some(name) = line.strip_prefix(b"+++ ") {
                    let name = String::from_utf8_lossy(name);
                    let name = name.split('\t').next().unwrap_or_default();
                    let path = name.split_once('/').and_then(|(_, path)| inside(&self.folder, path));
                    file = path.and_then(|path| route.place(path));
                } else if let (Some(file), [sign @ (b'+' | b'-'), rest @ ..]) = (&file, line) {
                    edits.entry(file.clone()).or_default().push((rest, if *sign == b'+' { 1 } else { -1 }));
                }
            }
        }
        edits
    }

    /// Tries each patch in turn on upstream at `commit`. One that conflicts is left out.
    pub fn apply(&self, pair: &Pair, commit: &str) -> Result<Patched> {
        let Pair { scratch, route, .. } = pair;
        let mut patched = Patched::default();
        if self.patches.is_empty() {
            return Ok(patched);
        }
        let library = format!("{commit}:{}", route.upstream_folder);
        scratch.git(["read-tree", "--empty"]).bytes()?;
        scratch.git(["read-tree", "-i", &format!("--prefix={}", self.folder), &library]).bytes()?;
        let include = |part: String| [format!("--include={part}"), format!("--include={part}/*")];
        let only_library = LIBRARY.map(|part| include(join(&self.folder, part))).concat();
        let place =
            |path: &str| route.place(inside(&self.folder, path).filter(|path| matches(&LIBRARY, path))?);
        let mut tree = scratch.git(["write-tree"]).text()?;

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
                    let changed =
                        scratch.git(["diff-tree", "-r", "-z", "--name-only", &tree, &after]).fields()?;
                    for file in changed.iter().filter_map(|file| place(file)) {
                        patched.authors.entry(file).or_default().push(path.clone());
                    }
                    tree = after;
                } else {
                    state = PatchState::Conflicts;
                    detail = trimmed(&plain.stderr).lines().next().map(|line| line.replace("error: ", ""));
                    scratch.git(["read-tree", &tree]).bytes()?;
                }
            }
            patched.states.push(Patch { path: path.clone(), state, detail });
        }
        let files = scratch.files(&tree)?.into_iter();
        patched.files = files.filter_map(|(path, entry)| Some((place(&path)?, entry))).collect();
        Ok(patched)
    }
}

/// The paths of the project's patches, in the order of its `series` if it has one.
fn patch_files(Pair { scratch, here, route, .. }: &Pair) -> Result<Vec<String>> {
    let in_queue = |path: &&String| match &route.layout.patches {
        Some(folder) => inside(folder, path).is_some(),
        // llama.cpp and whisper.cpp send their changes upstream, and patch only their own files.
        None => route.receiver.is_none() && path.rsplit('/').skip(1).any(|part| part.contains("patches")),
    };
    let files = here.files.keys().filter(in_queue);
    let Some(folder) = files.clone().find_map(|path| path.strip_suffix("/series")) else {
        return Ok(files.filter(|path| matches(&["*.patch", "*.diff"], path)).cloned().collect());
    };
    let series = format!("{folder}/series");
    let text = scratch.read_text(&here.files[&series])?;
    let names = text.lines().filter_map(|line| line.split_whitespace().next());
    let paths = names.filter(|name| !name.starts_with('#')).map(|name| join(folder, name)).collect_vec();
    for path in &paths {
        ensure!(here.files.contains_key(path), Usage, "{series} names {path}, which is not there");
    }
    Ok(paths)
}

/// git never ends a header with CR, so a patch that has one was converted as a whole.
fn as_git_wrote_it(text: Vec<u8>) -> Vec<u8> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let lines = || text.split_inclusive(|&byte| byte == b'\n');
    if !lines().any(|line| line.starts_with(b"+++ ") && line.ends_with(b"\r\n")) {
        return text.to_vec();
    }
    let parts = lines().flat_map(|line| line.strip_suffix(b"\r\n").map_or([line, b""], |line| [line, b"\n"]));
    parts.flatten().copied().collect()
}

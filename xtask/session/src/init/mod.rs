//! The files with which a project starts: its own file, and the workflows that call ours.

use std::path::{Path, PathBuf};

use ggml_harness_backends::source::{Origin, PROJECT_FILE};
use ggml_harness_vocabulary::git::{Git, Repository};
use ggml_harness_vocabulary::{Result, bail, ensure};
use itertools::Itertools;
use regex::regex;

const WORKFLOWS: [(&str, &str); 3] = [
    ("ggml.yml", include_str!("ggml.yml")),
    ("ggml-comment.yml", include_str!("ggml-comment.yml")),
    ("ggml-release.yml", include_str!("ggml-release.yml")),
];
/// Their toolkits take too long to build with for a release that nobody has asked for.
const SLOW_BACKENDS: [&str; 3] = ["cuda", "hip", "sycl"];

/// Where the workflows take ggml-harness from.
#[derive(Clone, Debug)]
pub struct Home {
    repository: String,
    revision: String,
}

impl Home {
    pub fn parse(text: &str) -> Result<Self, String> {
        let parts = regex!(r"^([A-Za-z0-9-]+/[A-Za-z0-9._-]+)@([A-Za-z0-9._/-]+)$").captures(text);
        let parts = parts.ok_or("write it like OWNER/ggml-harness@v0.1.0")?;
        Ok(Self { repository: parts[1].to_owned(), revision: parts[2].to_owned() })
    }
}

/// Each file's path and text, for the project around the current folder. Nothing is written.
pub fn files(source: Option<&Path>, home: &Home, profile: &str) -> Result<Vec<(PathBuf, String)>> {
    let root = dunce::canonicalize(Repository::given_or_current(None)?.root)?;
    let Origin::Folder(ggml) = source.map_or_else(|| Origin::around(&root), Origin::parse)? else {
        bail!(Usage, "no ggml was found in {}; give its folder as --source", root.display());
    };
    ensure!(ggml.starts_with(&root), Usage, "{} is outside the repository", ggml.display());
    let git = |arguments: [&str; 3]| Git::new(&root, arguments).text().ok();
    let branch = git(["symbolic-ref", "--short", "refs/remotes/origin/HEAD"])
        .and_then(|name| Some(name.strip_prefix("origin/")?.to_owned()))
        .or_else(|| git(["symbolic-ref", "--short", "HEAD"]));
    let workflows = WORKFLOWS.map(|(name, text)| {
        let text = text
            .replace("@REPOSITORY@", &home.repository)
            .replace("@REVISION@", &home.revision)
            .replace("@PROFILE@", &quoted(profile))
            .replace("@BRANCH@", &quoted(branch.as_deref().unwrap_or("main")));
        (root.join(".github/workflows").join(name), text)
    });
    Ok([(root.join(PROJECT_FILE), project_file(&root, &ggml)?)].into_iter().chain(workflows).collect())
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn project_file(root: &Path, ggml: &Path) -> Result<String> {
    let has = |backend: &str| ggml.join(format!("src/ggml-{backend}")).is_dir();
    let folder = ggml.strip_prefix(root).unwrap_or(ggml).iter().map(|part| part.to_string_lossy()).join("/");
    let mut lines = vec![
        "format: 1".to_owned(),
        format!("source: {}", quoted(if folder.is_empty() { "." } else { &folder })),
        "\nrelease:\n  archive:".to_owned(),
    ];
    lines.extend(archive(root, folder == "ggml")?.into_iter().map(|line| format!("    {line}")));
    lines.extend(has("rpc").then(|| "    plugins: [rpc]".to_owned()));
    lines.push("  legs:\n    cpu: {platform: linux-x64}".to_owned());
    lines.extend(has("vulkan").then(|| "    vulkan: {platform: linux-x64, variant: vulkan}".to_owned()));
    let slow = SLOW_BACKENDS.into_iter().filter(|backend| has(backend));
    lines.extend(slow.map(|name| format!("    # {name}: {{platform: linux-x64, variant: {name}}}")));
    lines.push("    # windows: {platform: windows-x64}".to_owned());
    let metal = if has("metal") { ", archive: {plugins: [metal]}" } else { "" };
    lines.push(format!("    # macos: {{platform: macos-aarch64{metal}}}\n"));
    Ok(lines.join("\n"))
}

/// The project's name, and if its own CMake files build ggml, its `-cli` and `-server` programs.
fn archive(root: &Path, builds_ggml: bool) -> Result<Vec<String>> {
    let read = |path: &Path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned();
    let top = read(&root.join("CMakeLists.txt"));
    let declared = regex!(r#"(?im)^\s*project\s*\(\s*"?([a-z0-9]+(?:[_-][a-z0-9]+)*)"#).captures(&top);
    let name = declared.map_or("ggml".to_owned(), |found| found[1].to_ascii_lowercase());
    let mut lines = vec![format!("project: {}", quoted(&name))];
    let mut targets = Vec::new();
    for path in
        Git::new(root, ["ls-files", "-z"]).fields()?.iter().filter(|it| it.ends_with("CMakeLists.txt"))
    {
        let text = read(&root.join(path));
        let made =
            regex!(r"(?m)^\s*(?:add_executable\s*\(|set\s*\(\s*TARGET\s)\s*([\w-]+)-(cli|server)[\s)]");
        targets.extend(
            made.captures_iter(&text).filter(|it| it[1] == name).map(|it| format!("{name}-{}", &it[2])),
        );
    }
    if builds_ggml && !targets.is_empty() {
        lines.push(format!("cmake-targets: [{}]", targets.iter().sorted().dedup().join(", ")));
        let outside = regex!(r"(?m)^\s*option\s*\(\s*(\w+_(?:OPENSSL|CURL|USE_PREBUILT_UI))\s");
        let options = outside.captures_iter(&top).map(|it| format!("{}: OFF", &it[1])).join(", ");
        if !options.is_empty() {
            lines.push("# These would link a library of the build machine's, or download files.".to_owned());
            lines.push(format!("options: {{{options}}}"));
        }
    }
    Ok(lines)
}

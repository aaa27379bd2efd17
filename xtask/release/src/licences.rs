//! Whose a bundled library is, and under what terms.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use xshell::{Shell, cmd};

/// The package that some of an archive's files come from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Package {
    pub name: String,
    pub version: String,
}

/// The package of a toolchain's library and its licence files, by the word of whatever installed it.
pub fn of_library(library: &Path) -> Option<(Package, Vec<PathBuf>)> {
    let library = fs::canonicalize(library).ok()?;
    of_conda(&library).or_else(|| of_debian(&library)).filter(|(_, files)| !files.is_empty())
}

/// The files in `folder` that are named as licences are.
pub fn in_folder(folder: &Path) -> Vec<PathBuf> {
    let is_licence = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_ascii_uppercase();
        path.is_file()
            && ["LICENSE", "LICENCE", "COPYING", "NOTICE", "EULA"].iter().any(|start| name.starts_with(start))
    };
    files(folder).filter(is_licence).collect()
}

pub fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path())
}

fn of_conda(library: &Path) -> Option<(Package, Vec<PathBuf>)> {
    #[derive(Deserialize)]
    struct Installed {
        #[serde(flatten)]
        package: Package,
        files: Vec<PathBuf>,
        extracted_package_dir: PathBuf,
    }
    let prefix = library.ancestors().find(|folder| folder.join("conda-meta").is_dir())?;
    let all = files(&prefix.join("conda-meta"));
    let mut all = all.filter_map(|file| serde_json::from_slice::<Installed>(&fs::read(file).ok()?).ok());
    let installed = all.find(|installed| installed.files.iter().any(|file| prefix.join(file) == library))?;
    let licences = files(&installed.extracted_package_dir.join("info/licenses"));
    Some((installed.package, licences.filter(|path| path.is_file()).collect()))
}

fn of_debian(library: &Path) -> Option<(Package, Vec<PathBuf>)> {
    let shell = Shell::new().ok()?;
    let owner = cmd!(shell, "dpkg-query --search {library}").ignore_stderr().read().ok()?;
    let (name, format) = (owner.split(':').next()?, "${Version}");
    let version =
        cmd!(shell, "dpkg-query --show --showformat {format} {name}").ignore_stderr().read().ok()?;
    let copyright = Path::new("/usr/share/doc").join(name).join("copyright");
    let package = Package { name: name.to_owned(), version };
    Some((package, copyright.is_file().then_some(copyright).into_iter().collect()))
}

//! How a variant is packaged. The doc comments here become the JSON schema's descriptions.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::file::Scalar;

/// A release archive. Every key has a default.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Archive {
    /// The file's name without its extension. The default is `{project}-{tag}-bin-{os}-{label}-{arch}`.
    pub name: Option<String>,
    /// The `{project}` in the name. The default is `ggml`.
    pub project: Option<String>,
    /// The `{label}` in the name. The default is the variant's name.
    pub label: Option<String>,
    /// The CPU variant whose files a GPU plug-in is merged with. The default is `cpu`.
    pub base: Option<String>,
    /// ggml's names of the ISA levels to build, or `*` for all that the compiler supports.
    pub levels: Option<Vec<String>>,
    /// Further variants whose plug-ins it holds, such as `rpc`.
    pub plugins: Vec<String>,
    /// CMake targets of the project that vendors ggml, packaged beside it.
    pub cmake_targets: Vec<String>,
    /// CMake cache variables for the release, merged over the variant's.
    #[schemars(with = "BTreeMap<String, Scalar>")]
    pub options: BTreeMap<String, String>,
    /// The oldest `glibc`, `glibcxx`, `cxxabi`, `macos` or `windows` that it must run on.
    #[schemars(with = "BTreeMap<String, Scalar>")]
    pub floor: BTreeMap<String, String>,
    /// Libraries that are not shipped, each with who supplies it: `os`, `runtime`, `driver` or `toolkit`.
    pub outside: BTreeMap<String, String>,
    /// Ship the toolkit's run-time libraries in a second archive, whose name starts with this.
    pub companion: Option<String>,
    /// The companion's whole name, written as `name` is.
    pub companion_name: Option<String>,
    /// Further licence files, relative to the current folder.
    pub licences: Vec<PathBuf>,
}

impl Archive {
    /// Lists and maps are added to those of `under`, and other keys replace its.
    pub(crate) fn over(self, under: Self) -> Self {
        Self {
            name: self.name.or(under.name),
            project: self.project.or(under.project),
            label: self.label.or(under.label),
            base: self.base.or(under.base),
            levels: self.levels.or(under.levels),
            plugins: [under.plugins, self.plugins].concat(),
            cmake_targets: [under.cmake_targets, self.cmake_targets].concat(),
            options: under.options.into_iter().chain(self.options).collect(),
            floor: under.floor.into_iter().chain(self.floor).collect(),
            outside: under.outside.into_iter().chain(self.outside).collect(),
            companion: self.companion.or(under.companion),
            companion_name: self.companion_name.or(under.companion_name),
            licences: [under.licences, self.licences].concat(),
        }
    }
}

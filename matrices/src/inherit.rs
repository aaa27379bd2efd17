//! Lays one definition over the variant that it inherits from.

use ggml_harness_vocabulary::suggest;
use regex::regex;
use strum::IntoEnumIterator;

use crate::file::{Scalar, VariantEntry};
use crate::{Backend, Isa, Variant, targets};

/// A message, after the field that it is about.
type Mistake = (&'static str, String);

pub(crate) fn apply(parent: Option<Variant>, name: &str, entry: &VariantEntry) -> Result<Variant, Mistake> {
    let mut variant = match (parent, entry.backend) {
        (Some(parent), _) => parent,
        (None, Some(backend)) => Variant::new(name, backend),
        (None, None) => return Err(("backend", format!("`{name}` needs `backend` or `inherits`"))),
    };
    variant.name = name.to_owned();
    variant.backend = entry.backend.unwrap_or(variant.backend);
    variant.platform = entry.platform.or(variant.platform);
    variant.gates = entry.gates.unwrap_or(variant.gates);
    variant.software = entry.software.unwrap_or(variant.software);
    variant.package_edits = entry.package_edits.unwrap_or(variant.package_edits);
    variant.slowdown = entry.slowdown.map_or(variant.slowdown, u32::from);
    variant.precision = entry.precision.clone().unwrap_or(variant.precision);
    variant.guard = entry.guard.clone().or(variant.guard);
    variant.guard.take_if(|text| text.trim().is_empty());
    variant.under = entry.under.clone().unwrap_or(variant.under);
    variant.fails_on = entry.fails_on.clone().or(variant.fails_on);
    variant.fails_on.take_if(|text| text.trim().is_empty());
    variant.requires.extend(entry.requires.clone());
    variant.flags.extend_from_slice(&entry.flags);
    variant.edits.extend_from_slice(&entry.edits);
    variant.needs.extend_from_slice(&entry.needs);
    if let Some(wanted) = &entry.isa {
        let hint = || suggest::hint(wanted, Isa::iter().map(Isa::name));
        variant.isa = wanted.parse().map_err(|_| ("isa", format!("no ISA level `{wanted}`{}", hint())))?;
    }
    if let Some(items) = &entry.targets {
        variant.targets = items.iter().map(|Scalar(target)| target.clone()).collect();
        variant.local_targets = false;
    }
    variant.local_targets = entry.local_targets.unwrap_or(variant.local_targets);
    for (field, given, merged) in
        [("options", &entry.options, &mut variant.options), ("env", &entry.env, &mut variant.env)]
    {
        for (key, Scalar(value)) in given {
            if key.is_empty() || !key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                return Err((field, format!("the key `{key}` may hold only letters, digits and `_`")));
            }
            merged.insert(key.clone(), value.clone());
        }
    }
    check(&variant).map(|()| variant)
}

/// Finds keys that contradict each other.
fn check(variant: &Variant) -> Result<(), Mistake> {
    let backend = variant.backend.name();
    for target in &variant.targets {
        let checked = match variant.backend {
            Backend::Cuda => target.parse::<targets::Cuda>().map(drop),
            Backend::Hip => target.parse::<targets::Amd>().map(drop),
            _ => Err(format!("only cuda and hip have targets, and this is {backend}")),
        };
        checked.map_err(|message| ("targets", message))?;
    }
    if matches!(variant.backend, Backend::Cuda | Backend::Hip) && variant.targets.is_empty() {
        return Err(("targets", format!("a {backend} variant needs `targets`, or `inherits: {backend}`")));
    }
    let target_options =
        ["CMAKE_CUDA_ARCHITECTURES", "CMAKE_HIP_ARCHITECTURES", "GPU_TARGETS", "AMDGPU_TARGETS"];
    if let Some(option) = target_options.iter().find(|&&option| variant.options.contains_key(option)) {
        return Err(("options", format!("give the list as `targets`, not as {option}")));
    }
    if variant.software && !matches!(variant.backend, Backend::Vulkan | Backend::Opencl | Backend::Sycl) {
        return Err(("software", format!("{backend} has no software device; vulkan, opencl and sycl do")));
    }
    if let (Some(platform), Some(arch)) = (variant.platform, variant.isa.arch())
        && platform.arch() != arch
    {
        return Err(("isa", format!("`{}` is not a level of {platform}", variant.isa.name())));
    }
    // A workflow installs them.
    if let Some(package) = variant.requires.values().find(|it| !regex!("^[a-z0-9][a-z0-9+.-]+$").is_match(it))
    {
        return Err(("requires", format!("`{package}` is not the name of a Debian package")));
    }
    match variant.edits.iter().find(|edit| edit.find.is_empty() || edit.reason.trim().is_empty()) {
        Some(edit) => Err(("edits", format!("the edit of {} needs text in `find` and `reason`", edit.file))),
        None => Ok(()),
    }
}

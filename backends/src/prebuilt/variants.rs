//! The variants of a finished ggml: one for each of its backends.

use ggml_harness_matrices::{Backend, Isa, Matrix, Variant};
use itertools::Itertools;

use super::Prebuilt;
use crate::subject::CpuKernels;
use crate::worker::{self, Hello};
use crate::{binary, cpu, prerequisites};

const RELAXED: &str = "cpu-relaxed";

impl Prebuilt {
    /// The CPU's is first. A backend that the matrix does not declare has one too, which [`Self::adopt`] refuses.
    pub fn variants(&self, matrix: &Matrix) -> Vec<Variant> {
        let built_in = Matrix::built_in();
        let is_unknown = |name: &str| matrix.first_of_backend(name).is_none();
        let names = self.backends().sorted_by_key(|name| (*name != Backend::Cpu.name(), is_unknown(name)));
        names
            .map(|name| self.variant(if Backend::named(name).is_some() { &built_in } else { matrix }, name))
            .collect()
    }

    fn variant(&self, matrix: &Matrix, name: &str) -> Variant {
        let first = matrix.first_of_backend(name);
        let backend = first.map_or(Backend::Cpu, |first| first.backend);
        let mut variant = Variant::new(name, backend);
        let is_half = backend == Backend::Sycl && self.settings.switch("GGML_SYCL_F16") == Some(true);
        if let Some(usual) = if is_half { matrix.variant("sycl-f16").ok() } else { first } {
            (variant.precision, variant.slowdown) = (usual.precision.clone(), usual.slowdown);
        }
        if variant.precision == "cpu" && self.settings.has_fast_math() {
            variant.precision = RELAXED.to_owned();
        }
        let sanitizers = self.settings.sanitizer_flags();
        if let Some(usual) = matrix.variant("cpu-asan").ok().filter(|_| !sanitizers.is_empty()) {
            variant.env.clone_from(&usual.env);
            variant.env.retain(|name, _| std::env::var_os(name).is_none());
        }
        if sanitizers.iter().any(|flag| flag.contains("undefined")) {
            variant.options.insert("GGML_SANITIZE_UNDEFINED".to_owned(), "ON".to_owned());
        }
        variant.env.extend(worker::withheld_variables());
        variant
    }

    /// The name of the variant's backend, even if that is of an unknown kind.
    pub fn backend_of<'a>(&self, variant: &'a Variant) -> &'a str {
        if self.backends().contains(&variant.name.as_str()) { &variant.name } else { variant.backend.name() }
    }

    /// `variant` as it runs on this build, or why it cannot. One of the matrix may only add variables.
    pub fn adopt(&self, matrix: &Matrix, variant: &Variant) -> Result<Variant, String> {
        let (all, backend) = (self.variants(matrix), self.backend_of(variant));
        if matrix.first_of_backend(backend).is_none() {
            return Err(format!("no variant of the matrix declares the {backend} backend"));
        }
        let Some(own) = all.iter().find(|own| own.name == backend) else {
            return Err(format!("the build has no {backend} backend, only {}", self.backends().join(", ")));
        };
        let is_own = variant.name.split('@').next() == Some(backend);
        let is_plain = variant.options.is_empty() && variant.flags.is_empty() && variant.edits.is_empty();
        let is_for_here = variant.isa == Isa::Best && variant.platform.is_none() && !variant.software;
        let only_sets_variables = is_plain && is_for_here && variant.guard.is_none();
        if !is_own && !only_sets_variables {
            return Err(format!("it needs a build of its own; `{backend}` is this build as it is"));
        }
        let env = own.env.clone().into_iter().chain(variant.env.clone()).collect();
        let Variant { name, gates, under, fails_on, .. } = variant.clone();
        let adopted = Variant { name, env, gates, under, fails_on, ..own.clone() };
        self.obstacle(variant.backend)
            .or_else(|| prerequisites::missing_tool(variant))
            .map_or(Ok(adopted), Err)
    }

    fn obstacle(&self, backend: Backend) -> Option<String> {
        let binaries = binary::read_headers(&self.base.path);
        if !binaries.is_empty() && !binaries.iter().any(binary::Binary::is_for_this_machine) {
            return Some(format!("the build is for {}", binaries[0].platform()));
        }
        let can_serve = !self.base.is_archive && self.backends().contains(&Backend::Cpu.name());
        (backend == Backend::Rpc && !can_serve)
            .then(|| "its server needs shared libraries and the CPU backend".to_owned())
    }

    /// Those that the CPU backend says that it was compiled with.
    pub fn kernels(&self, hello: &Hello) -> CpuKernels {
        let mut kernels = cpu::Host::reported(&hello.cpu_features).kernels(Isa::Native);
        kernels.isa = kernels.level;
        if self.settings.has_fast_math() {
            kernels.precision = RELAXED.to_owned();
        }
        kernels
    }
}

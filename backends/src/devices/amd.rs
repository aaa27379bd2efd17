//! The GPUs that ROCm can use: from the kernel's topology on Linux, and the HIP SDK on Windows.

use std::path::Path;

use ggml_harness_matrices::targets::Amd;
use xshell::{Shell, cmd};

use super::{Asked, Gpu};

pub(super) fn gpus() -> Asked<Vec<Gpu>> {
    if !cfg!(windows) {
        // A container sees the host's topology even if it may not use the GPUs.
        std::fs::metadata("/dev/kfd").or(Err("no driver"))?;
        return from_topology(Path::new("/sys/class/kfd/kfd/topology/nodes"));
    }
    let program =
        Path::new(&std::env::var_os("HIP_PATH").ok_or("HIP_PATH is not set")?).join("bin/amdgpu-arch");
    let shell = Shell::new()?;
    Ok(cmd!(shell, "{program}").read()?.lines().filter_map(|line| gpu(line.trim())).collect())
}

fn gpu(target: &str) -> Option<Gpu> {
    let target: Amd = target.parse().ok()?;
    let lanes = vec![target.wave()];
    Some(Gpu { name: target.processor.clone(), target: Some(target.processor), lanes, ..Gpu::default() })
}

fn from_topology(nodes: &Path) -> Asked<Vec<Gpu>> {
    let property = |file: &Path, name: &str| -> Option<u64> {
        let text = std::fs::read_to_string(file).ok()?;
        text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
    };
    let gpus = crate::cache::list(nodes)?.into_iter().filter_map(|node| {
        // 90010 is gfx90a. A processor's node has 0, which is no target.
        let version = property(&node.join("properties"), "gfx_target_version")?;
        let found = gpu(&format!("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100))?;
        Some(Gpu { memory_bytes: property(&node.join("mem_banks/0/properties"), "size_in_bytes"), ..found })
    });
    Ok(gpus.collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cache::write;

    #[test]
    fn the_kernels_version_numbers_become_targets() {
        let nodes = tempfile::tempdir().unwrap();
        for (node, version) in [0, 90010, 110001].iter().enumerate() {
            let properties = format!("simd_count 4\ngfx_target_version {version}\n");
            write(&nodes.path().join(format!("{node}/properties")), properties).unwrap();
        }
        write(&nodes.path().join("2/mem_banks/0/properties"), "size_in_bytes 17179869184\n").unwrap();
        let gpus: Vec<_> = from_topology(nodes.path()).unwrap().iter().map(Gpu::to_string).collect();
        assert_eq!(gpus, ["gfx90a, target gfx90a, 64 lanes", "gfx1101, target gfx1101, 32 lanes, 16384 MiB"]);
    }
}

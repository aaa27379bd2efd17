//! The GPUs that ROCm can use: from the kernel's topology on Linux, and the HIP SDK on Windows.

use std::path::Path;

use ggml_harness_matrices::targets::Amd;
use itertools::Itertools;
use xshell::{Shell, cmd};

use super::{Asked, Gpu};

pub(super) fn gpus() -> Asked<Vec<Gpu>> {
    if !cfg!(windows) {
        // A container sees the host's topology even if it may not use the GPUs.
        std::fs::metadata("/dev/kfd").or(Err("no driver"))?;
        let all = from_topology(Path::new("/sys/class/kfd/kfd/topology/nodes"))?;
        return Ok(visible(all, |name| std::env::var(name).ok()));
    }
    let program =
        Path::new(&std::env::var_os("HIP_PATH").ok_or("HIP_PATH is not set")?).join("bin/amdgpu-arch");
    let shell = Shell::new()?;
    Ok(cmd!(shell, "{program}").read()?.lines().filter_map(|line| gpu(line.trim())).collect())
}

/// ROCr's list chooses among the kernel's GPUs, and HIP's among those. A list ends at an item that is no GPU.
fn visible(mut gpus: Vec<(u64, Gpu)>, variable: impl Fn(&str) -> Option<String>) -> Vec<Gpu> {
    let of_hip = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];
    let of_hip = of_hip.into_iter().find_map(|name| variable(name).filter(|list| !list.is_empty()));
    for list in [variable("ROCR_VISIBLE_DEVICES"), of_hip].into_iter().flatten() {
        let position = |item: &str| match item.trim().to_ascii_lowercase().strip_prefix("gpu-") {
            Some(start) => gpus.iter().position(|(id, _)| format!("{id:016x}").starts_with(start)),
            None => item.trim().parse().ok().filter(|index| *index < gpus.len()),
        };
        gpus = list.split(',').map_while(position).unique().map(|index| gpus[index].clone()).collect();
    }
    gpus.into_iter().map(|(_, gpu)| gpu).collect()
}

fn gpu(target: &str) -> Option<Gpu> {
    let target: Amd = target.parse().ok()?;
    let lanes = vec![target.wave()];
    Some(Gpu { name: target.processor.clone(), target: Some(target.processor), lanes, ..Gpu::default() })
}

/// In the order of the nodes' numbers, each with its unique id.
fn from_topology(nodes: &Path) -> Asked<Vec<(u64, Gpu)>> {
    let property = |file: &Path, name: &str| -> Option<u64> {
        let text = std::fs::read_to_string(file).ok()?;
        text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
    };
    let gpus = crate::cache::list(nodes)?
        .into_iter()
        .sorted_by_key(|node| node.as_os_str().len())
        .filter_map(|node| {
            // 90010 is gfx90a. A processor's node has 0, which is no target.
            let version = property(&node.join("properties"), "gfx_target_version")?;
            let found = gpu(&format!("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100))?;
            let memory_bytes = property(&node.join("mem_banks/0/properties"), "size_in_bytes");
            Some((
                property(&node.join("properties"), "unique_id").unwrap_or(0),
                Gpu { memory_bytes, ..found },
            ))
        });
    Ok(gpus.collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cache::write;

    #[test]
    fn a_gpu_that_is_hidden_from_ggml_is_not_counted() {
        let seen = |set: &[(&str, &str)]| {
            let all = [(1, "gfx906"), (0xab << 56, "gfx90a"), (3, "gfx1100")];
            let all = all.map(|(id, target)| (id, gpu(target).unwrap())).into();
            let variable = |name: &str| set.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
            visible(all, variable).iter().map(|gpu| &gpu.name).join(" ")
        };
        assert_eq!(seen(&[]), "gfx906 gfx90a gfx1100");
        assert_eq!(seen(&[("ROCR_VISIBLE_DEVICES", "2,GPU-AB")]), "gfx1100 gfx90a");
        assert_eq!(seen(&[("ROCR_VISIBLE_DEVICES", "1,2"), ("HIP_VISIBLE_DEVICES", "1")]), "gfx1100");
        assert_eq!(seen(&[("CUDA_VISIBLE_DEVICES", "0,7,1")]), "gfx906");
        assert_eq!(seen(&[("HIP_VISIBLE_DEVICES", "-1")]), "");
    }

    #[test]
    fn the_kernels_version_numbers_become_targets() {
        let nodes = tempfile::tempdir().unwrap();
        for (node, version) in [0, 90010, 110001].iter().enumerate() {
            let properties = format!("simd_count 4\ngfx_target_version {version}\n");
            write(&nodes.path().join(format!("{node}/properties")), properties).unwrap();
        }
        write(&nodes.path().join("2/mem_banks/0/properties"), "size_in_bytes 17179869184\n").unwrap();
        let gpus: Vec<_> = from_topology(nodes.path()).unwrap().iter().map(|it| it.1.to_string()).collect();
        assert_eq!(gpus, ["gfx90a, target gfx90a, 64 lanes", "gfx1101, target gfx1101, 32 lanes, 16384 MiB"]);
    }
}

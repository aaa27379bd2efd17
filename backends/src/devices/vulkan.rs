//! The Vulkan loader, through ash.
#![allow(unsafe_code)]

use std::ffi::CStr;

use ash::{Entry, Instance, vk};
use ggml_harness_matrices::Feature;
use itertools::Itertools;

use super::{Asked, Gpu, features};

pub(super) fn gpus() -> Asked<Vec<Gpu>> {
    // SAFETY: each call gets live structures and handles of this instance, which is never destroyed.
    unsafe {
        let entry = Entry::load().or(Err("no loader"))?;
        // ggml needs 1.2, and ash panics on a function that an older loader lacks.
        let version = entry.try_enumerate_instance_version()?.unwrap_or(vk::API_VERSION_1_0);
        if version < vk::API_VERSION_1_2 {
            return Err("the loader is older than Vulkan 1.2".into());
        }
        let application = vk::ApplicationInfo::default().api_version(version);
        let mut wanted = vk::InstanceCreateInfo::default().application_info(&application);
        // MoltenVK is listed only on request.
        let portability = [ash::khr::portability_enumeration::NAME.as_ptr()];
        if cfg!(target_os = "macos") {
            let flag = vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR;
            wanted = wanted.flags(flag).enabled_extension_names(&portability);
        }
        let instance = match entry.create_instance(&wanted, None) {
            Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => return Err("no driver".into()),
            instance => instance?,
        };
        let mut devices = instance.enumerate_physical_devices()?;
        devices.retain(|&it| instance.get_physical_device_properties(it).api_version >= vk::API_VERSION_1_2);
        let found: Vec<_> = devices.into_iter().map(|device| describe(&instance, device)).try_collect()?;
        // A GPU with two drivers is listed twice.
        Ok(found.into_iter().unique_by(|(uuid, _)| *uuid).map(|(_, gpu)| gpu).collect())
    }
}

/// # Safety
/// `device` is one of `instance`, with Vulkan 1.2.
unsafe fn describe(instance: &Instance, device: vk::PhysicalDevice) -> Asked<([u8; 16], Gpu)> {
    // SAFETY: the caller vouches for the handles.
    let (extensions, memory) = unsafe {
        let extensions = instance.enumerate_device_extension_properties(device)?;
        (extensions, instance.get_physical_device_memory_properties(device))
    };
    let has = |name: &CStr| extensions.iter().any(|one| one.extension_name_as_c_str() == Ok(name));
    let mut v11 = vk::PhysicalDeviceVulkan11Properties::default();
    let mut v12 = vk::PhysicalDeviceVulkan12Properties::default();
    let mut sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
    let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut v11).push_next(&mut v12);
    if has(ash::ext::subgroup_size_control::NAME) {
        all = all.push_next(&mut sizes);
    }
    let mut storage = vk::PhysicalDeviceVulkan11Features::default();
    let mut arithmetic = vk::PhysicalDeviceVulkan12Features::default();
    let mut offered =
        vk::PhysicalDeviceFeatures2::default().push_next(&mut storage).push_next(&mut arithmetic);
    // SAFETY: as above, and the chains hold only structures that the device knows.
    unsafe {
        instance.get_physical_device_properties2(device, &mut all);
        instance.get_physical_device_features2(device, &mut offered);
    }
    let properties = all.properties;
    let range = sizes.min_subgroup_size..=sizes.max_subgroup_size;
    let is_offered = |size: &u32| range.contains(size) || *size == v11.subgroup_size;
    let lanes: Vec<u32> = (0..8).map(|power| 1 << power).filter(is_offered).collect();
    let text = |text: &CStr| text.to_string_lossy().into_owned();
    let heaps = memory.memory_heaps_as_slice().iter();
    let local = heaps.filter(|heap| heap.flags.contains(vk::MemoryHeapFlags::DEVICE_LOCAL));
    let gpu = Gpu {
        name: text(properties.device_name_as_c_str()?),
        driver: Some(format!("{} {}", text(v12.driver_name_as_c_str()?), text(v12.driver_info_as_c_str()?))),
        software: ![vk::PhysicalDeviceType::DISCRETE_GPU, vk::PhysicalDeviceType::INTEGRATED_GPU]
            .contains(&properties.device_type),
        target: None,
        features: features([
            (Feature::Storage16, storage.storage_buffer16_bit_access == vk::TRUE),
            (Feature::F16, arithmetic.shader_float16 == vk::TRUE),
            (Feature::IntegerDot, has(ash::khr::shader_integer_dot_product::NAME)),
            (Feature::Coopmat, has(ash::khr::cooperative_matrix::NAME)),
            (Feature::Coopmat2, has(c"VK_NV_cooperative_matrix2")),
            (Feature::Wave32And64, lanes == [32, 64]),
        ]),
        lanes,
        memory_bytes: local.map(|heap| heap.size).max(),
    };
    Ok((v11.device_uuid, gpu))
}

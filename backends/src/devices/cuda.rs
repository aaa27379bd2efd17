//! NVIDIA's driver, through cudarc.
#![allow(unsafe_code)]

use cudarc::driver::result::{self, DriverError, device};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use ggml_harness_matrices::Feature;

use super::{Asked, Gpu, features};

pub(super) fn gpus() -> Asked<Vec<Gpu>> {
    // SAFETY: it only loads the driver. Every other call would panic without one.
    if !unsafe { sys::is_culib_present() } {
        return Err("no driver".into());
    }
    list().map_err(|DriverError(code)| format!("the driver answers {code:?}").into())
}

fn list() -> Result<Vec<Gpu>, DriverError> {
    result::init()?;
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result()?;
    (0..device::get_count()?).map(|ordinal| describe(device::get(ordinal)?, version)).collect()
}

fn describe(handle: sys::CUdevice, version: i32) -> Result<Gpu, DriverError> {
    // SAFETY: the handle came from `device::get`.
    let attribute = |which| unsafe { device::get_attribute(handle, which) };
    let capability = 10 * attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
        + attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
    // ggml's kernels for 12.x use instructions that only the `a` targets have.
    let suffix = if capability / 10 == 12 { "a" } else { "" };
    Ok(Gpu {
        name: device::get_name(handle)?,
        driver: Some(format!("for CUDA {}.{}", version / 1000, version % 1000 / 10)),
        software: false,
        target: Some(format!("{capability}{suffix}-real")),
        lanes: vec![attribute(Attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?.unsigned_abs()],
        features: features([
            (Feature::F16, capability >= 53),
            (Feature::IntegerDot, capability >= 61),
            (Feature::Coopmat, capability >= 70),
        ]),
        // SAFETY: as above.
        memory_bytes: Some(unsafe { device::total_mem(handle) }? as u64),
    })
}

//! The OpenCL loader.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ptr::null_mut;

use ggml_harness_matrices::Feature;
use libloading::Library;

use super::{Asked, Gpu, features};

type Handle = *mut c_void;
type Platforms = unsafe extern "system" fn(u32, *mut Handle, *mut u32) -> i32;
type Devices = unsafe extern "system" fn(Handle, u64, u32, *mut Handle, *mut u32) -> i32;
type Info = unsafe extern "system" fn(Handle, u32, usize, *mut u8, *mut usize) -> i32;

const MOST: usize = 64;
const ANY_TYPE: u64 = 0xffff_ffff;
const GPU_TYPE: u64 = 1 << 2;
const TYPE: u32 = 0x1000;
const GLOBAL_MEM_SIZE: u32 = 0x101f;
const NAME: u32 = 0x102b;
const DRIVER_VERSION: u32 = 0x102d;
const EXTENSIONS: u32 = 0x1030;

pub(super) fn gpus() -> Asked<Vec<Gpu>> {
    // SAFETY: the signatures are those of cl.h, and each call is told the size of its buffer.
    unsafe {
        let loader = Library::new(if cfg!(windows) { "OpenCL.dll" } else { "libOpenCL.so.1" });
        // Drivers start threads that do not survive being unloaded.
        let loader = Box::leak(Box::new(loader.or(Err("no loader"))?));
        let platforms = *loader.get::<Platforms>(b"clGetPlatformIDs")?;
        let devices = *loader.get::<Devices>(b"clGetDeviceIDs")?;
        let info = *loader.get::<Info>(b"clGetDeviceInfo")?;

        let platforms = handles(|list, count| platforms(MOST as u32, list, count));
        if platforms.is_empty() {
            return Err("no driver".into());
        }
        let of = |platform| handles(|list, count| devices(platform, ANY_TYPE, MOST as u32, list, count));
        let gpus = platforms.into_iter().flat_map(of).map(|device| {
            describe(|what| {
                let (mut bytes, mut size) = (vec![0; 1 << 16], 0);
                info(device, what, bytes.len(), bytes.as_mut_ptr(), &mut size);
                bytes.truncate(size);
                bytes
            })
        });
        Ok(gpus.collect())
    }
}

fn handles(fill: impl FnOnce(*mut Handle, *mut u32) -> i32) -> Vec<Handle> {
    let (mut list, mut count) = (vec![null_mut(); MOST], 0);
    let status = fill(list.as_mut_ptr(), &mut count);
    list.truncate(if status == 0 { count as usize } else { 0 });
    list
}

fn describe(info: impl Fn(u32) -> Vec<u8>) -> Gpu {
    let text = |what| String::from_utf8_lossy(&info(what)).trim_matches(['\0', ' ']).to_owned();
    let number = |what| info(what).try_into().ok().map(u64::from_ne_bytes);
    let extensions = text(EXTENSIONS);
    Gpu {
        name: text(NAME),
        driver: Some(text(DRIVER_VERSION)),
        software: number(TYPE).is_none_or(|bits| bits & GPU_TYPE == 0),
        features: features([
            (Feature::F16, extensions.contains("cl_khr_fp16")),
            (Feature::IntegerDot, extensions.contains("cl_khr_integer_dot_product")),
        ]),
        memory_bytes: number(GLOBAL_MEM_SIZE),
        ..Gpu::default()
    }
}

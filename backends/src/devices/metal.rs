//! The device that macOS gives a program by default, which is the one that ggml takes.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};

use libloading::Library;

use super::{Asked, Gpu};

type Object = *const c_void;

pub(super) fn gpus() -> Asked<Vec<Gpu>> {
    if !cfg!(target_os = "macos") {
        return Err("this is not macOS".into());
    }
    // SAFETY: the signatures are those of Apple's headers, and each message takes no argument.
    unsafe {
        let framework = |name| Library::new(format!("/System/Library/Frameworks/{name}.framework/{name}"));
        // Without CoreGraphics a command-line program gets no default device.
        let (_graphics, metal) = (framework("CoreGraphics")?, framework("Metal")?);
        let runtime = Library::new("/usr/lib/libobjc.A.dylib")?;
        let selector = *runtime.get::<unsafe extern "C" fn(*const c_char) -> Object>(b"sel_registerName")?;
        let send = *runtime.get::<unsafe extern "C" fn(Object, Object) -> Object>(b"objc_msgSend")?;
        let ask = |object, message: &CStr| send(object, selector(message.as_ptr()));

        let device = metal.get::<unsafe extern "C" fn() -> Object>(b"MTLCreateSystemDefaultDevice")?();
        if device.is_null() {
            return Err("macOS offers none".into());
        }
        let name = CStr::from_ptr(ask(ask(device, c"name"), c"UTF8String").cast()).to_string_lossy();
        let memory = ask(device, c"recommendedMaxWorkingSetSize").addr() as u64;
        // That of a virtual machine lacks what ggml's products, norms and attention need.
        let software = name.contains("Paravirtual");
        Ok(vec![Gpu { name: name.into_owned(), software, memory_bytes: Some(memory), ..Gpu::default() }])
    }
}

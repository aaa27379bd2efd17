//! The libraries that a machine has without our shipping them.

use ggml_harness_reports::release::{Claims, Provider};

use super::matches;

const LINUX: &str = "libc.so.6 libm.so.6 libmvec.so.1 libdl.so.2 libpthread.so.0 librt.so.1 libutil.so.1 \
    libresolv.so.2 libgcc_s.so.1 libstdc++.so.6 ld-linux*.so.* ld64.so.* libc.musl-*.so.1";
const ANDROID: &str = "libc.so libm.so libdl.so liblog.so libandroid.so";
const MACOS: &str = "/usr/lib/*.dylib /System/Library/Frameworks/*";
const WINDOWS: &str = "advapi32.dll api-ms-win-*.dll avrt.dll bcrypt.dll bcryptprimitives.dll cfgmgr32.dll \
    combase.dll comctl32.dll comdlg32.dll crypt32.dll d3d11.dll d3d12.dll dbghelp.dll dnsapi.dll dsound.dll \
    dwmapi.dll dxcore.dll dxgi.dll gdi32.dll imm32.dll iphlpapi.dll kernel32.dll kernelbase.dll ksuser.dll \
    mf.dll mfplat.dll mfreadwrite.dll mmdevapi.dll msvcrt.dll mswsock.dll ncrypt.dll netapi32.dll \
    normaliz.dll ntdll.dll ole32.dll oleaut32.dll opengl32.dll pdh.dll powrprof.dll propsys.dll psapi.dll \
    rpcrt4.dll secur32.dll setupapi.dll shcore.dll shell32.dll shlwapi.dll ucrtbase.dll user32.dll \
    userenv.dll uxtheme.dll version.dll winhttp.dll wininet.dll winmm.dll wintrust.dll wldap32.dll \
    ws2_32.dll wsock32.dll wtsapi32.dll";
const RUNTIMES: &str = "libgomp.so.1 libatomic.so.1 vcruntime140.dll vcruntime140_1.dll msvcp140.dll \
    msvcp140_*.dll vcomp140.dll python3*.dll libpython3*";
const DRIVERS: &str = "libcuda.so.1 nvcuda.dll libnvidia-ml.so.1 nvml.dll libvulkan.so.1 libvulkan.so \
    vulkan-1.dll libOpenCL.so.1 OpenCL.dll libze_loader.so.1 ze_loader.dll amdhip64*.dll";

/// Who supplies `library`, by the archive's own word or by common knowledge.
pub fn provider(library: &str, claims: &Claims) -> Option<Provider> {
    let claimed = claims.outside.iter().map(|(pattern, provider)| (*provider, pattern.as_str()));
    let systems = [LINUX, ANDROID, MACOS, WINDOWS].map(|names| (Provider::Os, names));
    let known = systems.into_iter().chain([(Provider::Runtime, RUNTIMES), (Provider::Driver, DRIVERS)]);
    let known = known.flat_map(|(provider, names)| names.split(' ').map(move |name| (provider, name)));
    claimed.chain(known).find(|(_, pattern)| matches(pattern, library)).map(|(provider, _)| provider)
}

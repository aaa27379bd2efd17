//! `audit` on Windows and macOS archives, and on GPU code.

use std::io::Write;

use crate::binaries::{cuda_fat_binary, hip_bundle, mach_o, numbers, pe};
use crate::user::User;

const RETURN: (&str, &[u8]) = (".text", &[0xc3]);
const ARM_RETURN: u32 = 0xd65f_03c0;

#[test]
fn a_plug_ins_dependency_must_be_bundled_in_a_companion_or_declared() {
    let user = User::new();
    user.write("a/ggml-base.dll", pe(&["KERNEL32.dll"], RETURN));
    user.write("a/ggml-hip.dll", pe(&["GGML-BASE.DLL", "amdhip64_6.dll", "hipblas.dll"], RETURN));
    user.audit(&["a"], 1, &["ggml-hip.dll: needs hipblas.dll, which is not in the archive; bundle it"]);
    user.audit(
        &["a", "--outside", "hip*.dll=toolkit"],
        0,
        &["amdhip64_6.dll (driver), hipblas.dll (toolkit)"],
    );
    user.write("companion/hipblas.dll", pe(&["rocblas.dll"], RETURN));
    user.audit(&["a", "--companion", "companion"], 1, &["hipblas.dll: needs rocblas.dll"]);
    user.write("companion/rocblas.dll", pe(&[], RETURN));
    user.audit(&["a", "--companion", "companion"], 0, &["hipblas.dll (companion)", "needs windows 6.0"]);
}

#[test]
fn a_mac_library_must_be_relocatable_and_old_enough() {
    let user = User::new();
    let system = "/usr/lib/libSystem.B.dylib";
    user.write("a/libggml-base.dylib", mach_o(&[system], "@loader_path", 13, ARM_RETURN));
    let library =
        |needs, rpath, oldest| user.write("a/libggml.dylib", mach_o(&[needs], rpath, oldest, ARM_RETURN));
    let base = "@rpath/libggml-base.dylib";
    library(base, "@loader_path", 13);
    user.audit(&["a", "--floor", "macos=13"], 0, &["macos-arm64", "the floor is macos 13"]);
    library(base, "/Users/runner/build/bin", 13);
    user.audit(
        &["a"],
        1,
        &["LC_RPATH has /Users/runner/build/bin", "CMAKE_INSTALL_RPATH=@loader_path", "will not look at"],
    );
    library(base, "@loader_path", 26);
    user.audit(&["a", "--floor", "macos=13.3"], 1, &["needs macos 26.0", "set CMAKE_OSX_DEPLOYMENT_TARGET"]);
    library("/opt/homebrew/lib/libomp.dylib", "@loader_path", 13);
    user.audit(&["a"], 1, &["needs /opt/homebrew/lib/libomp.dylib"]);
}

#[test]
fn each_slice_of_a_universal_file_is_read_and_metal_needs_its_shaders() {
    let user = User::new();
    let slice = mach_o(&[], "@loader_path", 14, ARM_RETURN);
    let header = [0xcafe_babe, 1, 0x0100_000c, 0, 32, slice.len() as u32, 0, 0].map(u32::to_be_bytes);
    user.write("a/libggml-metal.so", [header.as_flattened(), &slice].concat());
    user.audit(&["a"], 1, &["needs macos 14.0", "has no shaders; build with GGML_METAL_EMBED_LIBRARY=ON"]);
    user.write("a/default.metallib", "shaders");
    user.audit(&["a"], 0, &["Metal's shaders"]);
}

#[test]
fn instructions_are_held_to_the_level_in_the_name() {
    let user = User::new();
    let smmla = mach_o(&[], "@loader_path", 14, 0x4e82_a420);
    user.write("a/libggml-cpu-apple_m2_m3.so", &smmla);
    user.audit(&["a"], 0, &["levels apple_m2_m3"]);
    user.write("a/libggml-cpu-apple_m1.so", &smmla);
    user.audit(&["a"], 1, &["is declared for apple_m1 and has I8MM"]);
    user.write(
        "b/ggml-cpu-haswell.dll",
        pe(&["VCRUNTIME140.dll"], (".text", &[0x0f, 0xa2, 0x62, 0xf1, 0x7c, 0x48, 0x58, 0xc0])),
    );
    user.audit(&["b"], 1, &["is declared for haswell and has AVX512"]);
}

#[test]
fn a_small_dll_may_have_microsofts_guarded_code_and_use_windows_own_libraries() {
    let user = User::new();
    let (cpuid, vmovdqu_ymm, nop) = ([0x0f, 0xa2], [0xc5, 0xfe, 0x6f, 0x08], [0x90]);
    let with_one_in = |count: usize| {
        let code = [&cpuid[..], &vmovdqu_ymm, &nop.repeat(count - 2)].concat();
        user.write("a/ggml.dll", pe(&["VCRUNTIME140.dll", "MFPlat.DLL"], (".text", &code)));
    };
    with_one_in(135);
    user.audit(&["a"], 0, &["asks the processor first"]);
    with_one_in(50);
    user.audit(&["a"], 1, &["has no declared level, so it must run on x64, and it has AVX"]);
}

#[test]
fn hip_targets_must_equal_the_list_and_have_their_blas_data() {
    let user = User::new();
    let mut packer = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(&hip_bundle(&["gfx1100"])).unwrap();
    let packed = packer.finish().unwrap();
    let compressed =
        [b"CCOB".into(), numbers(2, &[2, 0]), numbers(4, &[24 + packed.len() as u64, 516, 0, 0]), packed];
    let code = [hip_bundle(&["gfx1030", "gfx90a:xnack-"]), compressed.concat()].concat();
    user.write("a/ggml-hip.dll", pe(&[], (".hip_fat", &code)));
    let declared = |list, status, text| user.audit(&["a", "--gpu-targets", list], status, &[text]);
    declared("gfx90a,gfx1030,gfx1100", 0, "gfx1030, gfx1100, gfx90a:xnack-");
    declared("gfx90a,gfx1030,gfx1100,gfx1151", 1, "has no code for gfx1151; add it to GPU_TARGETS");
    declared("gfx90a,gfx1030", 1, "has code for gfx1100; declare it");
    declared("1030", 2, "1030");

    user.write("a/rocblas.dll", pe(&[], (".hip_fat", &hip_bundle(&["gfx803"]))));
    for target in ["gfx1030", "gfx90a-xnack-", "gfx11000"] {
        user.write(&format!("a/rocblas/library/Kernels.so-000-{target}.hsaco"), "");
    }
    let printed = declared("gfx90a,gfx1030,gfx1100", 1, "has no kernel data for gfx1100; pack its files");
    assert_eq!(printed.matches("error:").count(), 1, "{printed}");
}

#[test]
fn cuda_coverage_is_what_the_library_holds() {
    let user = User::new();
    let code = [cuda_fat_binary(&[[1, 75, 0], [2, 86, 0]]), cuda_fat_binary(&[[2, 120, 1 << 20]])].concat();
    user.write("a/ggml-cuda.dll", pe(&["nvcuda.dll"], (".nv_fatb", &code)));
    let held = "compute_75, sm_120a, sm_86; nothing for a GPU before compute capability 7.5";
    user.audit(&["a", "--gpu-targets", "75-virtual,sm_86,120a-real"], 0, &[held]);
    let advice = "has no code for compute_61, sm_61; add it to CMAKE_CUDA_ARCHITECTURES";
    user.audit(&["a", "--gpu-targets", "61,75-virtual,86-real,120a-real", "--out", "."], 1, &[advice]);
    assert_eq!(user.json("audit.json")["audits"][0]["facts"]["gpu_targets"][1], "sm_120a");

    user.write("a/ggml-cuda.dll", pe(&[], (".nv_fatb", &code[..100])));
    user.audit(&["a", "--gpu-targets", "75-virtual,86-real"], 1, &["GPU code that cannot be read"]);
}

#[test]
fn a_file_that_has_gone_is_missed_and_a_new_version_is_not() {
    let user = User::new();
    for (folder, name) in
        [("old", "libggml.0.25.3.dylib"), ("old", "llama-tts"), ("new", "libggml.0.26.0.dylib")]
    {
        user.write(&format!("{folder}/{name}"), mach_o(&[], "@loader_path", 14, ARM_RETURN));
    }
    let printed = user.audit(&["new", "--previous", "old"], 1, &["llama-tts: was in the last release"]);
    assert_eq!(printed.matches("error:").count(), 1, "{printed}");
    user.audit(
        &["new", "--require", "llama-tts"],
        1,
        &["llama-tts: is required and is missing; build its target"],
    );
    user.audit(&["old", "--require", "llama-tts"], 0, &["1 required"]);
}

#[test]
fn a_damaged_library_fails_and_no_library_is_never_green() {
    let user = User::new();
    user.write("a/readme.txt", "text");
    user.audit(&["a"], 4, &["nothing was checked"]);
    let whole = pe(&[], RETURN);
    user.write("a/ggml.dll", &whole[..whole.len() - 1]);
    user.audit(&["a"], 1, &["ggml.dll: is damaged (it is cut short)"]);
    user.write("a/ggml.dll", "");
    user.audit(&["a"], 1, &["ggml.dll: is not an ELF, PE or Mach-O file"]);
    user.write("a/ggml.dll", &whole);
    user.audit(&["a", "--execute"], 4, &["no ggml and ggml-base libraries"]);
}

#[test]
fn a_wheel_is_read_as_pip_installs_it_and_as_delvewheel_leaves_it() {
    let user = User::new();
    let mut repaired = pe(&["KERNEL32.dll", "old.dll"], (".names", b"repaired.dll\0"));
    // The second import's name moves to the other section.
    repaired[0x420..0x424].copy_from_slice(&0x800_u32.to_le_bytes());
    let plain = |needs| pe(needs, (".text", &[0xc3]));
    user.write("a/demo.pyd", plain(&["helper.dll", "python312.dll"]));
    user.write("a/demo-2.0.data/platlib/helper.dll", repaired);
    user.write("a/demo.libs/repaired.dll", plain(&[]));
    user.audit(&["a"], 1, &["helper.dll: needs repaired.dll, and the loader will not look"]);
    user.write("a/demo-2.0.dist-info/DELVEWHEEL", "");
    user.audit(&["a"], 0, &["3 read"]);
}

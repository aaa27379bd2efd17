# llama.cpp's whole release as of ggml 1.0.0, under the names that its download links have. Copy both files of this
# folder to the root of the tree. A self-hosted leg needs its toolkit installed on the machine.
format: 1
source: ggml
matrix: matrix.yaml

release:
  archive:
    project: llama
    cmake-targets: [all]
    plugins: [rpc]
    options: {LLAMA_BUILD_EXAMPLES: OFF, LLAMA_BUILD_TESTS: OFF, LLAMA_BUILD_BORINGSSL: ON}
  # The web UI, which the server embeds. Hosted machines have npm, and the images get it.
  before: |
    cd ui/apps/chat
    npx --yes --package=node@24 --package=npm@11 --call 'npm ci && npm run build'

  legs:
    macos-arm64:
      platform: macos-aarch64
      archive: {name: "llama-{tag}-bin-macos-arm64", plugins: [metal]}
    macos-x64:
      platform: macos-x64
      archive: {name: "llama-{tag}-bin-macos-x64"}
    ubuntu-x64:
      platform: linux-x64
      packages: [npm]
      archive: {name: "llama-{tag}-bin-ubuntu-x64"}
    ubuntu-arm64:
      platform: linux-aarch64
      # The SME levels need GCC 14.
      packages: [npm, g++-14]
      archive: {name: "llama-{tag}-bin-ubuntu-arm64", options: {CMAKE_C_COMPILER: gcc-14, CMAKE_CXX_COMPILER: g++-14}}
    # These two run on IBM's machines, which a repository must apply for.
    ubuntu-s390x:
      platform: linux-s390x
      packages: [npm]
      archive: {name: "llama-{tag}-bin-ubuntu-s390x"}
    ubuntu-26.04-s390x:
      platform: linux-s390x
      runner: [ubuntu-26.04-s390x]
      packages: [npm]
      archive: {name: "llama-{tag}-bin-ubuntu-26.04-s390x"}
    ubuntu-vulkan-x64:
      platform: linux-x64
      variant: vulkan
      archive: {name: "llama-{tag}-bin-ubuntu-vulkan-x64"}
    ubuntu-vulkan-arm64:
      platform: linux-aarch64
      variant: vulkan
      packages: [glslc, libvulkan-dev, spirv-headers]
      archive: {name: "llama-{tag}-bin-ubuntu-vulkan-arm64"}
    ubuntu-cuda-12-x64:
      platform: linux-x64
      variant: cuda-12
      container: nvidia/cuda:12.8.2-devel-ubuntu24.04
      archive: {name: "llama-{tag}-bin-ubuntu-cuda-12.8-x64"}
    ubuntu-cuda-13-x64:
      platform: linux-x64
      variant: cuda
      container: nvidia/cuda:13.5.0-devel-ubuntu24.04
      archive: {name: "llama-{tag}-bin-ubuntu-cuda-13.5-x64"}
    ubuntu-cuda-13-arm64:
      platform: linux-aarch64
      variant: cuda
      container: nvidia/cuda:13.5.0-devel-ubuntu24.04
      archive: {name: "llama-{tag}-bin-ubuntu-cuda-13.5-arm64"}
    ubuntu-rocm-x64:
      platform: linux-x64
      variant: hip
      runner: [self-hosted, linux, rocm-10.0]
      archive: {name: "llama-{tag}-bin-ubuntu-rocm-10.0-x64"}
    ubuntu-sycl-fp32-x64:
      platform: linux-x64
      variant: sycl
      archive: {name: "llama-{tag}-bin-ubuntu-sycl-fp32-x64"}
    ubuntu-sycl-fp16-x64:
      platform: linux-x64
      variant: sycl-f16
      archive: {name: "llama-{tag}-bin-ubuntu-sycl-fp16-x64"}
    android-arm64:
      platform: android-aarch64
      archive: {name: "llama-{tag}-bin-android-arm64"}
    win-cpu-x64:
      platform: windows-x64
    win-cpu-arm64:
      platform: windows-aarch64
      variant: cpu-windows-arm
      archive: {label: cpu}
    win-vulkan-x64:
      platform: windows-x64
      variant: vulkan
      runner: [self-hosted, windows, x64, vulkan]
    win-vulkan-arm64:
      platform: windows-aarch64
      variant: vulkan
      runner: [self-hosted, windows, arm64, vulkan]
    win-opencl-arm64:
      platform: windows-aarch64
      variant: opencl-adreno
      runner: [self-hosted, windows, arm64, opencl]
    win-cuda-12-x64:
      platform: windows-x64
      variant: cuda-12
      runner: [self-hosted, windows, x64, cuda-12.4]
      archive: {label: cuda-12.4, companion-name: "cudart-llama-bin-win-{label}-{arch}"}
    win-cuda-13-x64:
      platform: windows-x64
      variant: cuda
      runner: [self-hosted, windows, x64, cuda-13.5]
      archive: {label: cuda-13.5, companion-name: "cudart-llama-bin-win-{label}-{arch}"}
    win-cuda-13-arm64:
      platform: windows-aarch64
      variant: cuda
      runner: [self-hosted, windows, arm64, cuda-13.5]
      archive: {label: cuda-13.5, companion-name: "cudart-llama-bin-win-{label}-{arch}"}
    win-sycl-x64:
      platform: windows-x64
      variant: sycl
      runner: [self-hosted, windows, x64, oneapi]
    win-rocm-x64:
      platform: windows-x64
      variant: hip-windows
      runner: [self-hosted, windows, x64, rocm-10.0]
      archive: {label: rocm-10.0}

  elsewhere:
    llama-{tag}-bin-ubuntu-openvino-2026.4.1-x64.tar.gz: there is no OpenVINO backend here
    llama-{tag}-bin-win-openvino-2026.4.1-x64.zip: there is no OpenVINO backend here
    llama-{tag}-bin-ubuntu-zdnn-s390x.tar.gz: there is no zDNN backend here
    llama-{tag}-bin-android-arm64-snapdragon.tar.gz: there is no Hexagon backend here
    llama-{tag}-bin-linux-arm64-snapdragon.tar.gz: there is no Hexagon backend here
    llama-{tag}-xcframework.zip: it is an Xcode bundle of static builds
    llama-{tag}-ui.tar.gz: it holds no ggml

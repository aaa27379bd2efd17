# The release of a project whose ggml-harness.yaml describes none.
legs:
  cpu-linux-x64: {platform: linux-x64}
  cpu-linux-arm64: {platform: linux-aarch64}
  cpu-win-x64: {platform: windows-x64}
  cpu-macos-arm64: {platform: macos-aarch64}
  vulkan-linux-x64: {platform: linux-x64, variant: vulkan}
  cuda-linux-x64: {platform: linux-x64, variant: cuda}
  hip-linux-x64: {platform: linux-x64, variant: hip}
  metal-macos-arm64: {platform: macos-aarch64, variant: metal}

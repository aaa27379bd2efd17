# The release of a project whose ggml-harness.yaml describes none.
legs:
  cpu-linux-x64: {platform: linux-x64}
  cpu-linux-arm64: {platform: linux-aarch64}
  cpu-win-x64: {platform: windows-x64}
  cpu-macos-arm64: {platform: macos-aarch64}
  vulkan-linux-x64: {platform: linux-x64, variant: vulkan}
  cuda-linux-x64: {platform: linux-x64, variant: cuda}
  # Each target takes over 20 CPU minutes, so one job for all would be close to GitHub's six hours.
  hip-cdna-linux-x64:
    platform: linux-x64
    variant: hip
    targets: [gfx908, gfx90a, gfx942, gfx950]
    archive: {label: hip-cdna}
  hip-gfx10-linux-x64:
    platform: linux-x64
    variant: hip
    targets: [gfx1010, gfx1011, gfx1012, gfx1030, gfx1031, gfx1032, gfx1033, gfx1034, gfx1035, gfx1036]
    archive: {label: hip-gfx10}
  hip-gfx11-gfx12-linux-x64:
    platform: linux-x64
    variant: hip
    targets: [gfx1100, gfx1101, gfx1102, gfx1103, gfx1150, gfx1151, gfx1152, gfx1200, gfx1201]
    archive: {label: hip-gfx11-gfx12}
  metal-macos-arm64: {platform: macos-aarch64, variant: metal}

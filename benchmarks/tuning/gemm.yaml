targets:
  cpu: {backend: llvm-cpu, cpu: host}
  cuda: {backend: cuda, arch: sm_80}
  vulkan: {backend: vulkan-spirv, env: vulkan1.2}

executables:
  "gemm_{BK}": {source: gemm.comp, matrix: {BK: [8, 16, 32]}, defines: {BK: "{BK}"}}

tune:
  gemm:
    among: "gemm_*"
    case: check.py:gemm
    constants: {WX: 4..32 times 2, WY: 4..32 times 2, TN: 1..8 times 2, TM: 1..8 times 2}
    require: [WX * WY >= 64, WX * TN <= 128, WY * TM <= 128]
    tile: [WX * TN, WY * TM]
    default: {BK: 16, WX: 16, WY: 16, TN: 1, TM: 1}   # the textbook's tiles of 16 by 16
    strip_losers: true

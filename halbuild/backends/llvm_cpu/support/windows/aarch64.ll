; As x86_64.ll. The frame's size is in x15, in units of 16 bytes, and x16 and x17 may change.
define hidden void @__chkstk() naked nounwind prologue [7 x i32] [
  i32 u0xD37CEDF0, ; lsl x16, x15, #4
  i32 u0x910003F1, ; mov x17, sp
  i32 u0xD1400631, ; 1: sub x17, x17, #4096
  i32 u0xF1400610, ; subs x16, x16, #4096
  i32 u0xF940023F, ; ldr xzr, [x17]
  i32 u0x54FFFFAC, ; b.gt 1b
  i32 u0xD65F03C0  ; ret
] {
  unreachable
}

; Windows maps a stack one page at a time, as the guard page below it is touched. So before a frame
; of a page or more, LLVM calls this with the frame's size in rax. It touches each page in turn, and
; changes no register. No C runtime has it for every linker, and llvmlite can assemble only for the
; host, so it is machine code. A test assembles the comments.
define hidden void @__chkstk() naked nounwind prologue [40 x i8] [
  i8 u0x51,                                                             ; push %rcx
  i8 u0x50,                                                             ; push %rax
  i8 u0x48, i8 u0x8D, i8 u0x4C, i8 u0x24, i8 u0x18,                     ; lea 24(%rsp), %rcx
  i8 u0x48, i8 u0x3D, i8 u0x00, i8 u0x10, i8 u0x00, i8 u0x00,           ; 1: cmp $4096, %rax
  i8 u0x72, i8 u0x11,                                                   ; jb 2f
  i8 u0x48, i8 u0x81, i8 u0xE9, i8 u0x00, i8 u0x10, i8 u0x00, i8 u0x00, ; sub $4096, %rcx
  i8 u0x84, i8 u0x01,                                                   ; test %al, (%rcx)
  i8 u0x48, i8 u0x2D, i8 u0x00, i8 u0x10, i8 u0x00, i8 u0x00,           ; sub $4096, %rax
  i8 u0xEB, i8 u0xE7,                                                   ; jmp 1b
  i8 u0x48, i8 u0x29, i8 u0xC1,                                         ; 2: sub %rax, %rcx
  i8 u0x84, i8 u0x01,                                                   ; test %al, (%rcx)
  i8 u0x58,                                                             ; pop %rax
  i8 u0x59,                                                             ; pop %rcx
  i8 u0xC3                                                              ; ret
] {
  unreachable
}

; Each object that uses floats refers to this, to have Microsoft's runtime link their formatting.
@_fltused = hidden constant i32 0

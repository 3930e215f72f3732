; `reset` makes this thread round to nearest, keep denormals and trap on nothing. It returns the
; mode that the thread had, for `restore`. That mode is MXCSR.

define hidden i64 @halbuild.float_mode.reset() nounwind {
  %slot = alloca i32
  call void @llvm.x86.sse.stmxcsr(ptr %slot)
  %mxcsr = load i32, ptr %slot
  call void @halbuild.float_mode.restore(i64 u0x1F80)
  %mode = zext i32 %mxcsr to i64
  ret i64 %mode
}

define hidden void @halbuild.float_mode.restore(i64 %mode) nounwind {
  %slot = alloca i64
  store i64 %mode, ptr %slot
  call void @llvm.x86.sse.ldmxcsr(ptr %slot)
  ret void
}

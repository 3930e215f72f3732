; As ../x86_64/float_mode.ll. RISC-V neither flushes nor traps, so the mode is only the rounding.

define hidden i64 @halbuild.float_mode.reset() nounwind {
  %rounding = call i32 @llvm.get.rounding()
  call void @llvm.set.rounding(i32 1) ; to nearest, ties to even
  %mode = zext i32 %rounding to i64
  ret i64 %mode
}

define hidden void @halbuild.float_mode.restore(i64 %mode) nounwind {
  %rounding = trunc i64 %mode to i32
  call void @llvm.set.rounding(i32 %rounding)
  ret void
}

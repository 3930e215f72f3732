; As ../x86_64/float_mode.ll. The mode is FPCR.

define hidden i64 @halbuild.float_mode.reset() nounwind {
  %mode = call i64 @llvm.aarch64.get.fpcr()
  call void @llvm.aarch64.set.fpcr(i64 0)
  ret i64 %mode
}

define hidden void @halbuild.float_mode.restore(i64 %mode) nounwind {
  call void @llvm.aarch64.set.fpcr(i64 %mode)
  ret void
}

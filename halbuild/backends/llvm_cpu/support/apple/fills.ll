; What LLVM calls in place of memset, and of a loop of equal stores, on Apple's systems.

declare hidden ptr @memset(ptr, i32, i64)

define weak hidden void @bzero(ptr %to, i64 %count) #0 {
  call ptr @memset(ptr %to, i32 0, i64 %count) #0
  ret void
}

@__bzero = weak hidden alias void (ptr, i64), ptr @bzero

define weak hidden void @memset_pattern16(ptr %to, ptr %pattern, i64 %count) #0 {
entry:
  %vector = load <16 x i8>, ptr %pattern, align 1
  %whole = and i64 %count, -16
  br label %test
test:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %at = getelementptr i8, ptr %to, i64 %i
  %more = icmp ult i64 %i, %whole
  br i1 %more, label %body, label %rest
body:
  store <16 x i8> %vector, ptr %at, align 1
  %next = add i64 %i, 16
  br label %test
rest:
  %left = and i64 %count, 15
  call void @llvm.memcpy.p0.p0.i64(ptr %at, ptr %pattern, i64 %left, i1 false)
  ret void
}

attributes #0 = { nobuiltin nounwind "no-builtins" }

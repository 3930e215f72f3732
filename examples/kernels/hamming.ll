; hamming.comp, written for CPUs: it counts 64 bits at a time. It names no target, so it is compiled
; for each. The runtime calls it once for each workgroup of 64 codes.

%halbuild_dispatch = type {
  ptr,      ; the address of each binding
  ptr,      ; the size of each binding, in bytes
  ptr,      ; the push constants
  [3 x i32] ; the number of workgroups
}

define void @hamming(ptr %dispatch, i32 %x, i32 %y, i32 %z) {
entry:
  %bindings = load ptr, ptr %dispatch
  %codes.at = getelementptr ptr, ptr %bindings, i64 1
  %distances.at = getelementptr ptr, ptr %bindings, i64 2
  %constants.at = getelementptr %halbuild_dispatch, ptr %dispatch, i64 0, i32 2
  %query.at = load ptr, ptr %bindings
  %codes = load ptr, ptr %codes.at
  %distances = load ptr, ptr %distances.at
  %constants = load ptr, ptr %constants.at
  %query = load <4 x i64>, ptr %query.at, align 16
  %n.narrow = load i32, ptr %constants

  %n = zext i32 %n.narrow to i64
  %workgroup = zext i32 %x to i64
  %first = mul i64 %workgroup, 64
  %full = add i64 %first, 64
  %end = call i64 @llvm.umin.i64(i64 %full, i64 %n)
  br label %next

next:
  %i = phi i64 [ %first, %entry ], [ %i.next, %compare ]
  %more = icmp ult i64 %i, %end
  br i1 %more, label %compare, label %done

compare:
  %code.at = getelementptr <4 x i64>, ptr %codes, i64 %i
  %code = load <4 x i64>, ptr %code.at, align 16
  %differing = xor <4 x i64> %code, %query
  %counts = call <4 x i64> @llvm.ctpop.v4i64(<4 x i64> %differing)
  %total = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %counts)
  %distance = trunc i64 %total to i32
  %distance.at = getelementptr i32, ptr %distances, i64 %i
  store i32 %distance, ptr %distance.at
  %i.next = add i64 %i, 1
  br label %next

done:
  ret void
}

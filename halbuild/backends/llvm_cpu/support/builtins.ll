; What LLVM's code generators call of the C library, which CPU libraries are not linked with.
; Each is weak, so that a prebuilt object may bring its own.

define weak hidden ptr @memset(ptr %to, i32 %value, i64 %count) #0 {
entry:
  %byte = trunc i32 %value to i8
  br label %test
test:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %more = icmp ult i64 %i, %count
  br i1 %more, label %body, label %done
body:
  %at = getelementptr i8, ptr %to, i64 %i
  store i8 %byte, ptr %at
  %next = add i64 %i, 1
  br label %test
done:
  ret ptr %to
}

define weak hidden ptr @memmove(ptr %to, ptr %from, i64 %count) #0 {
entry:
  %backwards = icmp ugt ptr %to, %from
  br label %test
test:
  %i = phi i64 [ 0, %entry ], [ %next, %body ]
  %more = icmp ult i64 %i, %count
  br i1 %more, label %body, label %done
body:
  %next = add i64 %i, 1
  %from.end = sub i64 %count, %next
  %offset = select i1 %backwards, i64 %from.end, i64 %i
  %source = getelementptr i8, ptr %from, i64 %offset
  %destination = getelementptr i8, ptr %to, i64 %offset
  %byte = load i8, ptr %source
  store i8 %byte, ptr %destination
  br label %test
done:
  ret ptr %to
}

define weak hidden ptr @memcpy(ptr %to, ptr %from, i64 %count) #0 {
  %same = tail call ptr @memmove(ptr %to, ptr %from, i64 %count) #0
  ret ptr %same
}

attributes #0 = { nobuiltin nounwind "no-builtins" }

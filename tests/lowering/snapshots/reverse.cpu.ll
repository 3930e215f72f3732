define hidden void @reverse(ptr noalias readonly %dispatch, i32 %x, i32 %y, i32 %z) nounwind "min-legal-vector-width"="256" "probe-stack"="inline-asm" {
  %slot4 = alloca [576 x i8], align 32
  %slot6 = alloca [128 x i8], align 16
  %slot7 = alloca i32
  %slot19 = alloca i32
  %v2 = load ptr, ptr %dispatch, !invariant.load !{}
  %v3 = load ptr, ptr %v2, !invariant.load !{}
  %v5 = getelementptr i8, ptr %slot4, i64 256
  store i32 0, ptr %slot7
  br label %sweep8
sweep8:
  %v9 = load i32, ptr %slot7
  %v10 = mul nuw nsw i32 %v9, 8
  %v11 = getelementptr [4 x i8], ptr %v3, i32 %v10
  %v12 = load <8 x i32>, ptr %v11, align 4
  %v13 = shufflevector <8 x i32> %v12, <8 x i32> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %v14 = getelementptr [4 x i8], ptr %v5, i32 %v10
  %v15 = shufflevector <8 x i32> %v13, <8 x i32> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  store <8 x i32> %v15, ptr %v14, align 4
  %v17 = add nuw nsw i32 %v9, 1
  store i32 %v17, ptr %slot7
  %v18 = icmp ult i32 %v17, 2
  br i1 %v18, label %sweep8, label %swept16, !llvm.loop !0
swept16:
  store i32 0, ptr %slot19
  br label %sweep20
sweep20:
  %v21 = load i32, ptr %slot19
  %v22 = mul nuw nsw i32 %v21, 8
  %v23 = sub i32 15, %v22
  %v24 = getelementptr [4 x i8], ptr %v5, i32 %v23
  %v25 = getelementptr i8, ptr %v24, i64 -28
  %v26 = load <8 x i32>, ptr %v25, align 4
  %v27 = shufflevector <8 x i32> %v26, <8 x i32> poison, <8 x i32> <i32 7, i32 6, i32 5, i32 4, i32 3, i32 2, i32 1, i32 0>
  %v28 = getelementptr [4 x i8], ptr %v3, i32 %v22
  %v29 = shufflevector <8 x i32> %v27, <8 x i32> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  store <8 x i32> %v29, ptr %v28, align 4
  %v31 = add nuw nsw i32 %v21, 1
  store i32 %v31, ptr %slot19
  %v32 = icmp ult i32 %v31, 2
  br i1 %v32, label %sweep20, label %swept30, !llvm.loop !1
swept30:
  ret void
stranded1:
  ret void
}
!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}
!1 = distinct !{!1, !{!"llvm.loop.unroll.disable"}}

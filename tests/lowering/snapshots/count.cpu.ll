define hidden void @count(ptr noalias readonly %dispatch, i32 %x, i32 %y, i32 %z) nounwind "min-legal-vector-width"="256" "probe-stack"="inline-asm" {
  %slot4 = alloca [128 x i8], align 16
  %slot7 = alloca <8 x i32>
  %slot8 = alloca i32
  %slot9 = alloca <8 x i1>
  %slot18 = alloca <8 x i1>
  %slot39 = alloca <8 x ptr>
  %slot40 = alloca <8 x i32>
  %slot41 = alloca <8 x i32>
  %slot43 = alloca i8
  %v2 = load ptr, ptr %dispatch, !invariant.load !{}
  %v3 = load ptr, ptr %v2, !invariant.load !{}
  %v5 = mul nuw nsw i32 0, 8
  store <8 x i32> splat (i32 0), ptr %slot7
  store i32 %v5, ptr %slot8
  store <8 x i1> splat (i1 true), ptr %slot9
  br label %loop10
loop10:
  %v11 = load i32, ptr %slot8
  %v12 = load <8 x i1>, ptr %slot9
  %v13 = insertelement <8 x i32> poison, i32 %v11, i32 0
  %v14 = shufflevector <8 x i32> %v13, <8 x i32> poison, <8 x i32> zeroinitializer
  %v15 = add <8 x i32> %v14, <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %v16 = icmp ugt <8 x i32> %v15, splat (i32 2)
  store <8 x i1> splat (i1 false), ptr %slot18
  %v19 = select <8 x i1> %v12, <8 x i1> %v16, <8 x i1> splat (i1 false)
  %v20 = xor <8 x i1> %v12, %v19
  %v22 = load <8 x i1>, ptr %slot18
  %v23 = or <8 x i1> %v22, %v19
  store <8 x i1> %v23, ptr %slot18
  br label %else21
else21:
  %v24 = insertelement <8 x i32> poison, i32 %v11, i32 0
  %v25 = shufflevector <8 x i32> %v24, <8 x i32> poison, <8 x i32> zeroinitializer
  %v26 = add <8 x i32> %v25, <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %v27 = load <8 x i32>, ptr %slot7
  %v28 = select <8 x i1> %v20, <8 x i32> %v26, <8 x i32> %v27
  store <8 x i32> %v28, ptr %slot7
  br label %merge17
merge17:
  %v29 = load <8 x i1>, ptr %slot18
  %v30 = bitcast <8 x i1> %v29 to i8
  %v31 = icmp ne i8 %v30, 0
  br i1 %v31, label %then32, label %merge6
then32:
  %v33 = sub i32 %v11, 3
  store i32 %v33, ptr %slot8
  store <8 x i1> %v29, ptr %slot9
  br label %loop10
merge6:
  %v34 = load <8 x i32>, ptr %slot7
  %v35 = select <8 x i1> splat (i1 true), <8 x i32> %v34, <8 x i32> splat (i32 0)
  %v36 = shufflevector <8 x i32> %v35, <8 x i32> poison, <8 x i32> <i32 1, i32 0, i32 3, i32 2, i32 5, i32 4, i32 7, i32 6>
  %v37 = add <8 x i32> %v35, %v36
  %v38 = getelementptr [1 x i8], ptr %v3, <8 x i64> <i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0, i64 0>
  store <8 x ptr> %v38, ptr %slot39
  store <8 x i32> %v37, ptr %slot40
  store <8 x i32> splat (i32 0), ptr %slot41
  %v42 = bitcast <8 x i1> splat (i1 true) to i8
  store i8 %v42, ptr %slot43
  br label %lane44
lane44:
  %v46 = load i8, ptr %slot43
  %v47 = call i8 @llvm.cttz(i8 %v46, i1 true)
  %v48 = zext i8 %v47 to i64
  %v49 = getelementptr ptr, ptr %slot39, i64 %v48
  %v50 = load ptr, ptr %v49
  %v51 = getelementptr i32, ptr %slot40, i64 %v48
  %v52 = load i32, ptr %v51
  %v53 = atomicrmw umax ptr %v50, i32 %v52 monotonic
  %v54 = getelementptr i32, ptr %slot41, i64 %v48
  store i32 %v53, ptr %v54
  %v55 = add i8 %v46, -1
  %v56 = and i8 %v46, %v55
  store i8 %v56, ptr %slot43
  %v57 = icmp ne i8 %v56, 0
  br i1 %v57, label %lane44, label %lanes45, !llvm.loop !0
lanes45:
  %v58 = load <8 x i32>, ptr %slot41
  ret void
stranded1:
  ret void
}
!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}

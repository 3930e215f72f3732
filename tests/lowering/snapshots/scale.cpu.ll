define hidden void @scale(ptr noalias readonly %dispatch, i32 %x, i32 %y, i32 %z) nounwind "min-legal-vector-width"="256" "probe-stack"="inline-asm" {
  %slot6 = alloca [128 x i8], align 16
  %slot7 = alloca i32
  %v2 = getelementptr i8, ptr %dispatch, i64 16
  %v3 = load ptr, ptr %v2, !invariant.load !{}
  %v4 = load ptr, ptr %dispatch, !invariant.load !{}
  %v5 = load ptr, ptr %v4, !invariant.load !{}
  store i32 0, ptr %slot7
  %v11 = mul i32 %x, 64
  %v13 = load i32, ptr %v3, !invariant.load !{}
  %v39 = getelementptr i8, ptr %v3, i64 4
  %v40 = load float, ptr %v39, !invariant.load !{}
  br label %sweep8
sweep8:
  %v9 = load i32, ptr %slot7
  %v10 = mul nuw nsw i32 %v9, 8
  %v12 = add i32 %v11, %v10
  %v14 = insertelement <8 x i32> poison, i32 %v12, i32 0
  %v15 = shufflevector <8 x i32> %v14, <8 x i32> poison, <8 x i32> zeroinitializer
  %v16 = add <8 x i32> %v15, <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %v17 = insertelement <8 x i32> poison, i32 %v13, i32 0
  %v18 = shufflevector <8 x i32> %v17, <8 x i32> poison, <8 x i32> zeroinitializer
  %v19 = icmp ult <8 x i32> %v16, %v18
  %v21 = select <8 x i1> splat (i1 true), <8 x i1> %v19, <8 x i1> splat (i1 false)
  %v22 = xor <8 x i1> splat (i1 true), %v21
  br label %else23
else23:
  %v24 = bitcast <8 x i1> %v21 to i8
  %v25 = icmp ne i8 %v24, 0
  br i1 %v25, label %then26, label %merge20
then26:
  %v27 = getelementptr [4 x i8], ptr %v5, i32 %v12
  %v28 = bitcast <8 x i1> %v21 to i8
  %v29 = icmp eq i8 %v28, -1
  br i1 %v29, label %usual30, label %rare31, !prof !{!"branch_weights", i32 15, i32 1}
usual30:
  %v33 = load <8 x float>, ptr %v27, align 4
  %v34 = shufflevector <8 x float> %v33, <8 x float> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  br label %end35
end35:
  br label %merge32
rare31:
  %v36 = call <8 x float> @llvm.masked.load(ptr align 4 %v27, <8 x i1> %v21, <8 x float> splat (float 0.00000000000000000e+00))
  br label %end37
end37:
  br label %merge32
merge32:
  %v38 = phi <8 x float> [%v34, %end35], [%v36, %end37]
  %v41 = insertelement <8 x float> poison, float %v40, i32 0
  %v42 = shufflevector <8 x float> %v41, <8 x float> poison, <8 x i32> zeroinitializer
  %v43 = fmul contract <8 x float> %v38, %v42
  %v44 = fadd contract <8 x float> %v43, splat (float 1.00000001490116119e-01)
  %v45 = getelementptr [4 x i8], ptr %v5, i32 %v12
  %v46 = bitcast <8 x i1> %v21 to i8
  %v47 = icmp eq i8 %v46, -1
  br i1 %v47, label %usual48, label %rare49, !prof !{!"branch_weights", i32 15, i32 1}
usual48:
  %v51 = shufflevector <8 x float> %v44, <8 x float> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  store <8 x float> %v51, ptr %v45, align 4
  br label %end52
end52:
  br label %merge50
rare49:
  call void @llvm.masked.store(<8 x float> %v44, ptr align 4 %v45, <8 x i1> %v21)
  br label %end53
end53:
  br label %merge50
merge50:
  br label %merge20
merge20:
  %v55 = add nuw nsw i32 %v9, 1
  store i32 %v55, ptr %slot7
  %v56 = icmp ult i32 %v55, 8
  br i1 %v56, label %sweep8, label %swept54, !llvm.loop !0
swept54:
  ret void
stranded1:
  ret void
}
!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}

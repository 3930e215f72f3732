define hidden void @product(ptr noalias readonly %dispatch, i32 %x, i32 %y, i32 %z) nounwind "min-legal-vector-width"="256" "probe-stack"="inline-asm" {
  %slot4 = alloca [640 x i8], align 32
  %slot6 = alloca [128 x i8], align 16
  %slot7 = alloca i32
  %slot21 = alloca i32
  %slot104 = alloca [256 x i8], align 64
  %slot105 = alloca [256 x i8], align 64
  %slot106 = alloca [256 x i8], align 64
  %v2 = load ptr, ptr %dispatch, !invariant.load !{}
  %v3 = load ptr, ptr %v2, !invariant.load !{}
  %v5 = getelementptr i8, ptr %slot4, i64 256
  store i32 0, ptr %slot7
  br label %sweep8
sweep8:
  %v9 = load i32, ptr %slot7
  %v10 = mul nuw nsw i32 %v9, 8
  %v11 = getelementptr [4 x i8], ptr %v3, i32 %v10
  %v12 = load <16 x half>, ptr %v11, align 2
  %v13 = shufflevector <16 x half> %v12, <16 x half> poison, <8 x i32> <i32 0, i32 2, i32 4, i32 6, i32 8, i32 10, i32 12, i32 14>
  %v14 = shufflevector <16 x half> %v12, <16 x half> poison, <8 x i32> <i32 1, i32 3, i32 5, i32 7, i32 9, i32 11, i32 13, i32 15>
  %v15 = getelementptr [4 x i8], ptr %v5, i32 %v10
  %v16 = shufflevector <8 x half> %v13, <8 x half> %v14, <16 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  %v17 = shufflevector <16 x half> %v16, <16 x half> poison, <16 x i32> <i32 0, i32 8, i32 1, i32 9, i32 2, i32 10, i32 3, i32 11, i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  store <16 x half> %v17, ptr %v15, align 2
  %v19 = add nuw nsw i32 %v9, 1
  store i32 %v19, ptr %slot7
  %v20 = icmp ult i32 %v19, 4
  br i1 %v20, label %sweep8, label %swept18, !llvm.loop !0
swept18:
  store i32 0, ptr %slot21
  %v80 = fpext half 2.00000000000000000e+00 to float
  %v81 = fpext half 2.00000000000000000e+00 to float
  %v82 = fpext half 2.00000000000000000e+00 to float
  %v83 = fpext half 2.00000000000000000e+00 to float
  %v84 = fpext half 2.00000000000000000e+00 to float
  %v85 = fpext half 2.00000000000000000e+00 to float
  %v86 = fpext half 2.00000000000000000e+00 to float
  %v87 = fpext half 2.00000000000000000e+00 to float
  br label %sweep22
sweep22:
  %v23 = load i32, ptr %slot21
  %v24 = getelementptr [0 x i8], ptr %v5, i32 4
  %v25 = getelementptr [4 x i8], ptr %v5, i32 4
  %v26 = getelementptr [8 x i8], ptr %v5, i32 4
  %v27 = getelementptr [12 x i8], ptr %v5, i32 4
  %v28 = getelementptr [16 x i8], ptr %v5, i32 4
  %v29 = getelementptr [20 x i8], ptr %v5, i32 4
  %v30 = getelementptr [24 x i8], ptr %v5, i32 4
  %v31 = getelementptr [28 x i8], ptr %v5, i32 4
  %v32 = load <8 x i16>, ptr %v24, align 2
  %v33 = load <8 x i16>, ptr %v25, align 2
  %v34 = load <8 x i16>, ptr %v26, align 2
  %v35 = load <8 x i16>, ptr %v27, align 2
  %v36 = load <8 x i16>, ptr %v28, align 2
  %v37 = load <8 x i16>, ptr %v29, align 2
  %v38 = load <8 x i16>, ptr %v30, align 2
  %v39 = load <8 x i16>, ptr %v31, align 2
  %v40 = shufflevector <8 x i16> %v32, <8 x i16> %v36, <8 x i32> <i32 0, i32 8, i32 1, i32 9, i32 2, i32 10, i32 3, i32 11>
  %v41 = shufflevector <8 x i16> %v32, <8 x i16> %v36, <8 x i32> <i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  %v42 = shufflevector <8 x i16> %v33, <8 x i16> %v37, <8 x i32> <i32 0, i32 8, i32 1, i32 9, i32 2, i32 10, i32 3, i32 11>
  %v43 = shufflevector <8 x i16> %v33, <8 x i16> %v37, <8 x i32> <i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  %v44 = shufflevector <8 x i16> %v34, <8 x i16> %v38, <8 x i32> <i32 0, i32 8, i32 1, i32 9, i32 2, i32 10, i32 3, i32 11>
  %v45 = shufflevector <8 x i16> %v34, <8 x i16> %v38, <8 x i32> <i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  %v46 = shufflevector <8 x i16> %v35, <8 x i16> %v39, <8 x i32> <i32 0, i32 8, i32 1, i32 9, i32 2, i32 10, i32 3, i32 11>
  %v47 = shufflevector <8 x i16> %v35, <8 x i16> %v39, <8 x i32> <i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  %v48 = shufflevector <8 x i16> %v40, <8 x i16> %v44, <8 x i32> <i32 0, i32 8, i32 1, i32 9, i32 2, i32 10, i32 3, i32 11>
  %v49 = shufflevector <8 x i16> %v40, <8 x i16> %v44, <8 x i32> <i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  %v50 = shufflevector <8 x i16> %v41, <8 x i16> %v45, <8 x i32> <i32 0, i32 8, i32 1, i32 9, i32 2, i32 10, i32 3, i32 11>
  %v51 = shufflevector <8 x i16> %v41, <8 x i16> %v45, <8 x i32> <i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  %v52 = shufflevector <8 x i16> %v42, <8 x i16> %v46, <8 x i32> <i32 0, i32 8, i32 1, i32 9, i32 2, i32 10, i32 3, i32 11>
  %v53 = shufflevector <8 x i16> %v42, <8 x i16> %v46, <8 x i32> <i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  %v54 = shufflevector <8 x i16> %v43, <8 x i16> %v47, <8 x i32> <i32 0, i32 8, i32 1, i32 9, i32 2, i32 10, i32 3, i32 11>
  %v55 = shufflevector <8 x i16> %v43, <8 x i16> %v47, <8 x i32> <i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  %v56 = shufflevector <8 x i16> %v48, <8 x i16> %v52, <8 x i32> <i32 0, i32 8, i32 1, i32 9, i32 2, i32 10, i32 3, i32 11>
  %v57 = shufflevector <8 x i16> %v48, <8 x i16> %v52, <8 x i32> <i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  %v58 = shufflevector <8 x i16> %v49, <8 x i16> %v53, <8 x i32> <i32 0, i32 8, i32 1, i32 9, i32 2, i32 10, i32 3, i32 11>
  %v59 = shufflevector <8 x i16> %v49, <8 x i16> %v53, <8 x i32> <i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  %v60 = shufflevector <8 x i16> %v50, <8 x i16> %v54, <8 x i32> <i32 0, i32 8, i32 1, i32 9, i32 2, i32 10, i32 3, i32 11>
  %v61 = shufflevector <8 x i16> %v50, <8 x i16> %v54, <8 x i32> <i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  %v62 = shufflevector <8 x i16> %v51, <8 x i16> %v55, <8 x i32> <i32 0, i32 8, i32 1, i32 9, i32 2, i32 10, i32 3, i32 11>
  %v63 = shufflevector <8 x i16> %v51, <8 x i16> %v55, <8 x i32> <i32 4, i32 12, i32 5, i32 13, i32 6, i32 14, i32 7, i32 15>
  %v64 = bitcast <8 x i16> %v56 to <8 x half>
  %v65 = bitcast <8 x i16> %v57 to <8 x half>
  %v66 = bitcast <8 x i16> %v58 to <8 x half>
  %v67 = bitcast <8 x i16> %v59 to <8 x half>
  %v68 = bitcast <8 x i16> %v60 to <8 x half>
  %v69 = bitcast <8 x i16> %v61 to <8 x half>
  %v70 = bitcast <8 x i16> %v62 to <8 x half>
  %v71 = bitcast <8 x i16> %v63 to <8 x half>
  %v72 = fpext <8 x half> %v64 to <8 x float>
  %v73 = fpext <8 x half> %v65 to <8 x float>
  %v74 = fpext <8 x half> %v66 to <8 x float>
  %v75 = fpext <8 x half> %v67 to <8 x float>
  %v76 = fpext <8 x half> %v68 to <8 x float>
  %v77 = fpext <8 x half> %v69 to <8 x float>
  %v78 = fpext <8 x half> %v70 to <8 x float>
  %v79 = fpext <8 x half> %v71 to <8 x float>
  %v88 = insertelement <8 x float> poison, float %v80, i32 0
  %v89 = shufflevector <8 x float> %v88, <8 x float> poison, <8 x i32> zeroinitializer
  %v90 = insertelement <8 x float> poison, float %v81, i32 0
  %v91 = shufflevector <8 x float> %v90, <8 x float> poison, <8 x i32> zeroinitializer
  %v92 = insertelement <8 x float> poison, float %v82, i32 0
  %v93 = shufflevector <8 x float> %v92, <8 x float> poison, <8 x i32> zeroinitializer
  %v94 = insertelement <8 x float> poison, float %v83, i32 0
  %v95 = shufflevector <8 x float> %v94, <8 x float> poison, <8 x i32> zeroinitializer
  %v96 = insertelement <8 x float> poison, float %v84, i32 0
  %v97 = shufflevector <8 x float> %v96, <8 x float> poison, <8 x i32> zeroinitializer
  %v98 = insertelement <8 x float> poison, float %v85, i32 0
  %v99 = shufflevector <8 x float> %v98, <8 x float> poison, <8 x i32> zeroinitializer
  %v100 = insertelement <8 x float> poison, float %v86, i32 0
  %v101 = shufflevector <8 x float> %v100, <8 x float> poison, <8 x i32> zeroinitializer
  %v102 = insertelement <8 x float> poison, float %v87, i32 0
  %v103 = shufflevector <8 x float> %v102, <8 x float> poison, <8 x i32> zeroinitializer
  store <8 x float> %v72, ptr %slot104, align 4
  %v107 = getelementptr i8, ptr %slot104, i64 32
  store <8 x float> %v73, ptr %v107, align 4
  %v108 = getelementptr i8, ptr %slot104, i64 64
  store <8 x float> %v74, ptr %v108, align 4
  %v109 = getelementptr i8, ptr %slot104, i64 96
  store <8 x float> %v75, ptr %v109, align 4
  %v110 = getelementptr i8, ptr %slot104, i64 128
  store <8 x float> %v76, ptr %v110, align 4
  %v111 = getelementptr i8, ptr %slot104, i64 160
  store <8 x float> %v77, ptr %v111, align 4
  %v112 = getelementptr i8, ptr %slot104, i64 192
  store <8 x float> %v78, ptr %v112, align 4
  %v113 = getelementptr i8, ptr %slot104, i64 224
  store <8 x float> %v79, ptr %v113, align 4
  store <8 x float> %v89, ptr %slot105, align 4
  %v114 = getelementptr i8, ptr %slot105, i64 32
  store <8 x float> %v91, ptr %v114, align 4
  %v115 = getelementptr i8, ptr %slot105, i64 64
  store <8 x float> %v93, ptr %v115, align 4
  %v116 = getelementptr i8, ptr %slot105, i64 96
  store <8 x float> %v95, ptr %v116, align 4
  %v117 = getelementptr i8, ptr %slot105, i64 128
  store <8 x float> %v97, ptr %v117, align 4
  %v118 = getelementptr i8, ptr %slot105, i64 160
  store <8 x float> %v99, ptr %v118, align 4
  %v119 = getelementptr i8, ptr %slot105, i64 192
  store <8 x float> %v101, ptr %v119, align 4
  %v120 = getelementptr i8, ptr %slot105, i64 224
  store <8 x float> %v103, ptr %v120, align 4
  store <8 x float> splat (float 1.00000000000000000e+00), ptr %slot106, align 4
  %v121 = getelementptr i8, ptr %slot106, i64 32
  store <8 x float> splat (float 1.00000000000000000e+00), ptr %v121, align 4
  %v122 = getelementptr i8, ptr %slot106, i64 64
  store <8 x float> splat (float 1.00000000000000000e+00), ptr %v122, align 4
  %v123 = getelementptr i8, ptr %slot106, i64 96
  store <8 x float> splat (float 1.00000000000000000e+00), ptr %v123, align 4
  %v124 = getelementptr i8, ptr %slot106, i64 128
  store <8 x float> splat (float 1.00000000000000000e+00), ptr %v124, align 4
  %v125 = getelementptr i8, ptr %slot106, i64 160
  store <8 x float> splat (float 1.00000000000000000e+00), ptr %v125, align 4
  %v126 = getelementptr i8, ptr %slot106, i64 192
  store <8 x float> splat (float 1.00000000000000000e+00), ptr %v126, align 4
  %v127 = getelementptr i8, ptr %slot106, i64 224
  store <8 x float> splat (float 1.00000000000000000e+00), ptr %v127, align 4
  call void @product_product1(ptr %slot104, ptr %slot105, ptr %slot106)
  %v128 = load <8 x float>, ptr %slot106
  %v129 = getelementptr i8, ptr %slot106, i64 32
  %v130 = load <8 x float>, ptr %v129
  %v131 = getelementptr i8, ptr %slot106, i64 64
  %v132 = load <8 x float>, ptr %v131
  %v133 = getelementptr i8, ptr %slot106, i64 96
  %v134 = load <8 x float>, ptr %v133
  %v135 = getelementptr i8, ptr %slot106, i64 128
  %v136 = load <8 x float>, ptr %v135
  %v137 = getelementptr i8, ptr %slot106, i64 160
  %v138 = load <8 x float>, ptr %v137
  %v139 = getelementptr i8, ptr %slot106, i64 192
  %v140 = load <8 x float>, ptr %v139
  %v141 = getelementptr i8, ptr %slot106, i64 224
  %v142 = load <8 x float>, ptr %v141
  %v143 = bitcast <8 x float> %v128 to <8 x i32>
  %v144 = bitcast <8 x float> %v130 to <8 x i32>
  %v145 = bitcast <8 x float> %v132 to <8 x i32>
  %v146 = bitcast <8 x float> %v134 to <8 x i32>
  %v147 = bitcast <8 x float> %v136 to <8 x i32>
  %v148 = bitcast <8 x float> %v138 to <8 x i32>
  %v149 = bitcast <8 x float> %v140 to <8 x i32>
  %v150 = bitcast <8 x float> %v142 to <8 x i32>
  %v151 = getelementptr [0 x i8], ptr %v3, i32 8
  %v152 = getelementptr [4 x i8], ptr %v3, i32 8
  %v153 = getelementptr [8 x i8], ptr %v3, i32 8
  %v154 = getelementptr [12 x i8], ptr %v3, i32 8
  %v155 = getelementptr [16 x i8], ptr %v3, i32 8
  %v156 = getelementptr [20 x i8], ptr %v3, i32 8
  %v157 = getelementptr [24 x i8], ptr %v3, i32 8
  %v158 = getelementptr [28 x i8], ptr %v3, i32 8
  store <8 x i32> %v143, ptr %v151, align 4
  store <8 x i32> %v144, ptr %v152, align 4
  store <8 x i32> %v145, ptr %v153, align 4
  store <8 x i32> %v146, ptr %v154, align 4
  store <8 x i32> %v147, ptr %v155, align 4
  store <8 x i32> %v148, ptr %v156, align 4
  store <8 x i32> %v149, ptr %v157, align 4
  store <8 x i32> %v150, ptr %v158, align 4
  %v160 = add nuw nsw i32 %v23, 1
  store i32 %v160, ptr %slot21
  %v161 = icmp ult i32 %v160, 4
  br i1 %v161, label %sweep22, label %swept159, !llvm.loop !2
swept159:
  ret void
stranded1:
  ret void
}
!0 = distinct !{!0, !{!"llvm.loop.unroll.disable"}}
define internal void @product_product1(ptr noalias %a, ptr noalias %b, ptr noalias %c) alwaysinline nounwind "min-legal-vector-width"="256" {
  %slot1 = alloca i32
  store i32 0, ptr %slot1
  br label %rows2
rows2:
  %v3 = load i32, ptr %slot1
  %v4 = getelementptr [32 x i8], ptr %a, i32 %v3
  %v5 = getelementptr [32 x i8], ptr %c, i32 %v3
  %v6 = getelementptr i8, ptr %v5, i64 32
  %v7 = getelementptr i8, ptr %v5, i64 64
  %v8 = getelementptr i8, ptr %v5, i64 96
  %v9 = getelementptr i8, ptr %v5, i64 128
  %v10 = getelementptr i8, ptr %v5, i64 160
  %v11 = getelementptr i8, ptr %v5, i64 192
  %v12 = getelementptr i8, ptr %v5, i64 224
  %v13 = load <8 x float>, ptr %v5, align 4
  %v14 = load <8 x float>, ptr %v6, align 4
  %v15 = load <8 x float>, ptr %v7, align 4
  %v16 = load <8 x float>, ptr %v8, align 4
  %v17 = load <8 x float>, ptr %v9, align 4
  %v18 = load <8 x float>, ptr %v10, align 4
  %v19 = load <8 x float>, ptr %v11, align 4
  %v20 = load <8 x float>, ptr %v12, align 4
  %v21 = load <8 x float>, ptr %b, align 4
  %v22 = load float, ptr %v4
  %v23 = insertelement <8 x float> poison, float %v22, i32 0
  %v24 = shufflevector <8 x float> %v23, <8 x float> poison, <8 x i32> zeroinitializer
  %v25 = call <8 x float> @llvm.fmuladd(<8 x float> %v24, <8 x float> %v21, <8 x float> %v13)
  %v26 = getelementptr i8, ptr %v4, i64 32
  %v27 = load float, ptr %v26
  %v28 = insertelement <8 x float> poison, float %v27, i32 0
  %v29 = shufflevector <8 x float> %v28, <8 x float> poison, <8 x i32> zeroinitializer
  %v30 = call <8 x float> @llvm.fmuladd(<8 x float> %v29, <8 x float> %v21, <8 x float> %v14)
  %v31 = getelementptr i8, ptr %v4, i64 64
  %v32 = load float, ptr %v31
  %v33 = insertelement <8 x float> poison, float %v32, i32 0
  %v34 = shufflevector <8 x float> %v33, <8 x float> poison, <8 x i32> zeroinitializer
  %v35 = call <8 x float> @llvm.fmuladd(<8 x float> %v34, <8 x float> %v21, <8 x float> %v15)
  %v36 = getelementptr i8, ptr %v4, i64 96
  %v37 = load float, ptr %v36
  %v38 = insertelement <8 x float> poison, float %v37, i32 0
  %v39 = shufflevector <8 x float> %v38, <8 x float> poison, <8 x i32> zeroinitializer
  %v40 = call <8 x float> @llvm.fmuladd(<8 x float> %v39, <8 x float> %v21, <8 x float> %v16)
  %v41 = getelementptr i8, ptr %v4, i64 128
  %v42 = load float, ptr %v41
  %v43 = insertelement <8 x float> poison, float %v42, i32 0
  %v44 = shufflevector <8 x float> %v43, <8 x float> poison, <8 x i32> zeroinitializer
  %v45 = call <8 x float> @llvm.fmuladd(<8 x float> %v44, <8 x float> %v21, <8 x float> %v17)
  %v46 = getelementptr i8, ptr %v4, i64 160
  %v47 = load float, ptr %v46
  %v48 = insertelement <8 x float> poison, float %v47, i32 0
  %v49 = shufflevector <8 x float> %v48, <8 x float> poison, <8 x i32> zeroinitializer
  %v50 = call <8 x float> @llvm.fmuladd(<8 x float> %v49, <8 x float> %v21, <8 x float> %v18)
  %v51 = getelementptr i8, ptr %v4, i64 192
  %v52 = load float, ptr %v51
  %v53 = insertelement <8 x float> poison, float %v52, i32 0
  %v54 = shufflevector <8 x float> %v53, <8 x float> poison, <8 x i32> zeroinitializer
  %v55 = call <8 x float> @llvm.fmuladd(<8 x float> %v54, <8 x float> %v21, <8 x float> %v19)
  %v56 = getelementptr i8, ptr %v4, i64 224
  %v57 = load float, ptr %v56
  %v58 = insertelement <8 x float> poison, float %v57, i32 0
  %v59 = shufflevector <8 x float> %v58, <8 x float> poison, <8 x i32> zeroinitializer
  %v60 = call <8 x float> @llvm.fmuladd(<8 x float> %v59, <8 x float> %v21, <8 x float> %v20)
  %v61 = getelementptr i8, ptr %b, i64 32
  %v62 = load <8 x float>, ptr %v61, align 4
  %v63 = getelementptr i8, ptr %v4, i64 4
  %v64 = load float, ptr %v63
  %v65 = insertelement <8 x float> poison, float %v64, i32 0
  %v66 = shufflevector <8 x float> %v65, <8 x float> poison, <8 x i32> zeroinitializer
  %v67 = call <8 x float> @llvm.fmuladd(<8 x float> %v66, <8 x float> %v62, <8 x float> %v25)
  %v68 = getelementptr i8, ptr %v4, i64 36
  %v69 = load float, ptr %v68
  %v70 = insertelement <8 x float> poison, float %v69, i32 0
  %v71 = shufflevector <8 x float> %v70, <8 x float> poison, <8 x i32> zeroinitializer
  %v72 = call <8 x float> @llvm.fmuladd(<8 x float> %v71, <8 x float> %v62, <8 x float> %v30)
  %v73 = getelementptr i8, ptr %v4, i64 68
  %v74 = load float, ptr %v73
  %v75 = insertelement <8 x float> poison, float %v74, i32 0
  %v76 = shufflevector <8 x float> %v75, <8 x float> poison, <8 x i32> zeroinitializer
  %v77 = call <8 x float> @llvm.fmuladd(<8 x float> %v76, <8 x float> %v62, <8 x float> %v35)
  %v78 = getelementptr i8, ptr %v4, i64 100
  %v79 = load float, ptr %v78
  %v80 = insertelement <8 x float> poison, float %v79, i32 0
  %v81 = shufflevector <8 x float> %v80, <8 x float> poison, <8 x i32> zeroinitializer
  %v82 = call <8 x float> @llvm.fmuladd(<8 x float> %v81, <8 x float> %v62, <8 x float> %v40)
  %v83 = getelementptr i8, ptr %v4, i64 132
  %v84 = load float, ptr %v83
  %v85 = insertelement <8 x float> poison, float %v84, i32 0
  %v86 = shufflevector <8 x float> %v85, <8 x float> poison, <8 x i32> zeroinitializer
  %v87 = call <8 x float> @llvm.fmuladd(<8 x float> %v86, <8 x float> %v62, <8 x float> %v45)
  %v88 = getelementptr i8, ptr %v4, i64 164
  %v89 = load float, ptr %v88
  %v90 = insertelement <8 x float> poison, float %v89, i32 0
  %v91 = shufflevector <8 x float> %v90, <8 x float> poison, <8 x i32> zeroinitializer
  %v92 = call <8 x float> @llvm.fmuladd(<8 x float> %v91, <8 x float> %v62, <8 x float> %v50)
  %v93 = getelementptr i8, ptr %v4, i64 196
  %v94 = load float, ptr %v93
  %v95 = insertelement <8 x float> poison, float %v94, i32 0
  %v96 = shufflevector <8 x float> %v95, <8 x float> poison, <8 x i32> zeroinitializer
  %v97 = call <8 x float> @llvm.fmuladd(<8 x float> %v96, <8 x float> %v62, <8 x float> %v55)
  %v98 = getelementptr i8, ptr %v4, i64 228
  %v99 = load float, ptr %v98
  %v100 = insertelement <8 x float> poison, float %v99, i32 0
  %v101 = shufflevector <8 x float> %v100, <8 x float> poison, <8 x i32> zeroinitializer
  %v102 = call <8 x float> @llvm.fmuladd(<8 x float> %v101, <8 x float> %v62, <8 x float> %v60)
  %v103 = getelementptr i8, ptr %b, i64 64
  %v104 = load <8 x float>, ptr %v103, align 4
  %v105 = getelementptr i8, ptr %v4, i64 8
  %v106 = load float, ptr %v105
  %v107 = insertelement <8 x float> poison, float %v106, i32 0
  %v108 = shufflevector <8 x float> %v107, <8 x float> poison, <8 x i32> zeroinitializer
  %v109 = call <8 x float> @llvm.fmuladd(<8 x float> %v108, <8 x float> %v104, <8 x float> %v67)
  %v110 = getelementptr i8, ptr %v4, i64 40
  %v111 = load float, ptr %v110
  %v112 = insertelement <8 x float> poison, float %v111, i32 0
  %v113 = shufflevector <8 x float> %v112, <8 x float> poison, <8 x i32> zeroinitializer
  %v114 = call <8 x float> @llvm.fmuladd(<8 x float> %v113, <8 x float> %v104, <8 x float> %v72)
  %v115 = getelementptr i8, ptr %v4, i64 72
  %v116 = load float, ptr %v115
  %v117 = insertelement <8 x float> poison, float %v116, i32 0
  %v118 = shufflevector <8 x float> %v117, <8 x float> poison, <8 x i32> zeroinitializer
  %v119 = call <8 x float> @llvm.fmuladd(<8 x float> %v118, <8 x float> %v104, <8 x float> %v77)
  %v120 = getelementptr i8, ptr %v4, i64 104
  %v121 = load float, ptr %v120
  %v122 = insertelement <8 x float> poison, float %v121, i32 0
  %v123 = shufflevector <8 x float> %v122, <8 x float> poison, <8 x i32> zeroinitializer
  %v124 = call <8 x float> @llvm.fmuladd(<8 x float> %v123, <8 x float> %v104, <8 x float> %v82)
  %v125 = getelementptr i8, ptr %v4, i64 136
  %v126 = load float, ptr %v125
  %v127 = insertelement <8 x float> poison, float %v126, i32 0
  %v128 = shufflevector <8 x float> %v127, <8 x float> poison, <8 x i32> zeroinitializer
  %v129 = call <8 x float> @llvm.fmuladd(<8 x float> %v128, <8 x float> %v104, <8 x float> %v87)
  %v130 = getelementptr i8, ptr %v4, i64 168
  %v131 = load float, ptr %v130
  %v132 = insertelement <8 x float> poison, float %v131, i32 0
  %v133 = shufflevector <8 x float> %v132, <8 x float> poison, <8 x i32> zeroinitializer
  %v134 = call <8 x float> @llvm.fmuladd(<8 x float> %v133, <8 x float> %v104, <8 x float> %v92)
  %v135 = getelementptr i8, ptr %v4, i64 200
  %v136 = load float, ptr %v135
  %v137 = insertelement <8 x float> poison, float %v136, i32 0
  %v138 = shufflevector <8 x float> %v137, <8 x float> poison, <8 x i32> zeroinitializer
  %v139 = call <8 x float> @llvm.fmuladd(<8 x float> %v138, <8 x float> %v104, <8 x float> %v97)
  %v140 = getelementptr i8, ptr %v4, i64 232
  %v141 = load float, ptr %v140
  %v142 = insertelement <8 x float> poison, float %v141, i32 0
  %v143 = shufflevector <8 x float> %v142, <8 x float> poison, <8 x i32> zeroinitializer
  %v144 = call <8 x float> @llvm.fmuladd(<8 x float> %v143, <8 x float> %v104, <8 x float> %v102)
  %v145 = getelementptr i8, ptr %b, i64 96
  %v146 = load <8 x float>, ptr %v145, align 4
  %v147 = getelementptr i8, ptr %v4, i64 12
  %v148 = load float, ptr %v147
  %v149 = insertelement <8 x float> poison, float %v148, i32 0
  %v150 = shufflevector <8 x float> %v149, <8 x float> poison, <8 x i32> zeroinitializer
  %v151 = call <8 x float> @llvm.fmuladd(<8 x float> %v150, <8 x float> %v146, <8 x float> %v109)
  %v152 = getelementptr i8, ptr %v4, i64 44
  %v153 = load float, ptr %v152
  %v154 = insertelement <8 x float> poison, float %v153, i32 0
  %v155 = shufflevector <8 x float> %v154, <8 x float> poison, <8 x i32> zeroinitializer
  %v156 = call <8 x float> @llvm.fmuladd(<8 x float> %v155, <8 x float> %v146, <8 x float> %v114)
  %v157 = getelementptr i8, ptr %v4, i64 76
  %v158 = load float, ptr %v157
  %v159 = insertelement <8 x float> poison, float %v158, i32 0
  %v160 = shufflevector <8 x float> %v159, <8 x float> poison, <8 x i32> zeroinitializer
  %v161 = call <8 x float> @llvm.fmuladd(<8 x float> %v160, <8 x float> %v146, <8 x float> %v119)
  %v162 = getelementptr i8, ptr %v4, i64 108
  %v163 = load float, ptr %v162
  %v164 = insertelement <8 x float> poison, float %v163, i32 0
  %v165 = shufflevector <8 x float> %v164, <8 x float> poison, <8 x i32> zeroinitializer
  %v166 = call <8 x float> @llvm.fmuladd(<8 x float> %v165, <8 x float> %v146, <8 x float> %v124)
  %v167 = getelementptr i8, ptr %v4, i64 140
  %v168 = load float, ptr %v167
  %v169 = insertelement <8 x float> poison, float %v168, i32 0
  %v170 = shufflevector <8 x float> %v169, <8 x float> poison, <8 x i32> zeroinitializer
  %v171 = call <8 x float> @llvm.fmuladd(<8 x float> %v170, <8 x float> %v146, <8 x float> %v129)
  %v172 = getelementptr i8, ptr %v4, i64 172
  %v173 = load float, ptr %v172
  %v174 = insertelement <8 x float> poison, float %v173, i32 0
  %v175 = shufflevector <8 x float> %v174, <8 x float> poison, <8 x i32> zeroinitializer
  %v176 = call <8 x float> @llvm.fmuladd(<8 x float> %v175, <8 x float> %v146, <8 x float> %v134)
  %v177 = getelementptr i8, ptr %v4, i64 204
  %v178 = load float, ptr %v177
  %v179 = insertelement <8 x float> poison, float %v178, i32 0
  %v180 = shufflevector <8 x float> %v179, <8 x float> poison, <8 x i32> zeroinitializer
  %v181 = call <8 x float> @llvm.fmuladd(<8 x float> %v180, <8 x float> %v146, <8 x float> %v139)
  %v182 = getelementptr i8, ptr %v4, i64 236
  %v183 = load float, ptr %v182
  %v184 = insertelement <8 x float> poison, float %v183, i32 0
  %v185 = shufflevector <8 x float> %v184, <8 x float> poison, <8 x i32> zeroinitializer
  %v186 = call <8 x float> @llvm.fmuladd(<8 x float> %v185, <8 x float> %v146, <8 x float> %v144)
  %v187 = getelementptr i8, ptr %b, i64 128
  %v188 = load <8 x float>, ptr %v187, align 4
  %v189 = getelementptr i8, ptr %v4, i64 16
  %v190 = load float, ptr %v189
  %v191 = insertelement <8 x float> poison, float %v190, i32 0
  %v192 = shufflevector <8 x float> %v191, <8 x float> poison, <8 x i32> zeroinitializer
  %v193 = call <8 x float> @llvm.fmuladd(<8 x float> %v192, <8 x float> %v188, <8 x float> %v151)
  %v194 = getelementptr i8, ptr %v4, i64 48
  %v195 = load float, ptr %v194
  %v196 = insertelement <8 x float> poison, float %v195, i32 0
  %v197 = shufflevector <8 x float> %v196, <8 x float> poison, <8 x i32> zeroinitializer
  %v198 = call <8 x float> @llvm.fmuladd(<8 x float> %v197, <8 x float> %v188, <8 x float> %v156)
  %v199 = getelementptr i8, ptr %v4, i64 80
  %v200 = load float, ptr %v199
  %v201 = insertelement <8 x float> poison, float %v200, i32 0
  %v202 = shufflevector <8 x float> %v201, <8 x float> poison, <8 x i32> zeroinitializer
  %v203 = call <8 x float> @llvm.fmuladd(<8 x float> %v202, <8 x float> %v188, <8 x float> %v161)
  %v204 = getelementptr i8, ptr %v4, i64 112
  %v205 = load float, ptr %v204
  %v206 = insertelement <8 x float> poison, float %v205, i32 0
  %v207 = shufflevector <8 x float> %v206, <8 x float> poison, <8 x i32> zeroinitializer
  %v208 = call <8 x float> @llvm.fmuladd(<8 x float> %v207, <8 x float> %v188, <8 x float> %v166)
  %v209 = getelementptr i8, ptr %v4, i64 144
  %v210 = load float, ptr %v209
  %v211 = insertelement <8 x float> poison, float %v210, i32 0
  %v212 = shufflevector <8 x float> %v211, <8 x float> poison, <8 x i32> zeroinitializer
  %v213 = call <8 x float> @llvm.fmuladd(<8 x float> %v212, <8 x float> %v188, <8 x float> %v171)
  %v214 = getelementptr i8, ptr %v4, i64 176
  %v215 = load float, ptr %v214
  %v216 = insertelement <8 x float> poison, float %v215, i32 0
  %v217 = shufflevector <8 x float> %v216, <8 x float> poison, <8 x i32> zeroinitializer
  %v218 = call <8 x float> @llvm.fmuladd(<8 x float> %v217, <8 x float> %v188, <8 x float> %v176)
  %v219 = getelementptr i8, ptr %v4, i64 208
  %v220 = load float, ptr %v219
  %v221 = insertelement <8 x float> poison, float %v220, i32 0
  %v222 = shufflevector <8 x float> %v221, <8 x float> poison, <8 x i32> zeroinitializer
  %v223 = call <8 x float> @llvm.fmuladd(<8 x float> %v222, <8 x float> %v188, <8 x float> %v181)
  %v224 = getelementptr i8, ptr %v4, i64 240
  %v225 = load float, ptr %v224
  %v226 = insertelement <8 x float> poison, float %v225, i32 0
  %v227 = shufflevector <8 x float> %v226, <8 x float> poison, <8 x i32> zeroinitializer
  %v228 = call <8 x float> @llvm.fmuladd(<8 x float> %v227, <8 x float> %v188, <8 x float> %v186)
  %v229 = getelementptr i8, ptr %b, i64 160
  %v230 = load <8 x float>, ptr %v229, align 4
  %v231 = getelementptr i8, ptr %v4, i64 20
  %v232 = load float, ptr %v231
  %v233 = insertelement <8 x float> poison, float %v232, i32 0
  %v234 = shufflevector <8 x float> %v233, <8 x float> poison, <8 x i32> zeroinitializer
  %v235 = call <8 x float> @llvm.fmuladd(<8 x float> %v234, <8 x float> %v230, <8 x float> %v193)
  %v236 = getelementptr i8, ptr %v4, i64 52
  %v237 = load float, ptr %v236
  %v238 = insertelement <8 x float> poison, float %v237, i32 0
  %v239 = shufflevector <8 x float> %v238, <8 x float> poison, <8 x i32> zeroinitializer
  %v240 = call <8 x float> @llvm.fmuladd(<8 x float> %v239, <8 x float> %v230, <8 x float> %v198)
  %v241 = getelementptr i8, ptr %v4, i64 84
  %v242 = load float, ptr %v241
  %v243 = insertelement <8 x float> poison, float %v242, i32 0
  %v244 = shufflevector <8 x float> %v243, <8 x float> poison, <8 x i32> zeroinitializer
  %v245 = call <8 x float> @llvm.fmuladd(<8 x float> %v244, <8 x float> %v230, <8 x float> %v203)
  %v246 = getelementptr i8, ptr %v4, i64 116
  %v247 = load float, ptr %v246
  %v248 = insertelement <8 x float> poison, float %v247, i32 0
  %v249 = shufflevector <8 x float> %v248, <8 x float> poison, <8 x i32> zeroinitializer
  %v250 = call <8 x float> @llvm.fmuladd(<8 x float> %v249, <8 x float> %v230, <8 x float> %v208)
  %v251 = getelementptr i8, ptr %v4, i64 148
  %v252 = load float, ptr %v251
  %v253 = insertelement <8 x float> poison, float %v252, i32 0
  %v254 = shufflevector <8 x float> %v253, <8 x float> poison, <8 x i32> zeroinitializer
  %v255 = call <8 x float> @llvm.fmuladd(<8 x float> %v254, <8 x float> %v230, <8 x float> %v213)
  %v256 = getelementptr i8, ptr %v4, i64 180
  %v257 = load float, ptr %v256
  %v258 = insertelement <8 x float> poison, float %v257, i32 0
  %v259 = shufflevector <8 x float> %v258, <8 x float> poison, <8 x i32> zeroinitializer
  %v260 = call <8 x float> @llvm.fmuladd(<8 x float> %v259, <8 x float> %v230, <8 x float> %v218)
  %v261 = getelementptr i8, ptr %v4, i64 212
  %v262 = load float, ptr %v261
  %v263 = insertelement <8 x float> poison, float %v262, i32 0
  %v264 = shufflevector <8 x float> %v263, <8 x float> poison, <8 x i32> zeroinitializer
  %v265 = call <8 x float> @llvm.fmuladd(<8 x float> %v264, <8 x float> %v230, <8 x float> %v223)
  %v266 = getelementptr i8, ptr %v4, i64 244
  %v267 = load float, ptr %v266
  %v268 = insertelement <8 x float> poison, float %v267, i32 0
  %v269 = shufflevector <8 x float> %v268, <8 x float> poison, <8 x i32> zeroinitializer
  %v270 = call <8 x float> @llvm.fmuladd(<8 x float> %v269, <8 x float> %v230, <8 x float> %v228)
  %v271 = getelementptr i8, ptr %b, i64 192
  %v272 = load <8 x float>, ptr %v271, align 4
  %v273 = getelementptr i8, ptr %v4, i64 24
  %v274 = load float, ptr %v273
  %v275 = insertelement <8 x float> poison, float %v274, i32 0
  %v276 = shufflevector <8 x float> %v275, <8 x float> poison, <8 x i32> zeroinitializer
  %v277 = call <8 x float> @llvm.fmuladd(<8 x float> %v276, <8 x float> %v272, <8 x float> %v235)
  %v278 = getelementptr i8, ptr %v4, i64 56
  %v279 = load float, ptr %v278
  %v280 = insertelement <8 x float> poison, float %v279, i32 0
  %v281 = shufflevector <8 x float> %v280, <8 x float> poison, <8 x i32> zeroinitializer
  %v282 = call <8 x float> @llvm.fmuladd(<8 x float> %v281, <8 x float> %v272, <8 x float> %v240)
  %v283 = getelementptr i8, ptr %v4, i64 88
  %v284 = load float, ptr %v283
  %v285 = insertelement <8 x float> poison, float %v284, i32 0
  %v286 = shufflevector <8 x float> %v285, <8 x float> poison, <8 x i32> zeroinitializer
  %v287 = call <8 x float> @llvm.fmuladd(<8 x float> %v286, <8 x float> %v272, <8 x float> %v245)
  %v288 = getelementptr i8, ptr %v4, i64 120
  %v289 = load float, ptr %v288
  %v290 = insertelement <8 x float> poison, float %v289, i32 0
  %v291 = shufflevector <8 x float> %v290, <8 x float> poison, <8 x i32> zeroinitializer
  %v292 = call <8 x float> @llvm.fmuladd(<8 x float> %v291, <8 x float> %v272, <8 x float> %v250)
  %v293 = getelementptr i8, ptr %v4, i64 152
  %v294 = load float, ptr %v293
  %v295 = insertelement <8 x float> poison, float %v294, i32 0
  %v296 = shufflevector <8 x float> %v295, <8 x float> poison, <8 x i32> zeroinitializer
  %v297 = call <8 x float> @llvm.fmuladd(<8 x float> %v296, <8 x float> %v272, <8 x float> %v255)
  %v298 = getelementptr i8, ptr %v4, i64 184
  %v299 = load float, ptr %v298
  %v300 = insertelement <8 x float> poison, float %v299, i32 0
  %v301 = shufflevector <8 x float> %v300, <8 x float> poison, <8 x i32> zeroinitializer
  %v302 = call <8 x float> @llvm.fmuladd(<8 x float> %v301, <8 x float> %v272, <8 x float> %v260)
  %v303 = getelementptr i8, ptr %v4, i64 216
  %v304 = load float, ptr %v303
  %v305 = insertelement <8 x float> poison, float %v304, i32 0
  %v306 = shufflevector <8 x float> %v305, <8 x float> poison, <8 x i32> zeroinitializer
  %v307 = call <8 x float> @llvm.fmuladd(<8 x float> %v306, <8 x float> %v272, <8 x float> %v265)
  %v308 = getelementptr i8, ptr %v4, i64 248
  %v309 = load float, ptr %v308
  %v310 = insertelement <8 x float> poison, float %v309, i32 0
  %v311 = shufflevector <8 x float> %v310, <8 x float> poison, <8 x i32> zeroinitializer
  %v312 = call <8 x float> @llvm.fmuladd(<8 x float> %v311, <8 x float> %v272, <8 x float> %v270)
  %v313 = getelementptr i8, ptr %b, i64 224
  %v314 = load <8 x float>, ptr %v313, align 4
  %v315 = getelementptr i8, ptr %v4, i64 28
  %v316 = load float, ptr %v315
  %v317 = insertelement <8 x float> poison, float %v316, i32 0
  %v318 = shufflevector <8 x float> %v317, <8 x float> poison, <8 x i32> zeroinitializer
  %v319 = call <8 x float> @llvm.fmuladd(<8 x float> %v318, <8 x float> %v314, <8 x float> %v277)
  %v320 = getelementptr i8, ptr %v4, i64 60
  %v321 = load float, ptr %v320
  %v322 = insertelement <8 x float> poison, float %v321, i32 0
  %v323 = shufflevector <8 x float> %v322, <8 x float> poison, <8 x i32> zeroinitializer
  %v324 = call <8 x float> @llvm.fmuladd(<8 x float> %v323, <8 x float> %v314, <8 x float> %v282)
  %v325 = getelementptr i8, ptr %v4, i64 92
  %v326 = load float, ptr %v325
  %v327 = insertelement <8 x float> poison, float %v326, i32 0
  %v328 = shufflevector <8 x float> %v327, <8 x float> poison, <8 x i32> zeroinitializer
  %v329 = call <8 x float> @llvm.fmuladd(<8 x float> %v328, <8 x float> %v314, <8 x float> %v287)
  %v330 = getelementptr i8, ptr %v4, i64 124
  %v331 = load float, ptr %v330
  %v332 = insertelement <8 x float> poison, float %v331, i32 0
  %v333 = shufflevector <8 x float> %v332, <8 x float> poison, <8 x i32> zeroinitializer
  %v334 = call <8 x float> @llvm.fmuladd(<8 x float> %v333, <8 x float> %v314, <8 x float> %v292)
  %v335 = getelementptr i8, ptr %v4, i64 156
  %v336 = load float, ptr %v335
  %v337 = insertelement <8 x float> poison, float %v336, i32 0
  %v338 = shufflevector <8 x float> %v337, <8 x float> poison, <8 x i32> zeroinitializer
  %v339 = call <8 x float> @llvm.fmuladd(<8 x float> %v338, <8 x float> %v314, <8 x float> %v297)
  %v340 = getelementptr i8, ptr %v4, i64 188
  %v341 = load float, ptr %v340
  %v342 = insertelement <8 x float> poison, float %v341, i32 0
  %v343 = shufflevector <8 x float> %v342, <8 x float> poison, <8 x i32> zeroinitializer
  %v344 = call <8 x float> @llvm.fmuladd(<8 x float> %v343, <8 x float> %v314, <8 x float> %v302)
  %v345 = getelementptr i8, ptr %v4, i64 220
  %v346 = load float, ptr %v345
  %v347 = insertelement <8 x float> poison, float %v346, i32 0
  %v348 = shufflevector <8 x float> %v347, <8 x float> poison, <8 x i32> zeroinitializer
  %v349 = call <8 x float> @llvm.fmuladd(<8 x float> %v348, <8 x float> %v314, <8 x float> %v307)
  %v350 = getelementptr i8, ptr %v4, i64 252
  %v351 = load float, ptr %v350
  %v352 = insertelement <8 x float> poison, float %v351, i32 0
  %v353 = shufflevector <8 x float> %v352, <8 x float> poison, <8 x i32> zeroinitializer
  %v354 = call <8 x float> @llvm.fmuladd(<8 x float> %v353, <8 x float> %v314, <8 x float> %v312)
  store <8 x float> %v319, ptr %v5, align 4
  store <8 x float> %v324, ptr %v6, align 4
  store <8 x float> %v329, ptr %v7, align 4
  store <8 x float> %v334, ptr %v8, align 4
  store <8 x float> %v339, ptr %v9, align 4
  store <8 x float> %v344, ptr %v10, align 4
  store <8 x float> %v349, ptr %v11, align 4
  store <8 x float> %v354, ptr %v12, align 4
  %v355 = add i32 %v3, 8
  store i32 %v355, ptr %slot1
  %v356 = icmp ult i32 %v355, 8
  br i1 %v356, label %rows2, label %done357
done357:
  ret void
}

!2 = distinct !{!2, !{!"llvm.loop.unroll.disable"}}

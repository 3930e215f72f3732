define ptx_kernel void @product(ptr addrspace(1) align 16 %buffer0, i64 %bytes0) convergent nounwind "nvvm.reqntid"="32,1,1" {
  %v2 = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  %v3 = call range(i32 0, 32) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %v4 = and i32 %v3, 31
  %v5 = getelementptr [4 x i8], ptr addrspace(1) %buffer0, i32 %v3
  %v6 = load half, ptr addrspace(1) %v5, align 4
  %v7 = getelementptr i8, ptr addrspace(1) %v5, i64 2
  %v8 = load half, ptr addrspace(1) %v7, align 2
  %v9 = getelementptr [4 x i8], ptr addrspace(3) @product_shared0, i32 %v3
  store half %v6, ptr addrspace(3) %v9, align 4
  %v10 = getelementptr i8, ptr addrspace(3) %v9, i64 2
  store half %v8, ptr addrspace(3) %v10, align 2
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %v11 = lshr i32 %v2, 3
  %v12 = and i32 %v2, 7
  %v13 = icmp eq i32 %v11, 0
  %v14 = select i1 %v13, i32 0, i32 0
  %v15 = add i32 %v14, %v12
  %v16 = mul i32 %v15, 4
  %v17 = getelementptr [4 x i8], ptr addrspace(3) @product_shared0, i32 %v16
  %v18 = icmp eq i32 %v11, 0
  %v19 = select i1 %v18, i32 0, i32 0
  %v20 = getelementptr [2 x i8], ptr addrspace(3) %v17, i32 %v19
  %v21 = getelementptr [0 x i8], ptr addrspace(3) %v20, i32 4
  %v22 = call i32 @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x1.trans.b16(ptr addrspace(3) %v21) convergent
  %v23 = bitcast i32 %v22 to <2 x half>
  %v24 = extractelement <2 x half> %v23, i32 0
  %v25 = extractelement <2 x half> %v23, i32 1
  %v26 = insertelement <2 x half> poison, half %v24, i32 0
  %v27 = insertelement <2 x half> %v26, half %v25, i32 1
  %v28 = insertelement <2 x half> poison, half 0.00000000000000000e+00, i32 0
  %v29 = insertelement <2 x half> %v28, half 0.00000000000000000e+00, i32 1
  %v30 = insertelement <2 x half> poison, half 2.00000000000000000e+00, i32 0
  %v31 = insertelement <2 x half> %v30, half 2.00000000000000000e+00, i32 1
  %v32 = call {float, float, float, float} @llvm.nvvm.mma.m16n8k8.row.col.f32.f32(<2 x half> %v27, <2 x half> %v29, <2 x half> %v31, float 1.00000000000000000e+00, float 1.00000000000000000e+00, float 0.00000000000000000e+00, float 0.00000000000000000e+00) convergent
  %v33 = extractvalue {float, float, float, float} %v32, 0
  %v34 = extractvalue {float, float, float, float} %v32, 1
  %v35 = extractvalue {float, float, float, float} %v32, 2
  %v36 = extractvalue {float, float, float, float} %v32, 3
  %v37 = lshr i32 %v4, 2
  %v38 = and i32 %v37, 7
  %v39 = mul i32 %v38, 8
  %v40 = and i32 %v4, 3
  %v41 = mul i32 %v40, 2
  %v42 = getelementptr [4 x i8], ptr addrspace(1) %buffer0, i32 %v39
  %v43 = getelementptr [4 x i8], ptr addrspace(1) %v42, i32 %v41
  store float %v33, ptr addrspace(1) %v43, align 8
  %v44 = getelementptr i8, ptr addrspace(1) %v43, i64 4
  store float %v34, ptr addrspace(1) %v44, align 4
  ret void
stranded1:
  ret void
}
@product_shared0 = internal addrspace(3) global [128 x i8] undef, align 16

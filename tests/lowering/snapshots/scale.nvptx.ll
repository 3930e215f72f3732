define ptx_kernel void @scale(ptr addrspace(1) align 16 %buffer0, i64 %bytes0, i32 %word0, i32 %word1) convergent nounwind "nvvm.reqntid"="64,1,1" {
  %slot3 = alloca [8 x i8], align 16
  %v2 = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  store i32 %word0, ptr %slot3
  %v4 = getelementptr i8, ptr %slot3, i64 4
  store i32 %word1, ptr %v4
  %v5 = call range(i32 0, 64) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %v6 = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %v7 = mul i32 %v6, 64
  %v8 = add i32 %v7, %v5
  %v9 = load i32, ptr %slot3, align 16
  %v10 = icmp ult i32 %v8, %v9
  br i1 %v10, label %then12, label %else13
then12:
  %v14 = getelementptr [4 x i8], ptr addrspace(1) %buffer0, i32 %v8
  %v15 = load float, ptr addrspace(1) %v14, align 4
  %v16 = getelementptr i8, ptr %slot3, i64 4
  %v17 = load float, ptr %v16, align 4
  %v18 = fmul contract float %v15, %v17
  %v19 = fadd contract float %v18, 1.00000001490116119e-01
  %v20 = getelementptr [4 x i8], ptr addrspace(1) %buffer0, i32 %v8
  store float %v19, ptr addrspace(1) %v20, align 4
  br label %merge11
else13:
  br label %merge11
merge11:
  ret void
stranded1:
  ret void
}

define ptx_kernel void @reverse(ptr addrspace(1) align 16 %buffer0, i64 %bytes0) convergent nounwind "nvvm.reqntid"="16,1,1" {
  %v2 = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  %v3 = call i32 @llvm.nvvm.activemask()
  %v4 = call range(i32 0, 16) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %v5 = getelementptr [4 x i8], ptr addrspace(1) %buffer0, i32 %v4
  %v6 = load i32, ptr addrspace(1) %v5, align 4
  %v7 = getelementptr [4 x i8], ptr addrspace(3) @reverse_shared0, i32 %v4
  store i32 %v6, ptr addrspace(3) %v7, align 4
  call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
  %v8 = sub i32 15, %v4
  %v9 = getelementptr [4 x i8], ptr addrspace(3) @reverse_shared0, i32 %v8
  %v10 = load i32, ptr addrspace(3) %v9, align 4
  %v11 = getelementptr [4 x i8], ptr addrspace(1) %buffer0, i32 %v4
  store i32 %v10, ptr addrspace(1) %v11, align 4
  ret void
stranded1:
  ret void
}
@reverse_shared0 = internal addrspace(3) global [64 x i8] undef, align 16

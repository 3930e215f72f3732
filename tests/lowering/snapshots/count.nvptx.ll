define ptx_kernel void @count(ptr addrspace(1) align 16 %buffer0, i64 %bytes0) convergent nounwind "nvvm.reqntid"="8,1,1" {
  %slot6 = alloca i32
  %slot7 = alloca i32
  %v2 = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
  %v3 = call i32 @llvm.nvvm.activemask()
  %v4 = call range(i32 0, 8) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  store i32 %v4, ptr %slot7
  br label %loop8
loop8:
  %v9 = load i32, ptr %slot7
  %v10 = icmp ugt i32 %v9, 2
  br i1 %v10, label %then12, label %else13
then12:
  br label %merge11
else13:
  store i32 %v9, ptr %slot6
  br label %merge5
merge11:
  %v14 = sub i32 %v9, 3
  store i32 %v14, ptr %slot7
  br label %loop8
merge5:
  %v15 = load i32, ptr %slot6
  %v16 = select i1 true, i32 %v15, i32 0
  %v17 = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 %v3, i32 %v16, i32 1, i32 31)
  %v18 = xor i32 %v2, 1
  %v19 = lshr i32 %v3, %v18
  %v20 = trunc i32 %v19 to i1
  %v21 = select i1 %v20, i32 %v17, i32 0
  %v22 = add i32 %v16, %v21
  %v23 = and i32 %v2, -2
  %v24 = call i32 @llvm.nvvm.shfl.sync.idx.i32(i32 %v3, i32 %v22, i32 %v23, i32 31)
  %v25 = atomicrmw umax ptr addrspace(1) %buffer0, i32 %v24 syncscope("device") monotonic
  ret void
stranded1:
  ret void
}

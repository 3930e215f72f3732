; Generated from pool.c by `python -m scripts.pool`. Do not edit.

%struct.halbuild_watch = type { ptr, ptr, ptr }

define noalias noundef ptr @halbuild_pool_serve(ptr noundef %scheduler) local_unnamed_addr #0 {
entry:
  %watch.i = alloca %struct.halbuild_watch, align 8
  %call = tail call i64 @halbuild.float_mode.reset() #8
  call void @llvm.lifetime.start.p0(ptr nonnull %watch.i) #9
  %stopping.i = getelementptr inbounds nuw i8, ptr %scheduler, i64 208
  store ptr %stopping.i, ptr %watch.i, align 8
  %should_stop.i = getelementptr inbounds nuw i8, ptr %watch.i, i64 8
  store ptr null, ptr %should_stop.i, align 8
  %context.i = getelementptr inbounds nuw i8, ptr %watch.i, i64 16
  store ptr null, ptr %context.i, align 8
  %try_wait.i = getelementptr inbounds nuw i8, ptr %scheduler, i64 8
  %semaphore.i = getelementptr inbounds nuw i8, ptr %scheduler, i64 40
  %closing.i = getelementptr inbounds nuw i8, ptr %scheduler, i64 212
  %workers_gone.i = getelementptr inbounds nuw i8, ptr %scheduler, i64 200
  br label %land.rhs4.i

while.cond.i:
  %dec.i = add nsw i32 %spins.125.i, -1
  %tobool.not.i = icmp eq i32 %dec.i, 0
  br i1 %tobool.not.i, label %land.rhs4.i.backedge, label %land.rhs.i

land.rhs.i:
  %spins.125.i = phi i32 [ %dec.i, %while.cond.i ], [ 20000, %if.end.i ]
  %0 = load ptr, ptr %try_wait.i, align 8
  %call.i = tail call signext i32 %0(ptr noundef nonnull %semaphore.i) #8
  %tobool1.not.i = icmp eq i32 %call.i, 0
  br i1 %tobool1.not.i, label %while.end11.i, label %while.cond.i

land.rhs4.i:
  %1 = load ptr, ptr %scheduler, align 8
  %call7.i = tail call signext i32 %1(ptr noundef nonnull %semaphore.i) #8
  %tobool8.i = icmp eq i32 %call7.i, 0
  br i1 %tobool8.i, label %while.end11.i, label %land.rhs4.i.backedge

land.rhs4.i.backedge:
  br label %land.rhs4.i

while.end11.i:
  %2 = load i32, ptr %closing.i, align 4
  %tobool12.not.i = icmp eq i32 %2, 0
  br i1 %tobool12.not.i, label %if.end.i, label %halbuild_serve.exit

if.end.i:
  call fastcc void @halbuild_work(ptr noundef nonnull %scheduler, ptr noundef nonnull %watch.i) #10
  %3 = atomicrmw add ptr %workers_gone.i, i64 1 release, align 8
  br label %land.rhs.i

halbuild_serve.exit:
  call void @llvm.lifetime.end.p0(ptr nonnull %watch.i) #9
  ret ptr null
}

declare hidden i64 @halbuild.float_mode.reset() local_unnamed_addr #0

define noalias noundef nonnull ptr @halbuild_pool_timer(ptr noundef %self) local_unnamed_addr #1 {
entry:
  %rung = getelementptr inbounds nuw i8, ptr %self, i64 56
  %scheduler = getelementptr inbounds nuw i8, ptr %self, i64 32
  %semaphore = getelementptr inbounds nuw i8, ptr %self, i64 64
  br label %for.cond

for.cond:
  store atomic i32 1, ptr %rung monotonic, align 8
  %0 = load ptr, ptr %scheduler, align 8
  %1 = load ptr, ptr %0, align 8
  %call = tail call signext i32 %1(ptr noundef nonnull %semaphore) #8
  %2 = load ptr, ptr %scheduler, align 8
  %nap = getelementptr inbounds nuw i8, ptr %2, i64 32
  %3 = load ptr, ptr %nap, align 8
  %call2 = tail call signext i32 %3(i32 noundef signext 50000) #8
  br label %for.cond
}

define void @halbuild_pool_run(ptr noundef %scheduler, ptr noundef %steps, i64 noundef %tickets, i64 noundef %helpers) local_unnamed_addr #0 {
entry:
  tail call fastcc void @run(ptr noundef %scheduler, ptr noundef %steps, i64 noundef %tickets, i64 noundef %helpers, ptr noundef null) #10
  ret void
}

define internal fastcc void @run(ptr noundef %scheduler, ptr noundef %steps, i64 noundef %tickets, i64 noundef %helpers, ptr noundef readonly captures(address_is_null) %watch) unnamed_addr #2 {
entry:
  %never.i = alloca %struct.halbuild_watch, align 8
  %call = tail call i64 @halbuild.float_mode.reset() #8
  call void @llvm.lifetime.start.p0(ptr nonnull %never.i) #9
  %stopping.i = getelementptr inbounds nuw i8, ptr %scheduler, i64 208
  store ptr %stopping.i, ptr %never.i, align 8
  %should_stop.i = getelementptr inbounds nuw i8, ptr %never.i, i64 8
  store ptr null, ptr %should_stop.i, align 8
  %context.i = getelementptr inbounds nuw i8, ptr %never.i, i64 16
  store ptr null, ptr %context.i, align 8
  %tobool.not.i = icmp eq ptr %watch, null
  %spec.store.select.i = select i1 %tobool.not.i, ptr %never.i, ptr %watch
  %steps1.i = getelementptr inbounds nuw i8, ptr %scheduler, i64 168
  store ptr %steps, ptr %steps1.i, align 8
  %tickets2.i = getelementptr inbounds nuw i8, ptr %scheduler, i64 176
  store i64 %tickets, ptr %tickets2.i, align 8
  store i32 0, ptr %stopping.i, align 8
  %workers_gone.i = getelementptr inbounds nuw i8, ptr %scheduler, i64 200
  store i64 0, ptr %workers_gone.i, align 8
  %done.i = getelementptr inbounds nuw i8, ptr %scheduler, i64 192
  store i64 0, ptr %done.i, align 8
  %claimed.i = getelementptr inbounds nuw i8, ptr %scheduler, i64 184
  store i64 0, ptr %claimed.i, align 8
  %cmp32.not.i = icmp eq i64 %helpers, 0
  br i1 %cmp32.not.i, label %for.end.thread.i, label %for.body.lr.ph.i

for.end.thread.i:
  call fastcc void @halbuild_work(ptr noundef nonnull %scheduler, ptr noundef nonnull %spec.store.select.i) #10
  br label %while.end.thread.i

for.body.lr.ph.i:
  %post.i = getelementptr inbounds nuw i8, ptr %scheduler, i64 16
  %semaphore.i = getelementptr inbounds nuw i8, ptr %scheduler, i64 40
  br label %for.body.i

for.body.i:
  %i.033.i = phi i64 [ 0, %for.body.lr.ph.i ], [ %inc.i, %for.body.i ]
  %0 = load ptr, ptr %post.i, align 8
  %call.i = tail call signext i32 %0(ptr noundef nonnull %semaphore.i) #8
  %inc.i = add nuw i64 %i.033.i, 1
  %exitcond.not.i = icmp eq i64 %inc.i, %helpers
  br i1 %exitcond.not.i, label %land.rhs.lr.ph.i, label %for.body.i

land.rhs.lr.ph.i:
  call fastcc void @halbuild_work(ptr noundef nonnull %scheduler, ptr noundef nonnull %spec.store.select.i) #10
  %try_wait.i = getelementptr inbounds nuw i8, ptr %scheduler, i64 8
  br label %land.rhs.i

land.rhs.i:
  %helpers.addr.035.i = phi i64 [ %helpers, %land.rhs.lr.ph.i ], [ %dec.i, %while.body.i ]
  %1 = load ptr, ptr %try_wait.i, align 8
  %call7.i = tail call signext i32 %1(ptr noundef nonnull %semaphore.i) #8
  %tobool8.not.i = icmp eq i32 %call7.i, 0
  br i1 %tobool8.not.i, label %while.body.i, label %while.end.i

while.body.i:
  %dec.i = add i64 %helpers.addr.035.i, -1
  %tobool4.not.i = icmp eq i64 %dec.i, 0
  br i1 %tobool4.not.i, label %while.end.thread.i, label %land.rhs.i

while.end.thread.i:
  %2 = load atomic i64, ptr %workers_gone.i acquire, align 8
  br label %halbuild_schedule.exit

while.end.i:
  %3 = load atomic i64, ptr %workers_gone.i acquire, align 8
  %cmp15.i.i = icmp ult i64 %3, %helpers.addr.035.i
  br i1 %cmp15.i.i, label %for.body.lr.ph.i.i, label %halbuild_schedule.exit

for.body.lr.ph.i.i:
  %nap.i.i = getelementptr inbounds nuw i8, ptr %scheduler, i64 32
  %watch.sroa.gep.i = getelementptr inbounds nuw i8, ptr %watch, i64 8
  %spec.store.select.sroa.sel.i = select i1 %tobool.not.i, ptr %should_stop.i, ptr %watch.sroa.gep.i
  %watch.sroa.gep30.i = getelementptr inbounds nuw i8, ptr %watch, i64 16
  %spec.store.select.sroa.sel31.i = select i1 %tobool.not.i, ptr %context.i, ptr %watch.sroa.gep30.i
  %yield.i.i = getelementptr inbounds nuw i8, ptr %scheduler, i64 24
  br label %for.body.i.i

for.body.i.i:
  %tries.016.i.i = phi i64 [ 0, %for.body.lr.ph.i.i ], [ %inc.i.i, %for.inc.i.i ]
  %cmp1.i.i = icmp ult i64 %tries.016.i.i, 4000
  br i1 %cmp1.i.i, label %for.inc.i.i, label %if.end.i.i

if.end.i.i:
  %cmp2.i.i = icmp ult i64 %tries.016.i.i, 6000
  br i1 %cmp2.i.i, label %if.then3.i.i, label %if.else.i.i

if.then3.i.i:
  %4 = load ptr, ptr %yield.i.i, align 8
  %call.i.i = tail call signext i32 %4() #8
  br label %for.inc.i.i

if.else.i.i:
  %5 = load ptr, ptr %nap.i.i, align 8
  %call4.i.i = tail call signext i32 %5(i32 noundef signext 50) #8
  %6 = load ptr, ptr %spec.store.select.i, align 8
  %7 = load atomic i32, ptr %6 monotonic, align 4
  %tobool.not.i.i = icmp eq i32 %7, 0
  br i1 %tobool.not.i.i, label %for.inc.i.i, label %if.then6.i.i

if.then6.i.i:
  %8 = load atomic i32, ptr %stopping.i monotonic, align 8
  %tobool.not.i.i.i = icmp eq i32 %8, 0
  br i1 %tobool.not.i.i.i, label %if.end.i.i.i, label %for.inc.i.i

if.end.i.i.i:
  %9 = load ptr, ptr %spec.store.select.sroa.sel.i, align 8
  %tobool1.not.i.i.i = icmp eq ptr %9, null
  br i1 %tobool1.not.i.i.i, label %if.end5.i.i.i, label %land.lhs.true.i.i.i

land.lhs.true.i.i.i:
  %10 = load ptr, ptr %spec.store.select.sroa.sel31.i, align 8
  %call.i.i.i = tail call signext i32 %9(ptr noundef %10) #8
  %tobool3.not.i.i.i = icmp eq i32 %call.i.i.i, 0
  br i1 %tobool3.not.i.i.i, label %for.inc.i.i, label %if.end5.i.i.i

if.end5.i.i.i:
  store atomic i32 1, ptr %stopping.i monotonic, align 8
  br label %for.inc.i.i

for.inc.i.i:
  %inc.i.i = add i64 %tries.016.i.i, 1
  %11 = load atomic i64, ptr %workers_gone.i acquire, align 8
  %cmp.i.i = icmp ult i64 %11, %helpers.addr.035.i
  br i1 %cmp.i.i, label %for.body.i.i, label %halbuild_schedule.exit

halbuild_schedule.exit:
  call void @llvm.lifetime.end.p0(ptr nonnull %never.i) #9
  tail call void @halbuild.float_mode.restore(i64 noundef %call) #8
  ret void
}

define void @halbuild_pool_run_interruptibly(ptr noundef %scheduler, ptr noundef %steps, i64 noundef %tickets, i64 noundef %helpers, ptr noundef %self) local_unnamed_addr #0 {
entry:
  %watch = alloca %struct.halbuild_watch, align 8
  call void @llvm.lifetime.start.p0(ptr nonnull %watch) #9
  %rung = getelementptr inbounds nuw i8, ptr %self, i64 56
  store ptr %rung, ptr %watch, align 8
  %should_stop = getelementptr inbounds nuw i8, ptr %watch, i64 8
  store ptr @handler_raises, ptr %should_stop, align 8
  %context = getelementptr inbounds nuw i8, ptr %watch, i64 16
  store ptr %self, ptr %context, align 8
  %0 = load ptr, ptr %self, align 8
  %call = tail call ptr %0() #8
  %python_thread = getelementptr inbounds nuw i8, ptr %self, i64 48
  store ptr %call, ptr %python_thread, align 8
  %1 = atomicrmw xchg ptr %rung, i32 0 monotonic, align 8
  %tobool.not.i = icmp eq i32 %1, 0
  br i1 %tobool.not.i, label %set_timer.exit, label %if.then.i

if.then.i:
  %scheduler.i = getelementptr inbounds nuw i8, ptr %self, i64 32
  %2 = load ptr, ptr %scheduler.i, align 8
  %post.i = getelementptr inbounds nuw i8, ptr %2, i64 16
  %3 = load ptr, ptr %post.i, align 8
  %semaphore.i = getelementptr inbounds nuw i8, ptr %self, i64 64
  %call.i = tail call signext i32 %3(ptr noundef nonnull %semaphore.i) #8
  br label %set_timer.exit

set_timer.exit:
  call fastcc void @run(ptr noundef %scheduler, ptr noundef %steps, i64 noundef %tickets, i64 noundef %helpers, ptr noundef nonnull %watch) #10
  %PyEval_RestoreThread = getelementptr inbounds nuw i8, ptr %self, i64 8
  %4 = load ptr, ptr %PyEval_RestoreThread, align 8
  %5 = load ptr, ptr %python_thread, align 8
  call void %4(ptr noundef %5) #8
  call void @llvm.lifetime.end.p0(ptr nonnull %watch) #9
  ret void
}

declare void @llvm.lifetime.start.p0(ptr captures(none)) #3

define internal signext i32 @handler_raises(ptr noundef %context) #0 {
entry:
  %PyEval_RestoreThread = getelementptr inbounds nuw i8, ptr %context, i64 8
  %0 = load ptr, ptr %PyEval_RestoreThread, align 8
  %python_thread = getelementptr inbounds nuw i8, ptr %context, i64 48
  %1 = load ptr, ptr %python_thread, align 8
  tail call void %0(ptr noundef %1) #8
  %PyErr_CheckSignals = getelementptr inbounds nuw i8, ptr %context, i64 16
  %2 = load ptr, ptr %PyErr_CheckSignals, align 8
  %call = tail call signext i32 %2() #8
  %3 = load ptr, ptr %context, align 8
  %call1 = tail call ptr %3() #8
  %tobool.not = icmp eq i32 %call, 0
  br i1 %tobool.not, label %if.then, label %if.end

if.then:
  %rung.i = getelementptr inbounds nuw i8, ptr %context, i64 56
  %4 = atomicrmw xchg ptr %rung.i, i32 0 monotonic, align 8
  %tobool.not.i = icmp eq i32 %4, 0
  br i1 %tobool.not.i, label %if.end, label %if.then.i

if.then.i:
  %scheduler.i = getelementptr inbounds nuw i8, ptr %context, i64 32
  %5 = load ptr, ptr %scheduler.i, align 8
  %post.i = getelementptr inbounds nuw i8, ptr %5, i64 16
  %6 = load ptr, ptr %post.i, align 8
  %semaphore.i = getelementptr inbounds nuw i8, ptr %context, i64 64
  %call.i = tail call signext i32 %6(ptr noundef nonnull %semaphore.i) #8
  br label %if.end

if.end:
  ret i32 %call
}

declare void @llvm.lifetime.end.p0(ptr captures(none)) #3

define void @halbuild_pool_zero(ptr noundef readonly captures(none) %dispatch, i32 noundef signext %group_x, i32 noundef signext %group_y, i32 noundef signext %group_z) local_unnamed_addr #4 {
entry:
  %conv = zext i32 %group_x to i64
  %mul = shl nuw nsw i64 %conv, 16
  %binding_bytes = getelementptr inbounds nuw i8, ptr %dispatch, i64 8
  %0 = load ptr, ptr %binding_bytes, align 8
  %1 = load i64, ptr %0, align 8
  %sub = sub i64 %1, %mul
  %2 = load ptr, ptr %dispatch, align 8
  %3 = load ptr, ptr %2, align 8
  %add.ptr = getelementptr inbounds nuw i8, ptr %3, i64 %mul
  %cond = tail call i64 @llvm.umin.i64(i64 %sub, i64 65536)
  tail call void @llvm.memset.p0.i64(ptr align 1 %add.ptr, i8 0, i64 %cond, i1 false)
  ret void
}

declare void @llvm.memset.p0.i64(ptr writeonly captures(none), i8, i64, i1 immarg) #5

define internal fastcc void @halbuild_work(ptr noundef captures(none) %self, ptr noundef readonly captures(none) %watch) unnamed_addr #6 {
entry:
  %steps = getelementptr inbounds nuw i8, ptr %self, i64 168
  %0 = load ptr, ptr %steps, align 8
  %tickets1 = getelementptr inbounds nuw i8, ptr %self, i64 176
  %1 = load i64, ptr %tickets1, align 8
  %claimed = getelementptr inbounds nuw i8, ptr %self, i64 184
  %2 = atomicrmw add ptr %claimed, i64 1 monotonic, align 8
  %cmp35 = icmp ult i64 %2, %1
  br i1 %cmp35, label %while.cond2.preheader.lr.ph, label %while.end8

while.cond2.preheader.lr.ph:
  %done = getelementptr inbounds nuw i8, ptr %self, i64 192
  %nap.i = getelementptr inbounds nuw i8, ptr %self, i64 32
  %stopping.i.i = getelementptr inbounds nuw i8, ptr %self, i64 208
  %should_stop.i.i = getelementptr inbounds nuw i8, ptr %watch, i64 8
  %context.i.i = getelementptr inbounds nuw i8, ptr %watch, i64 16
  %yield.i = getelementptr inbounds nuw i8, ptr %self, i64 24
  br label %while.cond2.preheader

while.cond2.preheader:
  %3 = phi i64 [ %2, %while.cond2.preheader.lr.ph ], [ %29, %halbuild_work_on_ticket.exit ]
  %step.036 = phi ptr [ %0, %while.cond2.preheader.lr.ph ], [ %step.1, %halbuild_work_on_ticket.exit ]
  br label %while.cond2

while.cond2:
  %step.1 = phi ptr [ %incdec.ptr, %while.cond2 ], [ %step.036, %while.cond2.preheader ]
  %end_ticket = getelementptr inbounds nuw i8, ptr %step.1, i64 64
  %4 = load i64, ptr %end_ticket, align 8
  %cmp3.not = icmp ult i64 %3, %4
  %incdec.ptr = getelementptr inbounds nuw i8, ptr %step.1, i64 80
  br i1 %cmp3.not, label %while.end, label %while.cond2

while.end:
  %barrier = getelementptr inbounds nuw i8, ptr %step.1, i64 72
  %5 = load i64, ptr %barrier, align 8
  %6 = load atomic i64, ptr %done acquire, align 8
  %cmp15.i = icmp ult i64 %6, %5
  br i1 %cmp15.i, label %for.body.i, label %halbuild_await.exit

for.body.i:
  %tries.016.i = phi i64 [ %inc.i, %for.inc.i ], [ 0, %while.end ]
  %cmp1.i = icmp ult i64 %tries.016.i, 4000
  br i1 %cmp1.i, label %for.inc.i, label %if.end.i

if.end.i:
  %cmp2.i = icmp ult i64 %tries.016.i, 6000
  br i1 %cmp2.i, label %if.then3.i, label %if.else.i

if.then3.i:
  %7 = load ptr, ptr %yield.i, align 8
  %call.i = tail call signext i32 %7() #8
  br label %for.inc.i

if.else.i:
  %8 = load ptr, ptr %nap.i, align 8
  %call4.i = tail call signext i32 %8(i32 noundef signext 50) #8
  %9 = load ptr, ptr %watch, align 8
  %10 = load atomic i32, ptr %9 monotonic, align 4
  %tobool.not.i = icmp eq i32 %10, 0
  br i1 %tobool.not.i, label %for.inc.i, label %if.then6.i

if.then6.i:
  %11 = load atomic i32, ptr %stopping.i.i monotonic, align 8
  %tobool.not.i.i = icmp eq i32 %11, 0
  br i1 %tobool.not.i.i, label %if.end.i.i, label %for.inc.i

if.end.i.i:
  %12 = load ptr, ptr %should_stop.i.i, align 8
  %tobool1.not.i.i = icmp eq ptr %12, null
  br i1 %tobool1.not.i.i, label %if.end5.i.i, label %land.lhs.true.i.i

land.lhs.true.i.i:
  %13 = load ptr, ptr %context.i.i, align 8
  %call.i.i = tail call signext i32 %12(ptr noundef %13) #8
  %tobool3.not.i.i = icmp eq i32 %call.i.i, 0
  br i1 %tobool3.not.i.i, label %for.inc.i, label %if.end5.i.i

if.end5.i.i:
  store atomic i32 1, ptr %stopping.i.i monotonic, align 8
  br label %for.inc.i

for.inc.i:
  %inc.i = add i64 %tries.016.i, 1
  %14 = load atomic i64, ptr %done acquire, align 8
  %cmp.i = icmp ult i64 %14, %5
  br i1 %cmp.i, label %for.body.i, label %halbuild_await.exit

halbuild_await.exit:
  %workgroup_count.i = getelementptr inbounds nuw i8, ptr %step.1, i64 24
  %15 = load i32, ptr %workgroup_count.i, align 8
  %arrayidx2.i = getelementptr inbounds nuw i8, ptr %step.1, i64 28
  %16 = load i32, ptr %arrayidx2.i, align 4
  %arrayidx4.i = getelementptr inbounds nuw i8, ptr %step.1, i64 32
  %17 = load i32, ptr %arrayidx4.i, align 8
  %18 = load ptr, ptr %watch, align 8
  %kernel6.i = getelementptr inbounds nuw i8, ptr %step.1, i64 40
  %19 = load ptr, ptr %kernel6.i, align 8
  %workgroups_per_ticket.i = getelementptr inbounds nuw i8, ptr %step.1, i64 48
  %20 = load i64, ptr %workgroups_per_ticket.i, align 8
  %tobool.not65.i = icmp eq i64 %20, 0
  br i1 %tobool.not65.i, label %halbuild_work_on_ticket.exit, label %for.body.lr.ph.i20

for.body.lr.ph.i20:
  %first_ticket.i = getelementptr inbounds nuw i8, ptr %step.1, i64 56
  %21 = load i64, ptr %first_ticket.i, align 8
  %sub.i = sub i64 %3, %21
  %mul.i = mul i64 %sub.i, %20
  %conv.i = zext i32 %15 to i64
  %mul.i.frozen = freeze i64 %mul.i
  %conv.i.frozen = freeze i64 %conv.i
  %div.i = udiv i64 %mul.i.frozen, %conv.i.frozen
  %conv9.i = zext i32 %16 to i64
  %div.i.frozen = freeze i64 %div.i
  %conv9.i.frozen = freeze i64 %conv9.i
  %div13.i = udiv i64 %div.i.frozen, %conv9.i.frozen
  %conv14.i = trunc i64 %div13.i to i32
  %22 = mul i64 %div13.i, %conv9.i.frozen
  %rem10.i.decomposed = sub i64 %div.i.frozen, %22
  %conv11.i = trunc nuw i64 %rem10.i.decomposed to i32
  %23 = mul i64 %div.i, %conv.i.frozen
  %rem.i.decomposed = sub i64 %mul.i.frozen, %23
  %conv8.i = trunc nuw i64 %rem.i.decomposed to i32
  br label %for.body.i24

for.body.i24:
  %left.069.i = phi i64 [ %20, %for.body.lr.ph.i20 ], [ %dec.i, %for.inc.i33 ]
  %z.068.i = phi i32 [ %conv14.i, %for.body.lr.ph.i20 ], [ %z.1.i, %for.inc.i33 ]
  %y.067.i = phi i32 [ %conv11.i, %for.body.lr.ph.i20 ], [ %y.1.i, %for.inc.i33 ]
  %x.066.i = phi i32 [ %conv8.i, %for.body.lr.ph.i20 ], [ %x.1.i, %for.inc.i33 ]
  %24 = load atomic i32, ptr %18 monotonic, align 4
  %cmp.not.i = icmp eq i32 %24, 0
  br i1 %cmp.not.i, label %if.end20.i, label %if.then.i, !prof !16

if.then.i:
  %25 = load atomic i32, ptr %stopping.i.i monotonic, align 8
  %tobool.not.i.i25 = icmp eq i32 %25, 0
  br i1 %tobool.not.i.i25, label %if.end.i.i26, label %halbuild_work_on_ticket.exit

if.end.i.i26:
  %26 = load ptr, ptr %should_stop.i.i, align 8
  %tobool1.not.i.i27 = icmp eq ptr %26, null
  br i1 %tobool1.not.i.i27, label %if.end5.i.i31, label %land.lhs.true.i.i28

land.lhs.true.i.i28:
  %27 = load ptr, ptr %context.i.i, align 8
  %call.i.i29 = tail call signext i32 %26(ptr noundef %27) #8
  %tobool3.not.i.i30 = icmp eq i32 %call.i.i29, 0
  br i1 %tobool3.not.i.i30, label %if.end20.i, label %if.end5.i.i31

if.end5.i.i31:
  store atomic i32 1, ptr %stopping.i.i monotonic, align 8
  br label %halbuild_work_on_ticket.exit

if.end20.i:
  tail call void %19(ptr noundef %step.1, i32 noundef signext %x.066.i, i32 noundef signext %y.067.i, i32 noundef signext %z.068.i) #8
  %inc.i32 = add i32 %x.066.i, 1
  %cmp21.i = icmp ult i32 %inc.i32, %15
  br i1 %cmp21.i, label %for.inc.i33, label %if.end24.i

if.end24.i:
  %inc25.i = add i32 %y.067.i, 1
  %cmp26.i = icmp ult i32 %inc25.i, %16
  br i1 %cmp26.i, label %for.inc.i33, label %if.end29.i

if.end29.i:
  %inc30.i = add i32 %z.068.i, 1
  %cmp31.i = icmp eq i32 %inc30.i, %17
  br i1 %cmp31.i, label %halbuild_work_on_ticket.exit, label %for.inc.i33

for.inc.i33:
  %x.1.i = phi i32 [ %inc.i32, %if.end20.i ], [ 0, %if.end24.i ], [ 0, %if.end29.i ]
  %y.1.i = phi i32 [ %y.067.i, %if.end20.i ], [ %inc25.i, %if.end24.i ], [ 0, %if.end29.i ]
  %z.1.i = phi i32 [ %z.068.i, %if.end20.i ], [ %z.068.i, %if.end24.i ], [ %inc30.i, %if.end29.i ]
  %dec.i = add i64 %left.069.i, -1
  %tobool.not.i34 = icmp eq i64 %dec.i, 0
  br i1 %tobool.not.i34, label %halbuild_work_on_ticket.exit, label %for.body.i24

halbuild_work_on_ticket.exit:
  %28 = atomicrmw add ptr %done, i64 1 release, align 8
  %29 = atomicrmw add ptr %claimed, i64 1 monotonic, align 8
  %cmp = icmp ult i64 %29, %1
  br i1 %cmp, label %while.cond2.preheader, label %while.end8

while.end8:
  ret void
}

declare hidden void @halbuild.float_mode.restore(i64 noundef) local_unnamed_addr #0

declare i64 @llvm.umin.i64(i64, i64) #7

attributes #0 = { nounwind }
attributes #1 = { noreturn nounwind }
attributes #2 = { noinline nounwind }
attributes #3 = { mustprogress nocallback nofree nosync nounwind willreturn memory(argmem: readwrite) }
attributes #4 = { mustprogress nofree norecurse nosync nounwind willreturn memory(readwrite, inaccessiblemem: none, target_mem0: none, target_mem1: none) }
attributes #5 = { mustprogress nocallback nofree nounwind willreturn memory(argmem: write) }
attributes #6 = { inlinehint nounwind }
attributes #7 = { nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #8 = { nobuiltin nounwind }
attributes #9 = { nounwind }
attributes #10 = { nobuiltin }

!16 = !{!"branch_weights", !"expected", i32 2000, i32 1}

; Spreads workgroups over threads. halbuild/runtime/local/ makes the threads and fills the tables.
;
; A run is a list of steps, one for each dispatch. Its workgroups are cut into tickets, which are
; numbered through the whole run, and threads claim tickets in order from one counter. A barrier is
; only a number: a step's tickets may start once that many tickets are done. So no barrier waits for
; a thread as such, and a worker that wakes late, or never, holds up nobody.

%dispatch = type { ptr, ptr, ptr, [3 x i32] }

%step = type {
  %dispatch,
  ptr,        ; 1 the kernel
  i64,        ; 2 workgroups per ticket
  i64,        ; 3 its first ticket
  i64,        ; 4 the first ticket of the next step
  i64         ; 5 how many tickets must be done before it starts
}

%pool = type {
  ptr,        ; 0 sem_wait
  ptr,        ; 1 sem_trywait
  ptr,        ; 2 sem_post
  ptr,        ; 3 sched_yield
  ptr,        ; 4 usleep
  [16 x i64], ; 5 a semaphore, with a token for each worker that is asked to help
  ptr,        ; 6 the steps of the current run
  i64,        ; 7 how many tickets it has
  i64,        ; 8 how many are claimed
  i64,        ; 9 how many are done
  i64,        ; 10 how many workers have come and gone
  i32,        ; 11 whether the run is to stop
  ptr         ; 12 the %signals of a run that handles them, or null
}

; Python handles signals on its main thread, and only when that thread asks. A timer thread tells it
; when to ask, so that between workgroups each thread has only a flag to look at. The timer rings
; once for each token, and so sleeps for good when nothing runs.
%signals = type {
  ptr,        ; 0 PyEval_SaveThread
  ptr,        ; 1 PyEval_RestoreThread
  ptr,        ; 2 PyErr_CheckSignals
  ptr,        ; 3 pthread_self
  ptr,        ; 4 the pool
  ptr,        ; 5 the main thread, as pthread_self gives it
  ptr,        ; 6 and as Python does
  i32,        ; 7 whether the timer has rung
  [16 x i64]  ; 8 the timer's semaphore
}

; The start routine of a worker thread. Waking takes longer than a small dispatch, and one run often
; follows another, so after each it spins for some tens of microseconds before it sleeps.
define ptr @halbuild_pool_serve(ptr %pool) nounwind {
entry:
  %sem_wait = load ptr, ptr %pool
  %sem_trywait.at = getelementptr %pool, ptr %pool, i32 0, i32 1
  %sem_trywait = load ptr, ptr %sem_trywait.at
  %semaphore = getelementptr %pool, ptr %pool, i32 0, i32 5
  %gone = getelementptr %pool, ptr %pool, i32 0, i32 10
  br label %sleep

sleep:
  %status = call i32 %sem_wait(ptr %semaphore)
  %interrupted = icmp ne i32 %status, 0
  br i1 %interrupted, label %sleep, label %help

help:
  call void @halbuild.pool.work(ptr %pool)
  atomicrmw add ptr %gone, i64 1 release
  br label %spin

spin:
  %tries = phi i32 [ 0, %help ], [ %tries.next, %again ]
  %tried = call i32 %sem_trywait(ptr %semaphore)
  %invited = icmp eq i32 %tried, 0
  br i1 %invited, label %help, label %again

again:
  %tries.next = add i32 %tries, 1
  %early = icmp ult i32 %tries.next, 20000
  br i1 %early, label %spin, label %sleep
}

; Runs the steps on this thread and on up to %helpers workers. When it returns, no worker will look
; at them again.
define void @halbuild_pool_run(ptr %pool, ptr %steps, i64 %tickets, i64 %helpers) nounwind {
entry:
  %sem_trywait.at = getelementptr %pool, ptr %pool, i32 0, i32 1
  %sem_post.at = getelementptr %pool, ptr %pool, i32 0, i32 2
  %semaphore = getelementptr %pool, ptr %pool, i32 0, i32 5
  %steps.at = getelementptr %pool, ptr %pool, i32 0, i32 6
  %tickets.at = getelementptr %pool, ptr %pool, i32 0, i32 7
  %claimed = getelementptr %pool, ptr %pool, i32 0, i32 8
  %done = getelementptr %pool, ptr %pool, i32 0, i32 9
  %gone = getelementptr %pool, ptr %pool, i32 0, i32 10
  %sem_trywait = load ptr, ptr %sem_trywait.at
  %sem_post = load ptr, ptr %sem_post.at
  store ptr %steps, ptr %steps.at
  store i64 %tickets, ptr %tickets.at
  store i64 0, ptr %claimed
  store i64 0, ptr %done
  store i64 0, ptr %gone
  br label %invite

invite:
  %invited = phi i64 [ 0, %entry ], [ %invited.next, %post ]
  %enough = icmp eq i64 %invited, %helpers
  br i1 %enough, label %work, label %post

post:
  call i32 %sem_post(ptr %semaphore)
  %invited.next = add i64 %invited, 1
  br label %invite

work:
  call void @halbuild.pool.work(ptr %pool)
  br label %revoke

; Every ticket is claimed, so take back the tokens of workers that have yet to wake.
revoke:
  %came = phi i64 [ %helpers, %work ], [ %came.next, %revoke ]
  %came.next = sub i64 %came, 1
  %status = call i32 %sem_trywait(ptr %semaphore)
  %revoked = icmp eq i32 %status, 0
  br i1 %revoked, label %revoke, label %finish

finish:
  call void @halbuild.pool.await(ptr %pool, ptr %gone, i64 %came)
  ret void
}

; The same for Python's main thread, which holds the GIL. If a signal's handler raises an exception,
; no further workgroup starts, and this returns with the exception set.
define void @halbuild_pool_run_interruptibly(ptr %pool, ptr %steps, i64 %tickets, i64 %helpers,
                                             ptr %signals) nounwind {
  %stop = getelementptr %pool, ptr %pool, i32 0, i32 11
  %signals.at = getelementptr %pool, ptr %pool, i32 0, i32 12
  %restore.at = getelementptr %signals, ptr %signals, i32 0, i32 1
  %python.at = getelementptr %signals, ptr %signals, i32 0, i32 6
  %save = load ptr, ptr %signals
  %restore = load ptr, ptr %restore.at
  store ptr %signals, ptr %signals.at
  %python = call ptr %save()
  store ptr %python, ptr %python.at
  call void @halbuild.pool.set_timer(ptr %signals)
  call void @halbuild_pool_run(ptr %pool, ptr %steps, i64 %tickets, i64 %helpers)
  store ptr null, ptr %signals.at
  store i32 0, ptr %stop
  call void %restore(ptr %python)
  ret void
}

; The start routine of the timer thread.
define ptr @halbuild_pool_timer(ptr %signals) nounwind {
entry:
  %pool.at = getelementptr %signals, ptr %signals, i32 0, i32 4
  %rung = getelementptr %signals, ptr %signals, i32 0, i32 7
  %semaphore = getelementptr %signals, ptr %signals, i32 0, i32 8
  %pool = load ptr, ptr %pool.at
  %usleep.at = getelementptr %pool, ptr %pool, i32 0, i32 4
  %sem_wait = load ptr, ptr %pool
  %usleep = load ptr, ptr %usleep.at
  br label %ring

ring:
  store atomic i32 1, ptr %rung monotonic, align 4
  call i32 %sem_wait(ptr %semaphore)
  call i32 %usleep(i32 50000)
  br label %ring
}

; Has the timer ring again, unless it is about to.
define internal void @halbuild.pool.set_timer(ptr %signals) nounwind {
entry:
  %rung = getelementptr %signals, ptr %signals, i32 0, i32 7
  %was = atomicrmw xchg ptr %rung, i32 0 monotonic
  %is_set = icmp eq i32 %was, 0
  br i1 %is_set, label %exit, label %post

post:
  %pool.at = getelementptr %signals, ptr %signals, i32 0, i32 4
  %semaphore = getelementptr %signals, ptr %signals, i32 0, i32 8
  %pool = load ptr, ptr %pool.at
  %sem_post.at = getelementptr %pool, ptr %pool, i32 0, i32 2
  %sem_post = load ptr, ptr %sem_post.at
  call i32 %sem_post(ptr %semaphore)
  br label %exit

exit:
  ret void
}

; The flag that this thread watches: the timer's on the main thread, and elsewhere the run's.
define internal ptr @halbuild.pool.flag(ptr %pool) nounwind {
entry:
  %stop = getelementptr %pool, ptr %pool, i32 0, i32 11
  %signals.at = getelementptr %pool, ptr %pool, i32 0, i32 12
  %signals = load ptr, ptr %signals.at
  %deaf = icmp eq ptr %signals, null
  br i1 %deaf, label %other, label %compare

compare:
  %pthread_self.at = getelementptr %signals, ptr %signals, i32 0, i32 3
  %main.at = getelementptr %signals, ptr %signals, i32 0, i32 5
  %rung = getelementptr %signals, ptr %signals, i32 0, i32 7
  %pthread_self = load ptr, ptr %pthread_self.at
  %main = load ptr, ptr %main.at
  %self = call ptr %pthread_self()
  %is_main = icmp eq ptr %self, %main
  %flag = select i1 %is_main, ptr %rung, ptr %stop
  ret ptr %flag

other:
  ret ptr %stop
}

; Returns whether the run is to stop, for a thread that has found its flag set. Unless the run was
; stopping already, that is the main thread. Its flag stays set if a handler raises an exception.
define internal i1 @halbuild.pool.attend(ptr %pool) nounwind {
entry:
  %stop = getelementptr %pool, ptr %pool, i32 0, i32 11
  %stop.value = load atomic i32, ptr %stop monotonic, align 4
  %stopping = icmp ne i32 %stop.value, 0
  br i1 %stopping, label %exit, label %handle

handle:
  %signals.at = getelementptr %pool, ptr %pool, i32 0, i32 12
  %signals = load ptr, ptr %signals.at
  %restore.at = getelementptr %signals, ptr %signals, i32 0, i32 1
  %check.at = getelementptr %signals, ptr %signals, i32 0, i32 2
  %python.at = getelementptr %signals, ptr %signals, i32 0, i32 6
  %save = load ptr, ptr %signals
  %restore = load ptr, ptr %restore.at
  %check = load ptr, ptr %check.at
  %python = load ptr, ptr %python.at
  call void %restore(ptr %python)
  %status = call i32 %check()
  call ptr %save()
  %raised = icmp ne i32 %status, 0
  br i1 %raised, label %halt, label %resume

halt:
  store atomic i32 1, ptr %stop monotonic, align 4
  br label %exit

resume:
  call void @halbuild.pool.set_timer(ptr %signals)
  ret i1 false

exit:
  ret i1 true
}

; A kernel that fills its one binding with zeros, 64 KiB in each workgroup.
define void @halbuild_pool_zero(ptr %dispatch, i32 %x, i32 %y, i32 %z) nounwind {
  %sizes.at = getelementptr %dispatch, ptr %dispatch, i32 0, i32 1
  %bindings = load ptr, ptr %dispatch
  %sizes = load ptr, ptr %sizes.at
  %memory = load ptr, ptr %bindings
  %size = load i64, ptr %sizes
  %workgroup = zext i32 %x to i64
  %start = mul i64 %workgroup, 65536
  %left = sub i64 %size, %start
  %count = call i64 @llvm.umin.i64(i64 %left, i64 65536)
  %at = getelementptr i8, ptr %memory, i64 %start
  call void @llvm.memset.p0.i64(ptr %at, i8 0, i64 %count, i1 false)
  ret void
}

declare hidden i64 @halbuild.float_mode.reset()
declare hidden void @halbuild.float_mode.restore(i64)

; Claims tickets and runs them until none is left. The caller may flush denormals or round another
; way, and a worker inherits the mode of the thread that made it, so each sets the default mode.
define internal void @halbuild.pool.work(ptr %pool) nounwind {
entry:
  %steps.at = getelementptr %pool, ptr %pool, i32 0, i32 6
  %tickets.at = getelementptr %pool, ptr %pool, i32 0, i32 7
  %claimed = getelementptr %pool, ptr %pool, i32 0, i32 8
  %done = getelementptr %pool, ptr %pool, i32 0, i32 9
  %steps = load ptr, ptr %steps.at
  %tickets = load i64, ptr %tickets.at
  %float_mode = call i64 @halbuild.float_mode.reset()
  br label %claim

claim:
  %last = phi ptr [ %steps, %entry ], [ %step, %run ]
  %ticket = atomicrmw add ptr %claimed, i64 1 monotonic
  %valid = icmp ult i64 %ticket, %tickets
  br i1 %valid, label %seek, label %exit

seek:
  %step = phi ptr [ %last, %claim ], [ %step.next, %seek ]
  %step.next = getelementptr %step, ptr %step, i32 1
  %end.at = getelementptr %step, ptr %step, i32 0, i32 4
  %end = load i64, ptr %end.at
  %found = icmp ult i64 %ticket, %end
  br i1 %found, label %run, label %seek

run:
  %barrier.at = getelementptr %step, ptr %step, i32 0, i32 5
  %barrier = load i64, ptr %barrier.at
  call void @halbuild.pool.await(ptr %pool, ptr %done, i64 %barrier)
  call void @halbuild.pool.ticket(ptr %pool, ptr %step, i64 %ticket)
  atomicrmw add ptr %done, i64 1 release
  br label %claim

exit:
  call void @halbuild.float_mode.restore(i64 %float_mode)
  ret void
}

; Calls the kernel for each workgroup of a ticket, with x counting fastest. In a run that is to stop,
; each ticket that is left ends at once, and counts as done.
define internal void @halbuild.pool.ticket(ptr %pool, ptr %step, i64 %ticket) nounwind {
entry:
  %width.at = getelementptr %dispatch, ptr %step, i32 0, i32 3, i32 0
  %height.at = getelementptr %dispatch, ptr %step, i32 0, i32 3, i32 1
  %depth.at = getelementptr %dispatch, ptr %step, i32 0, i32 3, i32 2
  %kernel.at = getelementptr %step, ptr %step, i32 0, i32 1
  %share.at = getelementptr %step, ptr %step, i32 0, i32 2
  %first.at = getelementptr %step, ptr %step, i32 0, i32 3
  %width = load i32, ptr %width.at
  %height = load i32, ptr %height.at
  %depth = load i32, ptr %depth.at
  %kernel = load ptr, ptr %kernel.at
  %share = load i64, ptr %share.at
  %first = load i64, ptr %first.at

  %index = sub i64 %ticket, %first
  %start = mul i64 %index, %share
  %width.wide = zext i32 %width to i64
  %height.wide = zext i32 %height to i64
  %row = udiv i64 %start, %width.wide
  %x.wide = urem i64 %start, %width.wide
  %y.wide = urem i64 %row, %height.wide
  %z.wide = udiv i64 %row, %height.wide
  %x.start = trunc i64 %x.wide to i32
  %y.start = trunc i64 %y.wide to i32
  %z.start = trunc i64 %z.wide to i32
  %flag = call ptr @halbuild.pool.flag(ptr %pool)
  br label %look

look:
  %left = phi i64 [ %share, %entry ], [ %left.next, %workgroup ]
  %x = phi i32 [ %x.start, %entry ], [ %x.next, %workgroup ]
  %y = phi i32 [ %y.start, %entry ], [ %y.next, %workgroup ]
  %z = phi i32 [ %z.start, %entry ], [ %z.next, %workgroup ]
  %flag.value = load atomic i32, ptr %flag monotonic, align 4
  %quiet = icmp eq i32 %flag.value, 0
  br i1 %quiet, label %workgroup, label %attend

attend:
  %stops = call i1 @halbuild.pool.attend(ptr %pool)
  br i1 %stops, label %exit, label %workgroup

workgroup:
  call void %kernel(ptr %step, i32 signext %x, i32 signext %y, i32 signext %z)

  %x.more = add i32 %x, 1
  %x.wraps = icmp eq i32 %x.more, %width
  %x.next = select i1 %x.wraps, i32 0, i32 %x.more
  %x.carry = zext i1 %x.wraps to i32
  %y.more = add i32 %y, %x.carry
  %y.wraps = icmp eq i32 %y.more, %height
  %y.next = select i1 %y.wraps, i32 0, i32 %y.more
  %y.carry = zext i1 %y.wraps to i32
  %z.next = add i32 %z, %y.carry

  %left.next = sub i64 %left, 1
  %ticket.ends = icmp eq i64 %left.next, 0
  %grid.ends = icmp eq i32 %z.next, %depth
  %ends = or i1 %ticket.ends, %grid.ends
  br i1 %ends, label %exit, label %look

exit:
  ret void
}

; Waits until a counter reaches %goal. Most waits are over in microseconds, so it spins at first.
; Then it yields, in case the thread that it waits for needs this core, and at last it naps.
define internal void @halbuild.pool.await(ptr %pool, ptr %counter, i64 %goal) nounwind {
entry:
  %sched_yield.at = getelementptr %pool, ptr %pool, i32 0, i32 3
  %usleep.at = getelementptr %pool, ptr %pool, i32 0, i32 4
  br label %look

look:
  %tries = phi i64 [ 0, %entry ], [ %tries.next, %wait ], [ %tries.next, %yield ],
                   [ %tries.next, %nap ], [ %tries.next, %attend ]
  %tries.next = add i64 %tries, 1
  %count = load atomic i64, ptr %counter acquire, align 8
  %reached = icmp uge i64 %count, %goal
  br i1 %reached, label %exit, label %wait

wait:
  %early = icmp ult i64 %tries, 4000
  br i1 %early, label %look, label %back_off

back_off:
  %late = icmp ugt i64 %tries, 6000
  br i1 %late, label %nap, label %yield

yield:
  %sched_yield = load ptr, ptr %sched_yield.at
  call i32 %sched_yield()
  br label %look

nap:
  %usleep = load ptr, ptr %usleep.at
  call i32 %usleep(i32 50)
  %flag = call ptr @halbuild.pool.flag(ptr %pool)
  %flag.value = load atomic i32, ptr %flag monotonic, align 4
  %quiet = icmp eq i32 %flag.value, 0
  br i1 %quiet, label %look, label %attend

attend:
  call i1 @halbuild.pool.attend(ptr %pool)
  br label %look

exit:
  ret void
}

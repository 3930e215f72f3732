; What LLVM's code generators call where a CPU has no instruction to round, or none for halves.
; Each is weak, so that a prebuilt object may bring its own.

; Adding 8388608 leaves no bits for a fraction, and whatever is that large has none.
define weak hidden float @roundevenf(float %x) nounwind {
  %size = call float @llvm.fabs(float %x)
  %shifted = fadd float %size, 8388608.0
  %whole = fsub float %shifted, 8388608.0
  %signed = call float @llvm.copysign(float %whole, float %x)
  %small = fcmp olt float %size, 8388608.0
  %result = select i1 %small, float %signed, float %x
  ret float %result
}

define weak hidden float @floorf(float %x) nounwind {
  %nearest = call float @roundevenf(float %x) nobuiltin
  %lower = fsub float %nearest, 1.0
  %went.up = fcmp ogt float %nearest, %x
  %result = select i1 %went.up, float %lower, float %nearest
  ret float %result
}

define weak hidden float @ceilf(float %x) nounwind {
  %negated = fneg float %x
  %floor = call float @floorf(float %negated) nobuiltin
  %result = fneg float %floor
  ret float %result
}

define weak hidden float @truncf(float %x) nounwind {
  %size = call float @llvm.fabs(float %x)
  %floor = call float @floorf(float %size) nobuiltin
  %result = call float @llvm.copysign(float %floor, float %x)
  ret float %result
}

; Adding 4503599627370496 leaves no bits for a fraction, and whatever is that large has none.
define weak hidden double @roundeven(double %x) nounwind {
  %size = call double @llvm.fabs(double %x)
  %shifted = fadd double %size, 4503599627370496.0
  %whole = fsub double %shifted, 4503599627370496.0
  %signed = call double @llvm.copysign(double %whole, double %x)
  %small = fcmp olt double %size, 4503599627370496.0
  %result = select i1 %small, double %signed, double %x
  ret double %result
}

define weak hidden double @floor(double %x) nounwind {
  %nearest = call double @roundeven(double %x) nobuiltin
  %lower = fsub double %nearest, 1.0
  %went.up = fcmp ogt double %nearest, %x
  %result = select i1 %went.up, double %lower, double %nearest
  ret double %result
}

define weak hidden double @ceil(double %x) nounwind {
  %negated = fneg double %x
  %floor = call double @floor(double %negated) nobuiltin
  %result = fneg double %floor
  ret double %result
}

define weak hidden double @trunc(double %x) nounwind {
  %size = call double @llvm.fabs(double %x)
  %floor = call double @floor(double %size) nobuiltin
  %result = call double @llvm.copysign(double %floor, double %x)
  ret double %result
}

define weak hidden float @fminf(float %x, float %y) nounwind {
  %better = fcmp olt float %y, %x
  %missing = fcmp uno float %x, %x
  %other = or i1 %better, %missing
  %result = select i1 %other, float %y, float %x
  ret float %result
}

define weak hidden float @fmaxf(float %x, float %y) nounwind {
  %better = fcmp ogt float %y, %x
  %missing = fcmp uno float %x, %x
  %other = or i1 %better, %missing
  %result = select i1 %other, float %y, float %x
  ret float %result
}

; Multiplying by 2^112 moves the exponent to a float's bias, and makes a denormal normal.
define weak hidden float @__extendhfsf2(half %x) nounwind {
  %narrow = bitcast half %x to i16
  %bits = sext i16 %narrow to i32
  %magnitude = and i32 %bits, 32767
  %placed = shl i32 %magnitude, 13
  %tiny = bitcast i32 %placed to float
  %scaled = fmul float %tiny, 0x46F0000000000000
  %finite = bitcast float %scaled to i32
  %not.finite = or i32 %placed, u0x7F800000
  %is.finite = icmp ult i32 %magnitude, u0x7C00
  %unsigned = select i1 %is.finite, i32 %finite, i32 %not.finite
  %sign = and i32 %bits, u0x80000000
  %signed = or i32 %unsigned, %sign
  %result = bitcast i32 %signed to float
  ret float %result
}

define weak hidden double @__extendhfdf2(half %x) nounwind {
  %float = call float @__extendhfsf2(half %x)
  %result = fpext float %float to double
  ret double %result
}

define weak hidden half @__truncsfhf2(float %x) nounwind {
  %double = fpext float %x to double
  %result = call half @__truncdfhf2(double %double)
  ret half %result
}

; Adding a power of two whose last place is the half's does the rounding. The sum's low bits are then
; the half's significand, whose leading 1, if it has one, carries into the exponent.
define weak hidden half @__truncdfhf2(double %x) nounwind {
  %bits = bitcast double %x to i64
  %size = call double @llvm.fabs(double %x)
  %size.bits = bitcast double %size to i64
  %own.exponent = lshr i64 %size.bits, 52
  %exponent = call i64 @llvm.umax(i64 %own.exponent, i64 1009) ; 2^-14, the least that is normal
  %anchor.exponent = add i64 %exponent, 42
  %anchor.bits = shl i64 %anchor.exponent, 52
  %anchor = bitcast i64 %anchor.bits to double
  %sum = fadd double %size, %anchor
  %sum.bits = bitcast double %sum to i64
  %significand = sub i64 %sum.bits, %anchor.bits
  %rebased = sub i64 %exponent, 1009
  %placed = shl i64 %rebased, 10
  %finite = add i64 %placed, %significand
  %fits = fcmp olt double %size, 65520.0
  %number = select i1 %fits, i64 %finite, i64 u0x7C00
  %is.nan = fcmp uno double %x, %x
  %unsigned = select i1 %is.nan, i64 u0x7E00, i64 %number
  %top = lshr i64 %bits, 48
  %sign = and i64 %top, u0x8000
  %signed = or i64 %unsigned, %sign
  %narrow = trunc i64 %signed to i16
  %result = bitcast i16 %narrow to half
  ret half %result
}

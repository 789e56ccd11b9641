// Single instructions at the edges of their definitions in the PTX manual.

#include <cfenv>

#include "tests/vgpu/self_test/gpu.h"

using namespace actuon::vgpu;

namespace {

/// Statements that leave their result in %h0, %r0, %d0 or %p0, whichever they name.
struct Example {
  const char* statements;
  std::uint64_t expected;
};

void check_examples(std::initializer_list<Example> examples) {
  for (const Example& example : examples) {
    const std::string text = example.statements;
    INFO(text);
    const auto names = [&](const char* name) { return text.find(name) != std::string::npos; };
    const char* store = names("%d0")   ? "st.global.b64 [%out], %d0;"
                        : names("%r0") ? "st.global.b32 [%out], %r0;"
                        : names("%h0") ? "st.global.b16 [%out], %h0;"
                                       : "@%p0 st.global.b32 [%out], 1;";
    Gpu gpu;
    REQUIRE_OK(gpu.load_body(text + store));
    const CUdeviceptr out = Gpu::zeros(8);
    REQUIRE_OK(gpu.run("test", {}, out));
    CHECK(Gpu::download<std::uint64_t>(out, 1)[0] == example.expected);
  }
}

}  // namespace

TEST_CASE("integer instructions wrap, widen and survive every divisor") {
  check_examples({
      {"mul.hi.s32 %r0, -2, 0x40000000;", 0xFFFFFFFF},
      {"mul.hi.u32 %r0, -2, 0x40000000;", 0x3FFFFFFF},
      {"mul.hi.u64 %d0, -1, -1;", 0xFFFFFFFFFFFFFFFE},
      {"mad.wide.s16 %r0, -3, 1000, 1;", 0xFFFFF449},
      {"mad.wide.u32 %d0, -1, 2, 3;", 0x200000001},
      {"div.s32 %r0, 0x80000000, -1;", 0x80000000},
      {"div.u32 %r0, 7, 0;", 0xFFFFFFFF},
      {"rem.s32 %r0, -7, 3;", 0xFFFFFFFF},
      {"add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 6;", 12},
      {"sub.cc.u64 %d1, 0, 1; subc.u64 %d0, 6, 2;", 3},
      {"mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0;", 0xFFFFFFFF},
      {"sad.s32 %r0, -3, 4, 10;", 17},
      {"set.lt.u32.s32 %r0, -1, 0;", 0xFFFFFFFF},
      {"abs.s16 %h0, -5;", 5},
      {"neg.s64 %d0, 1;", UINT64_MAX},
      {"dp4a.u32.s32 %r0, 0xFF010203, 0x01FF0202, 10;", 274},
  });
}

TEST_CASE("shifts clamp their counts, and bit fields stop at the register's end") {
  check_examples({
      {"shl.b32 %r0, 1, 32;", 0},
      {"shr.u32 %r0, -1, 40;", 0},
      {"shr.s32 %r0, -8, 40;", 0xFFFFFFFF},
      {"shr.s16 %h0, 0x8000, 3;", 0xF000},
      {"shf.l.wrap.b32 %r0, 0x80000000, 1, 33;", 3},
      {"shf.r.clamp.b32 %r0, 5, 6, 99;", 6},
      {"bfe.u32 %r0, 0xABCD1234, 12, 8;", 0xD1},
      {"bfe.s32 %r0, 0xABCD1234, 12, 8;", 0xFFFFFFD1},
      {"bfe.s32 %r0, 0xABCD1234, 28, 8;", 0xFFFFFFFA},
      {"bfe.s32 %r0, -1, 4, 0;", 0},
      {"bfi.b32 %r0, 0xFF, 0x12345678, 28, 8;", 0xF2345678},
      {"prmt.b32 %r0, 0x33221100, 0xF7665544, 0xF741;", 0xFFF74411},
      {"lop3.b32 %r0, 0xF0, 0xCC, 0xAA, 0x6A;", 0x6A},
      {"popc.b64 %r0, -2;", 63},
      {"clz.b32 %r0, 0;", 32},
      {"bfind.u32 %r0, 0x50;", 6},
      {"bfind.shiftamt.u32 %r0, 0;", 0xFFFFFFFF},
      {"brev.b32 %r0, 6;", 0x60000000},
      {"mov.b64 %d0, {1, 2};", 0x200000001},
      {"mov.b32 {_, %h0}, 0x12345678;", 0x1234},
  });
}

TEST_CASE("float instructions obey their rounding, flushing and NaN rules") {
  check_examples({
      {"add.rp.f32 %r0, 1.0, 0f00800000;", 0x3F800001},
      {"sub.rz.f32 %r0, 1.0, 0f00800000;", 0x3F7FFFFF},
      {"fma.rm.f32 %r0, -1.0, 0f00800000, -1.0;", 0xBF800001},
      {"fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002;", 0x28800000},
      {"mul.f32 %r0, 0f00800000, 0.5;", 0x00400000},
      {"mul.ftz.f32 %r0, 0f00800000, -0.5;", 0x80000000},
      {"mul.ftz.f32 %r0, 0f00400000, 4.0;", 0},
      {"add.sat.f32 %r0, 0f7FC00000, 0.5;", 0},
      {"min.f32 %r0, 0f7FC00000, 2.0;", 0x40000000},
      {"min.f32 %r0, 0.0, -0.0;", 0x80000000},
      {"max.NaN.f32 %r1, 0f7FC00000, 2.0; setp.nan.f32 %p0, %r1, %r1;", 1},
      {"div.approx.f32 %r0, 1.0, 0f7F000000;", 0},
      {"setp.ne.f32 %p0, 0f7FC00000, 1.0;", 0},
      {"setp.neu.f32 %p0, 0f7FC00000, 1.0;", 1},
      {"setp.eq.ftz.f32 %p0, 0f00000001, 0.0;", 1},
      {"setp.lo.u32 %p0, 1, -1;", 1},
      {"setp.lt.or.s32 %p1|%p0, -1, 1, 0;", 0},
      {"set.gt.f32.f32 %r0, 2.0, 1.0;", 0x3F800000},
      {"set.lt.f16x2.f16x2 %r0, 0x3C004000, 0x40003C00;", 0x3C000000},
      {"fma.rn.relu.f16 %h0, 0xBC00, 0x4000, 0x3C00;", 0},
      {"fma.rn.bf16 %h0, 0x3F88, 0x3F88, 0x0080;", 0x3F91},
  });
}

TEST_CASE("conversions round, saturate and extend as their modifiers say") {
  check_examples({
      {"cvt.rni.s32.f32 %r0, 2.5;", 2},
      {"cvt.rmi.s32.f32 %r0, -2.5;", 0xFFFFFFFD},
      {"cvt.rzi.s32.f32 %r0, 0f4F000000;", 0x7FFFFFFF},
      {"cvt.rzi.s32.f32 %r0, 0f7FC00000;", 0},
      {"cvt.rzi.u32.f32 %r0, -3.0;", 0},
      {"cvt.rpi.u8.f32 %r0, 300.0;", 255},
      {"cvt.rz.f32.u32 %r0, 0xFFFFFFFF;", 0x4F7FFFFF},
      {"cvt.rn.f32.s64 %r0, 0x4000004000000001;", 0x5E800001},
      {"cvt.sat.s8.s32 %r0, -300;", 0xFFFFFF80},
      {"mov.b32 %r1, 0x180; cvt.s64.s8 %d0, %r1;", 0xFFFFFFFFFFFFFF80},
      {"cvt.rn.f16.f32 %h0, 65519.0;", 0x7BFF},
      {"cvt.rn.f16.f32 %h0, 65520.0;", 0x7C00},
      {"cvt.rz.f16.f32 %h0, 100000.0;", 0x7BFF},
      {"cvt.rn.f16.f32 %h0, 0f33000000;", 0},
      {"cvt.rm.f16.f32 %h0, 0f80000001;", 0x8001},
      {"cvt.f32.f16 %r0, 0x0001;", 0x33800000},
      {"cvt.f32.f16 %r0, 0xFC00;", 0xFF800000},
      {"cvt.rn.bf16.f32 %h0, 0f3F818000;", 0x3F82},
      {"cvt.rn.bf16x2.f32 %r0, 1.0, -2.0;", 0x3F80C000},
  });
}

TEST_CASE("indexed branches, nested scopes and generic addresses reach the right place") {
  check_examples({
      {"list: .branchtargets a, b; mov.b32 %r0, 1; brx.idx %r0, list;"
       "a: add.s32 %r0, %r0, 10; b: add.s32 %r0, %r0, 100;",
       101},
      {"mov.b32 %r0, 1; { .reg .b32 %r0; mov.b32 %r0, 2; }", 1},
      {".shared .b32 s; cvta.shared.u64 %d1, s; st.b32 [%d1], 0x8000; ld.shared.s8 %r0, [s+1];",
       0xFFFFFF80},
      {".local .b32 l; st.local.b32 [l], 7; cvta.local.u64 %d1, l; ld.b32 %r0, [%d1];", 7},
  });
}

TEST_CASE("the host's rounding mode neither reaches a kernel nor is changed by one") {
  std::fesetround(FE_UPWARD);
  check_examples({{"add.f32 %r0, 0f3F800000, 0f00800000;", 0x3F800000}});
  CHECK(std::fegetround() == FE_UPWARD);
  std::fesetround(FE_TONEAREST);
}

TEST_CASE_FIXTURE(Gpu, "whatever is not implemented is refused at load, reachable or not") {
  CHECK_FAULT(load_body("ret; frobnicate.b32 %r0, %r1;"), CUDA_ERROR_INVALID_PTX,
              "PTX line 7: 'frobnicate.b32': unknown instruction");
  CHECK_FAULT(load_body("add.odd.u32 %r0, 1, 2;"), CUDA_ERROR_INVALID_PTX,
              "unknown modifier 'odd'");
  CHECK_FAULT(load_body("add.u8 %h0, 1, 2;"), CUDA_ERROR_INVALID_PTX, "expected a register of 8");
  CHECK_FAULT(load_body("mov.u32 %r0, %clock;"), CUDA_ERROR_INVALID_PTX, "unknown name '%clock'");
  CHECK_FAULT(load_body("mov.u32 %r4, 0;"), CUDA_ERROR_INVALID_PTX, "unknown name '%r4'");
  CHECK_FAULT(load_body("bar.sync 1, 64;"), CUDA_ERROR_INVALID_PTX, "part of a block");
  CHECK_FAULT(load_body("call vprintf;"), CUDA_ERROR_INVALID_PTX, "'vprintf'");
  CHECK_FAULT(load_body(".shared .b8 s[49153];"), CUDA_ERROR_INVALID_PTX, "static shared memory");
  CHECK_FAULT(load_body("{"), CUDA_ERROR_INVALID_PTX, "ends too early");
  CHECK(load_body(".shared .b8 s[49152]; ret;") == CUDA_SUCCESS);
}

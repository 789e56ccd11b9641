// The instructions of tensor-core kernels, with their faults.

#include <cmath>

#include "platform/half.h"
#include "tests/vgpu/self_test/gpu.h"

using namespace actuon;
using namespace actuon::vgpu;

namespace {

using Words = std::vector<std::uint32_t>;
using Halves = std::vector<std::uint16_t>;

constexpr CUresult kFailed = CUDA_ERROR_LAUNCH_FAILED;
constexpr int kLanes = 32;
constexpr int kWords = 12;  ///< For each lane.

/// Runs `body` in one warp. Each lane's %w0 to %w11 come from `words` and go back there. %r0 is the
/// lane, %r1 its 16 bytes of shared memory, and %d1 its part of `words`.
CUresult run_warp(const std::string& body, Words& words) {
  const std::string first = "{%w0, %w1, %w2, %w3}";
  const std::string second = "{%w4, %w5, %w6, %w7}";
  const std::string third = "{%w8, %w9, %w10, %w11}";
  Gpu gpu;
  const CUresult loaded = gpu.load_body(
      ".reg .b32 %w<12>; .shared .align 16 .b8 tile[512]; mov.u32 %r0, %laneid;"
      "mov.u32 %r1, tile; mad.lo.u32 %r1, %r0, 16, %r1; mad.wide.u32 %d1, %r0, 48, %out;"
      "ld.global.v4.b32 " +
      first + ", [%d1]; ld.global.v4.b32 " + second + ", [%d1+16];" + "ld.global.v4.b32 " + third +
      ", [%d1+32];\n" + body + "\nst.global.v4.b32 [%d1], " + first +
      "; st.global.v4.b32 [%d1+16], " + second + "; st.global.v4.b32 [%d1+32], " + third + ";");
  if (loaded != CUDA_SUCCESS) {
    return loaded;
  }
  words.resize(kLanes * kWords);
  const CUdeviceptr memory = Gpu::upload(words);
  const CUresult result = gpu.run("test", {1, kLanes}, memory);
  if (result == CUDA_SUCCESS) {
    words = Gpu::download<std::uint32_t>(memory, words.size());
  }
  return result;
}

CUresult run_warp(const std::string& body) {
  Words words;
  return run_warp(body, words);
}

std::uint32_t bits_of(float value) {
  return std::bit_cast<std::uint32_t>(value);
}

float a_at(int row, int k) {
  return static_cast<float>((row * 37 + k * 11) % 61 - 30);
}

float b_at(int k, int column) {
  return static_cast<float>((k * 13 + column * 29) % 7 - 3);
}

float product_at(int row, int column, int depth) {
  float sum = 0;
  for (int k = 0; k < depth; ++k) {
    sum += a_at(row, k) * b_at(k, column);
  }
  return sum;
}

std::string mma(const std::string& type, int depth) {
  const bool short_fragments = depth == 8 && type != "tf32";
  return "mma.sync.aligned.m16n8k" + std::to_string(depth) + ".row.col.f32." + type + "." + type +
         ".f32 {%w8, %w9, %w10, %w11}, " +
         (short_fragments ? "{%w0, %w1}, {%w4}" : "{%w0, %w1, %w2, %w3}, {%w4, %w5}") +
         ", {%w8, %w9, %w10, %w11};";
}

/// The layouts are spelled out here apart from the interpreter's.
void check_product(const std::string& type, int depth) {
  CAPTURE(type);
  CAPTURE(depth);
  const auto pack = [&](float low, float high) -> std::uint32_t {
    const auto narrow = type == "f16" ? float_to_f16 : float_to_bf16;
    return type == "tf32" ? bits_of(low) | 0x1FFF : narrow(low) | std::uint32_t{narrow(high)} << 16;
  };
  Words words;
  Words expected;
  for (int lane = 0; lane < kLanes; ++lane) {
    const int group = lane / 4;
    const int near = type == "tf32" ? lane % 4 : lane % 4 * 2;
    const int far = near + (type == "tf32" ? 4 : 8);
    const auto a = [&](int row, int k) { return pack(a_at(row, k), a_at(row, k + 1)); };
    const auto b = [&](int k) { return pack(b_at(k, group), b_at(k + 1, group)); };
    const Words factors = {a(group, near),
                           a(group + 8, near),
                           a(group, far),
                           a(group + 8, far),
                           b(near),
                           b(far),
                           0,
                           0};
    words.insert(words.end(), factors.begin(), factors.end());
    expected.insert(expected.end(), factors.begin(), factors.end());
    for (const int row : {group, group + 8}) {
      for (const int column : {lane % 4 * 2, lane % 4 * 2 + 1}) {
        const auto c = static_cast<float>(1000 + 8 * row + column);
        words.push_back(bits_of(c));
        expected.push_back(bits_of(c + product_at(row, column, depth)));
      }
    }
  }
  REQUIRE_OK(run_warp(mma(type, depth), words));
  CHECK(words == expected);
}

/// The first result of `body` in a lane whose %w0 and %w1 are given.
std::uint32_t result_of(const std::string& body, std::uint32_t first, std::uint32_t second = 0) {
  Words words = {first, second};
  REQUIRE_OK(run_warp(body, words));
  return words[0];
}

CUresult run_pipelined_product(int waits, int synchronizes) {
  constexpr int kDepth = 40;
  Halves a;
  Halves b;
  Halves expected;
  for (int index = 0; index < 16 * kDepth; ++index) {
    a.push_back(float_to_f16(a_at(index / kDepth, index % kDepth)));
  }
  for (int index = 0; index < kDepth * 8; ++index) {
    b.push_back(float_to_f16(b_at(index / 8, index % 8)));
  }
  for (int index = 0; index < 16 * 8; ++index) {
    expected.push_back(float_to_f16(product_at(index / 8, index % 8, kDepth)));
  }
  Gpu gpu;
  const CUdeviceptr out = Gpu::allocate(2 * expected.size());
  const CUresult result = gpu.run("pipelined_product", {1, kLanes}, Gpu::upload(a), Gpu::upload(b),
                                  out, kDepth, waits, synchronizes);
  if (result == CUDA_SUCCESS) {
    CHECK(Gpu::download<std::uint16_t>(out, expected.size()) == expected);
  }
  return result;
}

}  // namespace

TEST_CASE("mma multiplies fragments of each shape and type, and tf32 ignores its low 13 bits") {
  for (const char* type : {"f16", "bf16"}) {
    check_product(type, 8);
    check_product(type, 16);
  }
  check_product("tf32", 8);
}

TEST_CASE("mma keeps the subnormals and infinities of float16") {
  const std::string body = "mov.b32 %w4, %w1;" + mma("f16", 8) + "mov.b32 %w0, %w8;";
  CHECK(result_of(body, 0x8003, 0x3C00) == bits_of(-0x3p-24F));
  CHECK(result_of(body, 0x7C00, 0x3C00) == bits_of(INFINITY));
}

TEST_CASE("mma and ldmatrix need a whole warp") {
  const std::string most = "setp.ne.u32 %p0, %r0, 7; @%p0 ";
  CHECK_FAULT(run_warp(most + mma("f16", 16)), CUDA_ERROR_ILLEGAL_INSTRUCTION, "got 0xffffff7f");
  CHECK_FAULT(run_warp(most + "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%w0}, [%r1];"),
              CUDA_ERROR_ILLEGAL_INSTRUCTION, "partial warp");
}

TEST_CASE("an undefined factor spoils only its own row of the product") {
  const std::string body = "mov.b32 %w1, %r3;" + mma("f16", 16) + "mov.b32 %w1, 0;";
  CHECK_FAULT(run_warp(body), kFailed, "undefined register");
  REQUIRE_OK(run_warp(body + "mov.b32 %w10, 0; mov.b32 %w11, 0;"));
}

TEST_CASE("ldmatrix deals out rows, or columns if it transposes") {
  for (const int count : {1, 2, 4}) {
    for (const bool transposed : {false, true}) {
      Words words(kLanes * kWords);
      for (int index = 0; index < kLanes * 4; ++index) {
        words[index / 4 * kWords + index % 4] = 2 * index | (2 * index + 1) << 16;
      }
      Words expected = words;
      for (int lane = 0; lane < kLanes; ++lane) {
        for (int matrix = 0; matrix < count; ++matrix) {
          const int low = 64 * matrix + (transposed ? lane % 4 * 16 + lane / 4 : 2 * lane);
          expected[lane * kWords + 4 + matrix] = low | (low + (transposed ? 8 : 1)) << 16;
        }
      }
      const char* outputs = count == 1 ? "%w4" : count == 2 ? "%w4, %w5" : "%w4, %w5, %w6, %w7";
      REQUIRE_OK(
          run_warp("st.shared.v4.b32 [%r1], {%w0, %w1, %w2, %w3}; bar.warp.sync -1;"
                   "ldmatrix.sync.aligned.m8n8.x" +
                       std::to_string(count) + (transposed ? ".trans" : "") + ".shared.b16 {" +
                       outputs + "}, [%r1];",
                   words));
      CHECK(words == expected);
    }
  }
}

TEST_CASE("the rows of ldmatrix must be aligned, written and ordered") {
  const std::string store = "st.shared.v4.b32 [%r1], {%w0, %w1, %w2, %w3};";
  const std::string load = "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%w0}, ";
  // The addresses of the last lanes lie outside the tile, but one matrix does not use them.
  REQUIRE_OK(run_warp(store + "bar.sync 0;" + load + "[%r1+128];"));
  CHECK_FAULT(run_warp(store + load + "[%r1+128];"), kFailed, "shared-memory race");
  CHECK_FAULT(run_warp(store + "bar.sync 0;" + load + "[%r1+8];"), CUDA_ERROR_MISALIGNED_ADDRESS,
              "misaligned access of 16 bytes");
  CHECK_FAULT(run_warp(load + "[%r1];"), kFailed, "undefined shared memory");
}

TEST_CASE("cp.async fills with zeros what its source lacks") {
  const auto copied = [](const std::string& source_and_sizes) {
    Words words = {0x11111111, 0x22222222, 0x33333333, 0x44444444, 0x55555555};
    REQUIRE_OK(
        run_warp("st.shared.v4.b32 [%r1], {%w4, %w4, %w4, %w4}; setp.lt.u32 %p0, %r0, 32;"
                 "cp.async.ca.shared.global " +
                     source_and_sizes +
                     "; cp.async.wait_all;"
                     "ld.shared.v4.b32 {%w0, %w1, %w2, %w3}, [%r1];",
                 words));
    words.resize(4);
    return words;
  };
  CHECK(copied("[%r1], [%d1], 16") == Words{0x11111111, 0x22222222, 0x33333333, 0x44444444});
  CHECK(copied("[%r1], [%d1], 16, 6") == Words{0x11111111, 0x2222, 0, 0});
  CHECK(copied("[%r1+8], [%d1], 8") == Words{0x55555555, 0x55555555, 0x11111111, 0x22222222});
  CHECK(copied("[%r1+4], [%d1+12], 4") == Words{0x55555555, 0x44444444, 0x55555555, 0x55555555});
  CHECK(copied("[%r1], [%d1+65536], 16, 0") == Words(4));
  CHECK(copied("[%r1], [%d1+65536], 16, %p0") == Words(4));
}

TEST_CASE("the source of cp.async is checked") {
  const std::string copy = "cp.async.cg.shared.global [%r1], ";
  CHECK_FAULT(run_warp(copy + "[%d1+48], 16, 1;"), CUDA_ERROR_ILLEGAL_ADDRESS, "out-of-bounds");
  CHECK_FAULT(run_warp(copy + "[%d1+8], 16;"), CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned");
  CHECK_FAULT(run_warp(copy + "[%d1+8], 16, 4;"), CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned");
  CHECK_FAULT(run_warp(copy + "[%d1], 16, 17;"), CUDA_ERROR_ILLEGAL_INSTRUCTION, "at most 16");
  CHECK_FAULT(run_warp(copy + "[%d1], 8;"), CUDA_ERROR_INVALID_PTX, "expected 16 bytes");
}

TEST_CASE("bytes are in flight from their cp.async until the wait for its group") {
  const std::string copy = "cp.async.cg.shared.global [%r1], [%d1], 16;";
  const std::string commit = "cp.async.commit_group;";
  const std::string wait = "cp.async.wait_group 0;";
  const std::string read = "ld.shared.b32 %w0, [%r1];";
  REQUIRE_OK(run_warp(copy + commit + wait + read));
  CHECK_FAULT(run_warp(copy + wait + read), kFailed, "in flight");
  CHECK_FAULT(run_warp(copy + commit + "bar.sync 0;" + read), kFailed, "in flight");
  CHECK_FAULT(run_warp(copy + commit + "st.shared.b32 [%r1], 0;"), kFailed, "write of shared");

  const std::string read_neighbour = "setp.lt.u32 %p0, %r0, 31; @%p0 ld.shared.b32 %w0, [%r1+16];";
  const std::string landed = copy + commit + wait + "bar.sync 0;" + read_neighbour;
  REQUIRE_OK(run_warp(landed + "bar.sync 0;" + copy));
  CHECK_FAULT(run_warp(landed + copy), kFailed, "a write follows a read");
  CHECK_FAULT(run_warp(copy + commit + "bar.sync 0;" + wait + read_neighbour), kFailed,
              "a read follows a write");
}

TEST_CASE("conversions to tf32 round ties away from zero, and others can stay finite") {
  const std::string to_tf32 = "cvt.rna.tf32.f32 %w0, %w0;";
  CHECK(result_of(to_tf32, 0xBF801000) == 0xBF802000);
  CHECK(result_of(to_tf32, 0x3F800FFF) == 0x3F800000);
  CHECK(result_of(to_tf32, 0x7F800000) == 0x7F800000);
  CHECK(std::isnan(std::bit_cast<float>(result_of(to_tf32, 0x7F800001))));
  CHECK(result_of("cvt.rn.satfinite.f16x2.f32 %w0, %w0, %w1;", bits_of(-1e6F), bits_of(1)) ==
        0xFBFF3C00);
  CHECK(result_of("cvt.rn.bf16x2.f32 %w0, %w0, %w1;", bits_of(2), bits_of(1)) == 0x40003F80);
}

TEST_CASE("a prefetch may name any address that is defined") {
  REQUIRE_OK(run_warp("prefetch.global.L2 [%d1+65536];"));
  CHECK_FAULT(run_warp("prefetch.global.L2 [%d3];"), kFailed, "undefined register");
}

TEST_CASE("a pipelined product needs its wait and its barrier" * doctest::test_suite("kernels")) {
  REQUIRE_OK(run_pipelined_product(1, 1));
  CHECK_FAULT(run_pipelined_product(0, 1), kFailed, "in flight");
  CHECK_FAULT(run_pipelined_product(1, 0), kFailed, "shared-memory race");
}

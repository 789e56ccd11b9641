#include <doctest/doctest.h>

#include <bit>
#include <cfenv>
#include <cmath>
#include <limits>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "actuon.h"
#include "tests/backends/cpu/instruction_sets.h"
#include "tests/support/backend_harness.h"

namespace actuon::cpu {
namespace {

using testing::BackendHarness;
using testing::ProgramBuilder;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

const Backend& widest() {
  return backend_of(actuon_backend_cpu());
}

/// One pointwise step over an input, open and ready to run.
class Mapping {
 public:
  Mapping(const Backend& backend, const std::vector<Instruction>& code,
          const std::vector<float>& values, int threads = 1)
      : input_(builder_.add_tensor(BufferKind::Input, {std::ssize(values)})),
        output_(builder_.add_step(testing::expression(code), {input_}, BufferKind::Output)),
        program_(builder_.build()) {
    REQUIRE(program_.ok());
    auto opened =
        BackendHarness::open(backend, program_.value(), builder_.constants(), {.threads = threads});
    REQUIRE(opened.ok());
    harness_ = std::move(opened.value());
    REQUIRE(harness_->write(input_.buffer, values).ok());
  }

  std::vector<float> run() {
    REQUIRE(harness_->executor().run(0).ok());
    return harness_->read(output_.buffer);
  }

 private:
  ProgramBuilder builder_;
  View input_;
  View output_;
  Result<Program> program_;
  std::unique_ptr<BackendHarness> harness_;
};

/// Floats of every exponent and both signs, more of them from -16 to 16, and the special values.
std::vector<float> sweep() {
  std::vector<float> values{0.f, -0.f, kInfinity, -kInfinity, std::nanf("")};
  for (std::uint32_t bits = 1; bits < 0x7f800000; bits += 65521) {
    values.push_back(std::bit_cast<float>(bits));
    values.push_back(-std::bit_cast<float>(bits));
  }
  for (int step = -16000; step <= 16000; ++step) {
    values.push_back(static_cast<float>(step) / 1000);
  }
  return values;
}

/// In units in the last place, which are taken to be no finer than at `floor`.
double error_of(float actual, double exact, float floor) {
  const auto rounded = static_cast<float>(exact);
  if (!std::isfinite(rounded) || !std::isfinite(actual)) {
    return actual == rounded || (std::isnan(actual) && std::isnan(rounded)) ? 0 : kInfinity;
  }
  return std::abs(actual - exact) /
         std::ldexp(1.0, std::ilogb(std::max(std::abs(rounded), floor)) - 23);
}

double logistic(double x) {
  return 1 / (1 + std::exp(-x));
}

TEST_CASE("each function is within a few units in the last place, over all floats") {
  struct Function {
    std::string name;
    Opcode opcode;
    double (*exact)(double);
    double limit;
    float floor = std::numeric_limits<float>::min();
  };
  // A product with a subnormal factor has fewer digits, and the tanh form of GELU amplifies the
  // rounding of its cubic where it is nearly zero.
  const Function functions[] = {
      {"exp", Opcode::Exp, [](double x) { return std::exp(x); }, 2},
      {"log", Opcode::Log, [](double x) { return std::log(x); }, 2},
      {"tanh", Opcode::Tanh, [](double x) { return std::tanh(x); }, 3},
      {"sigmoid", Opcode::Sigmoid, logistic, 3},
      {"silu", Opcode::Silu, [](double x) { return x * logistic(x); }, 4, 1e-35f},
      {"mish", Opcode::Mish, [](double x) { return x * std::tanh(std::log1p(std::exp(x))); }, 5,
       1e-35f},
      {"elu", Opcode::Elu, [](double x) { return x > 0 ? x : std::expm1(x); }, 2},
      {"floor", Opcode::Floor, [](double x) { return std::floor(x); }, 0},
      {"sin", Opcode::Sin, [](double x) { return std::abs(x) > 0x1p24 ? NAN : std::sin(x); }, 2, 1},
      {"cos", Opcode::Cos, [](double x) { return std::abs(x) > 0x1p24 ? NAN : std::cos(x); }, 2, 1},
      {"gelu", Opcode::Gelu, [](double x) { return x * (std::erfc(-x / M_SQRT2) / 2); }, 8, 1e-35f},
      {"tanh gelu", Opcode::GeluTanh,
       [](double x) { return x * logistic(std::sqrt(8 / M_PI) * (x + 0.044715 * x * x * x)); }, 4,
       0.25f}};
  const std::vector<float> values = sweep();
  for (const NamedBackend& named : runnable_backends()) {
    for (const Function& function : functions) {
      const std::vector<float> results =
          Mapping(*named.backend, {{Opcode::Input, 0}, {function.opcode, 0}}, values).run();
      double worst = 0;
      float worst_input = 0;
      for (std::size_t index = 0; index < values.size(); ++index) {
        const double error =
            error_of(results[index], function.exact(values[index]), function.floor);
        if (error > worst) {
          worst = error;
          worst_input = values[index];
        }
      }
      INFO(named.name, ", ", function.name, " at ", worst_input);
      CHECK(worst <= function.limit);
    }
  }
}

TEST_CASE("the caller's floating-point mode changes no result, and is left as it was") {
  // Thirds are inexact, and those of the first value subnormal. There are tasks for every thread.
  std::vector<float> values(400'000, 1.f);
  for (std::size_t index = 0; index < values.size(); index += 2) {
    values[index] = 0x1p-130f;
  }
  const std::vector<Instruction> third{
      {Opcode::Input, 0}, {.opcode = Opcode::Constant, .constant = 3}, {Opcode::Divide, 0, 1}};
  const std::vector<float> expected = Mapping(widest(), third, values).run();
  REQUIRE(expected[0] > 0);

  std::fenv_t original;
  std::fegetenv(&original);
  std::fesetround(FE_TOWARDZERO);
#ifdef __x86_64__
  constexpr unsigned kFlushSubnormals = 0x8040;
  _mm_setcsr(_mm_getcsr() | kFlushSubnormals);
#elif defined(__aarch64__)
  constexpr std::uint64_t kFlushSubnormals = 1 << 24;
  std::uint64_t control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  asm volatile("msr fpcr, %0" : : "r"(control | kFlushSubnormals));
#endif
  // The threads inherit the mode too.
  Mapping mapping(widest(), third, values, 3);
  std::feclearexcept(FE_ALL_EXCEPT);
  const std::vector<float> actual = mapping.run();
  CHECK(std::fetestexcept(FE_UNDERFLOW) == 0);
  CHECK(std::fegetround() == FE_TOWARDZERO);
#ifdef __x86_64__
  CHECK((_mm_getcsr() & kFlushSubnormals) == kFlushSubnormals);
#elif defined(__aarch64__)
  asm volatile("mrs %0, fpcr" : "=r"(control));
  CHECK((control & kFlushSubnormals) == kFlushSubnormals);
#endif
  std::fesetenv(&original);
  const bool same = actual == expected;
  CHECK(same);
}

TEST_CASE("weights keep their size, and measure gives exactly what load and start take") {
  DType type = DType::F32;
  SUBCASE("float32") {}
  SUBCASE("float16") {
    type = DType::F16;
  }
  SUBCASE("bfloat16") {
    type = DType::BF16;
  }
  ProgramBuilder builder;
  const View image = builder.add_tensor(BufferKind::Input, {1, 1, 12, 12, 128}, type);
  const View weight = builder.add_tensor(BufferKind::Constant, {130, 1, 3, 3, 128}, type);
  builder.add_step(Convolution{}, {image, weight}, BufferKind::Output);
  const Result<Program> program = builder.build();
  REQUIRE(program.ok());

  const BackendSettings settings{.threads = 3};
  testing::GuardedBlock memory(std::size_t{16} << 20);
  Arena arena = memory.arena();
  const Arena scratch = arena.split(std::size_t{1} << 20).value();
  const Footprint footprint = widest().measure(program.value(), settings, scratch).value();
  CHECK(footprint.model_host < builder.buffers()[weight.buffer].bytes() + 2048);

  testing::MemoryWeights weights(builder.constants());
  std::size_t before = arena.used();
  Result<LoadedProgram*> loaded = widest().load(program.value(), settings, weights, arena, scratch);
  REQUIRE(loaded.ok());
  CHECK(arena.used() - before == footprint.model_host);

  before = arena.used();
  Result<Executor*> executor = loaded.value()->start(0, arena);
  REQUIRE(executor.ok());
  CHECK(arena.used() - before == footprint.policy_host);
  executor.value()->close();
  loaded.value()->close();
}

/// Of a paired matmul and a gather of rows, each from its own constant of `shape`.
Footprint measure_tables(const Backend& backend, DType type, const Dims& shape) {
  const DType left_type = type == DType::U8 ? DType::F32 : type;
  std::vector<Buffer> buffers;
  const auto add = [&](BufferKind kind, DType its_type, const Dims& its_shape) {
    buffers.push_back({kind, its_type, element_count(its_shape)});
    return dense_view(static_cast<BufferId>(buffers.size() - 1), its_type, its_shape);
  };
  const Dims row{1, 1, shape[2]};
  std::vector<View> factors{add(BufferKind::Input, left_type, row),
                            add(BufferKind::Constant, type, shape)};
  factors.resize(Epilogue::kSlotCount);
  if (type == DType::U8) {
    factors.push_back(add(BufferKind::Constant, DType::F32, {shape[1]}));
  }
  const View lookup[] = {add(BufferKind::Constant, type, shape),
                         testing::broadcast(add(BufferKind::Input, DType::I32, {1, 1, 1}), row)};
  const Step steps[] = {
      {Matmul{.paired = true}, factors, add(BufferKind::Output, DType::F32, {1, 1, shape[1] / 2})},
      {Gather{}, lookup, add(BufferKind::Output, type, row)}};
  const Method methods[] = {{"main", steps}};
  testing::GuardedBlock scratch(std::size_t{1} << 16);
  const Result<Program> program = Program::verify(buffers, methods, scratch.arena());
  REQUIRE(program.ok());
  const Result<Footprint> footprint =
      backend.measure(program.value(), {.threads = 2}, scratch.arena());
  REQUIRE(footprint.ok());
  return footprint.value();
}

TEST_CASE("16-bit and int8 weights and embeddings of a gigabyte load and run with no second copy") {
  constexpr std::size_t kGigabyte = std::size_t{1} << 30;
  constexpr std::size_t kSlack = std::size_t{4} << 20;
  for (const NamedBackend& named : runnable_backends()) {
    for (const DType type : {DType::F16, DType::BF16, DType::U8}) {
      INFO(named.name, ", ", std::string(name_of(type)));
      const auto columns = static_cast<std::int64_t>(kGigabyte / 4096 / size_of(type));
      const Footprint footprint = measure_tables(*named.backend, type, {1, columns, 4096});
      CHECK(footprint.model_host >= 2 * kGigabyte);
      CHECK(footprint.model_host < 2 * kGigabyte + kSlack);
      CHECK(footprint.load_scratch < kSlack);
      CHECK(footprint.policy_host < kSlack);
    }
  }
}

TEST_CASE("the public backend is the widest that the processor runs") {
  CHECK(&widest() == runnable_backends().back().backend);
}

}  // namespace
}  // namespace actuon::cpu

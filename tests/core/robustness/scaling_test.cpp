// Forty times the steps take 40 times as long if opening is linear, and 1,600 times if it is
// quadratic. The limit is far from both, so that neither caches nor a busy machine can decide.
#include <algorithm>
#include <cmath>
#include <ctime>

#include "backends/cuda/steps.h"
#include "core/bundle/names.h"
#include "tests/core/instructed_bundle.h"
#include "tests/core/robustness/support.h"

namespace actuon::testing {
namespace {

constexpr int kFew = 500;
constexpr int kMany = 20'000;
constexpr double kMostRatio = 400;

/// The least processor time of a few runs.
template <typename Work>
double seconds_of(Work work) {
  double least = INFINITY;
  for (int run = 0; run < 3; ++run) {
    const std::clock_t start = std::clock();
    work();
    least = std::min(least, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
  }
  return least;
}

struct Long : Instructed {
  View add(BufferKind kind, std::int64_t elements, DType type = DType::F32) {
    buffers.push_back({kind, type, elements});
    return dense_view(buffers.size() - 1, type, {elements});
  }
  void run(const Operator& op, const std::vector<View>& views, const View& output) {
    methods[0].push_back(make_step(op, views, output));
  }

  View state = dense_view(kState, DType::F32, {2});
};

void chain(Long& toy, int steps) {
  View last = toy.state;
  for (int step = 0; step < steps; ++step) {
    const View next = toy.add(BufferKind::Activation, 2);
    toy.run(Copy{}, {last}, next);
    last = next;
  }
}

/// Every branch is live at once, and they end in one buffer.
void fan(Long& toy, int steps) {
  const View joined = toy.add(BufferKind::Activation, steps);
  std::vector<View> branches;
  for (int branch = 0; branch < steps / 2; ++branch) {
    branches.push_back(toy.add(BufferKind::Activation, 2 + branch % 7 * 64));
    toy.run(Copy{}, {toy.state}, slice(branches.back(), 0, 0, 2));
  }
  for (int branch = 0; branch < steps / 2; ++branch) {
    toy.run(Copy{}, {slice(branches[branch], 0, 0, 2)}, slice(joined, 0, 2 * branch, 2));
  }
}

/// An unrolled sampler's steps differ in nothing but the number of their draw.
void draws(Long& toy, int steps) {
  const View key = toy.add(BufferKind::State, Random::kKeyWords, DType::I32);
  const View noise = reshape(toy.add(BufferKind::Activation, 2), {1, 2});
  for (int step = 0; step < steps; ++step) {
    toy.run(Random{.first_draw = step, .count = 2}, {key, {}}, noise);
  }
}

/// Each step appends to a buffer that the prompt's method began, and the next reads that part.
void appends(Long& toy, int steps) {
  const View shared = toy.add(BufferKind::State, steps / 2 + 1);
  const View last = toy.add(BufferKind::Activation, 1);
  toy.methods[1].push_back(
      toy.make_step(Copy{}, {dense_view(Long::kRamp, DType::F32, {1})}, slice(shared, 0, 0, 1)));
  for (int part = 0; part < steps / 2; ++part) {
    toy.run(Copy{}, {slice(shared, 0, part, 1)}, last);
    toy.run(Copy{}, {last}, slice(shared, 0, part + 1, 1));
  }
}

std::vector<std::byte> bundle_of(void (*add_steps)(Long&, int), int steps) {
  Long toy;
  add_steps(toy, steps);
  return toy.bytes();
}

/// A policy is left out, since to open one is also to run it.
double seconds_to_open(const std::vector<std::byte>& bundle, const actuon_backend* backend) {
  ToyFirmware firmware(bundle);
  firmware.options.backend = backend;
  firmware.options.timeout_ns = kPatienceNs;
  actuon_memory needed = ACTUON_INIT(actuon_memory);
  REQUIRE(actuon_measure(&firmware.source, &firmware.options, &needed, nullptr) == ACTUON_OK);
  firmware.memory.resize(needed.host);
  firmware.options.memory = firmware.memory.data();
  firmware.options.memory_bytes = firmware.memory.size();
  return seconds_of([&] {
    actuon_model* model = nullptr;
    REQUIRE(actuon_model_open(&firmware.source, &firmware.options, &model, nullptr) == ACTUON_OK);
    actuon_model_close(model);
  });
}

TEST_CASE("opening takes time in proportion to the steps, whatever the program's form") {
  const std::pair<std::string, void (*)(Long&, int)> forms[] = {
      {"chain", chain}, {"fan", fan}, {"draws", draws}, {"appends", appends}};
  for (const auto& form : forms) {
    const std::vector<std::byte> few = bundle_of(form.second, kFew);
    const std::vector<std::byte> many = bundle_of(form.second, kMany);
    for (const actuon_backend* backend : every_backend()) {
      INFO(form.first, " on ", std::string(actuon_backend_name(backend)));
      CHECK(seconds_to_open(many, backend) < kMostRatio * seconds_to_open(few, backend));
    }
  }
}

#if ACTUON_HAVE_VIRTUAL_GPU
// Loading the kernels takes so long that the test above would miss this.
TEST_CASE("CUDA sorts steps into kinds in linear time, though they differ only in an attribute") {
  const auto seconds_to_sort = [](int steps) {
    ProgramBuilder builder;
    const View key = builder.add_tensor(BufferKind::Input, {Random::kKeyWords}, DType::I32);
    for (int step = 0; step < steps; step += 2) {
      builder.add_step(Random{.first_draw = step}, {key});
      builder.add_step(expression({{.constant = NAN}}), {key});
    }
    const Result<Program> program = builder.build();
    REQUIRE(program.ok());
    Bytes tables(Arena::kAlignment + cuda::Steps::table_bytes(program.value()));
    Bytes scratch(Arena::kAlignment + cuda::Steps::scratch_bytes(program.value()));
    return seconds_of([&] {
      Arena arena(tables);
      CHECK(cuda::Steps::find(program.value(), arena, Arena(scratch)).ok());
    });
  };
  CHECK(seconds_to_sort(kMany) < kMostRatio * seconds_to_sort(kFew));
}
#endif

TEST_CASE("a repeated name is found however far apart the two are, and without comparing all") {
  std::vector<std::string> texts(kMany);
  std::vector<const char*> names(kMany);
  for (int index = 0; index < kMany; ++index) {
    texts[index] = "joint " + std::to_string(index);
    names[index] = texts[index].c_str();
  }
  const auto check_first = [&](std::size_t count) {
    return check_distinct(std::span<const char* const>(names).first(count));
  };
  CHECK(seconds_of([&] { CHECK(check_first(kMany).ok()); }) <
        kMostRatio * seconds_of([&] { CHECK(check_first(kFew).ok()); }));
  for (const int earlier : {0, 4095, 4096, kMany - 2}) {
    names.back() = names[earlier];
    CHECK(std::string(check_first(kMany).message()) ==
          "expected each name once, got " + texts[earlier] + " twice");
  }
}

}  // namespace
}  // namespace actuon::testing

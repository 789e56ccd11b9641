#include <random>
#include <set>

#include "tests/core/instructed_bundle.h"
#include "tests/core/robustness/support.h"

namespace actuon::testing {
namespace {

/// It has one more state buffer, whose first element the prompt's method writes.
struct Sharing : Instructed {
  static constexpr int kChunkMethod = 0;
  static constexpr int kPromptMethod = 1;

  explicit Sharing(std::int64_t elements = 8)
      : shared(dense_view(buffers.size(), DType::F32, {elements})) {
    buffers.push_back({BufferKind::State, DType::F32, elements});
    write(part(0, 1), kPromptMethod);
  }

  View part(std::int64_t first, std::int64_t count) const { return slice(shared, 0, first, count); }

  void write(const View& view, int method = kChunkMethod) {
    View one{kRamp, DType::F32, 0, view.shape, view.shape};
    one.strides.values = {};
    methods[method].push_back(make_step(Copy{}, {one}, view));
  }

  void read(const View& view, int method = kChunkMethod) {
    const View copy = dense_view(buffers.size(), DType::F32, view.shape);
    buffers.push_back({BufferKind::Activation, DType::F32, element_count(view.shape)});
    methods[method].push_back(make_step(Copy{}, {view}, copy));
  }

  /// Empty if the bundle is valid.
  std::string refusal() const {
    ToyFirmware firmware(bytes());
    const actuon_status status = actuon_check(&firmware.source, nullptr, 0, &firmware.error);
    CHECK((status == ACTUON_OK || status == ACTUON_INVALID_BUNDLE));
    return status == ACTUON_OK ? "" : firmware.error.message;
  }

  View shared;
};

TEST_CASE("a chunk may read the prompt's part of a buffer, and what it has itself written there") {
  Sharing toy;
  toy.read(toy.part(0, 1));
  toy.write(toy.part(1, 3));
  toy.read(toy.part(0, 4));
  toy.write(toy.part(1, 7));
  toy.read(toy.shared);
  CHECK(toy.refusal().empty());
}

TEST_CASE("a chunk may not read what an earlier chunk left beside the prompt's results") {
  Sharing toy;
  toy.read(toy.part(0, 2));
  toy.write(toy.part(1, 1));
  CHECK(toy.refusal().ends_with(
      "schedule: method chunk, step 2: reads what an earlier chunk wrote in buffer 11, which is "
      "shared with the prompt's method"));
}

TEST_CASE("a chunk may not overwrite the prompt's results once it has read them") {
  Sharing toy;
  toy.read(toy.part(0, 1));
  toy.write(toy.part(0, 1));
  CHECK(!toy.refusal().empty());
}

TEST_CASE("the prompt's method may not read what a chunk wrote") {
  Sharing toy;
  toy.read(toy.part(7, 1), Sharing::kPromptMethod);
  toy.write(toy.part(6, 1));
  CHECK(toy.refusal().empty());
  toy.write(toy.part(7, 1));
  CHECK(!toy.refusal().empty());
}

TEST_CASE("a strided read is refused exactly when it has an element of a later write") {
  std::mt19937 random(1);
  const auto below = [&](int bound) { return static_cast<std::int64_t>(random() % bound); };
  int refusals = 0;
  for (int trial = 0; trial < 300; ++trial) {
    Sharing toy(2000);
    std::set<std::int64_t> read;
    bool overlap = false;
    for (const bool writes : {false, true}) {
      const std::int64_t stride = trial % 2 == 0 ? 1 : 1 + below(5);
      const Dims shape{1 + below(3), 1 + below(trial % 3 == 0 ? 100 : 8)};
      const View view{toy.shared.buffer,
                      DType::F32,
                      below(100),
                      shape,
                      {stride * shape[1] + below(40), stride}};
      for (std::int64_t index = 0; index < element_count(shape); ++index) {
        const std::int64_t place =
            view.offset + index / shape[1] * view.strides[0] + index % shape[1] * stride;
        if (writes) {
          overlap = overlap || read.contains(place);
        } else {
          read.insert(place);
        }
      }
      writes ? toy.write(view) : toy.read(view);
    }
    CHECK(toy.refusal().empty() == !overlap);
    refusals += overlap ? 1 : 0;
  }
  CHECK((refusals > 50 && refusals < 250));
}

TEST_CASE("a buffer that is whole before it is read may be of any size, and another may not") {
  Sharing toy(kMaxElements);
  toy.write(toy.part(1, kMaxElements - 1));
  toy.read(toy.part(0, 2));
  CHECK(toy.refusal().empty());
  toy.write(toy.part(2, 1));
  CHECK(toy.refusal().find("at most 1073741824 elements to follow") != std::string::npos);
}

TEST_CASE("the measured memory has room to follow a buffer that only the device will hold") {
  Sharing toy(1 << 22);
  toy.read(toy.part(0, 1));
  toy.write(toy.part(1, 1));
  ToyFirmware firmware(toy.bytes());
  firmware.options.backend = every_backend().back();
  firmware.options.timeout_ns = kPatienceNs;
  CHECK(firmware.open() == ACTUON_OK);
}

}  // namespace
}  // namespace actuon::testing

// actuon-probe: checks a device's `mma` and `ldmatrix` against the layouts of the virtual GPU.
#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstring>
#include <random>
#include <string_view>
#include <vector>

#include "backends/cuda/modules.h"
#include "backends/cuda/queue.h"
#include "platform/shared_library.h"
#include "tests/tools/kit/probe/exchange.h"
#include "tests/vgpu/instructions/fragments.h"
#include "tools/cli/json.h"

extern "C" const unsigned char actuon_fatbin_probe[];

namespace actuon::probe {
namespace {

using std::uint32_t;
using vgpu::Place;

constexpr int kTrials = 4;

/// The process's end releases what this holds.
class Gpu {
 public:
  Status open() {
    const BackendSettings settings;
    ACTUON_TRY(device_.find(settings));
    ACTUON_TRY(device_.open());
    const cuda::Driver& driver = device_.driver();
    ACTUON_ASSIGN(const SharedLibrary library, SharedLibrary::open("libcuda.so.1"));
    ACTUON_ASSIGN(void* launch, library.find("cuLaunchKernel"));
    ACTUON_ASSIGN(void* download, library.find("cuMemcpyDtoH_v2"));
    launch_ = {{"cuLaunchKernel", driver.init.get_error_name},
               reinterpret_cast<PFN_cuLaunchKernel_v4000>(launch)};
    download_ = {{"cuMemcpyDtoH_v2", driver.init.get_error_name},
                 reinterpret_cast<PFN_cuMemcpyDtoH_v3020>(download)};
    ACTUON_TRY(driver.push_context(device_.context()));
    ACTUON_TRY(queue_.open(device_, nullptr, settings.timeout_ns));
    ACTUON_ASSIGN(kernel_, modules_.find(driver, {actuon_fatbin_probe, "actuon_probe"}));
    return driver.allocate(&memory_, sizeof(Exchange));
  }

  Result<Exchange> run(Exchange exchange) {
    void* arguments[] = {&memory_};
    ACTUON_TRY(
        device_.driver().copy_to_device(memory_, &exchange, sizeof exchange, queue_.stream()));
    ACTUON_TRY(launch_(kernel_, 1, 1, 1, kLanes, 1, 1, 0, queue_.stream(), arguments, nullptr));
    ACTUON_TRY(queue_.wait());
    ACTUON_TRY(download_(&exchange, memory_, sizeof exchange));
    return exchange;
  }

  const char* name() const { return device_.name(); }

 private:
  cuda::Device device_;
  cuda::Queue queue_;
  cuda::Modules modules_;
  cuda::Entry<PFN_cuLaunchKernel_v4000> launch_;
  cuda::Entry<PFN_cuMemcpyDtoH_v3020> download_;
  CUfunction kernel_ = nullptr;
  CUdeviceptr memory_ = 0;
};

enum class Format { F16, BF16, TF32 };

struct Multiply {
  const char* name;
  Instruction instruction;
  Format format;
  int depth;
  /// Bits of each factor that the virtual GPU takes the instruction to ignore.
  uint32_t ignored_bits = 0;

  int packing() const { return format == Format::TF32 ? 1 : 2; }

  /// `value` is zero, or a normal number that the format holds exactly.
  void put(uint32_t* words, int element, float value) const {
    uint32_t bits = std::bit_cast<uint32_t>(value);
    if (format == Format::F16 && value != 0) {
      bits = (bits >> 16 & 0x8000) | ((bits & 0x7FFFFFFF) - ((127 - 15) << 23)) >> 13;
    } else if (format == Format::BF16) {
      bits >>= 16;
    } else if (value != 0) {
      bits |= ignored_bits;
    }
    words[element / packing()] |= bits << 16 * (element % packing());
  }
};

constexpr Multiply kMultiplies[] = {
    {"mma.m16n8k16.f16", Instruction::MultiplyF16, Format::F16, 16},
    {"mma.m16n8k16.bf16", Instruction::MultiplyBF16, Format::BF16, 16},
    {"mma.m16n8k8.f16", Instruction::MultiplyShallowF16, Format::F16, 8},
    {"mma.m16n8k8.bf16", Instruction::MultiplyShallowBF16, Format::BF16, 8},
    {"mma.m16n8k8.tf32", Instruction::MultiplyTF32, Format::TF32, 8},
    {"mma.m16n8k8.tf32, low bits set", Instruction::MultiplyTF32, Format::TF32, 8, 0x1FFF},
};

struct Load {
  const char* name;
  Instruction instruction;
  int matrices;
  bool transposed;
};

constexpr Load kLoads[] = {
    {"ldmatrix.x1", Instruction::Load1, 1, false},
    {"ldmatrix.x2", Instruction::Load2, 2, false},
    {"ldmatrix.x4", Instruction::Load4, 4, false},
    {"ldmatrix.x1.trans", Instruction::LoadTransposed1, 1, true},
    {"ldmatrix.x2.trans", Instruction::LoadTransposed2, 2, true},
    {"ldmatrix.x4.trans", Instruction::LoadTransposed4, 4, true},
};

/// Counts the wrong elements of D. The factors are small integers, so every sum is exact. The
/// `planted` layout is a wrong one, in which neighbouring registers of A change places.
Result<unsigned> count_wrong(Gpu& gpu, const Multiply& multiply, bool planted,
                             std::minstd_rand& random) {
  const auto draw = [&] { return static_cast<float>(random() % 31) - 15; };
  const int packing = multiply.packing();
  float a[vgpu::kMmaRows][16] = {};
  float b[16][vgpu::kMmaColumns] = {};
  Exchange sent{multiply.instruction};
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int element = 0; element < vgpu::kMmaRows * multiply.depth / kLanes; ++element) {
      const Place place = vgpu::place_in_a(packing, lane, planted ? element ^ packing : element);
      multiply.put(sent.lanes[lane].a, element, a[place.row][place.column] = draw());
    }
    for (int element = 0; element < vgpu::kMmaColumns * multiply.depth / kLanes; ++element) {
      const Place place = vgpu::place_in_b(packing, lane, element);
      multiply.put(sent.lanes[lane].b, element, b[place.row][place.column] = draw());
    }
    for (uint32_t& sum : sent.lanes[lane].sums) {
      sum = std::bit_cast<uint32_t>(draw());
    }
  }

  ACTUON_ASSIGN(const Exchange received, gpu.run(sent));
  unsigned wrong = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int element = 0; element < vgpu::kAccumulators; ++element) {
      const Place place = vgpu::place_in_accumulator(lane, element);
      auto expected = std::bit_cast<float>(sent.lanes[lane].sums[element]);
      for (int k = 0; k < multiply.depth; ++k) {
        expected += a[place.row][k] * b[k][place.column];
      }
      wrong += std::bit_cast<float>(received.lanes[lane].sums[element]) != expected ? 1 : 0;
    }
  }
  return wrong;
}

/// Counts the wrong elements. Each is its own number, and the lanes name the rows in any order.
/// The `planted` layout is the transpose of the right one.
Result<unsigned> count_wrong(Gpu& gpu, const Load& load, bool planted, std::minstd_rand& random) {
  constexpr uint32_t kRowElements = 8;
  Exchange sent{load.instruction};
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    for (uint32_t element = 0; element < kRowElements; ++element) {
      sent.lanes[lane].a[element / 2] |= (lane * kRowElements + element) << 16 * (element % 2);
    }
    sent.lanes[lane].row = lane;
    std::swap(sent.lanes[lane].row, sent.lanes[random() % (lane + 1)].row);
  }

  ACTUON_ASSIGN(const Exchange received, gpu.run(sent));
  unsigned wrong = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int element = 0; element < 2 * load.matrices; ++element) {
      const Place place = vgpu::place_in_loaded_rows(load.transposed != planted, lane, element);
      const uint32_t loaded = received.lanes[lane].sums[element / 2] >> 16 * (element % 2) & 0xFFFF;
      wrong += loaded != sent.lanes[place.row].row * kRowElements + place.column ? 1 : 0;
    }
  }
  return wrong;
}

/// Adds three quarters of a unit in the last place to 1, and the negative of that to -1.
Result<const char*> find_rounding(Gpu& gpu, const Multiply& multiply) {
  Exchange sent{multiply.instruction};
  multiply.put(sent.lanes[0].b, 0, 0x1p-12F);
  multiply.put(sent.lanes[0].a, 0, 0x3p-13F);
  multiply.put(sent.lanes[0].a, multiply.packing(), -0x3p-13F);
  sent.lanes[0].sums[0] = std::bit_cast<uint32_t>(1.0F);
  sent.lanes[0].sums[2] = std::bit_cast<uint32_t>(-1.0F);
  ACTUON_ASSIGN(const Exchange received, gpu.run(sent));
  const uint32_t above = received.lanes[0].sums[0] - sent.lanes[0].sums[0];
  const uint32_t below = received.lanes[0].sums[2] - sent.lanes[0].sums[2];
  if (above != below || above > 1) {
    return "otherwise";
  }
  return above == 1 ? "to nearest" : "toward zero";
}

/// Returns whether the layout holds, and the planted one does not.
template <typename Subject>
Result<bool> check(Gpu& gpu, const Subject& subject, cli::Json& json) {
  std::minstd_rand random;
  unsigned wrong = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    ACTUON_ASSIGN(const unsigned more, count_wrong(gpu, subject, false, random));
    wrong += more;
  }
  ACTUON_ASSIGN(const unsigned planted, count_wrong(gpu, subject, true, random));
  json.set("name", subject.name);
  json.set("wrong", wrong);
  json.set("wrong_with_planted_layout", planted);
  if (wrong != 0 || planted == 0) {
    std::fprintf(stderr, "%s: %u elements are wrong, and %u with a planted wrong layout\n",
                 subject.name, wrong, planted);
  }
  return wrong == 0 && planted != 0;
}

Result<bool> probe() {
  Gpu gpu;
  ACTUON_TRY(gpu.open());
  std::vector<cli::Json> instructions;
  bool passed = true;
  for (const Multiply& multiply : kMultiplies) {
    ACTUON_ASSIGN(const bool holds, check(gpu, multiply, instructions.emplace_back()));
    ACTUON_ASSIGN(const char* rounding, find_rounding(gpu, multiply));
    instructions.back().set("sums_round", rounding);
    passed = passed && holds;
  }
  for (const Load& load : kLoads) {
    ACTUON_ASSIGN(const bool holds, check(gpu, load, instructions.emplace_back()));
    passed = passed && holds;
  }
  cli::Json json;
  json.set("device", gpu.name());
  json.set("instructions", instructions);
  json.set("passed", passed);
  json.print();
  return passed;
}

}  // namespace
}  // namespace actuon::probe

int main(int argument_count, char** arguments) {
  if (argument_count > 1) {
    const std::string_view first = arguments[1];
    const bool asked = first == "--help" || first == "-h";
    std::fputs(
        "usage: actuon-probe\n\n"
        "Checks the first CUDA device's mma and ldmatrix against the virtual GPU's layouts.\n\n"
        "example:\n  actuon-probe\n",
        asked ? stdout : stderr);
    return asked ? 0 : 2;
  }
  const actuon::Result<bool> passed = actuon::probe::probe();
  if (!passed.ok()) {
    std::fprintf(stderr, "actuon-probe: error: %s\n", passed.status().message());
  }
  return passed.ok() && passed.value() ? 0 : 1;
}

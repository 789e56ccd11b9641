// libFuzzer's way into the target that ACTUON_FUZZ_TARGET names.
#include <cstdio>
#include <cstdlib>

#include "tests/fuzz/support.h"

using namespace actuon::fuzz;

extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

/// Writes the seeds into the folder that ACTUON_FUZZ_SEEDS names, before libFuzzer reads it.
int LLVMFuzzerInitialize(int* /*argument_count*/, char*** /*arguments*/) {
  const char* folder = std::getenv("ACTUON_FUZZ_SEEDS");
  if (folder == nullptr) {
    return 0;
  }
  int number = 0;
  for (const Bytes& seed : ACTUON_FUZZ_TARGET.seeds()) {
    const std::string path = std::string(folder) + "/seed-" + std::to_string(number++);
    std::FILE* file = std::fopen(path.c_str(), "wb");
    require(file != nullptr && std::fwrite(seed.data(), 1, seed.size(), file) == seed.size() &&
                std::fclose(file) == 0,
            "a seed can be written", path.c_str());
  }
  return 0;
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  ACTUON_FUZZ_TARGET.run(std::as_bytes(std::span(data, size)));
  return 0;
}

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                    unsigned seed) {
  if (ACTUON_FUZZ_TARGET.mutate == nullptr) {
    return LLVMFuzzerMutate(data, size, most);
  }
  const auto mutate_bytes = [most](Bytes& bytes, std::size_t room) {
    // libFuzzer's own buffers are no larger than an input.
    room = std::clamp<std::size_t>(room, 1, most);
    const std::size_t used = std::min(bytes.size(), room);
    bytes.resize(room);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), used, room));
  };
  Bytes input;
  append(input, std::as_bytes(std::span(data, size)));
  ACTUON_FUZZ_TARGET.mutate(input, seed, mutate_bytes);
  size = std::min(input.size(), most);
  std::copy_n(input.begin(), size, reinterpret_cast<std::byte*>(data));
  return size;
}
}

#include <algorithm>
#include <cstring>

#include "tests/vgpu/error.h"
#include "tests/vgpu/ptx/module.h"

namespace actuon::vgpu {
namespace {

constexpr char kFatbinMagic[] = "\x50\xED\x55\xBA";
constexpr char kElfMagic[] = "\177ELF";

struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t content_bytes;
};

// NVIDIA does not document this layout. The tests load what nvcc writes.
struct EntryHeader {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_bytes;
  std::uint64_t payload_bytes;
  std::uint32_t unused[3];
  std::uint32_t architecture;
  std::uint32_t name[2];
  std::uint64_t flags;
};

constexpr std::uint16_t kPtxEntry = 1;
constexpr std::uint16_t kCubinEntry = 2;
constexpr std::uint64_t kCompressedFlags = 0x2000 | 0x8000;
constexpr std::uint64_t kArchitectureSpecificFlag = 0x100000;

struct Entry {
  EntryHeader header;
  const char* payload;
};

std::vector<Entry> list_entries(const char* image) {
  FatbinHeader header{};
  std::memcpy(&header, image, sizeof header);
  std::vector<Entry> entries;
  const char* position = image + header.header_bytes;
  for (std::uint64_t left = header.content_bytes; left > 0;) {
    Entry entry{};
    std::memcpy(&entry.header, position, std::min<std::uint64_t>(left, sizeof entry.header));
    const std::uint64_t bytes = entry.header.header_bytes + entry.header.payload_bytes;
    if (entry.header.header_bytes < sizeof entry.header || entry.header.payload_bytes > left ||
        bytes > left) {
      fail(CUDA_ERROR_INVALID_IMAGE, "entry %zu of the fatbin overruns it", entries.size());
    }
    entry.payload = position + entry.header.header_bytes;
    entries.push_back(entry);
    position += bytes;
    left -= bytes;
  }
  return entries;
}

/// The newest entry of `kind` that runs on `architecture`. A cubin needs the same major version.
const Entry* newest(const std::vector<Entry>& entries, std::uint16_t kind, unsigned architecture) {
  const Entry* best = nullptr;
  for (const Entry& entry : entries) {
    const unsigned built_for = entry.header.architecture;
    const unsigned oldest = (entry.header.flags & kArchitectureSpecificFlag) != 0 ? architecture
                            : kind == kCubinEntry ? architecture / 10 * 10
                                                  : 0;
    if (entry.header.kind == kind && built_for >= oldest && built_for <= architecture &&
        (best == nullptr || built_for > best->header.architecture)) {
      best = &entry;
    }
  }
  return best;
}

}  // namespace

std::string select_ptx(const void* image, int architecture) {
  const auto* bytes = static_cast<const char*>(image);
  if (std::strncmp(bytes, kElfMagic, 4) == 0) {
    fail(CUDA_ERROR_NOT_SUPPORTED, "expected PTX or a fatbin that holds PTX, got a cubin");
  }
  if (std::strncmp(bytes, kFatbinMagic, 4) != 0) {
    return bytes;
  }

  // A driver prefers a cubin, so the PTX that stands for it is the one that it was built from.
  const std::vector<Entry> entries = list_entries(bytes);
  const Entry* cubin = newest(entries, kCubinEntry, architecture);
  const Entry* ptx =
      newest(entries, kPtxEntry, cubin != nullptr ? cubin->header.architecture : architecture);
  if (ptx == nullptr && cubin != nullptr) {
    fail(CUDA_ERROR_NOT_SUPPORTED, "the fatbin has a cubin for sm_%u, but not its PTX",
         cubin->header.architecture);
  }
  if (ptx == nullptr) {
    fail(CUDA_ERROR_NO_BINARY_FOR_GPU, "the fatbin has no code for sm_%d", architecture);
  }
  if ((ptx->header.flags & kCompressedFlags) != 0) {
    fail(CUDA_ERROR_NOT_SUPPORTED, "the fatbin is compressed; build it with --no-compress");
  }
  return {ptx->payload, strnlen(ptx->payload, ptx->header.payload_bytes)};
}

}  // namespace actuon::vgpu

#include "tests/vgpu/machine/global_memory.h"

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cstring>

#include "tests/vgpu/error.h"

namespace actuon::vgpu {
namespace {

/// Not a number as float64, as either float32, and as each float16 or bfloat16.
constexpr std::uint64_t kPoison = 0x7FF5FFA37FC9FFDB;

/// All that cuMemAlloc promises.
constexpr std::uint64_t kDeviceAlignment = 256;
constexpr std::uint64_t kDeviceGapBytes = std::uint64_t{1} << 32;

std::uint64_t whole_pages(std::uint64_t bytes) {
  return (bytes / kPageBytes + 1) * kPageBytes;
}

/// Calls `visit(offset, bytes)` for the parts of a range that lie in one word of a `ByteSet` each.
template <typename Visit>
void for_each_word(std::uint64_t offset, std::uint64_t bytes, Visit visit) {
  for (const std::uint64_t end = offset + bytes; offset < end;) {
    const std::uint64_t count = std::min(32 - offset % 32, end - offset);
    visit(offset, count);
    offset += count;
  }
}

}  // namespace

ByteSet::ByteSet(std::uint64_t bytes)
    : words_(static_cast<std::uint32_t*>(std::calloc(whole_pages(bytes) / 32, 4))) {
  if (words_ == nullptr) {
    answer(CUDA_ERROR_OUT_OF_MEMORY);
  }
}

void ByteSet::assign(std::uint64_t offset, std::uint64_t bytes, bool value) {
  for_each_word(offset, bytes, [&](std::uint64_t at, std::uint32_t count) {
    word(at) = value ? word(at) | bits(at, count) : word(at) & ~bits(at, count);
  });
}

bool ByteSet::all(std::uint64_t offset, std::uint64_t bytes) const {
  std::uint32_t missing = 0;
  for_each_word(offset, bytes, [&](std::uint64_t at, std::uint32_t count) {
    missing |= ~word(at) & bits(at, count);
  });
  return missing == 0;
}

Allocation::Allocation(Residence kind, std::uint64_t size, const void* context)
    : residence(kind),
      bytes(size),
      owner(context),
      defined(size),
      read(size),
      written(size),
      touched_pages(whole_pages(size) / kPageBytes) {}

bool Allocation::is_defined(std::uint64_t offset, std::uint64_t count) const {
  if (!on_host()) {
    return defined.all(offset, count);
  }
  if (residence == Residence::Pinned) {
    for (std::uint64_t at = offset / 8 * 8; at < offset + count; at += 8) {
      if (std::memcmp(data + at, &kPoison, 8) == 0) {
        return false;
      }
    }
  }
  return true;
}

void Allocation::touch(std::uint64_t offset, std::uint64_t count, bool writes) {
  (writes ? written : read).assign(offset, count, true);
  for (std::uint64_t page = offset / kPageBytes; page * kPageBytes < offset + count; ++page) {
    touched_pages[page] = 1;
  }
}

std::optional<Footprint::Conflict> Footprint::conflict_with(const Footprint& other) const {
  auto theirs = other.pages.begin();
  for (const Page& page : pages) {
    while (theirs != other.pages.end() && theirs->address < page.address) {
      ++theirs;
    }
    if (theirs == other.pages.end() || theirs->address != page.address) {
      continue;
    }
    for (std::size_t word = 0; word < page.read.size(); ++word) {
      const std::uint32_t clash =
          (page.written[word] & (theirs->read[word] | theirs->written[word])) |
          (page.read[word] & theirs->written[word]);
      if (clash != 0) {
        const int bit = std::countr_zero(clash);
        return Conflict{page.address + 32 * word + bit, (page.written[word] >> bit & 1) != 0,
                        (theirs->written[word] >> bit & 1) != 0};
      }
    }
  }
  return std::nullopt;
}

Allocation& GlobalMemory::allocate(Residence residence, std::uint64_t bytes, const void* owner) {
  Allocation allocation(residence, bytes, owner);
  const std::uint64_t padded = whole_pages(bytes);
  allocation.storage.reset(static_cast<std::byte*>(std::aligned_alloc(kPageBytes, padded)));
  allocation.data = allocation.storage.get();
  if (allocation.data == nullptr) {
    answer(CUDA_ERROR_OUT_OF_MEMORY);
  }
  std::fill_n(reinterpret_cast<std::uint64_t*>(allocation.data), padded / 8, kPoison);
  if (allocation.on_host()) {
    allocation.address = reinterpret_cast<std::uint64_t>(allocation.data);
  } else {
    allocation.address = next_device_address_ + kDeviceAlignment;
    next_device_address_ += padded + kDeviceGapBytes;
  }
  const std::uint64_t address = allocation.address;
  return allocations_.emplace(address, std::move(allocation)).first->second;
}

Allocation& GlobalMemory::register_host(void* memory, std::uint64_t bytes, const void* owner) {
  const auto address = reinterpret_cast<std::uint64_t>(memory);
  const auto above = allocations_.upper_bound(address);
  if (find(address) != nullptr || (above != allocations_.end() && above->first - address < bytes)) {
    answer(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  }
  Allocation& allocation =
      allocations_.try_emplace(address, Residence::Registered, bytes, owner).first->second;
  allocation.address = address;
  allocation.data = static_cast<std::byte*>(memory);
  return allocation;
}

Allocation* GlobalMemory::find(std::uint64_t address) {
  auto above = allocations_.upper_bound(address);
  if (above == allocations_.begin()) {
    return nullptr;
  }
  Allocation& below = (--above)->second;
  return below.contains(address, 1) ? &below : nullptr;
}

std::string GlobalMemory::describe(std::uint64_t address) const {
  const Allocation* nearest = nullptr;
  std::uint64_t least = kDeviceGapBytes / 4;
  for (const auto& [begin, allocation] : allocations_) {
    const std::uint64_t distance = allocation.contains(address, 1) ? 0
                                   : address < begin               ? begin - address
                                                     : address - begin - allocation.bytes + 1;
    if (distance < least) {
      least = distance;
      nearest = &allocation;
    }
  }
  if (nearest == nullptr) {
    return format("address 0x%" PRIx64 " (near no allocation)", address);
  }
  return format("address 0x%" PRIx64 " (offset %" PRId64 " of a %s allocation of %" PRIu64
                " bytes)",
                address, static_cast<std::int64_t>(address - nearest->address),
                nearest->on_host() ? "pinned" : "device", nearest->bytes);
}

/// The allocation that holds a row, or null for pageable memory.
Allocation* GlobalMemory::reach(const Rows& rows, std::uint64_t row, std::uint64_t bytes,
                                bool writes) {
  if (rows.pageable) {
    return nullptr;
  }
  const std::uint64_t address = rows.address + row * rows.pitch;
  Allocation* allocation = find(address);
  if (allocation == nullptr || !allocation->contains(address, bytes)) {
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, "a copy or memset uses freed memory at %s",
         describe(address).c_str());
  }
  if (collecting_) {
    allocation->touch(address - allocation->address, bytes, writes);
  }
  return allocation;
}

void GlobalMemory::run(const Copy& copy) {
  for (std::uint64_t row = 0; row < copy.height && copy.width > 0; ++row) {
    const Allocation* source = reach(copy.source, row, copy.width, false);
    Allocation* destination = reach(copy.destination, row, copy.width, true);
    // An offset into the allocation, or the address itself for pageable memory.
    const auto locate = [row](const Rows& rows, const Allocation* allocation) {
      return rows.address + row * rows.pitch - (allocation != nullptr ? allocation->address : 0);
    };
    const std::uint64_t from = locate(copy.source, source);
    const std::uint64_t to = locate(copy.destination, destination);

    if (destination != nullptr && (source == nullptr || source->is_defined(from, copy.width))) {
      destination->defined.assign(to, copy.width, true);
    } else if (destination != nullptr) {
      for (std::uint64_t index = 0; index < copy.width; ++index) {
        destination->defined.assign(to + index, 1, source->is_defined(from + index, 1));
      }
    }
    std::memmove(destination != nullptr ? destination->data + to : reinterpret_cast<void*>(to),
                 source != nullptr ? source->data + from : reinterpret_cast<void*>(from),
                 copy.width);
  }
}

void GlobalMemory::run(const Fill& fill) {
  const std::uint64_t bytes = fill.width * fill.element_bytes;
  for (std::uint64_t row = 0; row < fill.height && bytes > 0; ++row) {
    Allocation& allocation = *reach(fill.destination, row, bytes, true);
    const std::uint64_t offset =
        fill.destination.address + row * fill.destination.pitch - allocation.address;
    allocation.defined.assign(offset, bytes, true);
    std::byte* data = allocation.data + offset;
    std::memcpy(data, &fill.value, fill.element_bytes);
    for (std::uint64_t done = fill.element_bytes; done < bytes; done *= 2) {
      std::memcpy(data + done, data, std::min(done, bytes - done));
    }
  }
}

Footprint GlobalMemory::end_footprint() {
  collecting_ = false;
  Footprint footprint;
  for (auto& [address, allocation] : allocations_) {
    for (std::uint64_t index = 0; index < allocation.touched_pages.size(); ++index) {
      if (allocation.touched_pages[index] == 0) {
        continue;
      }
      allocation.touched_pages[index] = 0;
      const std::uint64_t offset = index * kPageBytes;
      Footprint::Page& page = footprint.pages.emplace_back();
      page.address = address + offset;
      std::swap_ranges(page.read.begin(), page.read.end(), &allocation.read.word(offset));
      std::swap_ranges(page.written.begin(), page.written.end(), &allocation.written.word(offset));
    }
  }
  return footprint;
}

}  // namespace actuon::vgpu

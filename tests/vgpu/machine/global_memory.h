#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace actuon::vgpu {

struct FreeMemory {
  void operator()(void* memory) const { std::free(memory); }
};

/// One bit for each byte of an allocation, all clear at first. Untouched parts take no memory.
class ByteSet {
 public:
  explicit ByteSet(std::uint64_t bytes);

  /// The bits of the 32 aligned bytes around `offset`.
  std::uint32_t& word(std::uint64_t offset) const { return words_.get()[offset / 32]; }
  /// The bits in that word of an aligned access of up to 32 bytes.
  static std::uint32_t bits(std::uint64_t offset, std::uint32_t bytes) {
    return ~std::uint32_t{0} >> (32 - bytes) << offset % 32;
  }

  void assign(std::uint64_t offset, std::uint64_t bytes, bool value);
  bool all(std::uint64_t offset, std::uint64_t bytes) const;

 private:
  std::unique_ptr<std::uint32_t, FreeMemory> words_;
};

enum class Residence { Device, ModuleVariable, Pinned, Registered };

inline constexpr std::uint64_t kPageBytes = 4096;

struct Allocation {
  Allocation(Residence kind, std::uint64_t size, const void* context);

  bool on_host() const {
    return residence == Residence::Pinned || residence == Residence::Registered;
  }
  bool contains(std::uint64_t begin, std::uint64_t count) const {
    return begin - address < bytes && count <= bytes - (begin - address);
  }
  bool is_defined(std::uint64_t offset, std::uint64_t count) const;
  /// Adds a range to the footprint that is being collected.
  void touch(std::uint64_t offset, std::uint64_t count, bool writes);

  Residence residence;
  std::uint64_t address = 0;
  std::uint64_t bytes;
  const void* owner;
  std::byte* data = nullptr;
  std::unique_ptr<std::byte, FreeMemory> storage;
  ByteSet defined;  ///< For memory on the device.
  ByteSet read;
  ByteSet written;
  std::vector<std::uint8_t> touched_pages;
};

/// The bytes that one graph node read and wrote.
struct Footprint {
  struct Page {
    std::uint64_t address;
    std::array<std::uint32_t, kPageBytes / 32> read;
    std::array<std::uint32_t, kPageBytes / 32> written;
  };
  struct Conflict {
    std::uint64_t address;
    bool this_writes;
    bool other_writes;
  };

  /// The first byte that both touch and one writes.
  std::optional<Conflict> conflict_with(const Footprint& other) const;

  std::vector<Page> pages;  ///< By rising address.
};

/// One side of a copy. Pageable memory is host memory that the driver does not know.
struct Rows {
  std::uint64_t address = 0;
  std::uint64_t pitch = 0;
  bool pageable = false;
};

struct Copy {
  Rows destination;
  Rows source;
  std::uint64_t width = 0;  ///< Bytes.
  std::uint64_t height = 1;
};

struct Fill {
  Rows destination;
  std::uint32_t value = 0;
  std::uint32_t element_bytes = 1;
  std::uint64_t width = 0;  ///< Elements.
  std::uint64_t height = 1;
};

/// All the memory that kernels can reach, in one address space.
///
/// Device addresses are never reused, and the host cannot dereference them. New memory holds a
/// pattern of NaNs. Writes by the host cannot be seen, so pinned memory counts as undefined
/// wherever eight aligned bytes still hold that pattern. Copies carry undefinedness along.
class GlobalMemory {
 public:
  static bool is_device_address(std::uint64_t address) { return address >= kFirstDeviceAddress; }

  Allocation& allocate(Residence residence, std::uint64_t bytes, const void* owner);
  Allocation& register_host(void* memory, std::uint64_t bytes, const void* owner);
  void release(std::uint64_t address) { allocations_.erase(address); }

  /// The allocation that holds the byte at `address`, or null.
  Allocation* find(std::uint64_t address);
  const std::map<std::uint64_t, Allocation>& allocations() const { return allocations_; }

  /// An address in words, relative to the nearest allocation.
  std::string describe(std::uint64_t address) const;

  /// These fault if the memory has been freed since they were submitted.
  void run(const Copy& copy);
  void run(const Fill& fill);

  bool collecting() const { return collecting_; }
  void begin_footprint() { collecting_ = true; }
  Footprint end_footprint();

 private:
  static constexpr std::uint64_t kFirstDeviceAddress = std::uint64_t{1} << 52;

  Allocation* reach(const Rows& rows, std::uint64_t row, std::uint64_t bytes, bool writes);

  std::map<std::uint64_t, Allocation> allocations_;
  std::uint64_t next_device_address_ = kFirstDeviceAddress;
  bool collecting_ = false;
};

}  // namespace actuon::vgpu

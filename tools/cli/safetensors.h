// The safetensors format: a 64-bit length, a JSON header of that length, and the tensors' bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "platform/file.h"
#include "platform/status.h"

namespace actuon::cli {

struct StoredTensor {
  std::string name;
  std::string dtype;  ///< As NumPy spells it: float32. A type that we do not know is in quotes.
  std::vector<std::uint64_t> shape;
  std::uint64_t offset = 0;  ///< From the start of the file.
  std::uint64_t bytes = 0;
};

/// Reads on demand, so that an episode need not fit in memory. Messages leave out the path.
class SafetensorsReader {
 public:
  /// Checks that names are distinct, that each tensor has the bytes that its type and shape call
  /// for, and that the tensors fill the rest of the file with no gap or overlap.
  static Result<SafetensorsReader> open(const std::string& path);

  std::span<const StoredTensor> tensors() const { return tensors_; }
  /// Null if there is none.
  const StoredTensor* find(const std::string& name) const;

  /// Reads `tensor[index]`. `index` is below the first size, and `row` has the bytes of one entry.
  Status read_row(const StoredTensor& tensor, std::uint64_t index, std::span<std::byte> row) const;

 private:
  std::unique_ptr<InputFile> file_ = std::make_unique<InputFile>();
  std::vector<StoredTensor> tensors_;
};

/// The bytes of a file that holds one float32 matrix.
std::string encode_safetensors(const std::string& name, std::span<const float> values,
                               std::size_t columns);

}  // namespace actuon::cli

// Where each step came from, and what became of each node of the traced graph.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "platform/status.h"

namespace actuon::compiler {

/// Stored in bundles: append only.
enum class Fate : std::uint8_t {
  Step,    ///< At least one step lists it.
  Folded,  ///< Its value was known while compiling, or it is the identity.
  Dead,    ///< The output does not depend on it.
};

/// "step", "folded" or "dead".
const char* name_of_fate(Fate fate);

using SourceId = std::uint32_t;

/// A node of the traced graph.
struct Source {
  std::string name;
  std::string operation;  ///< "aten.addmm.default".
  std::string module;
  std::string file;
  std::uint32_t line = 0;
  Fate fate = Fate::Step;
  std::string removed_by;          ///< The pass that folded it or found it dead.
  std::vector<SourceId> operands;  ///< The nodes that it reads.
  std::string result;              ///< "float32 [1, 512]", or empty if it is no tensor.
  bool operator==(const Source&) const = default;
};

/// Consecutive lines of a file that sources name.
struct Excerpt {
  std::string file;
  std::uint32_t first_line = 0;
  std::string text;  ///< Each line ends in a newline.
  bool operator==(const Excerpt&) const = default;
};

struct Origin {
  std::vector<SourceId> sources;
  std::vector<std::string> passes;  ///< Distinct, in the order in which each first acted.

  void sort_sources();
  bool operator==(const Origin&) const = default;
};

struct Provenance {
  std::vector<Source> sources;
  std::vector<Origin> steps;  ///< Over all methods in order.
  std::vector<Excerpt> excerpts;

  /// The text of the source's line without its indentation, or nothing if no excerpt has it.
  std::string line_of(const Source& source) const;
  bool operator==(const Provenance&) const = default;
};

/// The bytes of a bundle's provenance section.
std::vector<std::byte> encode_provenance(const Provenance& provenance);

/// Verifies and reads the section of a program of `step_count` steps.
Result<Provenance> decode_provenance(std::span<const std::byte> section, std::size_t step_count);

}  // namespace actuon::compiler

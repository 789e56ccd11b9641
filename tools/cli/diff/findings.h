// What a comparison of steps has found.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/program/tensor.h"
#include "tools/compiler/provenance.h"

namespace actuon::cli {

/// How two sets of values differ, and the pair that is furthest apart.
struct Discrepancy {
  std::int64_t compared = 0;
  std::int64_t wrong = 0;  ///< Those over the limit.
  double limit = 0;
  double error = 0;  ///< Infinite if only one of the pair is NaN.
  std::int64_t element = 0;
  float expected = 0;
  float actual = 0;

  /// NaN equals NaN here.
  static Discrepancy between(std::span<const float> expected, std::span<const float> actual,
                             double limit);
  double share_of_limit() const { return error == 0 ? 0 : error / limit; }
};

/// One result of one step, beside what it should be.
struct Comparison {
  std::size_t step = 0;  ///< Over all methods.
  std::uint64_t chunk = 0;
  Dims shape;  ///< In which `discrepancy.element` is counted.
  Discrepancy discrepancy;
  /// Against PyTorch: whose value it is, and in which iteration of its loop.
  std::optional<compiler::SourceId> source;
  std::uint32_t iteration = 0;
};

class Findings {
 public:
  explicit Findings(std::size_t step_count) : verdicts_(step_count, Verdict::None) {}

  void add(const Comparison& comparison);
  void finish_chunk() { ++chunks_; }

  std::uint64_t chunks() const { return chunks_; }
  bool was_compared(std::size_t step) const { return verdicts_[step] != Verdict::None; }
  std::size_t compared_steps() const;
  /// The first of each step that has any, in the order in which they were found.
  const std::vector<Comparison>& divergences() const { return divergences_; }
  /// Of those within their limits, the one that came closest.
  const std::optional<Comparison>& closest() const { return closest_; }

 private:
  enum class Verdict : std::uint8_t { None, Agrees, Diverges };

  std::vector<Verdict> verdicts_;
  std::vector<Comparison> divergences_;
  std::optional<Comparison> closest_;
  std::uint64_t chunks_ = 0;
};

}  // namespace actuon::cli

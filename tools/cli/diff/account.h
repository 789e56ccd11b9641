// Tells the user what a comparison found, and where in the source.
#pragma once

#include <span>

#include "tools/cli/diff/comparisons.h"
#include "tools/cli/steps.h"

namespace actuon::cli {

/// It refers to its arguments.
class Account {
 public:
  Account(const Session& subject, const Outcome& outcome, std::span<const ListedStep> steps,
          const compiler::Provenance& provenance)
      : subject_(subject), outcome_(outcome), steps_(steps), provenance_(provenance) {}

  void print_text() const;
  void print_json() const;
  /// Success only if steps were compared, and all was well.
  Status verdict() const;

 private:
  /// The source that a divergence is most likely about, or null if none is known.
  const compiler::Source* blamed(const Comparison& comparison) const;
  /// The steps with no value to compare that lie between `step` and those that have one.
  std::vector<std::size_t> unseen_before(std::size_t step) const;

  std::string name_of_step(std::size_t step) const;
  std::string summary_of(std::size_t step, const compiler::Source* source) const;
  void print_divergence(const Comparison& comparison) const;
  void print_lines(const ListedStep& listed) const;
  Json json_of_step(std::size_t step) const;
  Json json_of_comparison(const Comparison& comparison) const;

  const Session& subject_;
  const Outcome& outcome_;
  std::span<const ListedStep> steps_;
  const compiler::Provenance& provenance_;
};

}  // namespace actuon::cli

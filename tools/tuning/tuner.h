// Finds the fastest candidate that is right, for each distinct step of an open CUDA model.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "actuon.h"
#include "platform/status.h"

namespace actuon::tuning {

struct Timed {
  std::string candidate;
  double microseconds = 0;  ///< Between two events, whose own cost is included.
};

struct Dropped {
  std::string candidate;  ///< Or a provider that could not list its candidates.
  std::string reason;
};

/// The outcome for all steps of one kind.
struct Verdict {
  std::size_t step = 0;   ///< The first of them.
  std::size_t count = 0;  ///< How many there are.
  std::string operation;  ///< "matmul float16 [1, 602, 512]", by its output.
  std::string rule;       ///< What the fixed rules chose.
  std::string winner;
  double saving_microseconds = 0;  ///< Of one step, over the rule's choice, if that was timed.
  std::vector<Timed> timed;        ///< The fastest first. Empty if there was nothing to choose.
  std::vector<Dropped> dropped;
};

struct Tuning {
  /// A plan without choices. Its strings live as long as the model.
  actuon_plan conditions{};
  std::vector<Verdict> verdicts;  ///< By step.
  std::vector<Dropped> absent_libraries;
};

using Progress = std::function<void(const std::string&)>;

/// The model was opened with no plan and with its test cases, and its first policy has not run
/// since a reset. That policy needs another reset afterwards. Each finalist is timed `launches`
/// times. A bundle with a prompt is tuned on `task`, which it takes.
Result<Tuning> tune(const actuon_model* model, std::size_t launches, const Progress& progress,
                    std::string_view task = {});

}  // namespace actuon::tuning

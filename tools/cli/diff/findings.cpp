#include "tools/cli/diff/findings.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace actuon::cli {
namespace {

double distance(float expected, float actual) {
  if (expected == actual || (std::isnan(expected) && std::isnan(actual))) {
    return 0;
  }
  const double error = std::abs(double{actual} - expected);
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : error;
}

}  // namespace

Discrepancy Discrepancy::between(std::span<const float> expected, std::span<const float> actual,
                                 double limit) {
  Discrepancy found{.compared = std::ssize(expected), .limit = limit};
  for (std::int64_t element = 0; element < found.compared; ++element) {
    const double error = distance(expected[element], actual[element]);
    found.wrong += error > limit ? 1 : 0;
    if (element == 0 || error > found.error) {
      found.error = error;
      found.element = element;
      found.expected = expected[element];
      found.actual = actual[element];
    }
  }
  return found;
}

void Findings::add(const Comparison& comparison) {
  Verdict& verdict = verdicts_[comparison.step];
  if (comparison.discrepancy.wrong != 0) {
    if (verdict != Verdict::Diverges) {
      divergences_.push_back(comparison);
    }
    verdict = Verdict::Diverges;
    return;
  }
  verdict = std::max(verdict, Verdict::Agrees);
  if (!closest_ ||
      comparison.discrepancy.share_of_limit() > closest_->discrepancy.share_of_limit()) {
    closest_ = comparison;
  }
}

std::size_t Findings::compared_steps() const {
  return verdicts_.size() - std::ranges::count(verdicts_, Verdict::None);
}

}  // namespace actuon::cli

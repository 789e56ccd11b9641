// Random choices that are the same with every standard library.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

namespace actuon::compiler {

/// The order in which a call's arguments are evaluated differs between compilers, so at most one of
/// them may roll. Braces keep their order.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  int below(std::int64_t limit) {
    return static_cast<int>(engine_() % static_cast<std::uint64_t>(limit));
  }
  /// Both ends included.
  int between(std::int64_t least, std::int64_t most) {
    return static_cast<int>(least) + below(most - least + 1);
  }
  bool one_in(int count) { return below(count) == 0; }
  /// From -1 to 1.
  float real() { return static_cast<float>(below(1 << 24)) * 0x1p-23F - 1; }

  template <typename T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[below(std::ssize(options))];
  }
  template <typename T>
  T pick(const std::vector<T>& options) {
    return options[below(std::ssize(options))];
  }

  template <typename List>
  void shuffle(List& list, int count) {
    for (int left = count; left > 1; --left) {
      std::swap(list[left - 1], list[below(left)]);
    }
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace actuon::compiler

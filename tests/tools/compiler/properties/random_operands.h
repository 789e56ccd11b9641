// The tensors that the layers of a random graph read: inputs, weights, and views of earlier
// results.
#pragma once

#include <vector>

#include "tests/tools/compiler/decoder.h"
#include "tests/tools/compiler/properties/dice.h"

namespace actuon::compiler {

/// Every int32 input holds values below this.
constexpr int kVocabulary = 7;

/// Values stay near 1, and a discrete choice reads only inputs, which nothing rounds. So a graph's
/// results change little when its steps are rounded otherwise.
class RandomOperands : public Decoder {
 public:
  /// Adds the graph's inputs.
  RandomOperands(unsigned seed, WeightFormat format);

 protected:
  std::int64_t size();
  Dims shape_of_rank(int rank);
  int axis_of(const Value& value) { return dice_.below(value.shape.rank); }
  Value expand(const Value& value, const Dims& shape);

  /// Magnitudes from a quarter of `scale` to all of it. It may be a view, or one that exists.
  Value parameter(const Dims& shape, float scale = 1);
  /// [columns, depth], scaled for a sum over the depth. With int8 weights, bytes can express most.
  Value matrix(std::int64_t columns, std::int64_t depth);
  /// Zeros and ones.
  Value flags(const Dims& shape);
  /// Int32 values below `limit`: constant, or chosen by the inputs.
  Value indices(const Dims& shape, std::int64_t limit);

  /// An earlier result, most often a recent one.
  Value earlier();
  Value earlier(const Dims& shape) { return fit(earlier(), shape); }
  /// Elements of an input.
  Value unrounded(const Dims& shape) { return fit(dice_.pick(inputs_), shape); }
  /// A constant or an earlier result, of a shape that broadcasts to `shape`.
  Value partner(const Dims& shape);

  /// Some of the value's elements, in `shape`.
  Value fit(const Value& value, const Dims& shape);
  /// The same shape, with the elements moved about.
  Value rearranged(const Value& value);
  /// Usually the value itself. Otherwise something that a pass must not overlook inside a pattern.
  Value disturbed(const Value& value);

  Dice dice_;
  /// Changes the new weights and nothing else, as between the members of an ensemble.
  unsigned member_ = 0;
  std::vector<Value> results_;  ///< What `earlier` chooses from.
  std::vector<Value> kept_;     ///< What must reach an output.
  Value prompt_mask_;           ///< Absent without a prompt.

 private:
  void add_episode_inputs();
  Value stored(const Dims& shape, float scale, bool as_bytes);

  struct Weight {
    Dims shape;
    float scale = 1;
    unsigned seed = 0;
    Value value;
  };

  WeightFormat format_;
  std::vector<Value> inputs_;
  Value tokens_;
  std::vector<Weight> weights_;
};

}  // namespace actuon::compiler

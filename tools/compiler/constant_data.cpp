#include "tools/compiler/constant_data.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <string_view>
#include <utility>

#include "platform/half.h"

namespace actuon::compiler {
namespace {

/// Elements. A block stays in the cache, and a constant that is no larger is computed at once.
constexpr std::int64_t kBlock = 1 << 14;
constexpr std::int64_t kHashedSamples = 16;
constexpr int kLargestByte = 127;

std::size_t bytes_of(DType type, std::int64_t count) {
  return static_cast<std::size_t>(count) * size_of(type);
}

/// Cuts a range where it crosses a multiple of `run`. Calls `visit(start, length, done)`, where
/// `done` elements of the range lie before the piece.
template <typename Visit>
void for_each_run(std::int64_t first, std::int64_t count, std::int64_t run, const Visit& visit) {
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t start = first + done;
    const std::int64_t length = std::min(run - start % run, count - done);
    visit(start, length, done);
    done += length;
  }
}

template <typename From, typename To, typename Convert>
void convert_each(const From* source, std::int64_t count, To* target, const Convert& convert) {
  std::transform(source, source + count, target, convert);
}

class Stored final : public ConstantData {
 public:
  Stored(DType type, Bytes bytes)
      : ConstantData(type, static_cast<std::int64_t>(bytes.size() / size_of(type))),
        bytes_(std::move(bytes)) {}

  void read(std::int64_t first, std::int64_t count, void* target) const override {
    std::memcpy(target, bytes_.data() + bytes_of(type(), first), bytes_of(type(), count));
  }

 private:
  Bytes bytes_;
};

/// Small constants would otherwise form long chains, and keep large ones alive.
template <typename Data, typename... Arguments>
SharedData make_data(Arguments&&... arguments) {
  SharedData data = std::make_shared<const Data>(std::forward<Arguments>(arguments)...);
  return data->size() <= kBlock ? stored_data(data->type(), data->bytes()) : data;
}

class Widened final : public ConstantData {
 public:
  explicit Widened(Borrowed source)
      : ConstantData(DType::F32, source.size), source_(std::move(source)) {}

  void read(std::int64_t first, std::int64_t count, void* target) const override {
    auto* values = static_cast<float*>(target);
    switch (source_.encoding) {
      case Borrowed::Encoding::F32:
        std::copy_n(from<float>(first), count, values);
        break;
      case Borrowed::Encoding::F16:
        convert_each(from<std::uint16_t>(first), count, values,
                     [](std::uint16_t bits) { return f16_to_float(bits); });
        break;
      case Borrowed::Encoding::BF16:
        convert_each(from<std::uint16_t>(first), count, values,
                     [](std::uint16_t bits) { return bf16_to_float(bits); });
        break;
      case Borrowed::Encoding::ScaledInt8:
        read_scaled(first, count, values);
        break;
    }
  }

 private:
  template <typename Element>
  const Element* from(std::int64_t first) const {
    return static_cast<const Element*>(source_.elements) + first;
  }

  void read_scaled(std::int64_t first, std::int64_t count, float* values) const {
    const std::int64_t run = size() / std::ssize(source_.scales);
    for_each_run(first, count, run, [&](auto start, auto length, auto done) {
      const float scale = source_.scales[start / run];
      convert_each(from<std::int8_t>(start), length, values + done,
                   [scale](std::int8_t number) { return static_cast<float>(number) * scale; });
    });
  }

  Borrowed source_;
};

class Viewed final : public ConstantData {
 public:
  Viewed(SharedData source, const View& view)
      : ConstantData(source->type(), element_count(view.shape)),
        source_(std::move(source)),
        view_(view) {
    // The last axes that step evenly together form one line.
    for (int& rank = view_.shape.rank; rank > 0; --rank) {
      if (line_ == 1) {
        stride_ = view.strides[rank - 1];
      } else if (view.shape[rank - 1] > 1 && view.strides[rank - 1] != line_ * stride_) {
        break;
      }
      line_ *= view.shape[rank - 1];
    }
  }

  void read(std::int64_t first, std::int64_t count, void* target) const override {
    Bytes scratch;
    for_each_run(first, count, line_, [&](auto start, auto length, auto done) {
      std::byte* const line = static_cast<std::byte*>(target) + bytes_of(type(), done);
      if (stride_ == 1) {
        source_->read(place_of(start), length, line);
      } else {
        read_strided(place_of(start), length, line, scratch);
      }
    });
  }

 private:
  /// Up to here, reading the gaps too is faster than reading each element alone.
  static constexpr std::int64_t kWidestStrideReadWhole = 32;

  std::int64_t place_of(std::int64_t element) const {
    std::int64_t place = view_.offset + element % line_ * stride_;
    element /= line_;
    for (int axis = view_.shape.rank - 1; axis >= 0; --axis) {
      place += element % view_.shape[axis] * view_.strides[axis];
      element /= view_.shape[axis];
    }
    return place;
  }

  void read_strided(std::int64_t place, std::int64_t count, std::byte* target,
                    Bytes& scratch) const {
    const std::size_t bytes = size_of(type());
    if (stride_ > kWidestStrideReadWhole) {
      for (std::int64_t index = 0; index < count; ++index) {
        source_->read(place + index * stride_, 1, target + index * bytes);
      }
      return;
    }
    for_each_run(0, count, kBlock, [&](auto start, auto length, auto /*done*/) {
      const std::int64_t extent = (length - 1) * stride_ + 1;
      scratch.resize(std::max(scratch.size(), bytes_of(type(), extent)));
      source_->read(place + start * stride_, extent, scratch.data());
      if (bytes == sizeof(float)) {
        pick(scratch.data(), length, target + start * bytes, sizeof(float));
      } else {
        pick(scratch.data(), length, target + start * bytes, bytes);
      }
    });
  }

  /// With a constant `bytes`, each copy is one instruction.
  void pick(const std::byte* line, std::int64_t count, std::byte* target, std::size_t bytes) const {
    for (std::int64_t index = 0; index < count; ++index) {
      std::memcpy(target + index * bytes, line + index * stride_ * bytes, bytes);
    }
  }

  SharedData source_;
  View view_;  ///< The axes before the line.
  std::int64_t line_ = 1;
  std::int64_t stride_ = 1;
};

class Interleaved final : public ConstantData {
 public:
  Interleaved(std::vector<SharedData> parts, std::int64_t size, std::int64_t rounds)
      : ConstantData(parts.front()->type(), size), parts_(std::move(parts)) {
    for (const SharedData& part : parts_) {
      starts_.push_back(starts_.back() + part->size() / rounds);
    }
  }

  void read(std::int64_t first, std::int64_t count, void* target) const override {
    for (std::int64_t done = 0; done < count;) {
      const std::int64_t round = (first + done) / starts_.back();
      const std::int64_t place = (first + done) % starts_.back();
      const auto end = std::upper_bound(starts_.begin(), starts_.end(), place);
      const std::int64_t start = end[-1];
      const std::int64_t length = std::min(*end - place, count - done);
      parts_[end - starts_.begin() - 1]->read(
          round * (*end - start) + place - start, length,
          static_cast<std::byte*>(target) + bytes_of(type(), done));
      done += length;
    }
  }

 private:
  std::vector<SharedData> parts_;
  std::vector<std::int64_t> starts_{0};  ///< Of each part's run in a round, and then its end.
};

class Scaled final : public ConstantData {
 public:
  Scaled(SharedData source, Opcode opcode, std::vector<float> factors)
      : ConstantData(DType::F32, source->size()),
        source_(std::move(source)),
        divides_(opcode == Opcode::Divide),
        factors_(std::move(factors)) {}

  void read(std::int64_t first, std::int64_t count, void* target) const override {
    source_->read(first, count, target);
    const std::int64_t run = size() / std::ssize(factors_);
    for_each_run(first, count, run, [&](auto start, auto length, auto done) {
      const float factor = factors_[start / run];
      for (float& value : std::span(static_cast<float*>(target) + done, length)) {
        value = divides_ ? value / factor : value * factor;
      }
    });
  }

 private:
  SharedData source_;
  bool divides_;
  std::vector<float> factors_;
};

/// Calls `visit(values, start, length, done)` for each block of a range of float32 data.
template <typename Visit>
void for_each_block(const ConstantData& data, std::int64_t first, std::int64_t count,
                    const Visit& visit) {
  std::vector<float> values(std::min(count, kBlock));
  for_each_run(first, count, kBlock, [&](auto start, auto length, auto done) {
    data.read(start, length, values.data());
    visit(values.data(), start, length, done);
  });
}

class Rounded final : public ConstantData {
 public:
  Rounded(SharedData source, DType type)
      : ConstantData(type, source->size()), source_(std::move(source)) {}

  void read(std::int64_t first, std::int64_t count, void* target) const override {
    for_each_block(*source_, first, count, [&](auto values, auto, auto length, auto done) {
      std::uint16_t* const bits = static_cast<std::uint16_t*>(target) + done;
      if (type() == DType::F16) {
        convert_each(values, length, bits, [](float value) { return float_to_f16(value); });
      } else {
        convert_each(values, length, bits, [](float value) { return float_to_bf16(value); });
      }
    });
  }

 private:
  SharedData source_;
};

/// For magnitudes below 2^22. Unlike `std::rint`, it vectorises on every processor.
float nearest_whole(float value) {
  constexpr float kWithoutFraction = 0x1.8p23F;
  return (value + kWithoutFraction) - kWithoutFraction;
}

class Quantised final : public ConstantData {
 public:
  Quantised(SharedData source, std::vector<float> scales)
      : ConstantData(DType::U8, source->size()),
        source_(std::move(source)),
        scales_(std::move(scales)) {}

  void read(std::int64_t first, std::int64_t count, void* target) const override {
    const std::int64_t run = size() / std::ssize(scales_);
    for_each_block(*source_, first, count, [&](auto values, auto block, auto size, auto before) {
      for_each_run(block, size, run, [&](auto start, auto length, auto done) {
        const float scale = scales_[start / run];
        convert_each(values + done, length, static_cast<std::uint8_t*>(target) + before + done,
                     [scale](float value) {
                       const auto number = static_cast<int>(nearest_whole(value / scale));
                       return static_cast<std::uint8_t>(number + Matmul::kByteOfZero);
                     });
      });
    });
  }

 private:
  SharedData source_;
  std::vector<float> scales_;
};

bool are_multiples(std::span<const float> values, float scale) {
  // A few roundings: of the factors that were folded into a weight, and of the scale itself.
  constexpr float kTolerance = 0x1p-21F;
  int misses = 0;
  for (const float value : values) {
    const float error = std::fabs(nearest_whole(value / scale) * scale - value);
    misses += error <= kTolerance * std::fabs(value) ? 0 : 1;
  }
  return misses == 0;
}

std::optional<float> byte_scale(std::span<const float> values) {
  // Magnitudes have the order of their bits, and a NaN's are the largest.
  std::int32_t bits = 0;
  for (const float value : values) {
    bits = std::max(bits, std::bit_cast<std::int32_t>(std::fabs(value)));
  }
  if (bits == 0) {
    return 1.0F;
  }
  // A part of a quantised row need not hold the row's largest number.
  const std::span<const float> few = values.first(std::min<std::size_t>(values.size(), 8));
  for (int number = kLargestByte; number > 0; --number) {
    const float scale = std::bit_cast<float>(bits) / static_cast<float>(number);
    if (std::isnormal(scale) && are_multiples(few, scale) && are_multiples(values, scale)) {
      return scale;
    }
  }
  return std::nullopt;
}

}  // namespace

Bytes ConstantData::bytes() const {
  Bytes result(bytes_of(type_, size_));
  read(0, size_, result.data());
  return result;
}

std::size_t ConstantData::hash() const {
  if (!hash_) {
    const std::int64_t samples = size_ <= kBlock ? 1 : kHashedSamples;
    const std::int64_t length = std::min(size_, kBlock) / samples;
    Bytes sampled(bytes_of(type_, samples * length));
    for (std::int64_t sample = 0; sample < samples; ++sample) {
      read(size_ / samples * sample, length, &sampled[bytes_of(type_, sample * length)]);
    }
    const std::string_view text(reinterpret_cast<const char*>(sampled.data()), sampled.size());
    hash_ = std::hash<std::string_view>()(text) + static_cast<std::size_t>(size_);
  }
  return *hash_;
}

bool same_elements(const ConstantData& left, const ConstantData& right) {
  if (&left == &right) {
    return true;
  }
  if (left.type() != right.type() || left.size() != right.size()) {
    return false;
  }
  Bytes ours(bytes_of(left.type(), std::min(left.size(), kBlock)));
  Bytes theirs(ours.size());
  for (std::int64_t first = 0; first < left.size(); first += kBlock) {
    const std::int64_t count = std::min(kBlock, left.size() - first);
    left.read(first, count, ours.data());
    right.read(first, count, theirs.data());
    if (std::memcmp(ours.data(), theirs.data(), bytes_of(left.type(), count)) != 0) {
      return false;
    }
  }
  return true;
}

std::optional<float> find_element(const ConstantData& data, bool (*matches)(float)) {
  std::optional<float> found;
  for_each_block(data, 0, data.size(), [&](auto values, auto, auto length, auto) {
    const float* const match = std::find_if(values, values + length, matches);
    if (!found && match != values + length) {
      found = *match;
    }
  });
  return found;
}

SharedData stored_data(DType type, Bytes bytes) {
  return std::make_shared<const Stored>(type, std::move(bytes));
}

SharedData borrowed_data(Borrowed borrowed) {
  return make_data<Widened>(std::move(borrowed));
}

SharedData viewed_data(SharedData source, const View& view) {
  if (view.dense() && element_count(view.shape) == source->size()) {
    return source;
  }
  return make_data<Viewed>(std::move(source), view);
}

SharedData interleaved_data(std::vector<SharedData> parts, std::int64_t rounds) {
  std::int64_t size = 0;
  for (const SharedData& part : parts) {
    size += part->size();
  }
  return make_data<Interleaved>(std::move(parts), size, rounds);
}

SharedData scaled_data(SharedData source, Opcode opcode, std::vector<float> factors) {
  return make_data<Scaled>(std::move(source), opcode, std::move(factors));
}

SharedData rounded_data(SharedData source, DType type) {
  return make_data<Rounded>(std::move(source), type);
}

std::optional<std::vector<float>> byte_scales(const ConstantData& data, std::int64_t run) {
  std::vector<float> scales;
  std::vector<float> values(run);
  for (std::int64_t first = 0; first < data.size(); first += run) {
    data.read(first, run, values.data());
    const std::optional<float> scale = byte_scale(values);
    if (!scale) {
      return std::nullopt;
    }
    scales.push_back(*scale);
  }
  return scales;
}

SharedData byte_data(SharedData source, std::vector<float> scales) {
  return make_data<Quantised>(std::move(source), std::move(scales));
}

}  // namespace actuon::compiler

#include "tools/compiler/intermediates.h"

#include <algorithm>
#include <cinttypes>

#include "tools/compiler/intermediates_generated.h"

namespace actuon::compiler {
namespace {

namespace stored = stored_intermediates;

Result<View> decode_view(const stored::Intermediate& value, const View& written,
                         std::int64_t elements) {
  const Status outside = invalid_bundle("expected a view within the buffer that the step writes");
  const std::uint32_t rank = value.shape()->size();
  if (rank > kMaxRank || value.strides()->size() != rank || value.offset() < 0 ||
      value.offset() >= elements) {
    return outside;
  }
  View view{written.buffer, written.type, value.offset()};
  for (std::uint32_t axis = 0; axis < rank; ++axis) {
    const std::int64_t size = value.shape()->Get(axis);
    const std::int64_t stride = value.strides()->Get(axis);
    if (size < 1 || size > kMaxElements || stride < 0 || stride > elements) {
      return outside;
    }
    // Axis by axis, so that no product or sum can overflow.
    view.shape.push_back(size);
    view.strides.push_back(stride);
    if (element_count(view.shape) > kMaxElements || view.end() > elements) {
      return outside;
    }
  }
  return view;
}

Result<Intermediate> decode_value(const stored::Intermediate& value,
                                  std::span<const Step* const> steps,
                                  std::span<const Buffer> buffers) {
  if (value.step() >= steps.size()) {
    return invalid_bundle("expected a step below %zu, got %u", steps.size(), value.step());
  }
  const View& written = steps[value.step()]->output;
  ACTUON_ASSIGN(const View view, decode_view(value, written, buffers[written.buffer].elements));
  const std::int64_t count = element_count(view.shape);
  if (value.spacing() < 1 || value.spacing() > count ||
      value.samples()->size() != divide_up(count, value.spacing())) {
    return invalid_bundle("expected samples that span %" PRId64 " elements, got %u, %" PRId64
                          " apart",
                          count, value.samples()->size(), value.spacing());
  }
  if (!(value.allowance() >= 0)) {
    return invalid_bundle("expected an allowance of 0 or more, got %g", value.allowance());
  }
  return Intermediate{value.source(),   value.iteration(),
                      value.step(),     view,
                      value.spacing(),  {value.samples()->begin(), value.samples()->end()},
                      value.allowance()};
}

Result<std::vector<std::vector<std::byte>>> decode_inputs(const stored::Intermediates& root,
                                                          std::span<const Buffer> buffers) {
  const auto count = std::ranges::count(buffers, BufferKind::Input, &Buffer::kind);
  if (root.inputs()->size() != count) {
    return invalid_bundle("expected %td inputs, got %u", count, root.inputs()->size());
  }
  std::vector<std::vector<std::byte>> inputs;
  for (const Buffer& buffer : buffers) {
    if (buffer.kind != BufferKind::Input) {
      continue;
    }
    const auto& bytes = *root.inputs()->Get(inputs.size())->bytes();
    if (bytes.size() != buffer.bytes()) {
      return invalid_bundle("input %zu: expected %zu bytes, got %u", inputs.size(), buffer.bytes(),
                            bytes.size());
    }
    const auto* first = reinterpret_cast<const std::byte*>(bytes.data());
    inputs.emplace_back(first, first + bytes.size());
  }
  return inputs;
}

}  // namespace

std::vector<std::byte> encode_intermediates(const Intermediates& intermediates) {
  flatbuffers::FlatBufferBuilder builder;
  std::vector<flatbuffers::Offset<stored::Input>> inputs;
  for (const std::vector<std::byte>& input : intermediates.inputs) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(input.data());
    inputs.push_back(stored::CreateInput(builder, builder.CreateVector(bytes, input.size())));
  }
  std::vector<flatbuffers::Offset<stored::Intermediate>> values;
  for (const Intermediate& value : intermediates.values) {
    const View& view = value.view;
    const auto shape = builder.CreateVector(view.shape.begin(), view.shape.rank);
    const auto strides = builder.CreateVector(view.strides.begin(), view.strides.rank);
    const auto samples = builder.CreateVector(value.samples);
    values.push_back(stored::CreateIntermediate(builder, value.source, value.iteration, value.step,
                                                view.offset, shape, strides, value.spacing, samples,
                                                value.allowance));
  }
  stored::FinishIntermediatesBuffer(builder,
                                    stored::CreateIntermediatesDirect(builder, &inputs, &values));
  const auto* first = reinterpret_cast<const std::byte*>(builder.GetBufferPointer());
  return {first, first + builder.GetSize()};
}

Result<Intermediates> decode_intermediates(std::span<const std::byte> bytes,
                                           const BundleContents& bundle) {
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) {
    return invalid_bundle("expected under 2 GiB, got %zu bytes", bytes.size());
  }
  flatbuffers::Verifier verifier(data, bytes.size());
  if (!stored::VerifyIntermediatesBuffer(verifier)) {
    return invalid_bundle("its %zu bytes are not a valid FlatBuffer", bytes.size());
  }
  std::vector<const Step*> steps;
  for (const Method& method : bundle.methods) {
    for (const Step& step : method.steps) {
      steps.push_back(&step);
    }
  }
  const stored::Intermediates& root = *stored::GetIntermediates(data);
  Intermediates result;
  ACTUON_ASSIGN(result.inputs, decode_inputs(root, bundle.buffers));
  // Tables may share a vector, so a small file could otherwise stand for any number of samples.
  std::size_t sample_bytes = 0;
  for (const stored::Intermediate* value : *root.values()) {
    sample_bytes += value->samples()->size() * sizeof(float);
    if (sample_bytes > bytes.size()) {
      return invalid_bundle("expected each value to have samples of its own");
    }
    Result<Intermediate> decoded = decode_value(*value, steps, bundle.buffers);
    ACTUON_TRY(decoded.status().within("value %zu", result.values.size()));
    result.values.push_back(std::move(decoded.value()));
  }
  std::ranges::stable_sort(result.values, {}, &Intermediate::step);
  return result;
}

}  // namespace actuon::compiler

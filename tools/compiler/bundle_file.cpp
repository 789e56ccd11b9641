#include "tools/compiler/bundle_file.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/bundle/bundle.h"
#include "core/bundle/verify.h"
#include "core/memory/scratch.h"
#include "tools/compiler/bundle_encoding.h"

namespace actuon::compiler {
namespace {

constexpr std::array<std::byte, kPageBytes> kZeros{};

/// A constant is written in pieces of this size, so that none need be in memory whole.
constexpr std::size_t kPieceBytes = std::size_t{1} << 20;

/// Writes sections one after another, and then the header that describes them.
class Writer {
 public:
  explicit Writer(std::FILE* file) : file_(file) {}

  /// Until `finish`, the file starts with zeros, and so is no bundle.
  Status start() { return append(kZeros); }

  Status add(SectionKind kind, std::span<const std::byte> bytes) {
    begin_section(kind);
    ACTUON_TRY(append(bytes));
    return end_section();
  }

  /// Gives where each buffer's constant starts within the section.
  Result<std::vector<std::uint64_t>> add_weights(const BundleContents& contents) {
    const SectionEntry& section = begin_section(SectionKind::Weights);
    std::vector<std::uint64_t> offsets(contents.buffers.size());
    for (BufferId id = 0; id < offsets.size(); ++id) {
      ACTUON_TRY(pad_to(kWeightAlignment));
      const Buffer& buffer = contents.buffers[id];
      if (buffer.kind == BufferKind::Constant && buffer.bytes() > 0) {
        offsets[id] = header_.file_bytes - section.offset;
        ACTUON_TRY(contents.weights != nullptr ? stream(*contents.weights, id, buffer.bytes())
                                               : append(contents.constants[id]));
      }
    }
    ACTUON_TRY(end_section());
    return offsets;
  }

  Status finish(std::uint64_t required_features) {
    header_.required_features = required_features;
    for (std::size_t index = 0; index < kFeatureNames.size(); ++index) {
      if ((required_features >> (kFirstNamedFeature + index) & 1) != 0) {
        header_.feature_names[index] = kFeatureNames[index];
      }
    }
    header_.checksum = checksum_of(header_);
    const bool written = std::fseek(file_, 0, SEEK_SET) == 0 &&
                         std::fwrite(&header_, sizeof(header_), 1, file_) == 1 &&
                         std::fflush(file_) == 0 && ::fsync(::fileno(file_)) == 0;
    return written ? ok() : io_error("cannot write");
  }

 private:
  static_assert(sizeof(Header) == kZeros.size());

  const SectionEntry& begin_section(SectionKind kind) {
    checksum_ = Checksum();
    return header_.sections[header_.section_count++] = {.kind = kind, .offset = header_.file_bytes};
  }

  Status end_section() {
    SectionEntry& section = header_.sections[header_.section_count - 1];
    section.bytes = header_.file_bytes - section.offset;
    ACTUON_TRY(pad_to(kPageBytes));
    section.checksum = checksum_.value();
    return ok();
  }

  Status stream(WeightSource& weights, BufferId constant, std::size_t bytes) {
    piece_.resize(kPieceBytes);
    for (std::size_t done = 0; done < bytes; done += kPieceBytes) {
      const std::span<std::byte> piece(piece_.data(), std::min(kPieceBytes, bytes - done));
      ACTUON_TRY(weights.read(constant, piece));
      ACTUON_TRY(append(piece));
    }
    return ok();
  }

  Status pad_to(std::size_t alignment) {
    const std::uint64_t end = header_.file_bytes;
    return append(std::span(kZeros).first(align_up(end, alignment) - end));
  }

  Status append(std::span<const std::byte> bytes) {
    checksum_.add(bytes);
    header_.file_bytes += bytes.size();
    const bool written = bytes.empty() || std::fwrite(bytes.data(), bytes.size(), 1, file_) == 1;
    return written ? ok() : io_error("cannot write");
  }

  Checksum checksum_;
  std::FILE* file_;
  Header header_{.magic = kMagic, .format_version = kFormatVersion};
  std::vector<std::byte> piece_;
};

bool has_half_operands(const Step& step) {
  if (std::holds_alternative<Pointwise>(step.op) || std::holds_alternative<Copy>(step.op)) {
    return false;
  }
  const auto is_half = [](const View& view) { return view.present() && size_of(view.type) == 2; };
  return is_half(step.output) || std::any_of(step.inputs.begin(), step.inputs.end(), is_half);
}

bool is_integer_expression(const Step& step) {
  const auto is_integer = [](const View& view) { return view.type == DType::I32; };
  return std::holds_alternative<Pointwise>(step.op) &&
         (is_integer(step.output) ||
          std::any_of(step.inputs.begin(), step.inputs.end(), is_integer));
}

bool has_byte_weights(const Step& step) {
  return (std::holds_alternative<Matmul>(step.op) && Matmul::has_scales(step.inputs)) ||
         (std::holds_alternative<Gather>(step.op) && step.output.type == DType::U8);
}

bool has_paired_columns(const Step& step) {
  const auto* matmul = std::get_if<Matmul>(&step.op);
  return matmul != nullptr && matmul->paired;
}

bool depends_on_episode(const Signature& signature) {
  return !signature.draws.empty() || !signature.carried.empty() ||
         std::any_of(signature.inputs.begin(), signature.inputs.end(),
                     [](const Input& input) { return input.history != 1; });
}

std::uint64_t features_required_by(const BundleContents& contents) {
  const Signature& signature = contents.signature;
  std::uint64_t features = depends_on_episode(signature) ? kEpisodeFeature : 0;
  features |= signature.prompt.present() || signature.fixed_task != nullptr ? kTaskFeature : 0;
  features |= signature.guidance.present() ? kGuidanceFeature : 0;
  features |= named_features_of(signature, contents.schedule);
  for (const Input& input : signature.inputs) {
    const bool yuv = input.format == PixelFormat::Yuyv || input.format == PixelFormat::Nv12;
    features |= yuv ? kYuvFeature : 0;
  }
  for (const Method& method : contents.methods) {
    for (const Step& step : method.steps) {
      features |= has_half_operands(step) ? kHalfOperandsFeature : 0;
      features |= is_integer_expression(step) ? kIntegerExpressionsFeature : 0;
      features |= has_byte_weights(step) ? kByteWeightsFeature : 0;
      features |= has_paired_columns(step) ? kPairedColumnsFeature : 0;
    }
  }
  return features;
}

Status check_constants(const BundleContents& contents) {
  if (contents.constants.size() != contents.buffers.size()) {
    return invalid_argument("expected a constants entry for each of %zu buffers, got %zu",
                            contents.buffers.size(), contents.constants.size());
  }
  for (std::size_t id = 0; id < contents.buffers.size(); ++id) {
    const Buffer& buffer = contents.buffers[id];
    const std::size_t expected = buffer.kind == BufferKind::Constant ? buffer.bytes() : 0;
    if (contents.constants[id].size() != expected) {
      return invalid_argument("buffer %zu: expected %zu constant bytes, got %zu", id, expected,
                              contents.constants[id].size());
    }
  }
  return ok();
}

Status read_constants(BundleWeights& weights, const Bundle& bundle, std::span<std::byte> section,
                      BundleContents& contents) {
  contents.constants.resize(contents.buffers.size());
  for (BufferId id = 0; id < contents.buffers.size(); ++id) {
    if (contents.buffers[id].kind == BufferKind::Constant) {
      const auto bytes = section.subspan(bundle.weight_offsets[id], contents.buffers[id].bytes());
      ACTUON_TRY(weights.read(id, bytes));
      contents.constants[id] = bytes;
    }
  }
  return ok();
}

Status read_contents(Container& container, Constants constants, Arena arena, BundleFile& file) {
  ACTUON_ASSIGN(const Bundle bundle, Bundle::load(container, /*keep_tests=*/true, arena));
  file.content_id = bundle.content_id.data();
  BundleContents& contents = file.contents;
  contents = {.buffers = bundle.program.buffers(),
              .methods = bundle.program.methods(),
              .signature = bundle.signature,
              .schedule = bundle.schedule,
              .tests = bundle.tests,
              .text = bundle.text};
  if (const SectionEntry* section = container.find(SectionKind::Provenance)) {
    ACTUON_ASSIGN(contents.provenance, container.load(*section, arena));
  }
  BundleWeights weights(container, bundle);
  if (constants == Constants::Kept) {
    ACTUON_ASSIGN(const std::span<std::byte> section,
                  arena.allocate_bytes(container.find(SectionKind::Weights)->bytes));
    ACTUON_TRY(read_constants(weights, bundle, section, contents));
  }
  return weights.finish();
}

Status write_contents(const BundleContents& contents, std::FILE* file) {
  Writer writer(file);
  ACTUON_TRY(writer.start());
  ACTUON_ASSIGN(const std::vector<std::uint64_t> offsets, writer.add_weights(contents));
  ACTUON_TRY(writer.add(SectionKind::Program, encode_program(contents, offsets)));
  if (!contents.tests.cases.empty()) {
    ACTUON_TRY(writer.add(SectionKind::TestCases, encode_tests(contents.tests)));
  }
  if (!contents.provenance.empty()) {
    ACTUON_TRY(writer.add(SectionKind::Provenance, contents.provenance));
  }
  if (!contents.text.empty()) {
    ACTUON_TRY(writer.add(SectionKind::Text, contents.text));
  }
  return writer.finish(features_required_by(contents));
}

}  // namespace

Status write_bundle(const BundleContents& contents, const std::string& path) {
  if (contents.weights == nullptr) {
    ACTUON_TRY(check_constants(contents));
  }
  std::FILE* file = std::fopen(path.c_str(), "wbe");
  if (file == nullptr) {
    return io_error("cannot create").within("%s", path.c_str());
  }
  Status status = write_contents(contents, file);
  if (std::fclose(file) != 0 && status.ok()) {
    status = io_error("cannot close");
  }
  return status.within("%s", path.c_str());
}

Result<BundleFile> read_bundle(const std::string& path, Constants constants) {
  Container container;
  ACTUON_TRY(container.open(path.c_str()).within("%s", path.c_str()));
  const auto pages = std::make_shared<Pages>();
  BundleFile file{.storage = pages};
  const auto read = [&](Arena arena) { return read_contents(container, constants, arena, file); };
  ACTUON_TRY(with_enough_pages(*pages, read).within("%s", path.c_str()));
  return file;
}

}  // namespace actuon::compiler

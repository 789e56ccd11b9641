#include "tools/compiler/bundle_file.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "core/bundle/bundle.h"
#include "core/memory/scratch.h"
#include "tools/compiler/bundle_encoding.h"

namespace actuon::compiler {
namespace {

constexpr std::array<std::byte, kPageBytes> kZeros{};

/// Lays sections out one after another, and keeps the header that describes them.
class Layout {
 public:
  /// Each of `parts` starts on a multiple of `kWeightAlignment`; they must outlive the layout.
  /// Returns where each starts within the section.
  std::vector<std::uint64_t> add(SectionKind kind,
                                 std::span<const std::span<const std::byte>> parts) {
    SectionEntry& section = header_.sections[header_.section_count++];
    section = {.kind = kind, .offset = header_.file_bytes};
    std::vector<std::uint64_t> offsets;
    Checksum checksum;
    const auto append = [&](std::span<const std::byte> bytes) {
      checksum.add(bytes);
      pieces_.push_back(bytes);
      header_.file_bytes += bytes.size();
    };
    const auto pad_to = [&](std::size_t alignment) {
      append(std::span(kZeros).first(align_up(header_.file_bytes, alignment) - header_.file_bytes));
    };
    for (const std::span<const std::byte> part : parts) {
      pad_to(kWeightAlignment);
      offsets.push_back(part.empty() ? 0 : header_.file_bytes - section.offset);
      append(part);
    }
    section.bytes = header_.file_bytes - section.offset;
    pad_to(kPageBytes);
    section.checksum = checksum.value();
    return offsets;
  }

  void add(SectionKind kind, std::span<const std::byte> bytes) { add(kind, std::span(&bytes, 1)); }

  Status write(std::uint64_t required_features, const std::string& path) {
    header_.required_features = required_features;
    header_.checksum = checksum_of(header_);
    std::FILE* file = std::fopen(path.c_str(), "wbe");
    if (file == nullptr) {
      return io_error("cannot create");
    }
    bool written = std::fwrite(&header_, sizeof(header_), 1, file) == 1;
    for (const std::span<const std::byte> piece : pieces_) {
      written = written && (piece.empty() || std::fwrite(piece.data(), piece.size(), 1, file) == 1);
    }
    written = written && std::fflush(file) == 0 && ::fsync(::fileno(file)) == 0;
    const Status status = written ? ok() : io_error("cannot write");
    return std::fclose(file) != 0 && written ? io_error("cannot close") : status;
  }

 private:
  Header header_{.magic = kMagic, .format_version = kFormatVersion, .file_bytes = sizeof(Header)};
  std::vector<std::span<const std::byte>> pieces_;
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

Status read_contents(Container& container, Arena arena, BundleFile& file) {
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
  ACTUON_ASSIGN(const std::span<std::byte> all_weights,
                arena.allocate_bytes(container.find(SectionKind::Weights)->bytes));
  BundleWeights weights(container, bundle);
  contents.constants.resize(contents.buffers.size());
  for (BufferId id = 0; id < contents.buffers.size(); ++id) {
    if (contents.buffers[id].kind == BufferKind::Constant) {
      const auto bytes =
          all_weights.subspan(bundle.weight_offsets[id], contents.buffers[id].bytes());
      ACTUON_TRY(weights.read(id, bytes));
      contents.constants[id] = bytes;
    }
  }
  return weights.finish();
}

}  // namespace

Status write_bundle(const BundleContents& contents, const std::string& path) {
  ACTUON_TRY(check_constants(contents));
  Layout layout;
  const std::vector<std::uint64_t> offsets = layout.add(SectionKind::Weights, contents.constants);
  const std::vector<std::byte> program = encode_program(contents, offsets);
  layout.add(SectionKind::Program, program);
  const std::vector<std::byte> tests = encode_tests(contents.tests);
  if (!contents.tests.cases.empty()) {
    layout.add(SectionKind::TestCases, tests);
  }
  if (!contents.provenance.empty()) {
    layout.add(SectionKind::Provenance, contents.provenance);
  }
  if (!contents.text.empty()) {
    layout.add(SectionKind::Text, contents.text);
  }
  return layout.write(features_required_by(contents), path).within("%s", path.c_str());
}

Result<BundleFile> read_bundle(const std::string& path) {
  Container container;
  ACTUON_TRY(container.open(path.c_str()).within("%s", path.c_str()));
  const auto pages = std::make_shared<Pages>();
  BundleFile file{.storage = pages};
  const auto read = [&](Arena arena) { return read_contents(container, arena, file); };
  ACTUON_TRY(with_enough_pages(*pages, read).within("%s", path.c_str()));
  return file;
}

}  // namespace actuon::compiler

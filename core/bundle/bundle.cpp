#include "core/bundle/bundle.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "core/bundle/decode.h"
#include "core/bundle/shared_state.h"
#include "core/bundle/verify.h"
#include "core/text/prompt.h"

namespace actuon {
namespace {

Status check_weight_offsets(const Bundle& bundle, std::uint64_t section_bytes) {
  const std::span<const Buffer> buffers = bundle.program.buffers();
  std::uint64_t end = 0;
  for (BufferId id = 0; id < buffers.size(); ++id) {
    if (buffers[id].kind != BufferKind::Constant) {
      continue;
    }
    const std::uint64_t offset = bundle.weight_offsets[id];
    if (offset < end || offset % kWeightAlignment != 0 || offset > section_bytes ||
        buffers[id].bytes() > section_bytes - offset) {
      return invalid_bundle("constant %u: %zu bytes at %" PRIu64
                            " are not aligned, in order and within the %" PRIu64
                            " bytes of weights",
                            id, buffers[id].bytes(), offset, section_bytes);
    }
    end = offset + buffers[id].bytes();
  }
  return ok();
}

/// An earlier runtime would take such a bundle, and misread it.
Status check_features(const Bundle& bundle, std::uint64_t required) {
  const std::uint64_t unlisted = named_features_of(bundle.signature, bundle.schedule) & ~required;
  if (unlisted != 0) {
    return invalid_bundle("it has %s, but its header does not require them",
                          kFeatureNames[std::countr_zero(unlisted) - kFirstNamedFeature].data());
  }
  return ok();
}

Status load_tests(const Container& container, Arena& arena, Bundle& bundle) {
  bundle.tests_kept = true;
  const SectionEntry* section = container.find(SectionKind::TestCases);
  if (section == nullptr) {
    return ok();
  }
  ACTUON_ASSIGN(const auto bytes, container.load(*section, arena));
  const Result<TestCases> tests = decode_tests(bytes, arena);
  ACTUON_TRY(tests.status().within("test cases"));
  bundle.tests = tests.value();
  return verify_tests(bundle.tests, bundle.signature, bundle.program).within("test cases");
}

Status load_text(const Container& container, Arena& arena, Bundle& bundle) {
  const SectionEntry* section = container.find(SectionKind::Text);
  if (bundle.signature.prompt.present() != (section != nullptr)) {
    return invalid_bundle("expected a prompt and a text section, or neither; got only the %s",
                          section == nullptr ? "prompt" : "section");
  }
  if (section == nullptr) {
    return ok();
  }
  ACTUON_ASSIGN(bundle.text, container.load(*section, arena));
  ACTUON_ASSIGN(const Prompt prompt, Prompt::verify(bundle.text));
  ACTUON_ASSIGN(bundle.prompt, arena.create<Prompt>(prompt));
  return verify_prompt(prompt, bundle.signature, bundle.program).within("text");
}

/// Each policy has as much scratch, so this asks for no more memory than opening does.
Status check_tasks(const Bundle& bundle, Arena arena) {
  if (bundle.prompt == nullptr) {
    return ok();
  }
  ACTUON_ASSIGN(const auto scratch, arena.allocate_bytes(bundle.prompt->scratch_bytes()));
  const auto check = [&](const char* task) {
    return task == nullptr ? ok() : bundle.prompt->check_task(task, scratch);
  };
  ACTUON_TRY(check(bundle.signature.fixed_task).within("signature"));
  for (const TestCase& test : bundle.tests.cases) {
    for (const TestCall& call : test.calls) {
      ACTUON_TRY(check(call.task).within("test cases: case %s", test.name));
    }
  }
  return ok();
}

Result<Bundle> load_bundle(const Container& container, bool keep_tests, Arena& arena) {
  const SectionEntry& section = *container.find(SectionKind::Program);
  const SectionEntry& weights = *container.find(SectionKind::Weights);
  ACTUON_ASSIGN(const auto bytes, container.load(section, arena));
  const Result<DecodedProgram> decoding = decode_program(bytes, arena);
  ACTUON_TRY(decoding.status().within("program"));
  const DecodedProgram& decoded = decoding.value();
  ACTUON_ASSIGN(const Program program, Program::verify(decoded.buffers, decoded.methods, arena));

  Bundle bundle{.program = program,
                .signature = decoded.signature,
                .schedule = decoded.schedule,
                .weight_offsets = decoded.weight_offsets};
  ACTUON_TRY(check_weight_offsets(bundle, weights.bytes));
  ACTUON_TRY(check_features(bundle, container.required_features()));
  ACTUON_TRY(verify_signature(bundle.signature, program).within("signature"));
  ACTUON_TRY(verify_schedule(bundle.schedule, bundle.signature, program).within("schedule"));
  const Result<std::size_t> scratch_bytes = verify_shared_state(bundle.schedule, program, arena);
  ACTUON_TRY(scratch_bytes.status().within("schedule"));
  bundle.scratch_bytes =
      std::max(scratch_bytes.value(), Program::scratch_bytes(program.buffers().size()));
  ACTUON_TRY(load_text(container, arena, bundle));
  if (keep_tests) {
    ACTUON_TRY(load_tests(container, arena, bundle));
  }
  ACTUON_TRY(check_tasks(bundle, arena));
  // The same program on other tables is another policy.
  const SectionEntry* text = container.find(SectionKind::Text);
  std::snprintf(bundle.content_id.data(), bundle.content_id.size(), "%016" PRIx64 "%016" PRIx64,
                section.checksum ^ (text == nullptr ? 0 : text->checksum), weights.checksum);
  return bundle;
}

}  // namespace

Result<Bundle> Bundle::load(const Container& container, bool keep_tests, Arena& arena) {
  Result<Bundle> bundle = load_bundle(container, keep_tests, arena);
  // The schema's checks also serve the builder, to which a misfit is a wrong argument.
  if (bundle.status().code() == Code::InvalidArgument) {
    return bundle.status().as(Code::InvalidBundle);
  }
  return bundle;
}

Status BundleWeights::read(BufferId constant, std::span<std::byte> destination) {
  if (constant != current_) {
    current_ = constant;
    consumed_ = 0;
  }
  const std::span<const Buffer> buffers = bundle_.program.buffers();
  if (constant >= buffers.size() || buffers[constant].kind != BufferKind::Constant ||
      destination.size() > buffers[constant].bytes() - consumed_) {
    return invalid_argument("buffer %u is not a constant with %zu more bytes", constant,
                            destination.size());
  }
  const std::uint64_t offset = bundle_.weight_offsets[constant] + consumed_;
  consumed_ += destination.size();
  return stream_.read(offset, destination);
}

Status BundleWeights::finish() {
  ACTUON_TRY(stream_.finish());
  for (const SectionEntry& section : container_.sections()) {
    const bool checked = section.kind == SectionKind::Program ||
                         section.kind == SectionKind::Weights ||
                         section.kind == SectionKind::Text ||
                         (section.kind == SectionKind::TestCases && bundle_.tests_kept);
    if (!checked) {
      ACTUON_TRY(container_.check(section));
    }
  }
  return ok();
}

}  // namespace actuon

#include <algorithm>

#include "tools/cli/diff/comparisons.h"
#include "tools/cli/diff/stepper.h"
#include "tools/compiler/intermediates.h"
#include "tools/compiler/side_file.h"

namespace actuon::cli {
namespace {

using compiler::Intermediate;
using compiler::Intermediates;

Result<Intermediates> read_intermediates(const std::string& path,
                                         const compiler::BundleFile& bundle) {
  ACTUON_ASSIGN(const std::vector<std::byte> bytes,
                read_side_file(compiler::SideKind::Intermediates, path, bundle.content_id));
  Result<Intermediates> recorded = decode_intermediates(bytes, bundle.contents);
  ACTUON_TRY(recorded.status().within("%s", path.c_str()));
  return recorded;
}

Status write_inputs(const Intermediates& recorded, std::span<const Buffer> buffers,
                    Stepper& stepper) {
  auto input = recorded.inputs.begin();
  for (BufferId id = 0; id < buffers.size(); ++id) {
    if (buffers[id].kind == BufferKind::Input) {
      ACTUON_TRY(stepper.store(id, 0, *input++));
    }
  }
  return ok();
}

Result<Comparison> compare(const Intermediate& value, std::size_t source_count, Stepper& stepper) {
  ACTUON_ASSIGN(const Stretch stretch, stepper.fetch(value.view));
  Discrepancy discrepancy =
      Discrepancy::between(value.samples, stretch.elements(value.spacing), value.allowance);
  discrepancy.element *= value.spacing;
  return Comparison{
      .step = value.step,
      .shape = value.view.shape,
      .discrepancy = discrepancy,
      .source = value.source < source_count ? std::optional(value.source) : std::nullopt,
      .iteration = value.iteration};
}

/// PyTorch's values are those of a repeated method's first run. The others lead to what follows.
Status run_again(const Bundle& bundle, MethodId method, Stepper& stepper) {
  const std::span<const ScheduleEntry> entries = bundle.schedule.entries;
  const auto entry = std::ranges::find(entries, method, &ScheduleEntry::method);
  for (std::uint32_t runs = 1; entry != entries.end() && runs < entry->most_runs; ++runs) {
    ACTUON_ASSIGN(const Stretch flag, stepper.fetch(dense_view(entry->until, DType::F32, {1})));
    if (flag.elements().front() != 0) {
      break;
    }
    for (std::size_t index = 0; index < bundle.program.methods()[method].steps.size(); ++index) {
      ACTUON_TRY(stepper.run(method, index));
    }
  }
  return ok();
}

}  // namespace

Result<Outcome> compare_with_pytorch(const std::string& path, const compiler::BundleFile& bundle,
                                     std::size_t source_count, const Session& subject) {
  ACTUON_ASSIGN(const Intermediates recorded, read_intermediates(path, bundle));
  ACTUON_ASSIGN(const std::unique_ptr<Stepper> stepper, Stepper::of(subject));
  const Program& program = subject.slot().model->bundle().program;
  ACTUON_TRY(write_inputs(recorded, program.buffers(), *stepper));

  Findings findings(program.step_count());
  auto value = recorded.values.begin();
  std::size_t number = 0;
  // The compiler puts the methods in an order that runs.
  for (MethodId method = 0; method < program.methods().size(); ++method) {
    for (std::size_t index = 0; index < program.methods()[method].steps.size(); ++index) {
      ACTUON_TRY(stepper->run(method, index));
      for (; value != recorded.values.end() && value->step == number; ++value) {
        ACTUON_ASSIGN(const Comparison comparison, compare(*value, source_count, *stepper));
        findings.add(comparison);
      }
      ++number;
    }
    ACTUON_TRY(run_again(subject.slot().model->bundle(), method, *stepper));
  }
  findings.finish_chunk();
  return Outcome{"pytorch", path, std::move(findings)};
}

}  // namespace actuon::cli

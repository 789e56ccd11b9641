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
  Discrepancy discrepancy = Discrepancy::between(value.samples, stretch.elements(value.spacing),
                                                 is_float(value.view.type) ? value.allowance : 0);
  discrepancy.element *= value.spacing;
  return Comparison{
      .step = value.step,
      .shape = value.view.shape,
      .discrepancy = discrepancy,
      .source = value.source < source_count ? std::optional(value.source) : std::nullopt,
      .iteration = value.iteration};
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
  }
  findings.finish_chunk();
  return Outcome{"pytorch", path, std::move(findings)};
}

}  // namespace actuon::cli

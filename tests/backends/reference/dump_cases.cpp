// Prints a record for every step of the standard cases. Its blobs are the buffer of each input that
// is present, and then that of the reference's answer.
#include <cstdio>
#include <string>
#include <vector>

#include "backends/reference/evaluate.h"
#include "tests/backends/conformance/case_builder.h"
#include "tests/backends/conformance/suite.h"
#include "tests/backends/reference/printing.h"

namespace actuon::conformance {
namespace {

void print_step(const std::string& name, const Step& step, const Program& program,
                const std::vector<Bytes>& memory) {
  std::printf(R"({"case": "%s", )", name.c_str());
  testing::print_step_fields(step, program);
  std::vector<std::span<const std::byte>> blobs;
  for (const View& view : step.inputs) {
    if (view.present()) {
      blobs.emplace_back(memory[view.buffer]);
    }
  }
  blobs.emplace_back(memory[step.output.buffer]);
  testing::end_record(blobs);
}

Status dump(const Case& test) {
  Scenario scenario = CaseBuilder::build(test.name, test.build);
  ACTUON_ASSIGN(const Program program, scenario.program.build());
  std::vector<Bytes> memory(scenario.program.constants().begin(),
                            scenario.program.constants().end());
  for (BufferId id = 0; id < memory.size(); ++id) {
    if (scenario.inputs.contains(id)) {
      memory[id] = scenario.inputs[id];
    }
    memory[id].resize(program.buffers()[id].bytes());
  }
  for (const Method& method : program.methods()) {
    for (const Step& step : method.steps) {
      std::vector<const void*> inputs;
      for (const View& view : step.inputs) {
        inputs.push_back(view.present() ? memory[view.buffer].data() : nullptr);
      }
      reference::evaluate(step, inputs, memory[step.output.buffer].data());
      print_step(test.name, step, program, memory);
    }
  }
  return ok();
}

}  // namespace
}  // namespace actuon::conformance

int main() {
  for (const actuon::conformance::Case& test : actuon::conformance::standard_cases()) {
    if (const actuon::Status status = actuon::conformance::dump(test); !status.ok()) {
      std::fprintf(stderr, "%s: %s\n", test.name.c_str(), status.message());
      return 1;
    }
  }
  return 0;
}

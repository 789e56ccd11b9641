// Prints every step of the standard cases with the operands that it got and the reference's answer,
// for test_against_pytorch.py. A step is one line of JSON, followed by the bytes of the buffer of
// each input that is present, and then of the output's.
#include <cstdio>
#include <string>
#include <utility>
#include <variant>

#include "backends/reference/evaluate.h"
#include "core/program/schema.h"
#include "tests/backends/conformance/case_builder.h"
#include "tests/backends/conformance/suite.h"

namespace actuon::conformance {
namespace {

void print_list(const char* key, const auto& values) {
  std::printf(R"("%s": [)", key);
  const char* separator = "";
  for (const auto value : values) {
    std::printf("%s%lld", std::exchange(separator, ", "), static_cast<long long>(value));
  }
  std::printf("], ");
}

void print_window(const Window& window) {
  print_list("stride", window.stride);
  print_list("dilation", window.dilation);
  print_list("pad_before", window.pad_before);
  print_list("pad_after", window.pad_after);
}

void print_attributes(const Operator& op) {
  if (const Epilogue* epilogue = epilogue_of(op)) {
    print_list("activations", std::array{epilogue->first, epilogue->last});
  }
  if (const auto* matmul = std::get_if<Matmul>(&op)) {
    std::printf(R"("paired": %s, )", matmul->paired ? "true" : "false");
  } else if (const auto* convolution = std::get_if<Convolution>(&op)) {
    print_window(convolution->window);
    std::printf(R"("groups": %d, )", convolution->groups);
  } else if (const auto* pool = std::get_if<Pool>(&op)) {
    print_window(pool->window);
    print_list("size", pool->size);
  } else if (const auto* attention = std::get_if<Attention>(&op)) {
    std::printf(R"("scale": %.17g, )", attention->scale);
  } else if (const auto* norm = std::get_if<Norm>(&op)) {
    std::printf(R"("kind": %d, "epsilon": %.17g, )", static_cast<int>(norm->kind), norm->epsilon);
  } else if (const auto* grouped = std::get_if<GroupNorm>(&op)) {
    std::printf(R"("groups": %d, "epsilon": %.17g, )", grouped->groups, grouped->epsilon);
  } else if (const auto* reduce = std::get_if<Reduce>(&op)) {
    std::printf(R"("kind": %d, )", static_cast<int>(reduce->kind));
  } else if (const auto* random = std::get_if<Random>(&op)) {
    std::printf(R"("distribution": %d, "first_draw": %d, "bound": %d, )",
                static_cast<int>(random->distribution), random->first_draw, random->bound);
  } else if (const auto* pointwise = std::get_if<Pointwise>(&op)) {
    std::printf(R"("code": [)");
    const char* separator = "";
    for (const auto& [opcode, left, right, constant, condition] : pointwise->instructions()) {
      std::printf("%s[%d, %d, %d, %d, %.17g]", std::exchange(separator, ", "),
                  static_cast<int>(opcode), left, right, condition, constant);
    }
    std::printf("], ");
  }
}

void print_view(const View& view, const std::vector<Bytes>& memory) {
  if (!view.present()) {
    std::printf("null");
    return;
  }
  std::printf("{");
  print_list("shape", view.shape);
  print_list("strides", view.strides);
  std::printf(R"("offset": %lld, "type": "%s", "bytes": %zu})", static_cast<long long>(view.offset),
              name_of(view.type), memory[view.buffer].size());
}

void print_step(const std::string& name, const Step& step, const std::vector<Bytes>& memory) {
  std::vector<View> views(step.inputs.begin(), step.inputs.end());
  views.push_back(step.output);
  std::printf(R"({"case": "%s", "operator": "%s", )", name.c_str(), name_of(step.op));
  print_attributes(step.op);
  std::printf(R"("views": [)");
  const char* separator = "";
  for (const View& view : views) {
    std::printf("%s", std::exchange(separator, ", "));
    print_view(view, memory);
  }
  std::printf("]}\n");
  for (const View& view : views) {
    if (view.present()) {
      std::fwrite(memory[view.buffer].data(), 1, memory[view.buffer].size(), stdout);
    }
  }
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
      print_step(test.name, step, memory);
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

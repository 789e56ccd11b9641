#include "tests/backends/reference/printing.h"

#include <cmath>
#include <cstdio>
#include <utility>
#include <variant>

#include "core/program/schema.h"

namespace actuon::testing {
namespace {

/// With the words that Python's reader has for what JSON lacks, and with the sign of a zero.
void print_number(double value) {
  if (std::isfinite(value)) {
    std::printf("%.16e", value);
  } else if (std::isnan(value)) {
    std::printf("NaN");
  } else {
    std::printf("%sInfinity", value < 0 ? "-" : "");
  }
}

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
    std::printf(R"("kind": %d, )", static_cast<int>(pool->kind));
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
      std::printf("%s[%d, %d, %d, %d, ", std::exchange(separator, ", "), static_cast<int>(opcode),
                  left, right, condition);
      print_number(constant);
      std::printf("]");
    }
    std::printf("], ");
  }
}

void print_view(const View& view, const Program& program) {
  if (!view.present()) {
    std::printf("null");
    return;
  }
  std::printf("{");
  print_list("shape", view.shape);
  print_list("strides", view.strides);
  std::printf(R"("offset": %lld, "type": "%s", "buffer": %u, "bytes": %zu})",
              static_cast<long long>(view.offset), name_of(view.type), view.buffer,
              program.buffers()[view.buffer].bytes());
}

}  // namespace

void print_step_fields(const Step& step, const Program& program) {
  std::printf(R"("operator": "%s", )", name_of(step.op));
  print_attributes(step.op);
  std::printf(R"("views": [)");
  for (const View& view : step.inputs) {
    print_view(view, program);
    std::printf(", ");
  }
  print_view(step.output, program);
  std::printf("]");
}

void end_record(std::span<const std::span<const std::byte>> blobs) {
  std::printf(R"(, "blobs": [)");
  const char* separator = "";
  for (const std::span<const std::byte> blob : blobs) {
    std::printf("%s%zu", std::exchange(separator, ", "), blob.size());
  }
  std::printf("]}\n");
  for (const std::span<const std::byte> blob : blobs) {
    std::fwrite(blob.data(), 1, blob.size(), stdout);
  }
}

}  // namespace actuon::testing

#include "tests/vgpu/ptx/module.h"

#include <charconv>
#include <cstring>

#include "tests/vgpu/error.h"
#include "tests/vgpu/ptx/body.h"

namespace actuon::vgpu {
namespace {

constexpr std::uint32_t kMaxStaticSharedBytes = 48 * 1024;
constexpr std::uint32_t kMaxParameterBytes = 32764;

class ModuleParser {
 public:
  ModuleParser(std::string text, int architecture, const PlaceVariable& place)
      : source_(std::make_shared<const std::string>(std::move(text))),
        tokens_(tokenize(*source_)),
        cursor_(tokens_),
        architecture_(architecture),
        place_(place) {}

  std::vector<Kernel> parse() {
    parse_header();
    while (!cursor_.at_end()) {
      parse_definition();
    }
    for (std::size_t index = 0; index < kernels_.size(); ++index) {
      decode_body(entries_[index], functions_, variables_, kernels_[index]);
      check_limits(kernels_[index]);
    }
    return std::move(kernels_);
  }

 private:
  void parse_header() {
    if (!cursor_.take(".version")) {
      fail(CUDA_ERROR_INVALID_IMAGE, "expected a fatbin, or PTX that begins with .version");
    }
    cursor_.next();
    cursor_.expect(".target");
    const std::string_view target = cursor_.next();
    int needed = 0;
    if (target.starts_with("sm_")) {
      std::from_chars(target.data() + 3, target.data() + target.size(), needed);
    }
    if (needed == 0 || needed > architecture_ ||
        (target.ends_with('a') && needed != architecture_)) {
      reject(cursor_.line(),
             format("target %s does not run on sm_%d", quoted(target).c_str(), architecture_));
    }
    target_ = needed;
    is_specific_ = target.ends_with('a');
    cursor_.expect(".address_size");
    cursor_.expect("64");
  }

  void parse_definition() {
    if (cursor_.take(".visible") || cursor_.take(".weak") || cursor_.take(".extern")) {
      return;
    }
    if (cursor_.take(".entry")) {
      parse_entry();
    } else if (cursor_.take(".func")) {
      parse_function();
    } else if (cursor_.take(".global") || cursor_.take(".const")) {
      parse_global_variable();
    } else if (cursor_.take(".shared")) {
      const Declaration declaration = parse_declaration(cursor_);
      variables_.shared[declaration.name] = declaration;
      cursor_.expect(";");
    } else if (cursor_.take(".section")) {
      cursor_.next();
      cursor_.skip_braces();
    } else {
      reject(cursor_.line(), "unknown directive " + quoted(cursor_.peek()));
    }
  }

  std::vector<Declaration> parse_parameters() {
    std::vector<Declaration> parameters;
    if (cursor_.take("(")) {
      while (!cursor_.take(")")) {
        cursor_.expect(".param");
        parameters.push_back(parse_declaration(cursor_));
        cursor_.take(",");
      }
    }
    return parameters;
  }

  Dimensions parse_dimensions() {
    Dimensions size{cursor_.number(), 1, 1};
    for (int axis = 1; axis < 3 && cursor_.take(","); ++axis) {
      size[axis] = cursor_.number();
    }
    return size;
  }

  void parse_entry() {
    Kernel& kernel = kernels_.emplace_back();
    kernel.name = cursor_.next();
    kernel.source = source_;
    kernel.architecture = target_;
    kernel.is_specific = is_specific_;
    Function& entry = entries_.emplace_back();
    entry.parameters = parse_parameters();
    while (cursor_.peek() != "{") {
      if (cursor_.take(".maxntid")) {
        kernel.max_threads = volume(parse_dimensions());
      } else if (cursor_.take(".reqntid")) {
        kernel.required_block = parse_dimensions();
      } else if (cursor_.take(".minnctapersm") || cursor_.take(".maxnreg")) {
        cursor_.number();
      } else {
        reject(cursor_.line(), "unknown directive " + quoted(cursor_.peek()));
      }
    }
    entry.body = cursor_;
    cursor_.skip_braces();
  }

  void parse_function() {
    Function function;
    function.results = parse_parameters();
    const std::string_view name = cursor_.next();
    function.parameters = parse_parameters();
    cursor_.take(".noreturn");
    if (!cursor_.take(";")) {
      function.body = cursor_;
      cursor_.skip_braces();
      functions_[name] = std::move(function);
    }
  }

  void parse_global_variable() {
    const Declaration declaration = parse_declaration(cursor_);
    std::vector<std::byte> contents;
    if (cursor_.take("=")) {
      const bool braces = cursor_.take("{");
      do {
        const std::uint64_t value = cursor_.literal(declaration.type);
        contents.resize(contents.size() + declaration.type.bytes);
        std::memcpy(&*(contents.end() - declaration.type.bytes), &value, declaration.type.bytes);
      } while (cursor_.take(","));
      if (braces) {
        cursor_.expect("}");
      }
    }
    cursor_.expect(";");
    contents.resize(std::max<std::size_t>(contents.size(), declaration.bytes));
    variables_.global_addresses[declaration.name] = place_(contents);
  }

  static void check_limits(const Kernel& kernel) {
    if (kernel.shared_layout.packed_bytes() > kMaxStaticSharedBytes) {
      fail(CUDA_ERROR_INVALID_PTX,
           "kernel %s: expected at most %u bytes of static shared memory, got %u",
           kernel.name.c_str(), kMaxStaticSharedBytes, kernel.shared_layout.packed_bytes());
    }
    if (kernel.parameter_layout.packed_bytes() > kMaxParameterBytes) {
      fail(CUDA_ERROR_INVALID_PTX, "kernel %s: expected at most %u bytes of parameters, got %u",
           kernel.name.c_str(), kMaxParameterBytes, kernel.parameter_layout.packed_bytes());
    }
  }

  std::shared_ptr<const std::string> source_;
  std::vector<Token> tokens_;
  Cursor cursor_;
  int architecture_;
  int target_ = 0;
  bool is_specific_ = false;
  const PlaceVariable& place_;
  ModuleVariables variables_;
  Functions functions_;
  std::vector<Function> entries_;
  std::vector<Kernel> kernels_;
};

}  // namespace

std::vector<Kernel> load_ptx(std::string text, int architecture, const PlaceVariable& place) {
  return ModuleParser(std::move(text), architecture, place).parse();
}

}  // namespace actuon::vgpu

// The part of actuon._compiler that runs a text section, so that export can check it.
#include <utility>

#include "core/text/prompt.h"
#include "tools/python/bindings/compiler_binding.h"

namespace actuon::compiler::binding {
namespace {

using namespace nb::literals;

Prompt verified(const nb::bytes& section) {
  const Result<Prompt> prompt =
      Prompt::verify({static_cast<const std::byte*>(section.data()), section.size()});
  check(prompt.status());
  return prompt.value();
}

/// Its calls keep the GIL, which guards the scratch.
class OwnedPrompt {
 public:
  explicit OwnedPrompt(nb::bytes section)
      : section_(std::move(section)),
        prompt_(verified(section_)),
        scratch_(prompt_.scratch_bytes()) {}

  void check_task(const nb::bytes& task) {
    check(prompt_.check_task({task.c_str(), task.size()}, scratch_));
  }

  std::pair<std::vector<std::int32_t>, std::vector<float>> build(const nb::bytes& task,
                                                                 const std::vector<float>& state) {
    std::vector<std::int32_t> tokens(prompt_.length());
    std::vector<float> mask(prompt_.length());
    check(prompt_.build({task.c_str(), task.size()}, state, tokens, mask, scratch_));
    return {std::move(tokens), std::move(mask)};
  }

 private:
  nb::bytes section_;
  Prompt prompt_;
  std::vector<std::byte> scratch_;
};

}  // namespace

void bind_text(nb::module_& module) {
  nb::class_<OwnedPrompt>(module, "Prompt")
      .def(nb::init<nb::bytes>(), "section"_a)
      .def("check_task", &OwnedPrompt::check_task, "task"_a)
      .def("build", &OwnedPrompt::build, "task"_a, "state"_a);
}

}  // namespace actuon::compiler::binding

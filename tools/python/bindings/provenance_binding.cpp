// The part of actuon._compiler that says where steps came from, and makes a bundle's side files.
#include <algorithm>

#include "tools/compiler/intermediates.h"
#include "tools/compiler/side_file.h"
#include "tools/python/bindings/compiler_binding.h"

namespace actuon::compiler::binding {
namespace {

using namespace nb::literals;

struct Recorded {
  std::uint32_t tap;
  Intermediate value;
};

nb::bytes side_file(SideKind kind, const std::string& bundle, std::span<const std::byte> payload) {
  const Result<std::vector<std::byte>> bytes = encode_side_file(kind, bundle, payload);
  check(bytes.status());
  return nb::bytes(bytes.value().data(), bytes.value().size());
}

nb::bytes provenance_file(const Compiled& compiled, const std::string& bundle) {
  return side_file(SideKind::Provenance, bundle, encode_provenance(compiled.program.provenance));
}

nb::bytes intermediates_file(const Compiled& compiled, const std::string& bundle,
                             const std::vector<nb::bytes>& inputs, std::vector<Recorded> recorded) {
  Intermediates intermediates;
  for (const nb::bytes& input : inputs) {
    const auto* first = static_cast<const std::byte*>(input.data());
    intermediates.inputs.emplace_back(first, first + input.size());
  }
  std::ranges::sort(recorded, {}, &Recorded::tap);
  for (const LoweredTap& tap : compiled.program.taps) {
    const auto found = std::ranges::lower_bound(recorded, tap.number, {}, &Recorded::tap);
    if (found != recorded.end() && found->tap == tap.number) {
      Intermediate& value = intermediates.values.emplace_back(std::move(found->value));
      value.step = static_cast<std::uint32_t>(tap.step);
      value.view = tap.value;
    }
  }
  return side_file(SideKind::Intermediates, bundle, encode_intermediates(intermediates));
}

std::vector<std::pair<std::uint32_t, std::size_t>> taps_of(const Compiled& compiled) {
  std::vector<std::pair<std::uint32_t, std::size_t>> taps;
  for (const LoweredTap& tap : compiled.program.taps) {
    taps.emplace_back(tap.number, tap.step);
  }
  return taps;
}

}  // namespace

void bind_provenance(nb::module_& module, nb::class_<Compiled>& compiled) {
  nb::class_<Source>(module, "Source")
      .def_ro("name", &Source::name)
      .def_ro("operator", &Source::operation)
      .def_ro("module", &Source::module)
      .def_ro("file", &Source::file)
      .def_ro("line", &Source::line)
      .def_prop_ro("fate", [](const Source& self) { return name_of_fate(self.fate); })
      .def_ro("removed_by", &Source::removed_by)
      .def_ro("operands", &Source::operands)
      .def_ro("result", &Source::result);
  nb::class_<Recorded>(module, "Recorded")
      .def(
          "__init__",
          [](Recorded* self, std::uint32_t tap, SourceId source, std::uint32_t iteration,
             std::int64_t spacing,
             const nb::ndarray<const float, nb::ndim<1>, nb::c_contig, nb::device::cpu>& samples,
             float allowance) {
            new (self) Recorded{tap,
                                {.source = source,
                                 .iteration = iteration,
                                 .spacing = spacing,
                                 .samples = {samples.data(), samples.data() + samples.size()},
                                 .allowance = allowance}};
          },
          "tap"_a, "source"_a, "iteration"_a, "spacing"_a, "samples"_a, "allowance"_a);
  compiled
      .def_prop_ro(
          "sources", [](const Compiled& self) { return self.program.provenance.sources; },
          nb::rv_policy::move)
      .def_prop_ro("taps", taps_of)
      .def(
          "add_excerpt",
          [](Compiled& self, const std::string& file, std::uint32_t first_line,
             const std::string& text) {
            self.program.provenance.excerpts.push_back({file, first_line, text});
          },
          "file"_a, "first_line"_a, "text"_a)
      .def("provenance_file", provenance_file, "bundle"_a)
      .def("intermediates_file", intermediates_file, "bundle"_a, "inputs"_a, "recorded"_a);
}

}  // namespace actuon::compiler::binding

// Writes bundles whose provenance is known into the folder that its argument names.
#include <array>
#include <cstdio>
#include <fstream>
#include <string>
#include <vector>

#include "tools/compiler/bundle_file.h"
#include "tools/compiler/provenance.h"
#include "tools/compiler/side_file.h"

namespace actuon {
namespace {

using compiler::Fate;
using compiler::Provenance;
using compiler::SourceId;

constexpr const char* kMarkup = "</script><!--<script><img src=x onerror=alert(1)>\"'&amp;\\@DATA@";
constexpr const char* kNotUtf8 = "bad\xff\xc0 byte\xe2\x80\xa8";

struct Chain {
  std::size_t length = 0;
  Provenance provenance;       ///< With no steps, the bundle has none.
  const char* name = nullptr;  ///< If set, of everything in the signature, methods and test cases.
  std::array<float, 2> state{1, 2};
};

/// Each of `chain.length` steps adds the state once more, so action = (length + 1) * state.
Status write_chain(const std::string& path, const Chain& chain) {
  const auto named = [&](const char* usual) { return chain.name != nullptr ? chain.name : usual; };
  const Pointwise sum{.code = {{{Opcode::Input, 0}, {Opcode::Input, 1}, {Opcode::Add, 0, 1}}},
                      .length = 3};
  const auto view_of = [](std::size_t buffer) { return dense_view(buffer, DType::F32, {2}); };
  std::vector<Buffer> buffers(chain.length + 1, {BufferKind::Activation, DType::F32, 2});
  buffers.front().kind = BufferKind::Input;
  buffers.back().kind = BufferKind::Output;
  std::vector<std::array<View, 2>> operands(chain.length);
  std::vector<Step> steps;
  for (std::size_t index = 0; index < chain.length; ++index) {
    operands[index] = {view_of(index), view_of(0)};
    steps.push_back({sum, operands[index], view_of(index + 1)});
  }
  const Method methods[] = {{named("chunk"), steps}};
  const Input inputs[] = {
      {named("observation.state"), InputKind::Vector, PixelFormat::None, {2}, 0}};
  const Joint joints[] = {{named("elbow"), named("rad")}, {"__proto__"}};
  const ScheduleEntry entries[] = {{Trigger::Chunk, 0}};

  const auto terms = static_cast<float>(chain.length + 1);
  const std::array expected{terms, 2 * terms};
  const std::span<const std::byte> blobs[] = {std::as_bytes(std::span(chain.state))};
  const std::uint32_t blob_of_input[] = {0};
  const TestCall calls[] = {{CallKind::Step, blob_of_input, expected},
                            {CallKind::Step, blob_of_input, expected},
                            {CallKind::PredictChunk, blob_of_input, expected}};
  const TestCase cases[] = {{named("sums"), 0, 0.125F, calls}};
  const std::vector<std::byte> section = compiler::encode_provenance(chain.provenance);

  compiler::BundleContents contents;
  contents.buffers = buffers;
  contents.methods = methods;
  contents.signature = {
      named("chain"), "", 0, inputs, joints, 1, static_cast<BufferId>(chain.length)};
  contents.schedule = {entries, Playback::Queue, 1};
  contents.constants.resize(buffers.size());
  contents.tests = {blobs, cases};
  if (!chain.provenance.steps.empty()) {
    contents.provenance = section;
  }
  return compiler::write_bundle(contents, path);
}

/// Three steps: one of two fused nodes, and two from one line of a module that is used twice.
Provenance small_provenance() {
  const char* add = "aten.add.Tensor";
  const char* type = "float32 [2]";
  return {
      .sources =
          {{"state", "placeholder", "", "", 0, Fate::Step, "", {}, type},
           {"scale", "aten.mul.Tensor", "net.head.scale", "net.py", 11, Fate::Step, "", {0}, type},
           {"first", add, "net.head.shift", "net.py", 12, Fate::Step, "", {1, 0}, type},
           {"unused",
            "aten.neg.default",
            "net",
            "net.py",
            13,
            Fate::Dead,
            "remove_dead",
            {2},
            type},
           {"second", add, "net.tail.0", "block.py", 5, Fate::Step, "", {2, 0}, type},
           {"third", add, "net.tail.1", "block.py", 5, Fate::Step, "", {4, 0}, type}},
      .steps = {{{1, 2}, {"fuse_pointwise"}}, {{4}, {}}, {{5}, {}}},
      .excerpts = {{"net.py", 10, "def forward(x):\n  y = scale(x)\n  y = y + x\n  z = -y\n"},
                   {"block.py", 4, "def block(y, x):\n  return y + x\n"}}};
}

Provenance hostile_provenance() {
  Provenance provenance;
  for (const std::string name : {kMarkup, kNotUtf8, "__proto__", "constructor"}) {
    const auto id = static_cast<SourceId>(provenance.sources.size());
    provenance.sources.push_back({name, name, name, name, 1, Fate::Step, name, {0}, name});
    provenance.steps.push_back({{id}, {name}});
    provenance.excerpts.push_back({name, 1, name + "\n"});
  }
  return provenance;
}

/// Three nodes to a step, in a hundred modules of a hundred, on 5,000 lines.
Provenance long_provenance(SourceId steps) {
  constexpr SourceId kLines = 5000;
  Provenance provenance{.excerpts = {{"deep.py", 1, ""}}};
  for (SourceId line = 1; line <= kLines; ++line) {
    provenance.excerpts[0].text += "y = layer_" + std::to_string(line) + "(y)\n";
  }
  for (SourceId step = 0; step < steps; ++step) {
    const std::string module =
        "net.stage" + std::to_string(step / 100) + ".layer" + std::to_string(step);
    compiler::Origin& origin = provenance.steps.emplace_back();
    for (SourceId id = 3 * step; id < 3 * step + 3; ++id) {
      provenance.sources.push_back({"add_" + std::to_string(id),
                                    "aten.add.Tensor",
                                    module,
                                    "deep.py",
                                    step % kLines + 1,
                                    Fate::Step,
                                    "",
                                    {id > 0 ? id - 1 : 0},
                                    "float32 [2]"});
      origin.sources.push_back(id);
    }
  }
  return provenance;
}

Status write_stripped(const std::string& path) {
  ACTUON_TRY(write_chain(path, {3}));
  ACTUON_ASSIGN(const std::vector<std::byte> bytes,
                encode_side_file(compiler::SideKind::Provenance, path,
                                 encode_provenance(small_provenance())));
  std::ofstream file(path + ".provenance", std::ios::binary);
  file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes)).flush();
  return file ? ok() : Status(Code::Io, "cannot write the side file of %s", path.c_str());
}

Status write_all(const std::string& folder) {
  ACTUON_TRY(write_chain(folder + "/small.actuon", {3, small_provenance()}));
  ACTUON_TRY(write_stripped(folder + "/stripped.actuon"));
  ACTUON_TRY(write_chain(folder + "/bare.actuon", {3}));
  ACTUON_TRY(write_chain(folder + "/wrong.actuon", {.length = 3, .state = {1, 3}}));
  ACTUON_TRY(write_chain(folder + "/overflowing.actuon", {.length = 3, .state = {1, 3e38F}}));
  ACTUON_TRY(write_chain(folder + "/hostile.actuon", {4, hostile_provenance(), kMarkup}));
  return write_chain(folder + "/long.actuon", {10'000, long_provenance(10'000)});
}

}  // namespace
}  // namespace actuon

int main(int argument_count, char** arguments) {
  const actuon::Status status = actuon::write_all(argument_count > 1 ? arguments[1] : ".");
  std::fputs(status.message(), stderr);
  return status.ok() ? 0 : 1;
}

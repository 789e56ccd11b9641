// A FlatBuffer may list one table many times, so a small file can claim a great deal.
#include "core/bundle/limits.h"

#include <unistd.h>

#include <algorithm>

#include "core/bundle/bundle_generated.h"
#include "core/bundle/checksum.h"
#include "core/bundle/names.h"
#include "tests/core/robustness/support.h"

namespace actuon::testing {
namespace {

class Claims {
 public:
  std::size_t buffers = 0, methods = 1, steps = 1, step_inputs = 0, inputs = 1, names = 0,
              joints = 0, metadata = 0, draws = 0, carried = 0, entries = 0;
  std::size_t blobs = 0, cases = 1, calls = 1, task_bytes = 0;

  std::vector<std::byte> as_program() {
    using namespace stored;
    const auto text = builder_.CreateString("x");
    const auto shape = repeat(1, 1);
    const auto view = CreateView(builder_);
    const auto step = CreateStep(builder_, stored::Operator::Copy, CreateCopy(builder_).Union(),
                                 repeat(view, step_inputs), repeat(view, 1));
    const auto method = CreateMethod(builder_, text, repeat(step, steps));
    const auto input = CreateInput(builder_, text, 0, 0, shape, 0, 1, repeat(text, names));
    const auto stored_signature =
        CreateSignature(builder_, text, text, 0, repeat(input, inputs),
                        repeat(CreateJoint(builder_, text, text), joints), 0, 0,
                        repeat(CreateMetadataEntry(builder_, text, text), metadata),
                        repeat(CreateDraw(builder_, 0, shape), draws), 0, 0,
                        repeat(CreateCarried(builder_, text), carried));
    const auto schedule = CreateSchedule(builder_, repeat(CreateScheduleEntry(builder_), entries));
    builder_.Finish(CreateProgramSection(builder_, repeat(CreateBuffer(builder_), buffers),
                                         repeat(method, methods), stored_signature, schedule));
    return in_place_of(SectionKind::Program);
  }

  std::vector<std::byte> as_tests() {
    using namespace stored;
    const auto call = CreateTestCall(builder_, 0, repeat(0U, 0), repeat(0.0f, 0), 0,
                                     builder_.CreateString(std::string(task_bytes, 'x')));
    const auto test =
        CreateTestCase(builder_, builder_.CreateString("x"), 0, 1, repeat(call, calls));
    const auto blob = CreateBlob(builder_, repeat(std::uint8_t{0}, 0));
    builder_.Finish(CreateTestSection(builder_, repeat(blob, blobs), repeat(test, cases)));
    return in_place_of(SectionKind::TestCases);
  }

  /// Unused bytes at the section's end, which let it have more tables.
  std::size_t padding = 0;

 private:
  template <typename T>
  flatbuffers::Offset<flatbuffers::Vector<T>> repeat(T item, std::size_t count) {
    return builder_.CreateVector(std::vector<T>(count, item));
  }

  /// The toy bundle, whose own section of this kind becomes an unknown one.
  std::vector<std::byte> in_place_of(SectionKind kind) const {
    std::vector<std::byte> file = ToyBundle().bytes();
    const SectionEntry added{kind, 0, file.size(), builder_.GetSize() + padding};
    file.resize(added.offset + align_up(added.bytes, kPageBytes));
    std::memcpy(&file[added.offset], builder_.GetBufferPointer(), builder_.GetSize());
    Header& header = header_of(file);
    std::ranges::find(header.sections, kind, &SectionEntry::kind)->kind = SectionKind{99};
    header.sections[header.section_count++] = added;
    header.file_bytes = file.size();
    reseal(file);
    return file;
  }

  flatbuffers::FlatBufferBuilder builder_;
};

struct Limit {
  std::size_t Claims::*count;
  std::size_t most;
  const char* things;

  std::string cause() const {
    return "expected at most " + std::to_string(most) + " " + things + ", got " +
           std::to_string(most + 1);
  }
};

TEST_CASE("a count past its limit is refused by name before anything is allocated for it") {
  for (const Limit& limit : {Limit{&Claims::buffers, kMaxBuffers, "buffers"},
                             {&Claims::methods, kMaxMethods, "methods"},
                             {&Claims::steps, kMaxSteps, "steps"},
                             {&Claims::step_inputs, Pointwise::kMaxInputs, "inputs to a step"},
                             {&Claims::inputs, kMaxInputs, "inputs"},
                             {&Claims::names, kMaxElementNames, "names"},
                             {&Claims::joints, kMaxJoints, "joints"},
                             {&Claims::metadata, kMaxMetadataEntries, "metadata entries"},
                             {&Claims::draws, kMaxDraws, "draws"},
                             {&Claims::carried, kMaxCarried, "carried tensors"},
                             {&Claims::entries, kMaxScheduleEntries, "schedule entries"}}) {
    Claims claims;
    claims.*limit.count = limit.most + 1;
    claims.padding = limit.count == &Claims::steps ? 8 * kMaxSteps : kPageBytes;
    check_refused_at_once(claims.as_program(), limit.cause());
  }
  for (const Limit& limit : {Limit{&Claims::blobs, kMaxTestBlobs, "blobs"},
                             {&Claims::calls, kMaxTestCalls, "calls"},
                             {&Claims::cases, kMaxTestCalls, "cases"}}) {
    Claims claims;
    claims.calls = 0;
    claims.*limit.count = limit.most + 1;
    check_refused_at_once(claims.as_tests(), limit.cause());
  }
}

TEST_CASE("tables and strings cannot be shared to multiply the work of reading them") {
  Claims claims;
  SUBCASE("steps") {
    claims.methods = kMaxMethods;
    claims.steps = 10'000;
    check_refused_at_once(claims.as_program(), "not a well-formed FlatBuffer");
  }
  SUBCASE("names") {
    claims.inputs = claims.names = 100'000;
    check_refused_at_once(claims.as_program(), "at most 256 inputs");
  }
  SUBCASE("tasks") {
    claims.calls = claims.task_bytes = 10'000;
    check_refused_at_once(claims.as_tests(), "bytes of tasks, got 100000000");
  }
}

TEST_CASE("a schedule cannot repeat its methods past the limit on steps") {
  ToyBundle toy;
  const Step first = toy.methods[0][0];
  toy.methods[0].resize(kMaxSteps / kMaxScheduleEntries, first);
  toy.entries.assign(kMaxScheduleEntries, {Trigger::Chunk, 0});
  ToyFirmware longest(toy.bytes());
  CHECK(actuon_check(&longest.source, nullptr, 0, nullptr) == ACTUON_OK);
  toy.methods[0].push_back(first);
  ToyFirmware longer(toy.bytes());
  CHECK(actuon_check(&longer.source, nullptr, 0, &longer.error) == ACTUON_INVALID_BUNDLE);
  CHECK(longer.said("at most 1048576 steps over all entries"));
}

TEST_CASE("a section too large to hold is refused from the header alone") {
  ToyFirmware firmware;
  Header& header = header_of(firmware.bytes);
  SectionEntry& last = header.sections[header.section_count - 1];
  last.kind = SectionKind::Text;
  last.bytes = std::uint64_t{1} << 31;
  header.file_bytes = last.offset + last.bytes;
  header.checksum = checksum_of(header);
  const TemporaryFile file;
  file.write(firmware.bytes);
  REQUIRE(::truncate(file.path.c_str(), header.file_bytes) == 0);
  firmware.source = {sizeof(actuon_source), file.path.c_str()};
  CHECK(firmware.open() == ACTUON_INVALID_BUNDLE);
  CHECK(firmware.said("the text section: expected at most 2147483646 bytes, got 2147483648"));
}

}  // namespace
}  // namespace actuon::testing

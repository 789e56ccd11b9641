// What the readers of settings, plans and episodes say of files that their parsers would not
// survive.
#include <doctest/doctest.h>

#include "core/settings/key_depth.h"
#include "core/settings/plan_file.h"
#include "core/settings/settings.h"
#include "tests/fuzz/support.h"
#include "tools/cli/safetensors.h"

namespace actuon::fuzz {
namespace {

std::string repeated(std::string_view text, std::size_t count) {
  std::string whole;
  for (; count > 0; --count) {
    whole += text;
  }
  return whole;
}

bool says(const Status& status, std::string_view cause) {
  return std::string_view(status.message()).find(cause) != std::string_view::npos;
}

Status open_safetensors(const std::string& header) {
  Bytes bytes;
  append_value(bytes, std::uint64_t{header.size()});
  append(bytes, bytes_of(header));
  return cli::SafetensorsReader::open(MemoryFile(bytes).path()).status();
}

TEST_CASE("a header with no key, or a key with an accent, is an error on its line") {
  for (const std::string_view text : {"\n[=", "\n\u00e9 = 1", "\nthreads\u0416 = 1", "\na = [}"}) {
    CHECK(says(read_settings(MemoryFile(bytes_of(text)).path()).status(), "line 2: "));
  }
}

TEST_CASE("a key too deep for the stack is refused") {
  const std::string key = repeated("a.", 400'000) + "a";
  for (const std::string& line : {key + " = 1", "[" + key + "]", "x = {" + key + " = 1}"}) {
    CHECK(says(read_plan(MemoryFile(bytes_of("\n" + line)).path()).status(),
               "line 2: expected a key of at most 16 parts"));
  }
}

TEST_CASE("only the dots between the parts of one key count toward its depth") {
  const std::string dots(100, '.');
  const std::string key = repeated("\"=\" . ", kMaxKeyParts - 1) + "',' = 1.5\n";
  const std::string deepest = "\n" + key;
  const std::string too_deep = "\nb." + key;
  for (const std::string& line :
       {"# it's " + dots, "a = [" + repeated("1.5, ", 100) + "]", "a = \"\\\"" + dots + "\"",
        "a = ['\\', '" + dots + "']", "a = \"\"\"\"\n" + dots + "\\\"\"\"\"\"",
        "a = '''" + dots + "''''", std::string("a = ''")}) {
    CHECK(check_key_depth(line + deepest).ok());
    CHECK(!check_key_depth(line + too_deep).ok());
  }
}

TEST_CASE("an episode's header may have very many tensors, but not values without end") {
  std::string header = "{";
  for (int tensor = 0; tensor < 20'000; ++tensor) {
    header +=
        '"' + std::to_string(tensor) + R"(":{"dtype":"U8","shape":[0],"data_offsets":[0,0]},)";
  }
  header.back() = '}';
  CHECK(open_safetensors(header).ok());
  CHECK(says(open_safetensors("{\"a\":" + std::string(1 << 20, '[')), "at most 1048576 values"));
}

}  // namespace
}  // namespace actuon::fuzz

// actuon-qualify: the GPU kit's measurements, each printed as JSON. See docs/gpu-kit.md.
#include <charconv>
#include <cstdio>
#include <vector>

#include "tools/cli/figures.h"
#include "tools/kit/qualify/commands.h"

namespace actuon::kit {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kUsage =
    "usage: actuon-qualify machine\n"
    "       actuon-qualify [--task TEXT] time|heap BUNDLE SETTINGS CHUNKS\n"
    "       actuon-qualify [--task TEXT] repeat BUNDLE SETTINGS CHUNKS [DIGEST]\n"
    "\nDescribes the GPU, times chunks, counts their heap calls, or checks that their bits "
    "repeat.\n"
    "\nexample:\n  actuon-qualify time act.actuon settings.toml 200\n";

constexpr std::size_t kMaxChunks = 10'000'000;

bool is_well_formed(const Words& words) {
  if (words.size() == 4) {
    return words[0] == "time" || words[0] == "heap" || words[0] == "repeat";
  }
  return words == Words{"machine"} || (words.size() == 5 && words[0] == "repeat");
}

Result<std::size_t> parse_chunks(const std::string& word) {
  std::size_t chunks = 0;
  const char* end = word.data() + word.size();
  if (std::from_chars(word.data(), end, chunks).ptr != end || chunks < 1 || chunks > kMaxChunks) {
    return invalid_argument("CHUNKS: expected 1 to %zu, got '%s'", kMaxChunks, word.c_str());
  }
  return chunks;
}

Status measure(const Words& words, const std::optional<std::string>& task, cli::Json& json) {
  ACTUON_ASSIGN(const std::size_t chunks, parse_chunks(words[3]));
  cli::Invocation invocation{.bundle = words[1], .settings_path = words[2], .task = task};
  ACTUON_ASSIGN(invocation.settings, read_settings(invocation.settings_path));
  invocation.settings.backend = BackendChoice::Cuda;
  ACTUON_ASSIGN(const cli::Session session,
                cli::Session::open(invocation, {.without_task = cli::WithoutTask::TakeTestTask}));
  cli::add_backend(json, session);
  json.set_or_null("library_fallback", session.info().library_fallback);
  json.set("chunks", chunks);
  if (words[0] == "repeat") {
    return repeat_chunks(session, chunks, words.size() > 4 ? words[4] : "", json);
  }
  return (words[0] == "time" ? time_chunks : count_heap_calls)(session, chunks, json);
}

int run(Words words) {
  std::optional<std::string> task;
  if (words.size() > 2 && words[0] == "--task") {
    task = words[1];
    words.erase(words.begin(), words.begin() + 2);
  }
  if (!words.empty() && (words.back() == "--help" || words.back() == "-h")) {
    std::fputs(kUsage, stdout);
    return 0;
  }
  if (!is_well_formed(words)) {
    std::fputs(kUsage, stderr);
    return 2;
  }
  cli::Json json;
  const Status status = words[0] == "machine" ? describe_machine(json) : measure(words, task, json);
  json.print();
  if (!status.ok()) {
    std::fprintf(stderr, "actuon-qualify: error: %s\n", status.message());
  }
  return status.ok() ? 0 : 1;
}

}  // namespace
}  // namespace actuon::kit

int main(int argument_count, char** arguments) {
  return actuon::kit::run({arguments + 1, arguments + argument_count});
}

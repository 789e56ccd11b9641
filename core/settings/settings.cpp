#include "core/settings/settings.h"

#include <toml++/toml.h>

#include <cinttypes>
#include <cmath>
#include <cstdio>

#include "platform/file.h"

namespace actuon {
namespace {

constexpr std::size_t kMaxFileBytes = 1 << 16;
constexpr std::int64_t kMaxDevice = 255;
constexpr std::int64_t kMaxBudgetBytes = std::int64_t{1} << 50;
constexpr double kMinTimeoutMs = 0.001;
constexpr double kMaxTimeoutMs = 86'400'000;

Result<std::string> read_text(const std::string& path) {
  InputFile file;
  ACTUON_TRY(file.open(path.c_str()));
  if (file.size() > kMaxFileBytes) {
    return invalid_argument("expected at most %zu bytes of settings, got %" PRIu64, kMaxFileBytes,
                            file.size());
  }
  std::string text(file.size(), '\0');
  ACTUON_TRY(file.read(0, std::as_writable_bytes(std::span(text))));
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    return invalid_argument("expected UTF-8, got UTF-16; save the file as UTF-8");
  }
  return text;
}

std::string describe(const toml::node& node) {
  if (const auto* text = node.as_string()) {
    return "the string \"" + text->get() + "\"";
  }
  if (const auto* flag = node.as_boolean()) {
    return flag->get() ? "true" : "false";
  }
  if (const auto* integer = node.as_integer()) {
    return std::to_string(integer->get());
  }
  if (const auto* number = node.as_floating_point()) {
    char digits[32];
    std::snprintf(digits, sizeof digits, "%.15g", number->get());
    return digits;
  }
  if (node.is_table()) {
    return "a table";
  }
  return node.is_array() ? "an array" : "a date or time";
}

Status wrong_value(const toml::key& key, const toml::node& node, const std::string& expected) {
  return invalid_argument("line %" PRIu32 ": %s: expected %s, got %s", key.source().begin.line,
                          std::string(key.str()).c_str(), expected.c_str(), describe(node).c_str());
}

Status unknown_key(const toml::key& key, const char* expected) {
  return invalid_argument("line %" PRIu32 ": unknown key \"%s\"; expected %s",
                          key.source().begin.line, std::string(key.str()).c_str(), expected);
}

/// NaN for anything but a number, so that it fails every range check.
double number_of(const toml::node& node) {
  if (const auto* integer = node.as_integer()) {
    return static_cast<double>(integer->get());
  }
  return node.is_floating_point() ? node.as_floating_point()->get() : std::nan("");
}

/// Takes 2.0 and 3e8 too.
Result<std::uint64_t> whole_number(const toml::key& key, const toml::node& node, std::int64_t least,
                                   std::int64_t most) {
  const double value = number_of(node);
  if (value >= static_cast<double>(least) && value <= static_cast<double>(most) &&
      value == std::floor(value)) {
    return static_cast<std::uint64_t>(value);
  }
  return wrong_value(
      key, node, "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
}

Result<BackendChoice> backend(const toml::key& key, const toml::node& node) {
  if (const auto choice = backend_choice_named(node.value_or(std::string_view()))) {
    return *choice;
  }
  return wrong_value(key, node, R"("auto", "cuda", "cpu" or "reference")");
}

Result<std::int64_t> timeout_ns(const toml::key& key, const toml::node& node) {
  const double milliseconds = number_of(node);
  if (milliseconds >= kMinTimeoutMs && milliseconds <= kMaxTimeoutMs) {
    return std::int64_t{std::llround(milliseconds * 1e6)};
  }
  return wrong_value(key, node, "milliseconds, from 0.001 to 86400000");
}

Result<MemoryBudget> memory_budget(const toml::key& table_key, const toml::node& table) {
  if (!table.is_table()) {
    return wrong_value(table_key, table, "a table");
  }
  MemoryBudget budget;
  for (const auto& [key, node] : *table.as_table()) {
    if (key == "host_bytes") {
      ACTUON_ASSIGN(budget.host, whole_number(key, node, 1, kMaxBudgetBytes));
    } else if (key == "pinned_bytes") {
      ACTUON_ASSIGN(budget.pinned, whole_number(key, node, 1, kMaxBudgetBytes));
    } else if (key == "device_bytes") {
      ACTUON_ASSIGN(budget.device, whole_number(key, node, 1, kMaxBudgetBytes));
    } else {
      return unknown_key(key, "host_bytes, pinned_bytes or device_bytes under [memory_budget]");
    }
  }
  return budget;
}

Status read_into(Settings& settings, const std::string& path) {
  ACTUON_ASSIGN(const std::string text, read_text(path));
  const toml::parse_result parsed = toml::parse(text);
  if (parsed.failed()) {
    return invalid_argument("line %" PRIu32 ": %s", parsed.error().source().begin.line,
                            std::string(parsed.error().description()).c_str());
  }
  for (const auto& [key, node] : parsed.table()) {
    if (key == "backend") {
      ACTUON_ASSIGN(settings.backend, backend(key, node));
    } else if (key == "threads") {
      ACTUON_ASSIGN(settings.threads, whole_number(key, node, 1, Settings::kMaxThreads));
    } else if (key == "device") {
      ACTUON_ASSIGN(settings.device, whole_number(key, node, 0, kMaxDevice));
    } else if (key == "timeout_ms") {
      ACTUON_ASSIGN(settings.timeout_ns, timeout_ns(key, node));
    } else if (key == "memory_budget") {
      ACTUON_ASSIGN(settings.memory_budget, memory_budget(key, node));
    } else {
      return unknown_key(key, "backend, threads, device, timeout_ms or [memory_budget]");
    }
  }
  return ok();
}

}  // namespace

std::optional<BackendChoice> backend_choice_named(std::string_view name) {
  constexpr std::pair<std::string_view, BackendChoice> kChoices[] = {
      {"auto", BackendChoice::Auto},
      {"cuda", BackendChoice::Cuda},
      {"cpu", BackendChoice::Cpu},
      {"reference", BackendChoice::Reference},
  };
  for (const auto& [spelling, choice] : kChoices) {
    if (spelling == name) {
      return choice;
    }
  }
  return std::nullopt;
}

Result<Settings> read_settings(const std::string& path) {
  Settings settings;
  ACTUON_TRY(read_into(settings, path).within("%s", path.c_str()));
  return settings;
}

}  // namespace actuon

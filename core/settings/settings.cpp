#include "core/settings/settings.h"

#include <algorithm>
#include <filesystem>

#include "core/settings/control_tables.h"
#include "core/settings/realtime_table.h"
#include "core/settings/toml_file.h"

namespace actuon {
namespace {

constexpr std::size_t kMaxFileBytes = 1 << 16;
constexpr std::int64_t kMaxDevice = 255;
/// By `BackendChoice`.
constexpr std::string_view kBackendNames[] = {"auto", "cuda", "cpu", "reference"};

Result<BackendChoice> backend(const toml::key& key, const toml::node& node) {
  ACTUON_ASSIGN(const std::size_t index, choice(key, node, kBackendNames));
  return static_cast<BackendChoice>(index);
}

Result<MemoryBudget> memory_budget(const toml::key& table_key, const toml::node& table) {
  if (!table.is_table()) {
    return wrong_value(table_key, table, "a table");
  }
  MemoryBudget budget;
  for (const auto& [key, node] : *table.as_table()) {
    if (key == "host_bytes") {
      ACTUON_ASSIGN(budget.host, whole_number(key, node, 1, kMaxBytes));
    } else if (key == "pinned_bytes") {
      ACTUON_ASSIGN(budget.pinned, whole_number(key, node, 1, kMaxBytes));
    } else if (key == "device_bytes") {
      ACTUON_ASSIGN(budget.device, whole_number(key, node, 1, kMaxBytes));
    } else {
      return unknown_setting("memory_budget", key);
    }
  }
  return budget;
}

/// A relative path starts at the folder of the settings file.
Result<std::string> path_beside(const toml::key& key, const toml::node& node,
                                const std::string& settings_path) {
  ACTUON_ASSIGN(const std::string path, text(key, node, "a path"));
  if (path.starts_with("~/")) {
    return wrong_value(key, node, "a path without ~, which only a shell expands");
  }
  // TOML reads "logs\robot" with a carriage return in it, which Linux would take as a file's name.
  if (std::ranges::any_of(path, [](unsigned char byte) { return byte < ' ' || byte == '\\'; })) {
    return wrong_value(key, node, "a path with / between its folders, and no \\");
  }
  return (std::filesystem::path(settings_path).parent_path() / path).string();
}

Result<CudaOptions> cuda_options(const toml::key& table_key, const toml::node& table,
                                 const std::string& path) {
  if (!table.is_table()) {
    return wrong_value(table_key, table, "a table");
  }
  CudaOptions cuda;
  for (const auto& [key, node] : *table.as_table()) {
    if (key == "tf32") {
      ACTUON_ASSIGN(cuda.tf32, boolean(key, node));
    } else if (key == "libraries") {
      ACTUON_ASSIGN(cuda.libraries, boolean(key, node));
    } else if (key == "overlap") {
      ACTUON_ASSIGN(cuda.overlap, boolean(key, node));
    } else if (key == "workspace_bytes") {
      ACTUON_ASSIGN(cuda.workspace_bytes, whole_number(key, node, 0, kMaxBytes));
    } else if (key == "plan") {
      ACTUON_ASSIGN(cuda.plan, path_beside(key, node, path));
    } else if (key == "ignore_stale_plan") {
      ACTUON_ASSIGN(cuda.ignore_stale_plan, boolean(key, node));
    } else {
      return unknown_setting("cuda", key);
    }
  }
  return cuda;
}

Result<RecorderOptions> recorder_options(const toml::key& table_key, const toml::node& table,
                                         const std::string& path) {
  if (!table.is_table()) {
    return wrong_value(table_key, table, "a table");
  }
  RecorderOptions recorder;
  for (const auto& [key, node] : *table.as_table()) {
    if (key == "path") {
      ACTUON_ASSIGN(recorder.path, path_beside(key, node, path));
    } else if (key == "chunks") {
      ACTUON_ASSIGN(recorder.chunks, whole_number(key, node, 1, RecorderOptions::kMaxChunks));
    } else {
      return unknown_setting("recorder", key);
    }
  }
  return recorder;
}

Status read_into(Settings& settings, const std::string& path) {
  ACTUON_ASSIGN(const toml::table table, read_toml(path, kMaxFileBytes, "settings"));
  for (const auto& [key, node] : table) {
    if (key == "backend") {
      ACTUON_ASSIGN(settings.backend, backend(key, node));
    } else if (key == "threads") {
      ACTUON_ASSIGN(settings.threads, whole_number(key, node, 1, Settings::kMaxThreads));
    } else if (key == "device") {
      ACTUON_ASSIGN(settings.device, whole_number(key, node, 0, kMaxDevice));
    } else if (key == "timeout_ms") {
      ACTUON_ASSIGN(settings.timeout_ns, milliseconds_as_ns(key, node));
    } else if (key == "memory_budget") {
      ACTUON_ASSIGN(settings.memory_budget, memory_budget(key, node));
    } else if (key == "cuda") {
      ACTUON_ASSIGN(settings.cuda, cuda_options(key, node, path));
    } else if (key == "control" || key == "guards") {
      ACTUON_TRY(read_control_table(key, node, settings.control));
    } else if (key == "recorder") {
      ACTUON_ASSIGN(settings.recorder, recorder_options(key, node, path));
    } else if (key == "realtime") {
      ACTUON_ASSIGN(settings.realtime, read_realtime_table(key, node));
    } else {
      return unknown_setting("", key);
    }
    if (node.is_table()) {
      settings.tables.emplace_back(key.str());
    }
  }
  return ok();
}

}  // namespace

std::optional<BackendChoice> backend_choice_named(std::string_view name) {
  const std::string_view* found = std::ranges::find(kBackendNames, name);
  if (found == std::end(kBackendNames)) {
    return std::nullopt;
  }
  return static_cast<BackendChoice>(found - kBackendNames);
}

void CudaOptions::apply_to(actuon_options& options) const {
  const auto flag = [](bool set, std::uint64_t bit) { return set ? bit : 0; };
  options.cuda_flags = flag(tf32, ACTUON_CUDA_TF32) | flag(!libraries, ACTUON_CUDA_NO_LIBRARIES) |
                       flag(!overlap, ACTUON_CUDA_NO_OVERLAP) |
                       flag(ignore_stale_plan, ACTUON_CUDA_IGNORE_STALE_PLAN);
  // In the C API zero is the default, and 1 allows none.
  options.cuda_workspace_bytes = workspace_bytes ? std::max<std::uint64_t>(*workspace_bytes, 1) : 0;
}

Result<Settings> read_settings(const std::string& path) {
  Settings settings;
  ACTUON_TRY(read_into(settings, path).within("%s", path.c_str()));
  return settings;
}

}  // namespace actuon

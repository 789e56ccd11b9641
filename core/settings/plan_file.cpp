#include "core/settings/plan_file.h"

#include <algorithm>
#include <cinttypes>
#include <deque>
#include <vector>

#include "core/api/boundary.h"
#include "core/settings/toml_file.h"

namespace actuon {
namespace {

constexpr std::uint64_t kFormat = 1;
constexpr std::size_t kMaxFileBytes = 16 << 20;

constexpr std::string_view kKeys[] = {
    "format",         "content_id",       "device",        "architecture", "multiprocessors",
    "driver_version", "cublaslt_version", "cudnn_version", "tf32",         "workspace_bytes",
    "steps"};
constexpr std::string_view kChoiceKeys[] = {"step", "candidate"};

constexpr std::pair<const char*, std::uint32_t actuon_plan::*> kNumbers[] = {
    {"architecture", &actuon_plan::architecture},
    {"multiprocessors", &actuon_plan::multiprocessors},
    {"driver_version", &actuon_plan::driver_version},
    {"cublaslt_version", &actuon_plan::cublaslt_version},
    {"cudnn_version", &actuon_plan::cudnn_version}};

/// A plan, and all that it points to.
class PlanFile : public actuon_plan {
 public:
  PlanFile() : actuon_plan{.size = sizeof(actuon_plan)} {}
  PlanFile(const PlanFile&) = delete;

  Status read(const std::string& path) {
    name = keep(path);
    ACTUON_ASSIGN(const toml::table table, read_toml(path, kMaxFileBytes, "a plan"));
    ACTUON_TRY(check_format(table));
    for (const auto& [key, node] : table) {
      ACTUON_TRY(read_key(key, node));
    }
    for (const std::string_view key : kKeys) {
      if (!table.contains(key)) {
        return invalid_argument("line %" PRIu32
                                ": the plan ends without \"%s\"; run `actuon tune` again",
                                table.source().end.line, std::string(key).c_str());
      }
    }
    choices = choices_.data();
    choice_count = choices_.size();
    return ok();
  }

 private:
  /// This comes first, because another format's keys may mean anything.
  static Status check_format(const toml::table& table) {
    const auto entry = table.find("format");
    if (entry == table.end()) {
      for (const auto& [key, node] : table) {
        if (nearest(key.str(), kKeys) == "format") {
          return unknown_key(key, kKeys);
        }
      }
      return invalid_argument("expected a plan from `actuon tune`, got a file without \"format\"");
    }
    if (number_of(entry->second) != kFormat) {
      return wrong_plain_value(entry->first, entry->second,
                               "1, which this version of Actuon reads");
    }
    return ok();
  }

  Status read_key(const toml::key& key, const toml::node& node) {
    for (const auto& [spelling, member] : kNumbers) {
      if (key == spelling) {
        ACTUON_ASSIGN(this->*member, whole_number(key, node, 0, INT32_MAX));
        return ok();
      }
    }
    if (key == "content_id") {
      ACTUON_ASSIGN(content_id, keep_text(key, node, "a bundle's content id"));
    } else if (key == "device") {
      ACTUON_ASSIGN(device, keep_text(key, node, "a GPU's name"));
    } else if (key == "tf32") {
      ACTUON_ASSIGN(tf32, boolean(key, node));
    } else if (key == "workspace_bytes") {
      ACTUON_ASSIGN(workspace_bytes, whole_number(key, node, 0, kMaxBytes));
    } else if (key == "steps") {
      return read_choices(key, node);
    } else if (key != "format") {
      return unknown_key(key, kKeys);
    }
    return ok();
  }

  Status read_choices(const toml::key& key, const toml::node& steps) {
    if (!steps.is_array()) {
      return wrong_value(key, steps, "an array");
    }
    for (const toml::node& entry : *steps.as_array()) {
      ACTUON_TRY(read_choice(entry));
    }
    return ok();
  }

  Status read_choice(const toml::node& entry) {
    actuon_choice choice{.size = sizeof(choice), .line = entry.source().begin.line};
    const toml::table* table = entry.as_table();
    const auto incomplete = [&] {
      return invalid_argument("line %" PRIu32 ": expected { step = N, candidate = \"NAME\" }",
                              choice.line);
    };
    if (table == nullptr) {
      return incomplete();
    }
    for (const auto& [key, node] : *table) {
      if (key == "step") {
        ACTUON_ASSIGN(choice.step, whole_number(key, node, 0, INT32_MAX));
      } else if (key == "candidate") {
        ACTUON_ASSIGN(choice.candidate, keep_text(key, node, "a candidate's name"));
      } else {
        return unknown_key(key, kChoiceKeys);
      }
    }
    if (table->size() != std::size(kChoiceKeys)) {
      return incomplete();
    }
    choices_.push_back(choice);
    return ok();
  }

  const char* keep(const std::string& value) { return texts_.emplace_back(value).c_str(); }

  Result<const char*> keep_text(const toml::key& key, const toml::node& node,
                                const char* expected) {
    ACTUON_ASSIGN(const std::string value, text(key, node, expected));
    return keep(value);
  }

  std::deque<std::string> texts_;
  std::vector<actuon_choice> choices_;
};

}  // namespace

Result<OwnedPlan> read_plan(const std::string& path) {
  auto file = std::make_unique<PlanFile>();
  ACTUON_TRY(file->read(path).within("%s", path.c_str()));
  return OwnedPlan(file.release());
}

std::string format_plan(const actuon_plan& plan, std::span<const std::string> remarks) {
  std::string file =
      "# Written by `actuon tune`. It holds only under the conditions that follow.\n";
  const auto add = [&](const char* key, const std::string& value) {
    file.append(key).append(" = ").append(value).append("\n");
  };
  add("format", std::to_string(kFormat));
  add("content_id", in_quotes(plan.content_id));
  add("device", in_quotes(plan.device));
  for (const auto& [key, member] : kNumbers) {
    add(key, std::to_string(plan.*member));
  }
  add("tf32", plan.tf32 != 0 ? "true" : "false");
  add("workspace_bytes", std::to_string(plan.workspace_bytes));

  // One array, and last, so that a file that is cut short anywhere does not parse.
  file += "\nsteps = [\n";
  for (std::size_t index = 0; index < plan.choice_count; ++index) {
    const actuon_choice& choice = plan.choices[index];
    file += "  { step = " + std::to_string(choice.step) +
            ", candidate = " + in_quotes(choice.candidate) + " },  # " + remarks[index] + "\n";
  }
  return file + "]\n";
}

}  // namespace actuon

using namespace actuon;

actuon_status actuon_plan_read(const char* path, const actuon_plan** plan, actuon_error* error) {
  const auto read = [&]() -> Status {
    ACTUON_TRY(check_not_null("plan", plan));
    *plan = nullptr;
    ACTUON_TRY(check_not_null("path", path));
    ACTUON_ASSIGN(OwnedPlan owned, read_plan(path));
    *plan = owned.release();
    return ok();
  };
  return report_to(error, read());
}

void actuon_plan_free(const actuon_plan* plan) {
  delete static_cast<const PlanFile*>(plan);
}

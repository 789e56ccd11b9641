#include "core/settings/joint_values.h"

#include <algorithm>
#include <cinttypes>
#include <map>

namespace actuon {
namespace {

/// Sorted, so that two tables of the same joints have the same order.
using NodesByName = std::map<std::string, JointNode>;

Status refuse(const toml::key& key, const std::string& cause) {
  return invalid_argument("line %" PRIu32 ": %s: %s", key.source().begin.line,
                          std::string(key.str()).c_str(), cause.c_str());
}

/// LeRobot's names have dots, and TOML reads `elbow.pos = 1` as a table within a table.
Status gather(const toml::key& setting, const toml::table& table, const std::string& prefix,
              NodesByName& nodes) {
  for (const auto& [part, node] : table) {
    const std::string name = prefix + std::string(part.str());
    const toml::key key(std::string(setting.str()) + "." + name, part.source());
    if (name.find('\0') != std::string::npos) {
      return refuse(key, "expected a joint's name, got one with a zero byte");
    }
    if (node.is_table() && !node.as_table()->empty()) {
      ACTUON_TRY(gather(setting, *node.as_table(), name + ".", nodes));
    } else if (!nodes.emplace(name, JointNode{key, &node}).second) {
      return refuse(key, "expected each joint once, got this one twice");
    }
  }
  return ok();
}

Status check_same_joints(const toml::key& key, const NodesByName& nodes,
                         const std::vector<std::string>& names) {
  for (const auto& [name, each] : nodes) {
    if (std::ranges::find(names, name) == names.end()) {
      return refuse(each.key,
                    "expected the same joints in every table; another lacks this one, and has " +
                        listed(names, " and "));
    }
  }
  for (const std::string& name : names) {
    if (!nodes.contains(name)) {
      return refuse(key, "expected the same joints in every table, got no " + name);
    }
  }
  return ok();
}

bool has_arrays(const ControlOptions& options) {
  const auto is_array = [](const auto& given) { return !given.for_all && !given.values.empty(); };
  return options.joint_names.empty() &&
         (is_array(options.joint_kinds) || is_array(options.minimum) || is_array(options.maximum) ||
          is_array(options.max_change) || is_array(options.pose_indices));
}

Result<std::vector<JointNode>> by_name(const toml::key& key, const toml::table& table,
                                       ControlOptions& options) {
  if (table.empty()) {
    return refuse(key, "expected a value for each joint, got an empty table");
  }
  if (has_arrays(options)) {
    return refuse(
        key,
        "expected no table, as another setting is an array; use names in all, or arrays in all");
  }
  NodesByName nodes;
  ACTUON_TRY(gather(key, table, "", nodes));
  if (options.joint_names.empty()) {
    for (const auto& [name, each] : nodes) {
      options.joint_names.push_back(name);
    }
  }
  ACTUON_TRY(check_same_joints(key, nodes, options.joint_names));
  std::vector<JointNode> ordered;
  for (const auto& [name, each] : nodes) {
    ordered.push_back(each);
  }
  return ordered;
}

Result<std::vector<JointNode>> by_position(const toml::key& key, const toml::array& array,
                                           const ControlOptions& options) {
  if (array.empty()) {
    return wrong_value(key, array, "a value for each joint");
  }
  if (!options.joint_names.empty()) {
    return refuse(key,
                  "expected no array, as another setting names its joints; use names in all, or "
                  "arrays in all");
  }
  std::vector<JointNode> nodes;
  for (const toml::node& element : array) {
    nodes.push_back({key, &element});
  }
  return nodes;
}

}  // namespace

Result<std::vector<JointNode>> joint_nodes(const toml::key& key, const toml::node& node,
                                           ControlOptions& options) {
  if (const toml::table* table = node.as_table()) {
    return by_name(key, *table, options);
  }
  if (const toml::array* array = node.as_array()) {
    return by_position(key, *array, options);
  }
  return std::vector<JointNode>{{key, &node}};
}

}  // namespace actuon

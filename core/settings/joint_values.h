// A setting with a value for each joint: one for all, an array, or a table keyed by name.
#pragma once

#include <vector>

#include "core/settings/control_options.h"
#include "core/settings/toml_file.h"

namespace actuon {

struct JointNode {
  toml::key key;  ///< The setting, and for a table the joint too, as a message names them.
  const toml::node* node;
};

/// The value for all, or each joint's. The first table sets `options.joint_names`, the order in
/// which every table's values come. A file cannot have both those and arrays, which need another.
Result<std::vector<JointNode>> joint_nodes(const toml::key& key, const toml::node& node,
                                           ControlOptions& options);

template <typename Value>
Result<JointValues<Value>> per_joint(const toml::key& key, const toml::node& node,
                                     Result<Value> (*read)(const toml::key&, const toml::node&),
                                     ControlOptions& options) {
  ACTUON_ASSIGN(const std::vector<JointNode> nodes, joint_nodes(key, node, options));
  JointValues<Value> joints{.for_all = node.is_value()};
  for (const JointNode& each : nodes) {
    ACTUON_ASSIGN(joints.values.emplace_back(), read(each.key, *each.node));
  }
  return joints;
}

}  // namespace actuon

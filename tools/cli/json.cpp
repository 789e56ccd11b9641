#include "tools/cli/json.h"

#include <nlohmann/json.hpp>

#include <cstdio>

namespace actuon::cli {

using Value = nlohmann::ordered_json;

struct Json::Tree {
  Value root = Value::object();

  std::string dump(int indent) const {
    // A path or a bundle's strings need not be UTF-8, which JSON must be.
    return root.dump(indent, ' ', false, Value::error_handler_t::replace);
  }
};

Json::Json() : tree_(std::make_unique<Tree>()) {}
Json::Json(Json&&) noexcept = default;
Json::~Json() = default;

void Json::set(const std::string& key, const std::string& text) {
  tree_->root[key] = text;
}

void Json::set_or_null(const std::string& key, const std::string& text) {
  tree_->root[key] = text.empty() ? Value() : Value(text);
}

void Json::set(const std::string& key, double number) {
  tree_->root[key] = number;
}

void Json::set(const std::string& key, std::span<const std::int64_t> integers) {
  tree_->root[key] = Value::array_t(integers.begin(), integers.end());
}

void Json::set(const std::string& key, std::span<const double> numbers) {
  tree_->root[key] = Value::array_t(numbers.begin(), numbers.end());
}

void Json::set(const std::string& key, std::span<const std::string> texts) {
  tree_->root[key] = Value::array_t(texts.begin(), texts.end());
}

void Json::set(const std::string& key, const Json& object) {
  tree_->root[key] = object.tree_->root;
}

void Json::set(const std::string& key, std::span<const Json> objects) {
  Value& array = tree_->root[key] = Value::array();
  for (const Json& object : objects) {
    array.push_back(object.tree_->root);
  }
}

void Json::set_flag(const std::string& key, bool flag) {
  tree_->root[key] = flag;
}

void Json::set_count(const std::string& key, std::uint64_t count) {
  tree_->root[key] = count;
}

void Json::print() const {
  std::puts(tree_->dump(2).c_str());
}

std::string Json::text() const {
  return tree_->dump(-1);
}

}  // namespace actuon::cli

// The object that `--json` prints. It keeps the JSON library out of the subcommands.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

namespace actuon::cli {

/// An object whose keys stay in the order in which they were set.
class Json {
 public:
  Json();
  Json(Json&&) noexcept;
  ~Json();

  void set(const std::string& key, const std::string& text);
  /// The empty string, which stands for "unknown" in a signature, is null.
  void set_or_null(const std::string& key, const std::string& text);
  /// A number that is not finite is null.
  void set(const std::string& key, double number);
  void set(const std::string& key, std::span<const std::int64_t> integers);
  void set(const std::string& key, std::span<const double> numbers);
  void set(const std::string& key, std::span<const std::string> texts);
  void set(const std::string& key, const Json& object);
  void set(const std::string& key, std::span<const Json> objects);

  template <std::unsigned_integral T>
  void set(const std::string& key, T value) {
    if constexpr (std::same_as<T, bool>) {
      set_flag(key, value);
    } else {
      set_count(key, value);
    }
  }

  /// An empty one is null.
  template <std::unsigned_integral T>
  void set(const std::string& key, const std::optional<T>& value) {
    if (value) {
      set(key, *value);
    } else {
      set_or_null(key, "");
    }
  }

  /// To standard output.
  void print() const;
  /// On one line, with no spaces.
  std::string text() const;

 private:
  struct Tree;

  void set_flag(const std::string& key, bool flag);
  void set_count(const std::string& key, std::uint64_t count);

  std::unique_ptr<Tree> tree_;
};

}  // namespace actuon::cli

#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/base/error.h"

namespace penstock {

struct Option {
  std::string key;
  std::string value;
  Position key_position;
  Position value_position;
};

// Reads a table's WITH options, or the settings, and remembers which keys were asked for, so that
// whatever is left over can be refused with the nearest known name. Used by one thread.
//
// A getter gives nothing for an absent key. For a malformed value it throws an Error that names
// the key, says what is expected and points at the value. Of a repeated key, the last counts.
class Options {
 public:
  explicit Options(std::vector<Option> options) : options_(std::move(options)) {}

  std::optional<std::string> String(std::string_view key);
  std::optional<bool> Boolean(std::string_view key);
  std::optional<int64_t> Integer(std::string_view key, int64_t least, int64_t greatest);
  std::optional<double> Number(std::string_view key);
  // As Flink writes them: "500ms", "30 s", "2min", "1 h", "7 days"; a bare number is milliseconds.
  std::optional<std::chrono::milliseconds> Duration(std::string_view key);
  // "512MiB", "16GiB", "80GB" (powers of ten), or a bare number of bytes.
  std::optional<uint64_t> Size(std::string_view key);
  // The index of the value among `choices`, ignoring case.
  std::optional<size_t> Choice(std::string_view key, std::initializer_list<std::string_view> choices);

  // Counts only if the key was not given.
  void SetDefault(std::string key, std::string value) {
    options_.insert(options_.begin(), {std::move(key), std::move(value)});
  }

  // Throws an Error that points at the value of `key`, if it was given.
  [[noreturn]] void Refuse(std::string_view key, const std::string& message, std::string hint = {}) const;

  Position PositionOf(std::string_view key) const {
    return Find(key) != nullptr ? Find(key)->value_position : Position();
  }
  const std::vector<Option>& all() const { return options_; }
  const std::vector<std::string>& known_keys() const { return known_keys_; }
  bool Knows(std::string_view key) const { return std::ranges::count(known_keys_, key) != 0; }
  // The first option that no getter asked for, or null.
  const Option* FirstUnknown() const;

 private:
  const Option* Find(std::string_view key) const;
  // Finds `key` and notes that it is known.
  const Option* Ask(std::string_view key);

  std::vector<Option> options_;
  std::vector<std::string> known_keys_;
};

// The parser behind Options::Size.
std::optional<uint64_t> ParseSize(std::string_view text);

}  // namespace penstock

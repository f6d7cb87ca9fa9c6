#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "engine/base/error.h"

// Values as stored bytes. An integer is a base-128 varint, zigzagged if it is signed. A string, a vector, a
// map or an optional is a count and then its parts. A struct is its fields, as an overload of
// `Fields(archive, value)` lists them for both directions. So to change one is to change a stored format.
namespace penstock::storage {

class Packer {
 public:
  template <typename... Values>
  void operator()(const Values&... values) {
    (Put(values), ...);
  }
  std::string Finish() { return std::move(bytes_); }

 private:
  template <typename Value>
  void Put(const Value& value) {
    if constexpr (std::signed_integral<Value>) {
      PutNumber((static_cast<uint64_t>(value) << 1) ^ (value < 0 ? UINT64_MAX : 0));
    } else if constexpr (std::integral<Value> || std::is_enum_v<Value>) {
      PutNumber(static_cast<uint64_t>(value));
    } else {
      Fields(*this, const_cast<Value&>(value));
    }
  }
  void Put(const std::string& text) {
    PutNumber(text.size());
    bytes_ += text;
  }
  template <typename Value>
  void Put(const std::optional<Value>& value) {
    Put(value.has_value());
    if (value) Put(*value);
  }
  template <typename Value>
  void Put(const std::vector<Value>& values) {
    PutNumber(values.size());
    for (const Value& value : values) Put(value);
  }
  template <typename Key, typename Value>
  void Put(const std::map<Key, Value>& values) {
    PutNumber(values.size());
    for (const auto& [key, value] : values) (*this)(key, value);
  }
  void PutNumber(uint64_t number) {
    for (; number >= 0x80; number >>= 7) bytes_ += static_cast<char>(number | 0x80);
    bytes_ += static_cast<char>(number);
  }

  std::string bytes_;
};

// Borrows its bytes, which may be any. Throws Error if they run out.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  template <typename... Values>
  void operator()(Values&... values) {
    (Get(values), ...);
  }

 private:
  template <typename Value>
  void Get(Value& value) {
    if constexpr (std::signed_integral<Value>) {
      const uint64_t number = GetNumber();
      value = static_cast<Value>((number >> 1) ^ (0 - (number & 1)));
    } else if constexpr (std::integral<Value> || std::is_enum_v<Value>) {
      value = static_cast<Value>(GetNumber());
    } else {
      Fields(*this, value);
    }
  }
  void Get(std::string& text) { text = Take(GetNumber()); }
  template <typename Value>
  void Get(std::optional<Value>& value) {
    value = GetNumber() != 0 ? std::optional(Next<Value>()) : std::nullopt;
  }
  template <typename Value>
  void Get(std::vector<Value>& values) {
    values.clear();
    for (uint64_t left = GetNumber(); left != 0; --left) values.push_back(Next<Value>());
  }
  template <typename Key, typename Value>
  void Get(std::map<Key, Value>& values) {
    values.clear();
    for (uint64_t left = GetNumber(); left != 0; --left) Get(values[Next<Key>()]);
  }
  template <typename Value>
  Value Next() {
    Value value{};
    Get(value);
    return value;
  }
  uint64_t GetNumber() {
    uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<uint8_t>(Take(1)[0]);
      number |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return number;
    }
    throw Error("a number is too long");
  }
  std::string_view Take(uint64_t count) {
    if (count > rest_.size()) throw Error("a record is cut short");
    return std::exchange(rest_, rest_.substr(count)).substr(0, count);
  }

  std::string_view rest_;
};

template <typename... Values>
std::string Pack(const Values&... values) {
  Packer packer;
  packer(values...);
  return packer.Finish();
}

template <typename... Values>
void Unpack(std::string_view bytes, Values&... values) {
  Unpacker unpacker(bytes);
  unpacker(values...);
}

}  // namespace penstock::storage

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "memory/pool.h"

namespace penstock::engine {

// A string as rows and vectors hold it: up to 12 bytes in place, or else its first four bytes and
// a pointer to text that someone else owns. All zero bytes are the empty string.
class Text {
 public:
  static constexpr size_t kInlineBytes = 12;

  Text() = default;
  explicit Text(std::string_view text) : size_(static_cast<uint32_t>(text.size())) {
    const char* data = text.data();
    if (is_inline()) {
      if (size_ != 0) std::memcpy(bytes_, data, size_);
    } else {
      std::memcpy(bytes_, data, kPrefixBytes);
      std::memcpy(bytes_ + kPrefixBytes, static_cast<const void*>(&data), sizeof(data));
    }
  }

  size_t size() const { return size_; }
  bool is_inline() const { return size_ <= kInlineBytes; }
  // May point into this object.
  std::string_view view() const& {
    const char* data = bytes_;
    if (!is_inline()) std::memcpy(static_cast<void*>(&data), bytes_ + kPrefixBytes, sizeof(data));
    return {data, size_};
  }
  std::string_view view() const&& = delete;

  friend bool operator==(const Text& a, const Text& b) {
    if (a.size_ != b.size_ || std::memcmp(a.bytes_, b.bytes_, kPrefixBytes) != 0) return false;
    return a.is_inline() ? std::memcmp(a.bytes_, b.bytes_, kInlineBytes) == 0 : a.view() == b.view();
  }
  friend auto operator<=>(const Text& a, const Text& b) { return a.view() <=> b.view(); }

 private:
  static constexpr size_t kPrefixBytes = 4;

  uint32_t size_ = 0;
  char bytes_[kInlineBytes] = {};
};
static_assert(sizeof(Text) == 16);

// Owns the bytes of long strings, which stay where they are until Clear. Used by one thread at a
// time. Throws memory::OutOfMemory.
class TextArena {
 public:
  explicit TextArena(memory::Allocator allocator) : allocator_(allocator) {}

  Text Copy(std::string_view text) {
    if (text.size() <= Text::kInlineBytes) return Text(text);
    char* copy = Allocate(text.size());
    std::memcpy(copy, text.data(), text.size());
    return Text({copy, text.size()});
  }
  char* Allocate(size_t bytes) {
    if (bytes > room_bytes_) Grow(bytes);
    room_bytes_ -= bytes;
    used_bytes_ += bytes;
    return std::exchange(next_, next_ + bytes);
  }
  void Clear();
  size_t used_bytes() const { return used_bytes_; }

 private:
  void Grow(size_t bytes);

  memory::Allocator allocator_;
  std::vector<memory::Block> blocks_;
  char* next_ = nullptr;
  size_t room_bytes_ = 0;
  size_t used_bytes_ = 0;
};

}  // namespace penstock::engine

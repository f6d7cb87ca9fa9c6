#pragma once

#include <algorithm>
#include <bit>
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
  static constexpr size_t kPrefetchAhead = 24;  // Strings, in a loop that compares them.

  Text() = default;
  // Put together in registers: a load that spans several small stores has to wait for them all.
  explicit Text(std::string_view text) {
    const char* data = text.data();
    const size_t size = text.size();
    uint64_t prefix = 0;
    if (size >= kPrefixBytes) {
      prefix = Load<uint32_t>(data);
    } else if (size != 0) {
      prefix = Load<uint8_t>(data) | Load<uint8_t>(data + size / 2) << size / 2 * 8 |
               Load<uint8_t>(data + size - 1) << (size - 1) * 8;
    }
    head_ = size | prefix << 32;
    if (size > kInlineBytes) {
      tail_ = reinterpret_cast<uintptr_t>(data);
    } else if (size >= 8) {
      tail_ = Load<uint64_t>(data + size - 8) >> (kInlineBytes - size) * 8;
    } else if (size > kPrefixBytes) {
      tail_ = Load<uint32_t>(data + size - 4) >> (8 - size) * 8;
    }
  }

  size_t size() const { return static_cast<uint32_t>(head_); }
  bool is_inline() const { return size() <= kInlineBytes; }
  // May point into this object.
  std::string_view view() const& {
    return {is_inline() ? reinterpret_cast<const char*>(this) + sizeof(uint32_t)
                        : std::bit_cast<const char*>(tail_),
            size()};
  }
  std::string_view view() const&& = delete;
  void Prefetch() const {
    if (is_inline()) return;
    __builtin_prefetch(&view().front());
    __builtin_prefetch(&view().back());
  }

  friend bool operator==(const Text& a, const Text& b) {
    return a.head_ == b.head_ &&
           (a.tail_ == b.tail_ || (!a.is_inline() && SameLongBytes(a.view(), b.view())));
  }
  friend auto operator<=>(const Text& a, const Text& b) { return a.view() <=> b.view(); }

 private:
  static constexpr size_t kPrefixBytes = 4;

  template <typename Word>
  static uint64_t Load(const char* at) {
    Word word = 0;
    std::memcpy(&word, at, sizeof(word));
    return word;
  }

  // Up to four words, which may overlap, take less time to compare than memcmp takes to call.
  static bool SameLongBytes(std::string_view a, std::string_view b) {
    const size_t size = a.size();
    if (size > kPrefixBytes + 32) return std::memcmp(a.data(), b.data(), size) == 0;
    const size_t last = size - 8;
    const auto differences = [=](size_t at) {
      return Load<uint64_t>(&a[std::min(at, last)]) ^ Load<uint64_t>(&b[std::min(at, last)]);
    };
    return (differences(4) | differences(12) | differences(20) | differences(last)) == 0;
  }

  uint64_t head_ = 0;  // The size, then the prefix.
  uint64_t tail_ = 0;  // The other bytes, or the pointer.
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

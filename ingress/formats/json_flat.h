#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/data/bundle.h"
#include "ingress/formats/json_settings.h"
#include "ingress/formats/quick_parse.h"

namespace penstock::ingress {

// Reads the usual line of JSON in one pass: an object of numbers, Booleans, nulls and strings without
// escapes. A stream spells its keys alike from row to row, so whatever lies between two values is
// checked once and then only compared. It rejects nothing: the rest is for the full parser, with which
// it must agree. Used by one thread, for one payload; borrows its arguments.
class FlatJsonReader {
 public:
  FlatJsonReader(const JsonSettings& settings, const ColumnsByName& names, std::string_view payload,
                 engine::BundleBuilder& builder);

  // Appends the rows from the start of `rest` on, one for each line, and takes those lines off it.
  // Throws memory::OutOfMemory.
  size_t Read(std::string_view& rest);

 private:
  struct Member {
    std::string_view lead;          // From the brace or the value before, up to this value.
    std::array<uint64_t, 2> words;  // Its first 16 bytes,
    std::array<uint64_t, 2> masks;  // as far as it has them.
    size_t column;
    const engine::Field* field;  // Null for a key that is ignored.
    bool is_integer;
  };

  // Each of these returns the position after what it has read, or null.
  const char* ReadRow(const char* at, std::byte* record);
  const char* SkipSpaces(const char* at) const;
  const char* ReadString(const char* at, std::string_view& text) const;
  const char* ReadValue(const Member& member, const char* at, std::byte* record);

  bool Leads(const Member& member, const char* at) const;
  bool Learn(size_t place, const char* at);
  bool StoreString(const engine::Field& field, std::string_view text, std::byte* record);
  bool FillMissing(const char* line, std::byte* record) const;

  const JsonSettings& settings_;
  const ColumnsByName& names_;
  const char* const limit_;  // Nothing is started from here on, so that reading ahead is safe.
  engine::BundleBuilder& builder_;
  std::vector<Member> members_;             // By their place in the last object that had one there.
  std::vector<const char*> line_of_value_;  // By column: the line that last had it.
  QuickTimestamp timestamps_;
};

}  // namespace penstock::ingress

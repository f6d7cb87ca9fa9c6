#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/type.h"
#include "ingress/formats/spellings.h"

namespace penstock::ingress {

// 3.0 and 1e3 are integers, but 3.5 would lose something.
std::optional<int64_t> ParseWholeNumber(std::string_view text);

// Turns JSON arrays and objects into ARRAYs, MAPs and ROWs, by the rules that hold for a row's own fields.
// Used by one thread at a time.
class NestedJsonReader {
 public:
  NestedJsonReader(bool fail_on_missing_field, DateOrder date_order)
      : fail_on_missing_field_(fail_on_missing_field), date_order_(date_order) {}

  // `json` is valid, and not null. Appends the value as engine/expression/nested.h lays it out, or returns
  // false if it is none of `type`.
  bool Read(Type type, std::string_view json, std::string& out);
  // Why the last Read failed, and where in the value.
  std::string fault() const { return place_.empty() ? cause_ : "at " + place_ + ", " + cause_; }

 private:
  bool ReadScalar(Type type, std::string_view json, std::string& out);
  bool ReadArray(Type type, std::string_view json, std::string& out);
  bool ReadMap(Type type, std::string_view json, std::string& out);
  bool ReadRow(Type type, std::string_view json, std::string& out);
  bool Refuse(std::string cause);

  const bool fail_on_missing_field_;
  const DateOrder date_order_;
  std::string scratch_;
  std::vector<std::string_view> fields_;  // The JSON of each field of the rows being read, outermost first.
  std::string cause_;
  std::string place_;
};

}  // namespace penstock::ingress

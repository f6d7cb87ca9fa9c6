#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "engine/base/type.h"
#include "engine/data/layout.h"
#include "ingress/formats/protobuf_schema.h"
#include "ingress/formats/protobuf_wire.h"

// Which field of a protobuf message each column stands for, and how, for reading and writing alike.
namespace penstock::ingress {

// What one value of a field is in SQL.
enum class ProtoForm : uint8_t {
  kUnread,  // It has no column, but is required, or shares a oneof with one that has.
  kBoolean,
  kInteger,
  kDecimal,
  kReal,
  kString,
  kBase64,
  kEnumName,
  // The rest are messages.
  kRow,
  kTimestamp,  // Of seconds and nanoseconds.
  kWrapper,    // Of one value.
  kMapEntry,   // Of a key and a value.
};

struct BoundField;

struct BoundMessage {
  static constexpr uint32_t kNoField = UINT32_MAX;

  // Its place in `fields`.
  uint32_t Find(uint64_t number) const {
    return number < by_low_number.size() ? by_low_number[number] : FindHigh(number);
  }
  uint32_t FindHigh(uint64_t number) const;

  std::vector<BoundField> fields;  // One for each member, in their order, and then the unread ones.
  size_t members = 0;
  std::vector<uint32_t> in_wire_order;
  std::vector<uint32_t> by_low_number;
  std::vector<uint32_t> required;
  size_t first_slot = 0;  // Every field of a binding has a number of its own, from 0.
};

struct BoundField : ProtoField {
  ProtoForm form = ProtoForm::kUnread;
  WireType wire_type = WireType::kVarint;
  bool is_null_if_absent = false;
  Type type;  // Of one value, or of the whole MAP.
  // The integers that both the field and the type hold.
  Int128 least = 0;
  Int128 greatest = 0;
  std::vector<uint32_t> rivals;  // The members that share its oneof.
  BoundMessage inner;
};

// Immutable once it is made.
struct ProtoBinding {
  std::unique_ptr<const ProtoSchema> schema;
  Schema columns;
  engine::LayoutPtr layout;
  BoundMessage row;
  size_t slots = 0;
  std::string null_string;  // What is written for a NULL string in an array or a map.
};

// Throws Error, naming the column, if one has no field or a type that does not suit it.
ProtoBinding BindProto(std::unique_ptr<const ProtoSchema> schema, const Schema& columns, bool reads_defaults);

// Why `field` does not hold `value`, which lies outside its range.
std::string WhyOutOfRange(const BoundField& field, Int128 value);

}  // namespace penstock::ingress

#include "ingress/formats/protobuf_binding.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "engine/base/error.h"
#include "engine/base/value_text.h"

namespace penstock::ingress {
namespace {

struct WideRange {
  Int128 least;
  Int128 greatest;
};

// Nothing unless it is an integer.
std::optional<WideRange> RangeOfKind(ProtoKind kind) {
  using enum ProtoKind;
  if (kind == kInt32 || kind == kSInt32 || kind == kSFixed32 || kind == kEnum)
    return {{INT32_MIN, INT32_MAX}};
  if (kind == kInt64 || kind == kSInt64 || kind == kSFixed64) return {{INT64_MIN, INT64_MAX}};
  if (kind == kUInt32 || kind == kFixed32) return {{0, UINT32_MAX}};
  if (kind == kUInt64 || kind == kFixed64) return {{0, UINT64_MAX}};
  return std::nullopt;
}

WideRange WideRangeOf(Type type) {
  if (type.id == TypeId::kDecimal) return {1 - PowerOfTen(type.precision), PowerOfTen(type.precision) - 1};
  const IntRange range = RangeOf(type.IsInteger() ? type : Type::kBigInt);
  return {range.least, range.greatest};
}

WireType WireTypeOf(ProtoKind kind) {
  using enum ProtoKind;
  if (kind == kDouble || kind == kFixed64 || kind == kSFixed64) return WireType::kFixed64;
  if (kind == kFloat || kind == kFixed32 || kind == kSFixed32) return WireType::kFixed32;
  if (kind == kString || kind == kBytes || kind == kMessage) return WireType::kBytes;
  return kind == kGroup ? WireType::kGroup : WireType::kVarint;
}

bool IsProtoTimestamp(const ProtoField& field) { return field.type_name == "google.protobuf.Timestamp"; }

// The field within, if it is of a type such as google.protobuf.Int32Value.
const ProtoField* WrappedBy(const ProtoField& field) {
  if (field.message == nullptr || !field.type_name.starts_with("google.protobuf.")) return nullptr;
  const std::vector<ProtoField>& fields = field.message->fields;
  const bool wraps = fields.size() == 1 && fields[0].name == "value" && fields[0].message == nullptr;
  return wraps && !fields[0].is_repeated ? fields.data() : nullptr;
}

// kUnread if a value of `field` cannot be one of `type`.
ProtoForm FormOf(const ProtoField& field, Type type) {
  using enum ProtoForm;
  if (field.message != nullptr) {
    if (type.id == TypeId::kRow) return kRow;
    if (IsProtoTimestamp(field) && type.IsTimestamp()) return kTimestamp;
    const ProtoField* wrapped = WrappedBy(field);
    return wrapped != nullptr && FormOf(*wrapped, type) != kUnread ? kWrapper : kUnread;
  }
  if (type.IsText()) {
    if (field.kind == ProtoKind::kEnum) return kEnumName;
    if (field.kind == ProtoKind::kBytes) return kBase64;
    return field.kind == ProtoKind::kString ? kString : kUnread;
  }
  if (RangeOfKind(field.kind)) {
    if (type.IsInteger()) return kInteger;
    return type.id == TypeId::kDecimal && type.scale == 0 ? kDecimal : kUnread;
  }
  if (field.kind == ProtoKind::kBool) return type.id == TypeId::kBoolean ? kBoolean : kUnread;
  if (field.kind == ProtoKind::kFloat) return type.IsReal() ? kReal : kUnread;
  return field.kind == ProtoKind::kDouble && type.id == TypeId::kDouble ? kReal : kUnread;
}

// One that holds every value.
std::string SqlTypeOfValue(const ProtoField& field) {
  if (IsProtoTimestamp(field)) return "TIMESTAMP_LTZ(3)";
  if (const ProtoField* wrapped = WrappedBy(field)) return SqlTypeOfValue(*wrapped);
  if (field.message != nullptr) return "ROW<...>";
  if (FormOf(field, Type::kString) != ProtoForm::kUnread) return "STRING";
  if (const std::optional<WideRange> range = RangeOfKind(field.kind)) {
    if (range->greatest > INT64_MAX) return "DECIMAL(20, 0)";
    return range->greatest > INT32_MAX ? "BIGINT" : "INT";
  }
  if (field.kind == ProtoKind::kBool) return "BOOLEAN";
  return field.kind == ProtoKind::kFloat ? "FLOAT" : "DOUBLE";
}

Error Unsuitable(const std::string& path, Type type, const ProtoField& field) {
  std::string declared = field.type_name;
  std::string suitable = SqlTypeOfValue(field);
  if (field.is_map) {
    const std::vector<ProtoField>& entry = field.message->fields;
    declared = "map<" + entry[0].type_name + ", " + entry[1].type_name + ">";
    suitable = "MAP<" + SqlTypeOfValue(entry[0]) + ", " + SqlTypeOfValue(entry[1]) + ">";
  } else if (field.is_repeated) {
    declared = "repeated " + declared;
    suitable = "ARRAY<" + suitable + ">";
  } else if (type.IsTimestamp() && RangeOfKind(field.kind)) {
    suitable += ", and compute a column from it with TO_TIMESTAMP_LTZ";
  }
  return Error("column " + Quoted(path) + " is " + type.ToString() +
                   ", which does not suit the protobuf field " + Quoted(declared + " " + field.name),
               "declare it as " + suitable);
}

class ProtoBinder {
 public:
  explicit ProtoBinder(bool reads_defaults) : reads_defaults_(reads_defaults) {}

  size_t slots() const { return slots_; }

  // `prefix` goes before a member's name in an error.
  BoundMessage Bind(const ProtoMessage& message, const Schema& members, const std::string& prefix) {
    BoundMessage bound{.members = members.size()};
    for (const Column& member : members) {
      const std::string path = prefix + member.name;
      const ProtoField& field = FieldNamed(message, member.name, path);
      BoundField& added = bound.fields.emplace_back(BindField(field, member.type, path));
      added.is_null_if_absent =
          !reads_defaults_ && (field.is_repeated ? member.nullable : field.has_presence);
    }
    for (const ProtoField& field : message.fields) AddIfItMatters(field, bound);
    Index(bound);
    return bound;
  }

 private:
  static const ProtoField& FieldNamed(const ProtoMessage& message, const std::string& name,
                                      const std::string& path) {
    for (const ProtoField& field : message.fields) {
      if (field.name == name) return field;
    }
    std::vector<std::string> names;
    names.reserve(message.fields.size());
    for (const ProtoField& field : message.fields) names.push_back(field.name);
    throw Error("the protobuf message " + message.name + " has no field for column " + Quoted(path),
                OfferProtoNames(name, names, "its fields are "));
  }

  BoundField BindField(const ProtoField& field, Type type, const std::string& path) {
    BoundField bound{field};
    bound.wire_type = WireTypeOf(field.kind);
    bound.type = field.is_repeated && type.id == TypeId::kArray ? type.member() : type;
    if (field.is_map && type.id == TypeId::kMap) {
      const std::vector<ProtoField>& entry = field.message->fields;
      if (FormOf(entry[0], type.member(0)) != ProtoForm::kUnread &&
          FormOf(entry[1], type.member(1)) != ProtoForm::kUnread)
        bound.form = ProtoForm::kMapEntry;
    } else if (field.is_repeated == (type.id == TypeId::kArray)) {
      bound.form = FormOf(field, bound.type);
    }
    if (bound.form == ProtoForm::kUnread) throw Unsuitable(path, type, field);
    if (const std::optional<WideRange> range = RangeOfKind(field.kind)) {
      bound.least = std::max(range->least, WideRangeOf(bound.type).least);
      bound.greatest = std::min(range->greatest, WideRangeOf(bound.type).greatest);
    }
    if (field.message != nullptr) bound.inner = Bind(*field.message, MembersOf(bound), path + ".");
    if (bound.form != ProtoForm::kRow) {
      for (BoundField& part : bound.inner.fields) part.is_null_if_absent = false;
    }
    return bound;
  }

  static Schema MembersOf(const BoundField& field) {
    switch (field.form) {
      case ProtoForm::kTimestamp:
        return {{"seconds", Type::kBigInt}, {"nanos", Type::kInt}};
      case ProtoForm::kWrapper:
        return {{"value", field.type}};
      case ProtoForm::kMapEntry:
        return {{"key", field.type.member(0)}, {"value", field.type.member(1)}};
      default:
        return *field.type.members;
    }
  }

  static void AddIfItMatters(const ProtoField& field, BoundMessage& message) {
    if (field.oneof < 0 && !field.is_required) return;
    std::vector<uint32_t> rivals;
    std::optional<size_t> place;
    for (uint32_t i = 0; i < message.members; ++i) {
      if (message.fields[i].number == field.number) {
        place = i;
      } else if (field.oneof >= 0 && message.fields[i].oneof == field.oneof) {
        rivals.push_back(i);
      }
    }
    if (!field.is_required && rivals.empty()) return;
    if (!place) {
      place = message.fields.size();
      message.fields.push_back({field, ProtoForm::kUnread, WireTypeOf(field.kind)});
    }
    message.fields[*place].rivals = std::move(rivals);
    if (field.is_required) message.required.push_back(static_cast<uint32_t>(*place));
  }

  void Index(BoundMessage& message) {
    constexpr uint32_t kLowNumbers = 256;
    message.first_slot = std::exchange(slots_, slots_ + message.fields.size());
    std::vector<uint32_t>& order = message.in_wire_order;
    order.resize(message.fields.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(),
              [&](uint32_t a, uint32_t b) { return message.fields[a].number < message.fields[b].number; });
    message.by_low_number.resize(kLowNumbers, BoundMessage::kNoField);
    for (const uint32_t i : order) {
      if (message.fields[i].number < kLowNumbers) message.by_low_number[message.fields[i].number] = i;
    }
  }

  const bool reads_defaults_;
  size_t slots_ = 0;
};

}  // namespace

uint32_t BoundMessage::FindHigh(uint64_t number) const {
  const auto found = std::partition_point(in_wire_order.begin(), in_wire_order.end(),
                                          [&](uint32_t i) { return fields[i].number < number; });
  return found != in_wire_order.end() && fields[*found].number == number ? *found : kNoField;
}

ProtoBinding BindProto(std::unique_ptr<const ProtoSchema> schema, const Schema& columns,
                       bool reads_defaults) {
  ProtoBinder binder(reads_defaults);
  BoundMessage row = binder.Bind(schema->messages.front(), columns, "");
  return {std::move(schema), columns, engine::Layout::Native(columns), std::move(row), binder.slots()};
}

std::string WhyOutOfRange(const BoundField& field, Int128 value) {
  const WideRange range = *RangeOfKind(field.kind);
  std::string why;
  AppendDecimal(value, 0, why);
  if (value < range.least || value > range.greatest)
    return why + " is out of range for a field of type " + field.type_name;
  return why + " is out of range for " + field.type.ToString() + "; declare it as " + SqlTypeOfValue(field);
}

}  // namespace penstock::ingress

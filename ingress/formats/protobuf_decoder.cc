#include "ingress/formats/protobuf_decoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "engine/base/value_text.h"
#include "engine/expression/nested.h"
#include "engine/expression/strings.h"
#include "ingress/formats/protobuf_flat.h"
#include "ingress/formats/text_fields.h"

namespace penstock::ingress {
namespace {

// A number, or else the length of the bytes at `data`.
struct WireValue {
  uint64_t bits = 0;
  const char* data = nullptr;

  std::string_view bytes() const { return {data, bits}; }
};

// As the wire has it. What is too wide for a 32-bit field stays so, and is then out of its range.
inline Int128 IntegerOf(ProtoKind kind, uint64_t bits) {
  switch (kind) {
    case ProtoKind::kInt32:
    case ProtoKind::kSFixed32:
    case ProtoKind::kEnum:
      return bits <= UINT32_MAX ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits);
    case ProtoKind::kSInt32:
    case ProtoKind::kSInt64:
      return static_cast<int64_t>((bits >> 1) ^ (0 - (bits & 1)));
    case ProtoKind::kInt64:
    case ProtoKind::kSFixed64:
      return static_cast<int64_t>(bits);
    default:
      return bits;
  }
}

// A closed enum's field that holds another number counts as unknown.
bool IsUnknownEnumValue(const BoundField& field, uint64_t bits) {
  return field.enumeration != nullptr && field.enumeration->is_closed &&
         !field.enumeration->names.contains(static_cast<int32_t>(bits));
}

std::string ShownHex(std::string_view bytes) {
  constexpr size_t kUsualBytes = 64;
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const unsigned char byte : bytes.substr(0, engine::FullDetail::is_wanted() ? SIZE_MAX : kUsualBytes)) {
    hex += kDigits[byte >> 4];
    hex += kDigits[byte & 0xF];
  }
  return hex;
}

// Where a value goes, in its lane: into a field of a record, or onto the end of a nested value.
struct IntoRecord {
  void Put(bool value) const { engine::StoreUnaligned(record + field.offset, value); }
  void Put(int64_t value) const { StoreInteger(field, value, record); }
  void Put(Int128 value) const { engine::StoreUnaligned(record + field.offset, value); }
  void Put(double value) const {
    if (field.width == sizeof(float)) {
      engine::StoreUnaligned(record + field.offset, static_cast<float>(value));
    } else {
      engine::StoreUnaligned(record + field.offset, value);
    }
  }
  void Put(std::string_view text) const { engine::StoreUnaligned(record + field.offset, texts.Copy(text)); }

  const engine::Field& field;
  std::byte* record;
  engine::TextArena& texts;
};

struct IntoNested {
  template <typename Number>
  void Put(Number value) const {
    // Equal nested values must have equal bytes.
    if constexpr (std::is_same_v<Number, double>) {
      if (std::isnan(value)) value = std::numeric_limits<double>::quiet_NaN();
    }
    out.append(reinterpret_cast<const char*>(&value), sizeof(value));
  }
  void Put(std::string_view text) const { out += text; }

  std::string& out;
};

// Reads a message in two steps, since its fields may come in any order and any number of times: Scan notes
// where the values of the bound fields lie, and they are then converted in the order of the members. It goes
// no deeper than the columns' types do. A method that returns false or null has set the cause.
class ProtobufDecoder {
 public:
  ProtobufDecoder(const ProtoBinding& binding, memory::Pool& pool)
      : binding_(binding), slots_(binding.slots), builder_(binding.layout, {&pool}) {}

  void ReadRun(std::string_view run) {
    ReserveFor(run);
    constexpr size_t kLeastFlatBytes = 256;  // Fewer do not pay for setting it up.
    std::optional<FlatProtobufReader> flat;
    if (run.size() >= kLeastFlatBytes) flat.emplace(MakeFlatReader());
    for (std::string_view message;; ReadMessage(message)) {
      if (flat) ReadFlat(*flat, run);
      if (!TakeDelimited(run, message)) break;
    }
    if (!run.empty())
      decoded_.Reject({.line = ++decoded_.line_count, .cause = WhyNotWhole(run), .text = ShownHex(run)});
  }

  void ReadMessage(std::string_view message) {
    ++decoded_.line_count;
    if (ReadRow(message, builder_.Append()))
      return decoded_.lines.Note(builder_.size() - 1, decoded_.line_count);
    builder_.DropLast();
    if (!decoded_.wants_reasons()) return decoded_.Reject({});
    // The place starts with a dot and the column's name, unless the fault is the whole message's.
    const size_t column_end = std::min(place_.find_first_of(".[", 1), place_.size());
    decoded_.Reject(
        {.line = decoded_.line_count,
         .column = place_.empty() ? "" : place_.substr(1, column_end - 1),
         .cause = column_end == place_.size() ? cause_ : "at " + place_.substr(column_end) + ", " + cause_,
         .text = ShownHex(message)});
  }

  engine::Decoded Finish() {
    if (builder_.size() != 0) decoded_.bundle = builder_.Finish();
    return std::move(decoded_);
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  // What Scan has found of one field. The last value of a single scalar is all that counts, and those of
  // any other field are a list of occurrences.
  struct Slot {
    WireValue value;
    uint32_t first = kNone;
    uint32_t last = kNone;
    bool is_present = false;
    bool had_unknown_value = false;
  };

  struct Occurrence {
    WireValue value;
    uint32_t next = kNone;
    bool is_packed = false;
  };

  static std::string WhyNotWhole(std::string_view rest) {
    if (const std::string why = WhyLengthIsCorrupt(rest); !why.empty())
      return fmt::format("{}, so the last {} bytes cannot be read", why, rest.size());
    uint64_t length = 0;
    const char* const end = rest.end();
    const char* const start = ReadVarint(rest.begin(), end, length);
    if (start == nullptr) return "the input ends within a message's length";
    return fmt::format(
        "the message has a length of {} bytes, but the input ends after {}; it is cut short, "
        "or its messages have no length before them",
        length, end - start);
  }

  FlatProtobufReader MakeFlatReader() {
    std::vector<std::byte> record(builder_.layout().stride);
    std::vector<uint32_t> needed;
    for (uint32_t i = 0; i < binding_.row.members; ++i) {
      if (!ReadColumn(binding_.row.fields[i], Slot(),
                      {builder_.layout().fields[i], record.data(), builder_.texts()}))
        needed.push_back(i);
    }
    return {binding_, std::move(record), needed, builder_};
  }

  // Each time that it takes nothing, it is passed over for longer.
  void ReadFlat(FlatProtobufReader& flat, std::string_view& run) {
    constexpr uint64_t kLongestPause = 64;
    if (decoded_.line_count < flat_from_line_) return;
    const size_t rows = flat.Read(run);
    if (rows != 0) decoded_.lines.Note(builder_.size() - rows, decoded_.line_count + 1);
    decoded_.line_count += rows;
    flat_pause_ = rows != 0 ? 0 : std::min(flat_pause_ + 1, kLongestPause);
    flat_from_line_ = decoded_.line_count + flat_pause_;
  }

  void ReserveFor(std::string_view run) {
    constexpr size_t kSampleRows = 64;
    // Short bad messages must not claim much room for wide records. Good ones can grow the bundle.
    constexpr size_t kMostExpansion = 8;
    size_t rows = 0;
    std::string_view rest = run;
    for (std::string_view message; rows < kSampleRows && TakeDelimited(rest, message);) ++rows;
    if (rows == 0) return;
    const size_t estimate = rows * run.size() / (run.size() - rest.size());
    builder_.Reserve(
        1 + std::min(estimate + estimate / 16, kMostExpansion * run.size() / builder_.layout().stride));
  }

  [[gnu::cold]] bool Refuse(std::string cause) {
    cause_ = std::move(cause);
    place_.clear();
    return false;
  }

  [[gnu::cold]] const char* Malformed(const char* what, uint64_t number) {
    Refuse(fmt::format("the message is malformed: field {} {}", number, what));
    return nullptr;
  }

  // Always false.
  [[gnu::cold]] bool Within(const BoundField& field) {
    place_.insert(0, "." + field.name);
    return false;
  }

  // Reading the wire.

  const char* ReadTag(const char* at, const char* end, uint64_t& tag) {
    at = ReadVarint(at, end, tag);
    if (at != nullptr && tag >> 3 != 0 && tag <= UINT32_MAX) [[likely]]
      return at;
    Refuse("the message is malformed: a field has no valid number");
    return nullptr;
  }

  [[gnu::always_inline]] const char* ReadWireValue(uint64_t number, WireType type, const char* at,
                                                   const char* end, WireValue& value, int depth = 0) {
    if (type == WireType::kVarint) {
      at = ReadVarint(at, end, value.bits);
    } else if (type == WireType::kBytes) {
      value.data = at = ReadVarint(at, end, value.bits);
      at = at != nullptr && value.bits <= static_cast<size_t>(end - at) ? at + value.bits : nullptr;
    } else if (type == WireType::kFixed64) {
      at = ReadFixed<uint64_t>(at, end, value.bits);
    } else if (type == WireType::kFixed32) {
      at = ReadFixed<uint32_t>(at, end, value.bits);
    } else {
      return type == WireType::kGroup ? ReadGroup(number, at, end, value, depth + 1)
                                      : Malformed("has no valid wire type", number);
    }
    return at != nullptr ? at : Malformed("is cut short, or too long", number);
  }

  [[gnu::noinline]] const char* ReadGroup(uint64_t number, const char* at, const char* end, WireValue& group,
                                          int depth) {
    constexpr int kMostDepth = 100;  // As in libprotobuf.
    if (depth > kMostDepth) return Malformed("is nested too deeply", number);
    for (const char* const start = at; at != nullptr;) {
      if (at == end) return Malformed("is a group with no end", number);
      group = {static_cast<uint64_t>(at - start), start};
      uint64_t tag = 0;
      at = ReadTag(at, end, tag);
      if (at == nullptr || tag == (number << 3 | static_cast<uint8_t>(WireType::kGroupEnd))) return at;
      WireValue skipped;
      at = ReadWireValue(tag >> 3, static_cast<WireType>(tag & 7), at, end, skipped, depth);
    }
    return nullptr;
  }

  Slot* SlotsOf(const BoundMessage& message) { return &slots_[message.first_slot]; }

  void Clear(const BoundMessage& message) { std::fill_n(SlotsOf(message), message.fields.size(), Slot()); }

  // Adds to what has been found since Clear, which is how messages merge.
  bool Scan(const BoundMessage& message, std::string_view bytes) {
    Slot* const slots = SlotsOf(message);
    const char* const end = bytes.data() + bytes.size();
    for (const char* at = bytes.data(); at != end;) {
      uint64_t tag = 0;
      WireValue value;
      at = ReadTag(at, end, tag);
      if (at == nullptr) return false;
      const auto type = static_cast<WireType>(tag & 7);
      at = ReadWireValue(tag >> 3, type, at, end, value);
      if (at == nullptr) return false;
      const uint32_t index = message.Find(tag >> 3);
      if (index == BoundMessage::kNoField) continue;

      const BoundField& field = message.fields[index];
      Slot& slot = slots[index];
      const bool is_packed = type != field.wire_type;
      if (is_packed && (type != WireType::kBytes || !field.is_repeated || field.message != nullptr))
          [[unlikely]] {
        if (field.form == ProtoForm::kUnread) continue;
        return RefuseWireType(field, type);
      }
      if (!is_packed && IsUnknownEnumValue(field, value.bits)) {
        slot.had_unknown_value = true;
        continue;
      }
      for (const uint32_t rival : field.rivals) slots[rival] = {};
      slot.value = value;
      slot.is_present = true;
      if (field.is_repeated || field.form >= ProtoForm::kRow) Append({value, kNone, is_packed}, slot);
    }
    return true;
  }

  void Append(const Occurrence& occurrence, Slot& slot) {
    const auto added = static_cast<uint32_t>(occurrences_.size());
    occurrences_.push_back(occurrence);
    (slot.last == kNone ? slot.first : occurrences_[slot.last].next) = added;
    slot.last = added;
  }

  [[gnu::cold]] bool RefuseWireType(const BoundField& field, WireType type) {
    Refuse(fmt::format("field {} has wire type {}, which no {} has; was it written from another .proto file?",
                       field.number, static_cast<int>(type), field.type_name));
    return Within(field);
  }

  bool HasRequiredFields(const BoundMessage& message) {
    for (const uint32_t index : message.required) {
      if (!SlotsOf(message)[index].is_present)
        return Refuse("the required field " + Quoted(message.fields[index].name) + " is missing");
    }
    return true;
  }

  bool ScanWhole(const BoundMessage& message, std::string_view bytes) {
    Clear(message);
    return Scan(message, bytes) && HasRequiredFields(message);
  }

  // Of a single field of a message type, whose inner fields are all absent if it is.
  bool ScanMerged(const BoundField& field, const Slot& slot) {
    Clear(field.inner);
    for (uint32_t i = slot.first; i != kNone; i = occurrences_[i].next) {
      if (!Scan(field.inner, occurrences_[i].value.bytes())) return false;
    }
    return !slot.is_present || HasRequiredFields(field.inner);
  }

  // Converting what was found.

  static WireValue ValueOf(const BoundField& field, const Slot& slot) {
    if (slot.is_present) return slot.value;
    if (field.wire_type != WireType::kBytes) return {field.default_bits};
    return {field.default_bytes.size(), field.default_bytes.data()};
  }

  // Of any form but kRow and kMapEntry. The inner fields of a message have been scanned.
  template <typename Target>
  [[gnu::always_inline]] bool Convert(const BoundField& field, WireValue value, const Target& target) {
    switch (field.form) {
      case ProtoForm::kBoolean:
        target.Put(value.bits != 0);
        return true;
      case ProtoForm::kInteger:
      case ProtoForm::kDecimal: {
        const Int128 integer = IntegerOf(field.kind, value.bits);
        if (integer < field.least || integer > field.greatest) return Refuse(WhyOutOfRange(field, integer));
        field.form == ProtoForm::kInteger ? target.Put(static_cast<int64_t>(integer)) : target.Put(integer);
        return true;
      }
      case ProtoForm::kReal:
        target.Put(field.kind == ProtoKind::kFloat ? std::bit_cast<float>(static_cast<uint32_t>(value.bits))
                                                   : std::bit_cast<double>(value.bits));
        return true;
      case ProtoForm::kString:
        if (!IsUtf8(value.bytes())) return Refuse(Quoted(value.bytes()) + " is not valid UTF-8");
        target.Put(value.bytes());
        return true;
      default:
        return ConvertOther(field, value, target);
    }
  }

  template <typename Target>
  [[gnu::noinline]] bool ConvertOther(const BoundField& field, WireValue value, const Target& target) {
    if (field.form == ProtoForm::kWrapper) {
      const BoundField& wrapped = field.inner.fields[0];
      return Convert(wrapped, ValueOf(wrapped, *SlotsOf(field.inner)), target);
    }
    if (field.form == ProtoForm::kTimestamp) {
      EventTime time = 0;
      if (!ReadTime(field.inner, time)) return false;
      target.Put(time);
    } else if (field.form == ProtoForm::kBase64) {
      target.Put(engine::ToBase64(text_, value.bytes()));
    } else {
      const Int128 number = IntegerOf(field.kind, value.bits);
      if (number < field.least || number > field.greatest) return Refuse(WhyOutOfRange(field, number));
      target.Put(NameOf(*field.enumeration, static_cast<int32_t>(number)));
    }
    return true;
  }

  std::string_view NameOf(const ProtoEnum& enumeration, int32_t number) {
    if (const auto named = enumeration.names.find(number); named != enumeration.names.end())
      return named->second;
    text_.clear();
    AppendInteger(number, text_);
    return text_;
  }

  bool ReadTime(const BoundMessage& timestamp, EventTime& time) {
    const auto seconds = static_cast<int64_t>(SlotsOf(timestamp)[0].value.bits);
    const auto nanos = static_cast<int64_t>(SlotsOf(timestamp)[1].value.bits);
    if (seconds < kEarliestTimestamp / 1000 || seconds > kLatestTimestamp / 1000 || nanos < 0 ||
        nanos > 999'999'999) {
      return Refuse(
          fmt::format("{} seconds and {} nanoseconds are no timestamp from year 0 to 9999", seconds, nanos));
    }
    time = seconds * 1000 + nanos / 1'000'000;
    return true;
  }

  // These append to `nested_`.

  bool AppendOne(const BoundField& field, WireValue value) {
    if (field.form != ProtoForm::kRow) return Convert(field, value, IntoNested{nested_});
    engine::NestedWriter writer(nested_);
    if (!AppendMembers(field.inner, writer)) return false;
    writer.Finish();
    return true;
  }

  bool AppendMembers(const BoundMessage& message, engine::NestedWriter& writer) {
    for (size_t i = 0; i < message.members; ++i) {
      const BoundField& field = message.fields[i];
      const Slot& slot = SlotsOf(message)[i];
      const Outcome outcome = AppendField(field, slot);
      if (outcome == Outcome::kBad) return Within(field);
      outcome == Outcome::kNull ? writer.Add(std::nullopt) : writer.EndMember();
    }
    return true;
  }

  enum class Outcome : uint8_t { kValue, kNull, kBad };

  Outcome AppendField(const BoundField& field, const Slot& slot) {
    if (field.is_repeated) return AppendRepeated(field, slot);
    if (!slot.is_present && field.is_null_if_absent) return Outcome::kNull;
    const bool is_good =
        (field.message == nullptr || ScanMerged(field, slot)) && AppendOne(field, ValueOf(field, slot));
    return is_good ? Outcome::kValue : Outcome::kBad;
  }

  Outcome AppendRepeated(const BoundField& field, const Slot& slot) {
    engine::NestedWriter writer(nested_);
    size_t count = 0;
    for (uint32_t i = slot.first; i != kNone; i = occurrences_[i].next) {
      const size_t listed = occurrences_.size();
      const WireValue value = occurrences_[i].value;
      if (!(occurrences_[i].is_packed ? AppendPacked(field, value.bytes(), writer, count)
                                      : AppendElement(field, value, writer, count))) {
        place_.insert(0, fmt::format("[{}]", count + 1));
        return Outcome::kBad;
      }
      occurrences_.resize(listed);
    }
    if (count == 0 && field.is_null_if_absent) return Outcome::kNull;
    field.form == ProtoForm::kMapEntry ? writer.FinishMap(field.type.member(0).lane()) : writer.Finish();
    return Outcome::kValue;
  }

  bool AppendPacked(const BoundField& field, std::string_view bytes, engine::NestedWriter& writer,
                    size_t& count) {
    const char* const end = bytes.data() + bytes.size();
    for (const char* at = bytes.data(); at != end;) {
      WireValue value;
      at = ReadWireValue(field.number, field.wire_type, at, end, value);
      if (at == nullptr) return false;
      if (!IsUnknownEnumValue(field, value.bits) && !AppendElement(field, value, writer, count)) return false;
    }
    return true;
  }

  bool AppendElement(const BoundField& field, WireValue value, engine::NestedWriter& writer, size_t& count) {
    if (field.message != nullptr && !ScanWhole(field.inner, value.bytes())) return false;
    if (field.form == ProtoForm::kMapEntry) {
      if (SlotsOf(field.inner)[1].had_unknown_value) return true;
      if (!AppendMembers(field.inner, writer)) return false;
    } else {
      if (!AppendOne(field, value)) return false;
      writer.EndMember();
    }
    ++count;
    return true;
  }

  bool ReadRow(std::string_view message, std::byte* record) {
    const BoundMessage& row = binding_.row;
    occurrences_.clear();
    if (!ScanWhole(row, message)) return false;
    const Slot* slot = SlotsOf(row);
    const BoundField* field = row.fields.data();
    for (const engine::Field& stored : builder_.layout().fields) {
      if (!ReadColumn(*field, *slot++, {stored, record, builder_.texts()})) return Within(*field);
      ++field;
    }
    return true;
  }

  [[gnu::always_inline]] bool ReadColumn(const BoundField& field, const Slot& slot,
                                         const IntoRecord& target) {
    if (!slot.is_present && field.is_null_if_absent) return ReadNull(target);
    ClearNull(target.field, target.record);
    if (target.field.type.IsNested()) return ReadNested(field, slot, target);
    return (field.message == nullptr || ScanMerged(field, slot)) &&
           Convert(field, ValueOf(field, slot), target);
  }

  bool ReadNull(const IntoRecord& target) {
    return StoreNull(target.field, target.record) ||
           Refuse("the field is absent, and the column is NOT NULL");
  }

  bool ReadNested(const BoundField& field, const Slot& slot, const IntoRecord& target) {
    nested_.clear();
    Outcome outcome = Outcome::kBad;
    try {
      outcome = AppendField(field, slot);
    } catch (const Error& too_large) {
      Refuse(too_large.what());
    }
    if (outcome != Outcome::kValue) return outcome == Outcome::kNull && ReadNull(target);
    target.Put(std::string_view(nested_));
    return true;
  }

  const ProtoBinding& binding_;
  std::vector<Slot> slots_;
  std::vector<Occurrence> occurrences_;
  std::string nested_;
  std::string text_;
  uint64_t flat_pause_ = 0;
  uint64_t flat_from_line_ = 0;
  std::string cause_;
  std::string place_;  // Such as .readings[2].watts

  engine::BundleBuilder builder_;
  engine::Decoded decoded_;
};

}  // namespace

engine::Decoded DecodeProtobuf(const ProtoBinding& binding, std::string_view bytes, bool is_delimited,
                               memory::Pool& pool) {
  ProtobufDecoder decoder(binding, pool);
  is_delimited ? decoder.ReadRun(bytes) : decoder.ReadMessage(bytes);
  return decoder.Finish();
}

std::string WhyLengthIsCorrupt(std::string_view run) {
  uint64_t length = 0;
  const char* const start = ReadVarint(run.data(), run.data() + run.size(), length);
  if (start == nullptr) return std::ssize(run) < kMostVarintBytes ? "" : "the message's length is no varint";
  if (length <= kMostRowBytes - (start - run.data())) return {};
  return fmt::format("the message has a length of {} bytes, and none may be longer than {} MiB", length,
                     kMostRowBytes >> 20);
}

}  // namespace penstock::ingress
